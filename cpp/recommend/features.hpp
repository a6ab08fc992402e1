// The features of a pipeline's candidates: a line for each, with each query's lines together.
//
// A saved ranker depends on their order and meaning. To change them, store a version.
#pragma once

#include <array>
#include <optional>

#include "kernels/factors/matrices.hpp"

namespace shortlist::features {

// A candidate is compared with so many of the user's latest items.
inline constexpr std::array<size_t, 4> kRecent{1, 3, 10, 30};
// Shares of the log, over which recent popularity is counted.
inline constexpr std::array kWindows{0.01, 0.05, 0.25};

// How many features each of the three sources below gives.
inline constexpr size_t kOfScores = 3, kOfItems = 4;
inline constexpr size_t kOfTimes = kRecent.size() + 2 + 4 * kWindows.size();

// What the first stage found.
struct Lists {
  std::span<const int64_t> starts;
  std::span<const float> scores;
};

struct Items {
  std::span<const int64_t> candidates;  // a row of the catalogue for each
  factors::Pattern liked;               // by each query's user
  std::span<const float> log_popularity;
  std::span<const double> mean_values;
};

// See Timeline in recommend/_features.py.
struct Times {
  std::span<const int32_t> latest_items;  // kRecent.back() for each query, padded with -1
  std::span<const int64_t> moments;       // of each query
  factors::Factors directions;            // the items' unit vectors, which need no padding
  std::span<const int64_t> events, event_starts;
};

void describe_scores(Lists lists, factors::Factors table);

// Fills the columns after those of the scores. Every item's row must have been checked.
void describe_items(Lists lists, const Items& items, const std::optional<Times>& times,
                    factors::Factors table, size_t threads);

}  // namespace shortlist::features
