#include "kernels/distance.hpp"

#include <cmath>

#include "kernels/loops.hpp"
#include "index/tmp_knob.hpp"

namespace shortlist {
namespace {

using simd::Floats;

template <class Term>
[[gnu::always_inline]] inline float sum_of(std::span<const float> query, const float* row, Term add_term) {
  Floats sum(0), other(0);  // in turn, to halve the chain of dependent additions
  for_each_vector(query.size(), [&](size_t at, auto load) {
    sum = add_term(load(query.data() + at), load(row + at), sum);
    std::swap(sum, other);
  });
  return xsimd::reduce_add(sum + other);
}

float squared_distance(std::span<const float> query, const float* row, float scale) {
  return sum_of(query, row, [scale](Floats q, Floats x, Floats sum) {
    const Floats gap = q - x * scale;
    return xsimd::fma(gap, gap, sum);
  });
}

float distance(Metric metric, std::span<const float> query, ScaledRow row) {
  if (metric == Metric::ip) {
    return sum_of(query, row.values,
                  [](Floats q, Floats x, Floats sum) { return xsimd::fnma(q, x, sum); });
  }
  if (metric == Metric::cosine) {
    if (row.inverse_norm == 0) return 1;
    return std::min(0.5f * squared_distance(query, row.values, row.inverse_norm), 2.0f);
  }
  const float square = squared_distance(query, row.values, 1);
  if (square >= kSmallestExactSquare) return std::sqrt(square);
  double precise = 0;
  for (size_t i = 0; i < query.size(); ++i) {
    const double gap = query[i] - row.values[i];
    precise += gap * gap;
  }
  return std::sqrt(precise);
}

}  // namespace

template <simd::Level>
void exact_distances(Metric metric, std::span<const float> query, std::span<const ScaledRow> rows,
                     float* distances) {
  const size_t bytes = query.size_bytes(), ahead = size_t(KNOB(PF, 5120)) / bytes + 1;
  if (KNOB(TF, 1)) for (const ScaledRow& row : rows.first(std::min<size_t>(rows.size(), 16))) prefetch(row.values), prefetch(row.values + query.size() - 1);
for (size_t i = 0, asked = 0; i < rows.size(); ++i) {
    for (; asked < std::min(i + ahead + 1, rows.size()); ++asked) {
       prefetch(rows[asked].values, bytes);
    }
    distances[i] = distance(metric, query, rows[i]);
  }
}

SHORTLIST_INSTANTIATE(exact_distances);

}  // namespace shortlist
