// Bandits that show the k candidates with the highest upper confidence bounds.
//
// Learning needs only the page and its clicks, never the call that chose it. So feedback may come
// late, in batches, out of order, or from another system's log.
#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "kernels/topk.hpp"

namespace shortlist::feedback {

struct Candidates {
  size_t count;
  const double* features;  // a row for each; only contextual bandits read them
};

class Bandit {
 public:
  using State = std::map<std::string, std::span<double>>;

  virtual ~Bandit() = default;

  virtual void select(Candidates candidates, std::span<int64_t> ranking) = 0;

  // Throws if `learn` could not take this page.
  virtual void check(std::span<const int64_t>) const {}

  // A slot may be -1, for empty.
  virtual void learn(Candidates candidates, std::span<const int64_t> ranking,
                     const double* clicks) = 0;

  // All that has been learned. After writing to it, call `restore`.
  virtual State state() = 0;
  virtual void restore() = 0;
};

// Whether each slot holds an item and a reward from 0 to 1, or is -1 and has no reward.
bool are_outcomes(std::span<const int64_t> slots, std::span<const double> rewards, int64_t items,
                  bool takes_fractions);

// What a bandit assumes about how its pages are read, and so how it fills them.
class PageLayout {
 public:
  PageLayout(std::vector<double> position_bias, bool cascade);

  // Call after changing `bias`.
  void order_ranks();

  // Puts the highest bound at the most examined rank, and so on.
  void fill(std::span<const double> bounds, std::span<int64_t> ranking);

  // Calls `visit(item, chance that it was examined, click)` for each slot that tells anything.
  template <class Visit>
  void for_each_observation(std::span<const int64_t> ranking, const double* clicks,
                            Visit&& visit) const {
    for (size_t rank = 0; rank < ranking.size(); ++rank) {
      if (ranking[rank] >= 0) visit(ranking[rank], bias[rank], clicks[rank]);
      if (cascade_ && clicks[rank] > 0) return;
    }
  }

  std::vector<double> bias;

 private:
  bool cascade_;
  std::vector<int64_t> ranks_, best_;
  TopkScratch scratch_;
};

}  // namespace shortlist::feedback
