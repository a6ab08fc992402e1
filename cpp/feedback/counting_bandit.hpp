// Bandits over a fixed set of items, which count each one's clicks.
#pragma once

#include <cstdint>

#include "feedback/bandit.hpp"

namespace shortlist::feedback {

// The bound is (clicks + sqrt(exploration x views x ln t)) / expected examinations. That is
// PBM-UCB's (Lagree et al., 2016), and where every view is examined, UCB1's and CascadeUCB1's.
class CountingBandit : public Bandit {
 public:
  CountingBandit(size_t items, PageLayout layout, double exploration);

  void select(Candidates, std::span<int64_t> ranking) override;
  void learn(Candidates, std::span<const int64_t> ranking, const double* clicks) override;
  State state() override;
  void restore() override;

 protected:
  PageLayout layout_;
  double rounds_ = 0;
  std::vector<double> clicks_, exposure_;

 private:
  void refresh(size_t item);
  void forget_pending();

  double exploration_;
  // `pending_` counts selections whose feedback has not come. They narrow an item's bound as if it
  // had, so a batch of pages spreads its exploration.
  std::vector<double> views_, pending_;
  std::vector<double> means_, widths_, bounds_;
};

// Estimates the position bias too, by fitting the position-based model to all that it has seen.
class BiasLearningBandit : public CountingBandit {
 public:
  BiasLearningBandit(size_t items, size_t k, double exploration, double shuffled, uint64_t seed);

  void select(Candidates, std::span<int64_t> ranking) override;
  void learn(Candidates, std::span<const int64_t> ranking, const double* clicks) override;
  State state() override;

 private:
  void refit();

  double shuffled_;
  uint64_t seed_;
  double selections_ = 0, fitted_at_ = 0;
  std::vector<double> cell_views_, cell_clicks_;  // by item, then rank
};

// UCB1 whose arms are whole rankings. A page's reward is its mean click.
class ArmBandit : public Bandit {
 public:
  ArmBandit(std::span<const int64_t> arms, size_t k, double exploration);

  void select(Candidates, std::span<int64_t> ranking) override;
  void check(std::span<const int64_t> ranking) const override { arm_of(ranking); }
  void learn(Candidates, std::span<const int64_t> ranking, const double* clicks) override;
  State state() override { return counts_.state(); }
  void restore() override { counts_.restore(); }

 private:
  int64_t arm_of(std::span<const int64_t> ranking) const;

  std::vector<int64_t> arms_;
  std::map<std::vector<int64_t>, int64_t> numbers_;
  CountingBandit counts_;
};

}  // namespace shortlist::feedback
