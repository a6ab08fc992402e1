// One-pass summaries of an array, for checks on input and for confidence intervals.
#pragma once

#include <span>
#include <utility>

#include "kernels/topk.hpp"

namespace shortlist {

// The least and greatest of reals, or of signed integers of 32 or 64 bits. Both are NaN if any is.
// There must be at least one value.
template <simd::Level>
std::pair<double, double> extremes(const Scores& values);

// The sums of the squares and of the cubes of each value's distance from `origin`.
template <simd::Level>
std::pair<double, double> power_sums(std::span<const double> values, double origin);

}  // namespace shortlist
