// How much a metric changes when two rows of a ranking trade places.
//
// For every metric here, swapping an upper rank i with a lower rank j changes it by
//
//     |utility[i] - utility[j]| * (upper[i] - slope[i] * lower[j])
//
// so one pair loop serves them all, after a pass over the ranking that fills the three tables.
#pragma once

#include <span>
#include <vector>

namespace shortlist::rank {

enum class Swap {
  unweighted,  // RankNet and the hinge: only the sign of the difference in utility counts
  difference,  // the same, where its size counts too
  additive,    // a sum of utility * discount: DCG, NDCG, precision, recall, AUC
  ap,          // utility is 1 / (relevant rows) for a relevant row
  mrr,         // utility is 1 for a relevant row
  err,         // utility is the probability that the row satisfies
};

// Indexed by rank. `lower` can be read from rank -kPadding on.
struct SwapTables {
  const float *upper, *slope, *lower;
  size_t heads;  // swaps among the ranks from here on change nothing
};

class SwapWeights {
 public:
  // `discounts` has a value for each rank of the longest query, 0 past the metric's cut-off.
  // For AP, MRR and ERR it is 1 / (rank + 1).
  void configure(Swap swap, std::span<const float> discounts);
  bool is_configured() const { return !discounts_.empty(); }

  // The tables for utilities in ranked order. They last until the next call.
  SwapTables tabulate(std::span<const float> utilities);

 private:
  SwapTables average_precision(std::span<const float> utilities);
  SwapTables reciprocal_rank(std::span<const float> utilities);
  SwapTables expected_reciprocal_rank(std::span<const float> utilities);

  Swap swap_{};
  std::vector<float> discounts_, upper_, slope_, lower_;
};

}  // namespace shortlist::rank
