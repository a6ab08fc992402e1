#include "kernels/factors/products.hpp"

#include <cmath>

#include "kernels/factors/rows.hpp"

namespace shortlist::factors {

template <simd::Level>
void sampled_product(Pattern pattern, Factors left, Factors right, float* out, size_t begin,
                     size_t end) {
  for (size_t row = begin; row < end; ++row) {
    for (size_t entry = pattern.starts[row], last = pattern.starts[row + 1]; entry < last;) {
      const size_t count = std::min(kChunk, last - entry), soon = entry + 2 * kChunk;
      for (size_t at = soon; at < std::min(soon + count, pattern.columns.size()); ++at) {
        prefetch(right[pattern.columns[at]], right.width);
      }
      dots(left[row], right, pattern.columns.subspan(entry, count), out + entry);
      entry += count;
    }
  }
}

template <simd::Level>
float inner_product(const float* left, const float* right, size_t length) {
  const size_t whole = length - length % kLanes, rest = length - whole;
  Floats sum = simd::load_first(left + whole, rest) * simd::load_first(right + whole, rest);
  for (size_t at = 0; at < whole; at += kLanes) sum = fma(load(left + at), load(right + at), sum);
  return reduce_add(sum);
}

template <simd::Level level>
void normalize_rows(std::span<float> values, size_t length) {
  for (float* row = values.data(); row < values.data() + values.size(); row += length) {
    if (const float square = inner_product<level>(row, row, length);
        square > 1e-30f && square < 1e30f) {
      const float scale = 1 / std::sqrt(square);
      for (size_t at = 0; at < length; ++at) row[at] *= scale;
      continue;
    }
    double square = 0;  // a float's would overflow, or vanish
    for (size_t at = 0; at < length; ++at) square += double{row[at]} * row[at];
    for (size_t at = 0; square > 0 && at < length; ++at) row[at] /= std::sqrt(square);
  }
}

template <simd::Level>
void add_sparse_product(Pattern pattern, const float* values, Factors dense, Factors out,
                        size_t begin, size_t end) {
  for (size_t row = begin; row < end; ++row) {
    add_rows(out[row], dense, pattern[row], values + pattern.starts[row]);
  }
}

template <simd::Level>
void add_gram(Factors matrix, float* gram, size_t begin, size_t end) {
  constexpr size_t kRowsInCache = 64, kTile = 8;
  const size_t width = matrix.width;
  for (size_t first = begin; first < end; first += kRowsInCache) {
    const size_t last = std::min(first + kRowsInCache, end);
    for (size_t top = 0; top < width; top += kTile) {
      for (size_t at = 0; at < top + kTile; at += kLanes) {
        Floats sums[kTile]{0, 0, 0, 0, 0, 0, 0, 0};
        for (size_t row = first; row < last; ++row) {
          const Floats part = load(matrix[row] + at);
          for (size_t i = 0; i < kTile; ++i) {
            sums[i] = fma(Floats(matrix[row][top + i]), part, sums[i]);
          }
        }
        for (size_t i = 0; i < kTile; ++i) {
          float* to = gram + (top + i) * width + at;
          (load(to) + sums[i]).store_unaligned(to);
        }
      }
    }
  }
}

SHORTLIST_INSTANTIATE(sampled_product);
SHORTLIST_INSTANTIATE(inner_product);
SHORTLIST_INSTANTIATE(normalize_rows);
SHORTLIST_INSTANTIATE(add_sparse_product);
SHORTLIST_INSTANTIATE(add_gram);

}  // namespace shortlist::factors
