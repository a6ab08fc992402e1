#include "feedback/bandit.hpp"

#include <utility>

namespace shortlist::feedback {

bool are_outcomes(std::span<const int64_t> slots, std::span<const double> rewards, int64_t items,
                  bool takes_fractions) {
  bool valid = true;
  for (size_t at = 0; at < slots.size(); ++at) {
    const double reward = rewards[at];
    const bool is_reward = takes_fractions ? reward > 0 && reward <= 1 : reward == 1;
    valid &= slots[at] < items && (reward == 0 ? slots[at] >= -1 : is_reward && slots[at] >= 0);
  }
  return valid;
}

PageLayout::PageLayout(std::vector<double> position_bias, bool cascade)
    : bias(std::move(position_bias)), cascade_(cascade), ranks_(bias.size()), best_(bias.size()) {
  order_ranks();
}

void PageLayout::order_ranks() {
  SHORTLIST_DISPATCH(topk_row)(Scores::of(bias.data(), bias.size()), true, ranks_, scratch_);
}

void PageLayout::fill(std::span<const double> bounds, std::span<int64_t> ranking) {
  SHORTLIST_DISPATCH(topk_row)(Scores::of(bounds.data(), bounds.size()), true, best_, scratch_);
  for (size_t i = 0; i < best_.size(); ++i) ranking[ranks_[i]] = best_[i];
}

}  // namespace shortlist::feedback
