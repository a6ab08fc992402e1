// Squared distances to the rows in one leaf of a tree.
#pragma once

#include "kernels/bounds.hpp"

namespace shortlist {

inline constexpr size_t kLeafRows = 32;

// How far a squared distance here may lie from that of exact_distances: a share, and an amount.
inline constexpr float kLeafRounding = 1e-5f, kLeafUnderflow = 1e-35f;

// The rows' first values, then their second, and so on. Those of a row that is missing are NaN.
struct Leaf {
  const float* values;
  const uint32_t* slots;
  size_t axes;
};

// Lists the rows whose squared distance may be at most `limit`, and counts them.
template <simd::Level>
size_t bound_leaf(const float* query, const Leaf& leaf, float limit, Bounds out);

}  // namespace shortlist
