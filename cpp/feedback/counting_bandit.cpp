#include "feedback/counting_bandit.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <stdexcept>

#include "feedback/examination_fit.hpp"

namespace shortlist::feedback {
namespace {

// Above any real bound, and small enough to subtract a count from exactly.
constexpr double kUnseenBound = 0x1p52;

// Refitting whenever the log has grown by a tenth keeps the cost logarithmic in the rounds.
constexpr double kGrowthBetweenFits = 1.1;
constexpr int kMostPasses = 100;
constexpr double kTolerance = 1e-3;

}  // namespace

CountingBandit::CountingBandit(size_t items, PageLayout layout, double exploration)
    : layout_(std::move(layout)),
      clicks_(items),
      exposure_(items),
      exploration_(exploration),
      views_(items),
      pending_(items),
      means_(items, kUnseenBound),
      widths_(items),
      bounds_(items) {}

void CountingBandit::refresh(size_t item) {
  const double views = views_[item], exposure = exposure_[item], pending = pending_[item];
  means_[item] = views > 0 ? clicks_[item] / exposure : kUnseenBound - pending;
  widths_[item] = views > 0 ? views / (exposure * std::sqrt(views + pending)) : 0;
}

void CountingBandit::select(Candidates, std::span<int64_t> ranking) {
  const double scale = std::sqrt(exploration_ * std::log(rounds_ + 1));
  for (size_t i = 0; i < bounds_.size(); ++i) bounds_[i] = means_[i] + scale * widths_[i];
  layout_.fill(bounds_, ranking);
  for (const int64_t item : ranking) {
    pending_[item] += 1;
    refresh(item);
  }
}

void CountingBandit::learn(Candidates, std::span<const int64_t> ranking, const double* clicks) {
  layout_.for_each_observation(ranking, clicks, [&](size_t item, double examined, double click) {
    clicks_[item] += click;
    exposure_[item] += examined;
    views_[item] += 1;
  });
  for (const int64_t item : ranking) {
    if (item < 0) continue;
    pending_[item] = std::max(pending_[item] - 1, 0.0);
    refresh(item);
  }
  // Some feedback never comes. Stop waiting for it eight times in each doubling of the rounds.
  rounds_ += 1;
  const double period = std::exp2(std::logb(rounds_) - 3);
  if (std::floor(rounds_ / period) == rounds_ / period) forget_pending();
}

void CountingBandit::forget_pending() {
  for (size_t item = 0; item < views_.size(); ++item) {
    if (pending_[item] == 0 || views_[item] == 0) continue;
    pending_[item] = 0;
    refresh(item);
  }
}

Bandit::State CountingBandit::state() {
  return {{"rounds", {&rounds_, 1}},
          {"clicks", clicks_},
          {"exposure", exposure_},
          {"views", views_},
          {"pending", pending_}};
}

void CountingBandit::restore() {
  layout_.order_ranks();
  for (size_t item = 0; item < views_.size(); ++item) refresh(item);
}

BiasLearningBandit::BiasLearningBandit(size_t items, size_t k, double exploration, double shuffled,
                                       uint64_t seed)
    : CountingBandit(items, PageLayout(std::vector<double>(k, 1), false), exploration),
      shuffled_(shuffled),
      seed_(seed),
      cell_views_(items * k),
      cell_clicks_(items * k) {}

// Only an item seen at two ranks tells them apart. So page t is shuffled with a chance of
// shuffled / t, which adds a logarithmic term to the regret.
void BiasLearningBandit::select(Candidates candidates, std::span<int64_t> ranking) {
  CountingBandit::select(candidates, ranking);
  Random random(seed_, ++selections_);
  if (random.uniform() * selections_ < shuffled_) random.shuffle(ranking);
}

void BiasLearningBandit::learn(Candidates candidates, std::span<const int64_t> ranking,
                               const double* clicks) {
  CountingBandit::learn(candidates, ranking, clicks);
  for (size_t rank = 0; rank < ranking.size(); ++rank) {
    if (ranking[rank] < 0) continue;
    cell_views_[ranking[rank] * layout_.bias.size() + rank] += 1;
    cell_clicks_[ranking[rank] * layout_.bias.size() + rank] += clicks[rank];
  }
  if (rounds_ >= fitted_at_ * kGrowthBetweenFits + 10) refit();
}

void BiasLearningBandit::refit() {
  const size_t k = layout_.bias.size();
  Tally counts{{}, {}, clicks_, std::vector<double>(k)};  // EM reads only the cells' skips
  for (size_t cell = 0; cell < cell_views_.size(); ++cell) {
    const uint32_t rank = cell % k;
    const uint32_t skips =
        std::clamp<double>(cell_views_[cell] - cell_clicks_[cell], 0, UINT32_MAX);
    if (skips > 0) counts.cells.push_back({rank, skips, 0});
    counts.slot_clicks[rank] += cell_clicks_[cell];
    if (rank + 1 == k) counts.ends.push_back(counts.cells.size());
  }
  ExaminationFit fit(std::move(counts), 1);
  for (int pass = 0; pass < kMostPasses; ++pass) {
    if (fit.step() < kTolerance) break;
  }
  layout_.bias = fit.examination;
  for (size_t item = 0; item < exposure_.size(); ++item) {
    exposure_[item] =
        std::inner_product(layout_.bias.begin(), layout_.bias.end(), &cell_views_[item * k], 0.0);
  }
  fitted_at_ = rounds_;
  restore();
}

Bandit::State BiasLearningBandit::state() {
  State all = CountingBandit::state();
  all.insert({{"position_bias", layout_.bias},
              {"selections", {&selections_, 1}},
              {"fitted_at", {&fitted_at_, 1}},
              {"cell_views", cell_views_},
              {"cell_clicks", cell_clicks_}});
  return all;
}

ArmBandit::ArmBandit(std::span<const int64_t> arms, size_t k, double exploration)
    : arms_(arms.begin(), arms.end()),
      counts_(arms.size() / k, PageLayout({1}, false), exploration) {
  for (size_t arm = 0; arm < arms.size() / k; ++arm) {
    if (!numbers_.try_emplace({arms.begin() + arm * k, arms.begin() + (arm + 1) * k}, arm).second) {
      throw std::invalid_argument("arms repeats a ranking in row " + std::to_string(arm));
    }
  }
}

void ArmBandit::select(Candidates candidates, std::span<int64_t> ranking) {
  int64_t arm;
  counts_.select(candidates, {&arm, 1});
  std::copy_n(&arms_[arm * ranking.size()], ranking.size(), ranking.begin());
}

void ArmBandit::learn(Candidates candidates, std::span<const int64_t> ranking,
                      const double* clicks) {
  const int64_t arm = arm_of(ranking);
  const double reward = std::accumulate(clicks, clicks + ranking.size(), 0.0) / ranking.size();
  counts_.learn(candidates, {&arm, 1}, &reward);
}

int64_t ArmBandit::arm_of(std::span<const int64_t> ranking) const {
  const auto found = numbers_.find({ranking.begin(), ranking.end()});
  if (found == numbers_.end()) throw std::invalid_argument("a ranking is not one of the arms");
  return found->second;
}

}  // namespace shortlist::feedback
