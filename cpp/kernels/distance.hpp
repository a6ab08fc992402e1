// The distances that a search returns, from the rows themselves.
#pragma once

#include <cstdint>
#include <span>

#include "simd/level.hpp"

namespace shortlist {

enum class Metric { l2, cosine, ip };

struct ScaledRow {
  const void* values;
  const uint8_t* inverse_norm;  // a float, read under cosine only; 0 marks a zero row
};

// Rows are floats, or else int8 values that are `offset` too low, padded to 16 with -offset.
struct RowFormat {
  bool bytes;
  int32_t offset;
};

// Writes `row` in the byte format, if `bytes` is not null. Returns whether the format holds it.
template <simd::Level>
bool to_bytes(std::span<const float> row, int32_t offset, int8_t* bytes);

struct ExactQuery {
  std::span<const float> values;  // of length 1 under cosine
  const int8_t* bytes;            // the same in the rows' byte format, or null
};

// Euclidean distance, 1 - cosine, or the negated inner product. The first two come from
// differences, so that close rows lose nothing to cancellation.
template <simd::Level>
void exact_distances(Metric metric, ExactQuery query, std::span<const ScaledRow> rows,
                     RowFormat format, float* distances);

}  // namespace shortlist
