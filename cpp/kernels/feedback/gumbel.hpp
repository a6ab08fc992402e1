// Scores plus Gumbel noise. Sorting them draws a ranking from the Plackett-Luce distribution.
#pragma once

#include "kernels/topk.hpp"
#include "runtime/random.hpp"

namespace shortlist {

// `scores` are floats or doubles. The sums are doubles, so that large scores keep their noise.
template <simd::Level>
void add_gumbel_noise(const Scores& scores, Random random, double* sums);

}  // namespace shortlist
