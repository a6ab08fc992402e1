#include "kernels/distance.hpp"

#include <cmath>

#include "kernels/loops.hpp"
#include "simd/lanes.hpp"

namespace shortlist {
namespace {

using simd::Floats;

struct FloatRow {
  const float* values;

  Floats vector(size_t at, auto load) const { return load(values + at); }
  float operator[](size_t i) const { return values[i]; }
};

struct ByteRow {
  const int8_t* values;
  int32_t offset;

  Floats vector(size_t at, auto) const {
    return xsimd::to_float(simd::load_widened(values + at) + offset);
  }
  float operator[](size_t i) const { return values[i] + offset; }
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

float distance(Metric metric, std::span<const float> query, auto row, float inverse_norm) {
  if (metric == Metric::ip) {
    return sum_of(query, row,
                  [](Floats q, Floats x, Floats sum) { return xsimd::fnma(q, x, sum); });
  }
  const auto squared_gap = [&](auto scaled) {
    return sum_of(query, row, [scaled](Floats q, Floats x, Floats sum) {
      const Floats gap = q - scaled(x);
      return xsimd::fma(gap, gap, sum);
    });
  };
  if (metric == Metric::cosine) {
    if (inverse_norm == 0) return 1;
    return std::min(0.5f * squared_gap([=](Floats x) { return x * inverse_norm; }), 2.0f);
  }
  const float square = squared_gap([](Floats x) { return x; });
  if (square >= kSmallestExactSquare) return std::sqrt(square);
  double precise = 0;
  for (size_t i = 0; i < query.size(); ++i) {
    const double gap = query[i] - row[i];
    precise += gap * gap;
  }
  return std::sqrt(precise);
}

}  // namespace

template <simd::Level>
void exact_distances(Metric metric, std::span<const float> query, std::span<const ScaledRow> rows,
                     RowFormat format, float* distances) {
  const size_t bytes = format.bytes ? query.size() : query.size_bytes();
  RowScout scout(rows.size(), bytes, [&](size_t i) { return rows[i].values; });
  for (size_t i = 0; i < rows.size(); ++i) {
    scout.reach(i);
    const auto [values, inverse_norm] = rows[i];
    distances[i] =
        format.bytes
            ? distance(metric, query, ByteRow{static_cast<const int8_t*>(values), format.offset},
                       inverse_norm)
            : distance(metric, query, FloatRow{static_cast<const float*>(values)}, inverse_norm);
  }
}

SHORTLIST_INSTANTIATE(exact_distances);

}  // namespace shortlist
