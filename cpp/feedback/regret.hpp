// A bandit playing against a click model.
#pragma once

#include "feedback/bandit.hpp"
#include "feedback/click_model.hpp"

namespace shortlist::feedback {

struct Game {
  const ClickModel& users;  // its pairs are numbered by query, then item
  size_t queries, items, k;
  std::span<const double> features;  // a row for each pair, or nothing
  size_t delay, batch;  // feedback waits `delay` rounds, then for a multiple of `batch`
};

// Each round draws a query. Writes it, and the expected clicks of the page that the bandit chose.
void play(Bandit& bandit, const Game& game, uint64_t seed, std::span<int32_t> queries,
          std::span<double> rewards);

}  // namespace shortlist::feedback
