// Upper confidence bounds of a ridge regression, for many candidates.
#pragma once

#include <span>

#include "runtime/scratch.hpp"
#include "simd/level.hpp"

namespace shortlist {

// With the Gram matrix as L L', and z the solution of L z = x, a candidate x has the estimate
// z . whitened_moment and the standard error |z|.
struct RidgeFactor {
  size_t dimensions;
  const double* lower;  // L, in rows of `dimensions`
  const double* whitened_moment;
};

// `features` has a row for each bound.
template <simd::Level>
void linear_bounds(const RidgeFactor& factor, const double* features, double exploration,
                   std::span<double> bounds, Scratch& scratch);

}  // namespace shortlist
