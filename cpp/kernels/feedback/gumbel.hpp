// Scores plus Gumbel noise. Sorting them draws a ranking from the Plackett-Luce distribution.
#pragma once

#include "kernels/topk.hpp"
#include "runtime/random.hpp"

namespace shortlist {

// Reads `scores`, which are floats or doubles, from `first` on, and starts over at their end. The
// sums are doubles, so that large scores keep their noise.
template <simd::Level>
void add_gumbel_noise(const Scores& scores, size_t first, Random& random, std::span<double> sums);

}  // namespace shortlist
