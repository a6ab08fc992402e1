// The side of each hyperplane that a row lies on, as packed bits.
#pragma once

#include <cstdint>

#include "runtime/scratch.hpp"
#include "simd/level.hpp"

namespace shortlist {

struct Hyperplanes {
  const float* normals;  // count x dim
  const float* bias;     // count, or null for planes through the origin
  size_t count, dim;
  // Set by pack_planes. Packing costs about as much as hashing a few rows without it.
  const float* panels = nullptr;
  const float* lengths = nullptr;

  size_t code_bytes() const { return (count + 7) / 8; }
};

// hash_rows works on this many rows at a time. They stay in the L2 cache while the planes go by.
inline constexpr size_t kHashBlockRows = 96;

// Copies the planes into `memory`, in the layout that this level hashes many rows fastest with.
template <simd::Level>
void pack_planes(Hyperplanes& planes, Scratch& memory);

// Copies `count` rows from an array whose columns are `stride` apart.
// Writes up to a vector past them.
template <simd::Level>
void rows_from_columns(const float* columns, size_t stride, size_t count, size_t dim, float* rows);

// Writes code_bytes() for each row, the first plane in the highest bit. A bit is set where
// normal . row + bias > 0 in float64, so it depends on neither the level nor the batch.
// Returns false, and codes that mean nothing, if a row or a normal is not finite or a bias is NaN.
template <simd::Level>
bool hash_rows(const Hyperplanes& planes, const float* rows, size_t count, uint8_t* codes);

}  // namespace shortlist
