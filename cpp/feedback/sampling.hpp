// Drawing the top k of random rankings.
#pragma once

#include <cstdint>
#include <span>

#include "kernels/topk.hpp"

namespace shortlist::feedback {

// `scores` holds lists of `length`, which the rankings are drawn from in turn.
void sample_plackett_luce(const Scores& scores, size_t length, size_t k, uint64_t seed,
                          size_t threads, std::span<int64_t> rankings);

// Around the ranking 0, 1, ..., length - 1.
void sample_mallows(double dispersion, size_t length, size_t k, uint64_t seed, size_t threads,
                    std::span<int64_t> rankings);

// Kendall's distance of each ranking's first k items from 0, 1, 2, ... They must be distinct.
void items_passed_over(std::span<const int64_t> rankings, size_t k, std::span<double> distances);

}  // namespace shortlist::feedback
