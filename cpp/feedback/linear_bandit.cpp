#include "feedback/linear_bandit.hpp"

#include <algorithm>
#include <cmath>

#include "kernels/feedback/ridge.hpp"

namespace shortlist::feedback {

LinearBandit::LinearBandit(size_t dimensions, PageLayout layout, double exploration, double ridge)
    : dimensions_(dimensions),
      layout_(std::move(layout)),
      exploration_(exploration),
      factor_(dimensions * (dimensions + 1)) {
  for (size_t i = 0; i < dimensions; ++i) factor_[i * (dimensions + 1) + i] = std::sqrt(ridge);
}

void LinearBandit::select(Candidates candidates, std::span<int64_t> ranking) {
  bounds_.resize(candidates.count);
  SHORTLIST_DISPATCH(ridge_bounds)({dimensions_, factor_.data()}, candidates.features, exploration_,
                                   bounds_, scratch_);
  layout_.fill(bounds_, ranking);
}

// A click is regressed on its features times the chance that it was examined.
void LinearBandit::learn(Candidates candidates, std::span<const int64_t> ranking,
                         const double* clicks) {
  rounds_ += 1;
  observed_.clear();
  layout_.for_each_observation(ranking, clicks, [&](size_t item, double examined, double click) {
    const double* x = candidates.features + item * dimensions_;
    observed_.insert(observed_.end(), x, x + dimensions_);
    for (double& value : std::span(observed_).last(dimensions_)) value *= examined;
    observed_.push_back(click);
  });
  SHORTLIST_DISPATCH(ridge_absorb)({dimensions_, factor_.data()}, observed_, scratch_);
}

Bandit::State LinearBandit::state() { return {{"rounds", {&rounds_, 1}}, {"factor", factor_}}; }

}  // namespace shortlist::feedback
