// Noise for random rankings. Sorting scores plus Gumbel noise draws from Plackett-Luce.
#pragma once

#include "kernels/topk.hpp"
#include "runtime/random.hpp"

namespace shortlist {

enum class Noise { gumbel, gaussian };

// Writes `count` standard draws, and more up to a multiple of 16.
template <simd::Level>
void draw_noise(Noise kind, Random& random, size_t count, float* noise);

// Reads `scores`, which are floats or doubles, from `first` on, and starts over at their end. The
// sums are doubles, so that large scores keep their noise.
template <simd::Level>
void add_gumbel_noise(const Scores& scores, size_t first, Random& random, std::span<double> sums);

}  // namespace shortlist
