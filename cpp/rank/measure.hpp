// The value of one metric on one ranked query.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "kernels/ranking/gains.hpp"
#include "kernels/ranking/order.hpp"

namespace shortlist::rank {

// Those of graded labels, then of relevant rows from `precision` on, then of whole orders.
enum class Metric {
  dcg,
  ndcg,
  err,
  precision,
  recall,
  r_precision,
  hit_rate,
  ap,
  mrr,
  mrr_all,
  auc,
  spearman,
  kendall,
  zero_one,
};

inline constexpr size_t kWholeList = SIZE_MAX;

struct Measure {
  Metric metric;
  size_t depth;
};

enum class Ties {
  first,      // the earlier row ranks higher
  average,    // the mean over every order of the tied rows
  threshold,  // as `average`, but AP takes precision at the end of each tie, as scikit-learn does
};

struct Conventions {
  Gain gain;
  Ties ties;
  double threshold;  // the least label that counts as relevant
  double top_grade;  // of ERR
  bool capped_ap;    // AP divides by no more than its depth
};

// What is known of all a query's judged rows, whether they were ranked or not.
struct Judgments {
  size_t relevant;
  bool has_gain;
  double ideal_dcg;  // at the measure's depth; only NDCG reads it
};

Judgments judge(std::span<const double> labels, double threshold);

// One thread's means of ranking a query and then measuring it.
class RankedQuery {
 public:
  // Ranks padded `labels` by padded `scores`; with no scores they are in ranked order already.
  // Returns each row's rank, or null with no scores.
  const uint32_t* arrange(std::span<const double> labels, const double* scores, Ties ties);

  // NaN where the metric is undefined, as it is with no relevant row.
  double measure(Measure measure, const Judgments& judgments, const Conventions& conventions,
                 const Discounts& discounts);

 private:
  template <class Visit>
  void for_each_tie(size_t depth, const Visit& visit) const;
  size_t relevant_in(size_t begin, size_t count, double threshold) const;
  size_t end_of_tie(size_t begin) const;

  double dcg(size_t depth, Gain gain, const Discounts& discounts);
  double err(size_t depth, double top_grade, const Discounts& discounts);
  template <class Worth>
  double sum_over_hits(size_t depth, double threshold, const Worth& worth) const;
  template <class Worth>
  double at_first_hit(size_t depth, double threshold, const Worth& worth) const;
  double precisions_at_hits(size_t depth, const Conventions& conventions,
                            const Discounts& discounts) const;
  double spearman();
  double kendall();
  double zero_one() const;

  std::span<const double> labels_;  // in ranked order
  const double* scores_ = nullptr;  // likewise; null unless there are ties to average
  OrderScratch order_, label_order_;
  std::vector<double> label_space_, score_space_, gains_, work_;
  std::vector<uint32_t> counts_;
};

// For each row, twice the number of rows with a lower value plus the number of others with its own:
// twice its average rank from the bottom. `values` is padded. The result lives in `buffer`.
const double* doubled_ranks(std::span<const double> values, OrderScratch& scratch,
                            std::vector<double>& buffer);

}  // namespace shortlist::rank
