// The distances that a search returns, from the rows themselves.
#pragma once

#include <cstdint>
#include <span>

#include "simd/level.hpp"

namespace shortlist {

enum class Metric { l2, cosine, ip };

struct ScaledRow {
  const void* values;
  float inverse_norm;  // read under cosine only; 0 marks a zero row
};

// Rows are floats, or else int8 values that are `offset` too low, padded to 16 with -offset.
struct RowFormat {
  bool bytes;
  int32_t offset;
};

// Euclidean distance, 1 - cosine, or the negated inner product. Under cosine `query` has length 1.
// The first two come from differences, so that close rows lose nothing to cancellation.
template <simd::Level>
void exact_distances(Metric metric, std::span<const float> query, std::span<const ScaledRow> rows,
                     RowFormat format, float* distances);

}  // namespace shortlist
