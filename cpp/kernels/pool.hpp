// Choosing among a search's candidates by threshold, with no heap and no sort.
//
// Every array is read and written in whole vectors, up to 16 values past its end.
#pragma once

#include <cstdint>
#include <span>

#include "kernels/bounds.hpp"

namespace shortlist {

template <simd::Level>
size_t count_at_most(std::span<const float> costs, float limit);

// A bar that at least `k` costs meet, and, ties aside, at most k + slack. Needs 0 < k <= size.
// The bar does not depend on the order of the costs.
template <simd::Level>
float find_bar(std::span<const float> costs, size_t k, size_t slack);

struct Split {
  size_t taken, kept;
};

// Moves the items that cost at most `bar` to `taken`. Of the rest, keeps those at most `limit`.
template <simd::Level>
Split split_at(std::span<float> costs, uint32_t* items, float bar, float limit, uint32_t* taken);

// Keeps, of `count` rows, those whose lower bound is at most `limit`, and counts them.
template <simd::Level>
size_t keep_possible(Bounds rows, size_t count, float limit);

}  // namespace shortlist
