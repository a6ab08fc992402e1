// Greedy maximum coverage.
#pragma once

#include <cstdint>
#include <span>

namespace shortlist::feedback {

// `cells` holds user x items + item for each attraction, once and in rising order; `weights` is by
// user. Fills `ranking`, with ties to the lower item, and writes the weight that each item adds.
void cover(std::span<const int64_t> cells, size_t items, std::span<const double> weights,
           std::span<int64_t> ranking, std::span<double> gains);

}  // namespace shortlist::feedback
