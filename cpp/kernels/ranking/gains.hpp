// The parts of DCG that depend on labels alone. Labels are finite, not negative, and padded.
#pragma once

#include <span>
#include <vector>

#include "kernels/ranking/order.hpp"
#include "rank/queries.hpp"
#include "simd/level.hpp"

namespace shortlist::rank {

enum class Gain { exponential, linear };

// What ranks from 0 are worth.
struct Discounts {
  explicit Discounts(size_t ranks);

  std::vector<double> logarithmic;  // 1 / log2(rank + 2)
  std::vector<double> sums;         // of `logarithmic` before each rank
  std::vector<double> reciprocal;   // 1 / (rank + 1)
};

// Returns each label's gain: the labels themselves, or 2^label - 1 in `buffer`.
template <simd::Level>
const double* gains_of(std::span<const double> labels, Gain gain, std::vector<double>& buffer);

// Writes the highest DCG at `depth` that each query can reach.
template <simd::Level>
void ideal_dcgs(Queries queries, const double* labels, const double* gains, Gain gain, size_t depth,
                const Discounts& discounts, OrderScratch& scratch, double* ideals);

}  // namespace shortlist::rank
