// The distances that a search returns, from float32 rows.
#pragma once

#include <span>

#include "simd/level.hpp"

namespace shortlist {

enum class Metric { l2, cosine, ip };

struct ScaledRow {
  const float* values;
  float inverse_norm;  // read under cosine only; 0 marks a zero row
};

// Euclidean distance, 1 - cosine, or the negated inner product. Under cosine `query` has length 1.
// The first two come from differences, so that close rows lose nothing to cancellation.
template <simd::Level>
void exact_distances(Metric metric, std::span<const float> query, std::span<const ScaledRow> rows,
                     float* distances);

}  // namespace shortlist
