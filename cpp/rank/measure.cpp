// Ties are averaged exactly: each metric is its expectation when every tie is shuffled.
#include "rank/measure.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

namespace shortlist::rank {
namespace {

constexpr double kUndefined = std::numeric_limits<double>::quiet_NaN();
constexpr double kNegligible = 1e-18;

double pairs_among(size_t count) { return count * (count - 1.0) / 2; }

}  // namespace

Judgments judge(std::span<const double> labels, double threshold) {
  size_t relevant = 0;
  for (const double label : labels) relevant += label >= threshold;
  return {relevant, std::ranges::any_of(labels, [](double label) { return label > 0; }), 0};
}

const double* doubled_ranks(std::span<const double> values, OrderScratch& scratch,
                            std::vector<double>& buffer) {
  const size_t size = values.size();
  const uint32_t* const ranks = SHORTLIST_DISPATCH(rank_rows)(values, scratch);
  double* const of_row = room(buffer, 3 * size);
  double *const sorted = of_row + size, *const of_rank = sorted + size;
  for (size_t row = 0; row < size; ++row) sorted[ranks[row]] = values[row];
  for (size_t begin = 0, end; begin < size; begin = end) {
    for (end = begin + 1; end < size && sorted[end] == sorted[begin];) ++end;
    std::fill(of_rank + begin, of_rank + end, 2.0 * size - begin - end - 1);
  }
  for (size_t row = 0; row < size; ++row) of_row[row] = of_rank[ranks[row]];
  return of_row;
}

const uint32_t* RankedQuery::arrange(std::span<const double> labels, const double* scores,
                                     Ties ties) {
  labels_ = labels;
  scores_ = nullptr;
  if (!scores) return nullptr;
  const size_t size = labels.size();
  const uint32_t* const ranks = SHORTLIST_DISPATCH(rank_rows)({scores, size}, order_);
  double *const sorted_labels = room(label_space_, size), *const sorted = room(score_space_, size);
  for (size_t row = 0; row < size; ++row) {
    sorted_labels[ranks[row]] = labels[row];
    sorted[ranks[row]] = scores[row];
  }
  labels_ = {sorted_labels, size};
  if (ties != Ties::first && std::adjacent_find(sorted, sorted + size, are_tied) < sorted + size) {
    scores_ = sorted;
  }
  return ranks;
}

size_t RankedQuery::end_of_tie(size_t begin) const {
  size_t end = begin + 1;
  while (scores_ && end < labels_.size() && are_tied(scores_[begin], scores_[end])) ++end;
  return end;
}

// Calls visit(first rank, rows) on each run of equal scores that starts within `depth`, until it
// returns false. The first loop lets the compiler drop the averaging where nothing is tied.
template <class Visit>
[[gnu::flatten]] void RankedQuery::for_each_tie(size_t depth, const Visit& visit) const {
  if (!scores_) {
    for (size_t rank = 0; rank < depth && visit(rank, 1);) ++rank;
    return;
  }
  for (size_t begin = 0, end; begin < depth; begin = end) {
    end = end_of_tie(begin);
    if (!visit(begin, end - begin)) return;
  }
}

size_t RankedQuery::relevant_in(size_t begin, size_t count, double threshold) const {
  size_t relevant = 0;
  for (size_t at = 0; at < count; ++at) relevant += labels_[begin + at] >= threshold;
  return relevant;
}

double RankedQuery::dcg(size_t depth, Gain gain, const Discounts& discounts) {
  const size_t reached = depth > 0 ? end_of_tie(depth - 1) : 0;
  const double* const gains = SHORTLIST_DISPATCH(gains_of)(labels_.first(reached), gain, gains_);
  double total = 0;
  for_each_tie(depth, [&](size_t begin, size_t count) {
    double tied = 0;
    for (size_t at = 0; at < count; ++at) tied += gains[begin + at];
    total +=
        tied / count * (discounts.sums[std::min(begin + count, depth)] - discounts.sums[begin]);
    return true;
  });
  return total;
}

double RankedQuery::err(size_t depth, double top_grade, const Discounts& discounts) {
  const size_t reached = depth > 0 ? end_of_tie(depth - 1) : 0;
  const double* const gains =
      SHORTLIST_DISPATCH(gains_of)(labels_.first(reached), Gain::exponential, gains_);
  const double chance_per_gain = std::exp2(-top_grade);
  double total = 0, reach = 1;
  for_each_tie(depth, [&](size_t begin, size_t count) {
    if (count == 1) {
      const double stops = reach * gains[begin] * chance_per_gain;
      total += stops * discounts.reciprocal[begin];
      return (reach -= stops) > kNegligible;
    }
    const std::span tied(gains + begin, count);
    const double mean_chance = std::reduce(tied.begin(), tied.end()) * chance_per_gain / count;
    if (mean_chance == 0) return true;
    // passes[t] is the chance that t of the tied rows, drawn at random, all fail to satisfy. It is
    // at most (1 - mean_chance)^t, which bounds how far into a long tie it is worth following.
    const auto draws =
        static_cast<size_t>(std::min<double>(std::min(count, depth - begin), 1 + 42 / mean_chance));
    double* const passes = room(work_, draws + 1);
    std::fill_n(passes, draws + 1, 1.0);
    size_t included = std::ranges::count(tied, 0.0);
    double all_fail = 1;
    for (const double gain : tied) {
      if (gain == 0) continue;
      const double fails = 1 - gain * chance_per_gain, share = 1.0 / ++included;
      for (size_t drawn = std::min(draws, included); drawn > 0; --drawn) {
        passes[drawn] += drawn * share * (fails * passes[drawn - 1] - passes[drawn]);
      }
      all_fail = all_fail > kNegligible ? all_fail * fails : 0;
    }
    for (size_t drawn = 0; drawn < draws; ++drawn) {
      total += reach * (passes[drawn] - passes[drawn + 1]) * discounts.reciprocal[begin + drawn];
    }
    reach *= all_fail;
    return reach > kNegligible;
  });
  return total;
}

// The sum of worth(rank) over the relevant rows.
template <class Worth>
double RankedQuery::sum_over_hits(size_t depth, double threshold, const Worth& worth) const {
  double total = 0;
  for_each_tie(depth, [&](size_t begin, size_t count) {
    double tied = 0;
    for (size_t at = 0; at < std::min(count, depth - begin); ++at) tied += worth(begin + at);
    total += tied * relevant_in(begin, count, threshold) / count;
    return true;
  });
  return total;
}

// worth(rank) of the first relevant row.
template <class Worth>
double RankedQuery::at_first_hit(size_t depth, double threshold, const Worth& worth) const {
  double total = 0;
  for_each_tie(depth, [&](size_t begin, size_t count) {
    const size_t relevant = relevant_in(begin, count, threshold);
    if (relevant == 0) return true;
    double none_yet = 1;
    for (size_t at = 0; at < std::min(count, depth - begin) && none_yet > kNegligible; ++at) {
      const double hit = static_cast<double>(relevant) / (count - at);
      total += none_yet * hit * worth(begin + at);
      none_yet *= 1 - hit;
    }
    return false;
  });
  return total;
}

double RankedQuery::precisions_at_hits(size_t depth, const Conventions& conventions,
                                       const Discounts& discounts) const {
  double total = 0;
  int64_t above = 0;
  for_each_tie(depth, [&](size_t begin, size_t count) {
    const int64_t relevant = relevant_in(begin, count, conventions.threshold);
    const size_t within = std::min(count, depth - begin);
    if (count == 1) {
      total += relevant * (above + 1) * discounts.reciprocal[begin];
    } else if (conventions.ties == Ties::threshold) {
      total += 1.0 * relevant * within / count * (above + relevant) / (begin + count);
    } else {
      // Given a hit at one place in the tie, each earlier place holds another with this chance.
      const double another = (relevant - 1.0) / (count - 1);
      for (size_t at = 0; at < within; ++at) {
        total += (above + 1 + at * another) * discounts.reciprocal[begin + at] * relevant / count;
      }
    }
    above += relevant;
    return true;
  });
  return total;
}

// Pearson's correlation of the two average ranks.
double RankedQuery::spearman() {
  const double* const label_ranks = doubled_ranks(labels_, label_order_, work_);
  const double size = labels_.size();
  double product = 0, label_squares = 0, score_squares = 0;
  for_each_tie(labels_.size(), [&](size_t begin, size_t count) {
    const double by_score = size - 2.0 * begin - count;
    for (size_t at = 0; at < count; ++at) {
      const double by_label = label_ranks[begin + at] - (size - 1);
      product += by_score * by_label;
      label_squares += by_label * by_label;
      score_squares += by_score * by_score;
    }
    return true;
  });
  if (label_squares == 0) return kUndefined;
  return score_squares > 0 ? product / std::sqrt(label_squares * score_squares) : 0;
}

// Tau-b. A Fenwick tree over label ranks counts the rows above that have a lower or a higher label.
double RankedQuery::kendall() {
  const double* const label_ranks = doubled_ranks(labels_, label_order_, work_);
  const size_t size = labels_.size(), slots = 2 * size;
  counts_.assign(2 * slots, 0);
  uint32_t *const tree = counts_.data(), *const equal = tree + slots;
  double surplus = 0, tied_scores = 0, tied_labels = 0;
  for_each_tie(size, [&](size_t begin, size_t count) {
    const std::span tied(label_ranks + begin, count);
    for (const size_t slot : tied) {
      size_t lower = 0;
      for (size_t node = slot; node > 0; node &= node - 1) lower += tree[node];
      surplus += begin - 2.0 * lower - equal[slot];
    }
    for (const size_t slot : tied) {
      tied_labels += equal[slot]++;
      for (size_t node = slot + 1; node < slots; node += node & -node) ++tree[node];
    }
    tied_scores += pairs_among(count);
    return true;
  });
  const double pairs = pairs_among(size);
  if (tied_labels == pairs) return kUndefined;
  return tied_scores < pairs ? surplus / std::sqrt((pairs - tied_labels) * (pairs - tied_scores))
                             : 0;
}

// The chance that labels never rise down the ranking.
double RankedQuery::zero_one() const {
  double chance = 1, ceiling = std::numeric_limits<double>::infinity();
  std::vector<double> tied;
  for_each_tie(labels_.size(), [&](size_t begin, size_t count) {
    tied.assign(&labels_[begin], &labels_[begin] + count);
    std::ranges::sort(tied);
    if (tied.back() > ceiling) chance = 0;
    ceiling = tied.front();
    for (size_t at = 1, run = 1; at < count; ++at) {
      run = tied[at] == tied[at - 1] ? run + 1 : 1;
      chance *= run / (at + 1.0);
    }
    return chance > 0;
  });
  return chance;
}

double RankedQuery::measure(Measure measure, const Judgments& judgments,
                            const Conventions& conventions, const Discounts& discounts) {
  const size_t size = labels_.size(), depth = std::min(measure.depth, size);
  const size_t relevant = judgments.relevant;
  const double threshold = conventions.threshold;
  const auto one = [](size_t) { return 1.0; };
  const auto reciprocal = [&](size_t rank) { return discounts.reciprocal[rank]; };
  const bool is_graded = measure.metric <= Metric::err, is_binary = measure.metric <= Metric::auc;
  if (is_graded ? !judgments.has_gain : is_binary ? relevant == 0 : size == 0) return kUndefined;
  switch (measure.metric) {
    case Metric::dcg:
      return dcg(depth, conventions.gain, discounts);
    case Metric::ndcg:
      return dcg(depth, conventions.gain, discounts) / judgments.ideal_dcg;
    case Metric::err:
      return err(depth, conventions.top_grade, discounts);
    case Metric::precision:
      return sum_over_hits(depth, threshold, one) /
             (measure.depth == kWholeList ? std::max<size_t>(size, 1) : measure.depth);
    case Metric::recall:
      return sum_over_hits(depth, threshold, one) / relevant;
    case Metric::r_precision:
      return sum_over_hits(std::min(relevant, size), threshold, one) / relevant;
    case Metric::hit_rate:
      return at_first_hit(depth, threshold, one);
    case Metric::ap:
      return precisions_at_hits(depth, conventions, discounts) /
             (conventions.capped_ap ? std::min(relevant, measure.depth) : relevant);
    case Metric::mrr:
      return at_first_hit(depth, threshold, reciprocal);
    case Metric::mrr_all:
      return sum_over_hits(depth, threshold, reciprocal) / relevant;
    case Metric::auc: {
      if (relevant == size) return kUndefined;
      const auto rows_below = [size](size_t rank) { return size - 1.0 - rank; };
      return (sum_over_hits(size, threshold, rows_below) - pairs_among(relevant)) / relevant /
             (size - relevant);
    }
    case Metric::spearman:
      return spearman();
    case Metric::kendall:
      return kendall();
    case Metric::zero_one:
      return zero_one();
  }
  return kUndefined;
}

}  // namespace shortlist::rank
