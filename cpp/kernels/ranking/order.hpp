// The rank of each row of a query.
#pragma once

#include <array>
#include <cmath>
#include <cstdint>
#include <span>
#include <vector>

#include "simd/level.hpp"

namespace shortlist::rank {

// Of two scores in ranked order.
inline bool are_tied(double upper, double lower) { return upper == lower || std::isnan(upper); }

struct OrderScratch {
  struct Buckets {
    std::vector<double> keys;
    std::vector<uint32_t> rows, of_row, bounds;
  };
  std::array<Buckets, 4> levels;
  std::vector<uint32_t> ranks, sorted;
};

// Returns each row's position, from 0, in a stable sort by descending score with NaN last.
// `scores` is padded. The result lives in `scratch`.
template <simd::Level>
const uint32_t* rank_rows(std::span<const double> scores, OrderScratch& scratch);

}  // namespace shortlist::rank
