#include "kernels/distance.hpp"

#include <cmath>
#include <functional>

#include "kernels/loops.hpp"
#include "simd/bytes.hpp"

namespace shortlist {
namespace {

using simd::Bytes;
using simd::Floats;
using simd::Ints;

struct FloatRow {
  const float* values;

  Floats vector(size_t at, auto load) const { return load(values + at); }
};

struct ByteRow {
  const int8_t* values;
  int32_t offset;

  Floats vector(size_t at, auto) const {
    return xsimd::to_float(simd::load_widened(values + at) + offset);
  }
};

[[gnu::always_inline]] inline float sum_of(std::span<const float> query, auto row, auto add_term) {
  constexpr size_t kChains = 4;  // of dependent additions
  Floats sums[kChains]{0.0f, 0.0f, 0.0f, 0.0f};
  const auto step = [&](size_t at, auto load, Floats& sum) {
    sum = add_term(load(query.data() + at), row.vector(at, load), sum);
  };
  size_t first = 0;
  for (; first + kChains * simd::kLanes <= query.size(); first += kChains * simd::kLanes) {
#pragma GCC unroll 4
    for (size_t i = 0; i < kChains; ++i) step(first + i * simd::kLanes, simd::load<float>, sums[i]);
  }
  for_each_vector(query.size() - first,
                  [&](size_t at, auto load) { step(first + at, load, sums[0]); });
  return xsimd::reduce_add((sums[0] + sums[1]) + (sums[2] + sums[3]));
}

[[gnu::always_inline]] inline float distance(Metric metric, std::span<const float> query, auto row,
                                             const uint8_t* stored_inverse_norm) {
  if (metric == Metric::ip) {
    return sum_of(query, row,
                  [](Floats q, Floats x, Floats sum) { return xsimd::fnma(q, x, sum); });
  }
  const auto sum_of_squares = [&](auto gap_of) {
    return sum_of(query, row, [gap_of](Floats q, Floats x, Floats sum) {
      const Floats gap = gap_of(q, x);
      return xsimd::fma(gap, gap, sum);
    });
  };
  if (metric == Metric::cosine) {
    float inverse_norm;
    std::memcpy(&inverse_norm, stored_inverse_norm, sizeof inverse_norm);
    if (inverse_norm == 0) return 1;
    const float square = sum_of_squares([=](Floats q, Floats x) { return q - x * inverse_norm; });
    return std::min(0.5f * square, 2.0f);
  }
  const float square = sum_of_squares(std::minus());
  if (square >= kSmallestExactSquare) return std::sqrt(square);
  constexpr float kMagnified = 0x1p100f;
  return std::sqrt(sum_of_squares([](Floats q, Floats x) { return (q - x) * kMagnified; })) /
         kMagnified;
}

// In integers, which takes a quarter of the steps. The rows are at least a vector long.
float byte_distance(const int8_t* query, const int8_t* row, size_t size) {
  const auto gaps = [&](size_t at) {
    const auto q = simd::load(query + at), x = simd::load(row + at);
    return xsimd::bitwise_cast<uint8_t>(xsimd::max(q, x) - xsimd::min(q, x));
  };
  Ints sums(0);
  size_t at = 0;
  for (; at + Bytes::size < size; at += Bytes::size) sums = simd::square_accumulate(sums, gaps(at));
  const uint8_t summed = at + Bytes::size - size;
  const auto fresh = simd::load(simd::kCounting<uint8_t>.data()) >= summed;
  sums = simd::square_accumulate(sums, xsimd::select(fresh, gaps(size - Bytes::size), Bytes(0)));
  // 65,536 squares fit 32 bits, but only without a sign.
  return std::sqrt(static_cast<float>(xsimd::reduce_add(xsimd::bitwise_cast<uint32_t>(sums))));
}

}  // namespace

template <simd::Level>
[[gnu::flatten]] bool to_bytes(std::span<const float> row, int32_t offset, int8_t* bytes) {
  Floats::batch_bool_type fits(true);
  for_each_vector(row.size(), [&](size_t at, auto load) {
    const Floats values = load(row.data() + at);
    const Ints whole = xsimd::clip(xsimd::to_int(values), Ints(offset - 128), Ints(offset + 127));
    fits = fits & (xsimd::to_float(whole) == values);
    if (bytes) simd::store_narrowed(reinterpret_cast<uint8_t*>(bytes + at), (whole - offset) & 255);
  });
  if (bytes) std::fill(bytes + row.size(), bytes + round_up(row.size(), 16), -offset);
  return xsimd::all(fits);
}

template <simd::Level>
void exact_distances(Metric metric, ExactQuery query, std::span<const ScaledRow> rows,
                     RowFormat format, float* distances) {
  const size_t size = format.bytes ? query.values.size() : query.values.size_bytes();
  const auto measure = [&](auto distance_to) {
    RowScout scout(rows.size(), size, [&](size_t i) {
      if (metric == Metric::cosine) prefetch(rows[i].inverse_norm);
      return rows[i].values;
    });
    for (size_t i = 0; i < rows.size(); ++i) {
      scout.reach(i);
      distances[i] = distance_to(rows[i]);
    }
  };
  const auto bytes_of = [](ScaledRow row) { return static_cast<const int8_t*>(row.values); };
  if (query.bytes && metric == Metric::l2 && size >= Bytes::size) {
    measure([&](ScaledRow row) { return byte_distance(query.bytes, bytes_of(row), size); });
  } else if (format.bytes) {
    measure([&](ScaledRow row) {
      return distance(metric, query.values, ByteRow{bytes_of(row), format.offset},
                      row.inverse_norm);
    });
  } else {
    measure([&](ScaledRow row) {
      const FloatRow values{static_cast<const float*>(row.values)};
      return distance(metric, query.values, values, row.inverse_norm);
    });
  }
}

SHORTLIST_INSTANTIATE(to_bytes);
SHORTLIST_INSTANTIATE(exact_distances);

}  // namespace shortlist
