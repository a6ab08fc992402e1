#include "feedback/linear_bandit.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "kernels/feedback/linear_bounds.hpp"

namespace shortlist::feedback {

LinearBandit::LinearBandit(size_t dimensions, PageLayout layout, double exploration, double ridge)
    : dimensions_(dimensions),
      layout_(std::move(layout)),
      exploration_(exploration),
      ridge_(ridge),
      gram_(dimensions * dimensions),
      moment_(dimensions),
      lower_(gram_.size()),
      whitened_moment_(dimensions) {}

void LinearBandit::select(Candidates candidates, std::span<int64_t> ranking) {
  if (!factored_) factor();
  bounds_.resize(candidates.count);
  const RidgeFactor ridge{dimensions_, lower_.data(), whitened_moment_.data()};
  SHORTLIST_DISPATCH(linear_bounds)(ridge, candidates.features, exploration_, bounds_, scratch_);
  layout_.fill(bounds_, ranking);
}

// A click is regressed on its features times the chance that it was examined.
void LinearBandit::learn(Candidates candidates, std::span<const int64_t> ranking,
                         const double* clicks) {
  rounds_ += 1;
  factored_ = false;
  layout_.for_each_observation(ranking, clicks, [&](size_t item, double examined, double click) {
    const double* x = candidates.features + item * dimensions_;
    for (size_t i = 0; i < dimensions_; ++i) {
      moment_[i] += examined * click * x[i];
      const double scale = examined * examined * x[i];
      for (size_t j = 0; j <= i; ++j) gram_[i * dimensions_ + j] += scale * x[j];
    }
  });
}

// Cholesky, by columns, so that the sums of one column do not wait for each other.
void LinearBandit::factor() {
  for (size_t j = 0; j < dimensions_; ++j) {
    double* const row = &lower_[j * dimensions_];
    const auto dot = [&](const double* other) {
      return std::transform_reduce(row, row + j, other, 0.0);
    };
    // No true pivot is below the ridge; rounding may put one there.
    row[j] = std::sqrt(ridge_ + std::max(gram_[j * dimensions_ + j] - dot(row), 0.0));
    whitened_moment_[j] = (moment_[j] - dot(whitened_moment_.data())) / row[j];
    for (size_t at = (j + 1) * dimensions_; at < gram_.size(); at += dimensions_) {
      lower_[at + j] = (gram_[at + j] - dot(&lower_[at])) / row[j];
    }
  }
  factored_ = true;
}

Bandit::State LinearBandit::state() {
  return {{"rounds", {&rounds_, 1}}, {"gram", gram_}, {"moment", moment_}};
}

}  // namespace shortlist::feedback
