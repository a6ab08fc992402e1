// LinUCB for pages: attractiveness is linear in a candidate's features.
#pragma once

#include "feedback/bandit.hpp"

namespace shortlist::feedback {

class LinearBandit : public Bandit {
 public:
  LinearBandit(size_t dimensions, PageLayout layout, double exploration, double ridge);

  void select(Candidates candidates, std::span<int64_t> ranking) override;
  void learn(Candidates candidates, std::span<const int64_t> ranking,
             const double* clicks) override;
  State state() override;
  void restore() override {}

 private:
  size_t dimensions_;
  PageLayout layout_;
  double exploration_, rounds_ = 0;
  std::vector<double> factor_;  // see kernels/feedback/ridge.hpp
  std::vector<double> observed_, bounds_;
  Scratch scratch_;
};

}  // namespace shortlist::feedback
