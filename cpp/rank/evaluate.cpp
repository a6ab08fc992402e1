#include "rank/evaluate.hpp"

namespace shortlist::rank {
namespace {

struct Scratch {
  std::vector<double> labels, scores, judged, gains;
  OrderScratch order;
  RankedQuery query;
};

}  // namespace

void evaluate(const Labelled& ranked, const Column* all_scores, const Labelled* all_judged,
              std::span<const Measure> measures, const Conventions& conventions, size_t threads,
              double* values) {
  const Labelled& known = all_judged ? *all_judged : ranked;
  const Discounts discounts(std::max(ranked.queries.longest(), known.queries.longest()));
  const auto measure_slice = [&](Queries slice, size_t first, Scratch& scratch) {
    const Queries judged_slice = known.queries.slice(first, first + slice.count());
    const double* const labels = ranked.labels.read(slice, scratch.labels);
    const double* const scores = all_scores ? all_scores->read(slice, scratch.scores) : nullptr;
    const double* const judged =
        all_judged ? known.labels.read(judged_slice, scratch.judged) : labels;
    const auto values_of = [&](size_t at) { return values + at * ranked.queries.count() + first; };

    // Each ideal DCG waits in the cell that its NDCG will take.
    const double* gains = nullptr;
    for (size_t at = 0; at < measures.size(); ++at) {
      if (measures[at].metric != Metric::ndcg) continue;
      if (!gains) {
        gains = SHORTLIST_DISPATCH(gains_of)({judged, judged_slice.rows()}, conventions.gain,
                                             scratch.gains);
      }
      SHORTLIST_DISPATCH(ideal_dcgs)(judged_slice, judged, gains, conventions.gain,
                                     measures[at].depth, discounts, scratch.order, values_of(at));
    }
    for (size_t query = 0; query < slice.count(); ++query) {
      const size_t start = slice.start(query);
      scratch.query.arrange({labels + start, slice.size(query)}, scores ? scores + start : nullptr,
                            conventions.ties);
      Judgments judgments = judge({judged + judged_slice.start(query), judged_slice.size(query)},
                                  conventions.threshold);
      for (size_t at = 0; at < measures.size(); ++at) {
        double& value = values_of(at)[query];
        if (measures[at].metric == Metric::ndcg) judgments.ideal_dcg = value;
        value = scratch.query.measure(measures[at], judgments, conventions, discounts);
      }
    }
  };
  for_each_slice<Scratch>(ranked.queries, threads, 6.0 + measures.size(), measure_slice);
}

}  // namespace shortlist::rank
