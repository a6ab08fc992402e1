// A ridge regression that takes observations as they come, in time quadratic in its dimensions.
#pragma once

#include <span>

#include "runtime/scratch.hpp"
#include "simd/level.hpp"

namespace shortlist {

// The triangle [R m] of a QR decomposition of all the observations [x y], so that R'R is the Gram
// matrix. With z the solution of R'z = x, a candidate x has the estimate z . m and the error |z|.
// Unlike an updated inverse, it cannot lose positive definiteness to rounding.
struct RidgeFactor {
  size_t dimensions;
  double* values;

  double* row(size_t i) const { return values + i * (dimensions + 1); }
};

// `observations` are rows of [x y].
template <simd::Level>
void ridge_absorb(RidgeFactor factor, std::span<const double> observations, Scratch& scratch);

// Writes estimate + exploration x error. `features` has a row for each bound.
template <simd::Level>
void ridge_bounds(RidgeFactor factor, const double* features, double exploration,
                  std::span<double> bounds, Scratch& scratch);

}  // namespace shortlist
