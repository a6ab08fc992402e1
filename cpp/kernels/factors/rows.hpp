// Arithmetic on padded rows, shared by the factor kernels.
#pragma once

#include <algorithm>

#include "kernels/factors/matrices.hpp"
#include "simd/lanes.hpp"

namespace shortlist::factors {
inline namespace SHORTLIST_LEVEL {

using simd::Floats;
using simd::kLanes;
using simd::load;

// Entries are taken this many at a time: the next are fetched meanwhile, and these stay in L1.
inline constexpr size_t kChunk = 16;

inline void prefetch(const float* row, size_t width) {
  for (size_t at = 0; at < width; at += kPadding) __builtin_prefetch(row + at);
}

inline float dot(const float* left, const float* right, size_t width) {
  Floats sum(0);
  for (size_t at = 0; at < width; at += kLanes) sum = fma(load(left + at), load(right + at), sum);
  return reduce_add(sum);
}

// out[i] = vector . matrix[rows[i]]. A whole vector of sums is reduced at once, which costs a
// third of reducing each by itself.
inline void dots(const float* vector, Factors matrix, std::span<const int32_t> rows, float* out) {
  size_t done = 0;
  for (; done + kLanes <= rows.size(); done += kLanes) {
    Floats sums[kLanes];
    for (size_t first = 0; first < kLanes; first += 4) {
      const int32_t* four = &rows[done + first];
      const float* others[4]{matrix[four[0]], matrix[four[1]], matrix[four[2]], matrix[four[3]]};
      Floats partial[4]{0, 0, 0, 0};
      for (size_t at = 0; at < matrix.width; at += kLanes) {
        const Floats part = load(vector + at);
        for (size_t i = 0; i < 4; ++i) partial[i] = fma(part, load(others[i] + at), partial[i]);
      }
      for (size_t i = 0; i < 4; ++i) sums[first + i] = partial[i];
    }
    simd::sum_each(sums).store_unaligned(out + done);
  }
  for (; done < rows.size(); ++done) out[done] = dot(vector, matrix[rows[done]], matrix.width);
}

// Does add_rows for the columns from `at` on, for as long as kVectors vectors fit. Two sets of
// registers hide the latency of the additions.
template <size_t kVectors>
size_t add_columns(float* sum, size_t at, Factors matrix, std::span<const int32_t> rows,
                   const float* weights) {
  for (; at + kVectors * kLanes <= matrix.width; at += kVectors * kLanes) {
    Floats even[kVectors], odd[kVectors];
    for (size_t v = 0; v < kVectors; ++v) even[v] = load(sum + at + v * kLanes), odd[v] = 0;
    const auto add = [&](Floats* total, size_t i) {
      const Floats scale(weights[i]);
      const float* from = matrix[rows[i]] + at;
      for (size_t v = 0; v < kVectors; ++v)
        total[v] = fma(scale, load(from + v * kLanes), total[v]);
    };
    for (size_t i = 0; i + 1 < rows.size(); i += 2) add(even, i), add(odd, i + 1);
    if (rows.size() % 2) add(even, rows.size() - 1);
    for (size_t v = 0; v < kVectors; ++v) (even[v] + odd[v]).store_unaligned(sum + at + v * kLanes);
  }
  return at;
}

// sum += weights[i] * matrix[rows[i]], for every i.
inline void add_rows(float* sum, Factors matrix, std::span<const int32_t> rows,
                     const float* weights) {
  size_t at = add_columns<4>(sum, 0, matrix, rows, weights);
  at = add_columns<2>(sum, at, matrix, rows, weights);
  add_columns<1>(sum, at, matrix, rows, weights);
}

}  // namespace SHORTLIST_LEVEL
}  // namespace shortlist::factors
