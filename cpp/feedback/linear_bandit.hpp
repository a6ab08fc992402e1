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
  void restore() override { factored_ = false; }

 private:
  void factor();

  size_t dimensions_;
  PageLayout layout_;
  double exploration_, ridge_, rounds_ = 0;
  std::vector<double> gram_, moment_;  // the lower triangle, without the ridge

  // Factoring afresh costs more than updating an inverse, but rounding errors never build up.
  bool factored_ = false;
  std::vector<double> lower_, whitened_moment_, bounds_;
  Scratch scratch_;
};

}  // namespace shortlist::feedback
