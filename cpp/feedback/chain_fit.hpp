// EM for the dynamic Bayesian network (Chapelle and Zhang, 2009).
#pragma once

#include "feedback/click_log.hpp"
#include "feedback/rates.hpp"

namespace shortlist::feedback {

class ChainFit {
 public:
  // The log must outlive the fit.
  ChainFit(const ClickLog& log, size_t pairs, double smoothing);

  // One pass. Returns the relative change of the parameters.
  double step();

  Rates attractiveness, satisfaction;
  double continuation = 0.9;

 private:
  // What a page says about the ranks from its last click down. All above it is known.
  void infer_tail(Page tail, bool starts_with_click);

  ClickLog log_;
  std::vector<uint32_t> known_;  // by page: how many ranks there are down to the last click
  std::vector<double> clicks_, surely_examined_, followed_clicks_;  // by pair
  double sure_steps_ = 0;

  // Expected counts of the pass under way.
  std::vector<double> examined_, satisfied_, goes_on_;
  double steps_ = 0, choices_ = 0;
};

}  // namespace shortlist::feedback
