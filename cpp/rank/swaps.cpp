#include "rank/swaps.hpp"

#include <algorithm>

#include "rank/queries.hpp"

namespace shortlist::rank {

void SwapWeights::configure(Swap swap, std::span<const float> discounts) {
  swap_ = swap;
  discounts_.assign(kPadding, 0);
  discounts_.insert(discounts_.end(), discounts.begin(), discounts.end());
  upper_.assign(discounts.size(), 1);
  slope_.assign(discounts.size(), 1);
  lower_.assign(kPadding + discounts.size(), 0);
}

SwapTables SwapWeights::tabulate(std::span<const float> utilities) {
  const float* const discounts = discounts_.data() + kPadding;
  switch (swap_) {
    case Swap::additive:
      return {discounts, slope_.data(), discounts, utilities.size()};
    case Swap::ap:
      return average_precision(utilities);
    case Swap::mrr:
      return reciprocal_rank(utilities);
    case Swap::err:
      return expected_reciprocal_rank(utilities);
    default:
      return {upper_.data(), slope_.data(), lower_.data() + kPadding, utilities.size()};
  }
}

// The relevant row of the pair trades one precision for another, and each relevant row between the
// two gains or loses a hit above it, which is worth its own discount.
SwapTables SwapWeights::average_precision(std::span<const float> utilities) {
  const float* const discounts = discounts_.data() + kPadding;
  float* const lower = lower_.data() + kPadding;
  int hits = 0;
  double discount_of_hits = 0;
  for (size_t rank = 0; rank < utilities.size(); ++rank) {
    const int hit = utilities[rank] > 0;
    const double discount = discounts[rank];
    upper_[rank] = (hits + 1 - hit) * discount - discount_of_hits;
    hits += hit;
    lower[rank] = hits * discount - discount_of_hits;
    discount_of_hits += hit * discount;
  }
  return {upper_.data(), slope_.data(), lower, utilities.size()};
}

// Either a relevant row moves above the first one, or the first one moves down, no further than the
// second for all that the metric can tell.
SwapTables SwapWeights::reciprocal_rank(std::span<const float> utilities) {
  const float* const discounts = discounts_.data() + kPadding;
  float* const lower = lower_.data() + kPadding;
  const auto next_relevant = [&](size_t rank) {
    while (rank < utilities.size() && utilities[rank] == 0) ++rank;
    return rank;
  };
  const size_t first = next_relevant(0), second = next_relevant(first + 1);
  if (first == utilities.size()) return {discounts, slope_.data(), lower, 0};
  const float at_first = discounts[first],
              at_second = discounts[std::min(second, utilities.size() - 1)];
  for (size_t rank = 0; rank < utilities.size(); ++rank) {
    lower[rank] = std::max(std::max(discounts[rank], at_second), utilities[rank] * at_first);
    lower[rank] = std::min(lower[rank], at_first);
  }
  return {discounts, slope_.data(), lower, first + 1};
}

// A swap rescales the chance of reaching each rank between the two. What those ranks earn is summed
// from the bottom up, so that every term is on the scale of that chance and nothing cancels.
SwapTables SwapWeights::expected_reciprocal_rank(std::span<const float> utilities) {
  constexpr double kUnreachable = 1e-20;  // stops well short of slow subnormal numbers
  const float* const discounts = discounts_.data() + kPadding;
  float* const lower = lower_.data() + kPadding;
  size_t heads = 0;
  for (double reach = 1; heads < utilities.size() && reach > kUnreachable; ++heads) {
    upper_[heads] = reach * discounts[heads];
    reach *= 1.0 - utilities[heads];
  }
  std::fill(lower + heads, lower + utilities.size(), 0.f);
  double earned_below = 0;
  for (size_t rank = heads; rank-- > 0;) {
    const double worth = upper_[rank];
    slope_[rank] = 1 / (1 - utilities[rank]);
    upper_[rank] = worth - slope_[rank] * earned_below;
    earned_below += worth * utilities[rank];
    lower[rank] = worth - earned_below;
  }
  return {upper_.data(), slope_.data(), lower, heads};
}

}  // namespace shortlist::rank
