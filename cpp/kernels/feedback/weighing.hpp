// The sums behind an off-policy estimate.
#pragma once

#include <span>

#include "simd/level.hpp"

namespace shortlist {

// Three tables of `ranks` columns. A reward's weight is min(target / logged, cap).
struct WeightedLog {
  std::span<const double> rewards;
  const double *logged, *target;
  size_t ranks;
  double cap;
};

// `sums` gets each rank's total of weight x reward, and then each rank's effective sample size.
// `rows` gets each row's part in the grand total. With `normalise`, each rank's weights are scaled
// to a mean of 1, and a row's part includes its effect on that scale.
template <simd::Level>
void weigh_rewards(const WeightedLog& log, bool normalise, double* rows, double* sums);

}  // namespace shortlist
