// Many probabilities estimated from counts, each drawn towards their common mean.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <span>
#include <vector>

namespace shortlist::feedback {

// The prior is worth `smoothing` events of the rarer outcome. So it is Laplace's rule at a mean of
// one half, and as many as 200 trials at a mean of 0.005, where one click says little.
class Rates {
 public:
  Rates(size_t count, double smoothing) : values(count, mean), smoothing_(smoothing) { restart(); }

  // One round sets every value, then calls `finish`.
  double set(size_t i, double successes, double trials) {
    const double weight = 1 / (trials + strength_);
    const double value = (successes + strength_ * mean) * weight;
    successes_ += successes * weight;
    trials_ += trials * weight;
    change_ += std::abs(value - values[i]);
    return values[i] = value;
  }

  // Moves the mean to that of the values. Returns how much they changed, as a share of their sum.
  double finish() {
    // Half an event of each outcome keeps the mean inside (0, 1), even with no trials.
    const double half = 0.5 / (1 + strength_);
    mean = (successes_ + half) / (trials_ + 2 * half);
    const double change = change_ / (mean * std::max<size_t>(values.size(), 1));
    restart();
    return change;
  }

  double set_all(std::span<const double> successes, std::span<const double> trials) {
    for (size_t i = 0; i < values.size(); ++i) set(i, successes[i], trials[i]);
    return finish();
  }

  // For counts that do not change. The mean and the values drawn towards it settle in a few rounds.
  void settle(std::span<const double> successes, std::span<const double> trials) {
    for (int round = 0; round < 100 && set_all(successes, trials) >= 1e-9;) ++round;
  }

  double mean = 0.5;
  std::vector<double> values;

 private:
  void restart() {
    strength_ = smoothing_ / std::min(mean, 1 - mean);
    successes_ = trials_ = change_ = 0;
  }

  double smoothing_, strength_, successes_, trials_, change_;
};

}  // namespace shortlist::feedback
