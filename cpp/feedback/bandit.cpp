#include "feedback/bandit.hpp"

#include <utility>

namespace shortlist::feedback {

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
