// The Plackett-Luce likelihood of many logged pages, drawn from a few lists of candidates.
#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "rank/queries.hpp"

namespace shortlist::feedback {

struct LoggedRankings {
  rank::Queries lists;
  std::span<const int64_t> list_of_page;
  std::span<const int64_t> rankings;  // k distinct rows of the page's list; -1 pads the end
  size_t k;
};

// Writes each page's log-probability, and adds to `gradient` the derivative of the sum of weight x
// log-probability. Either may be empty. Takes O(rows + pages x k) time unless scores are extreme.
void plackett_luce(const LoggedRankings& log, std::span<const double> scores,
                   std::span<const double> weights, std::span<double> log_probabilities,
                   std::span<double> gradient);

// The first page of `k` that has an item twice. Empty slots, which are negative, may repeat.
std::optional<size_t> first_repeat(std::span<const int64_t> rankings, size_t k);

}  // namespace shortlist::feedback
