#include <cmath>

#include "rank/objectives.hpp"

namespace shortlist::rank {
namespace {

struct UtilityScratch {
  std::vector<double> labels, gains, ideals;
  OrderScratch order;
};

// What a relevant row is worth under a metric of binary relevance.
double worth_of_hit(Metric metric, double relevant, double size) {
  switch (metric) {
    case Metric::precision:
    case Metric::mrr:
      return 1;
    case Metric::auc:
      return relevant < size ? 1 / (relevant * (size - relevant)) : 0;
    default:
      return 1 / relevant;
  }
}

void graded_utilities(Queries slice, const double* labels, Measure measure,
                      const Conventions& conventions, const Discounts& discounts,
                      UtilityScratch& scratch, float* out) {
  const Gain gain = measure.metric == Metric::err ? Gain::exponential : conventions.gain;
  const double* const gains =
      SHORTLIST_DISPATCH(gains_of)({labels, slice.rows()}, gain, scratch.gains);
  double* const divisors = room(scratch.ideals, slice.count());
  if (measure.metric == Metric::ndcg) {
    SHORTLIST_DISPATCH(ideal_dcgs)(slice, labels, gains, gain, measure.depth, discounts,
                                   scratch.order, divisors);
  } else {
    std::fill_n(divisors, slice.count(),
                measure.metric == Metric::err ? std::exp2(conventions.top_grade) : 1);
  }
  for (size_t query = 0; query < slice.count(); ++query) {
    const double scale = std::isnormal(divisors[query]) ? 1 / divisors[query] : 0;
    const size_t start = slice.start(query), end = start + slice.size(query);
    for (size_t row = start; row < end; ++row) out[row] = gains[row] * scale;
  }
}

}  // namespace

void utilities(const Labelled& rows, Measure measure, const Conventions& conventions,
               size_t threads, float* all) {
  const Discounts discounts(std::min(rows.queries.longest(), measure.depth));
  const auto fill_slice = [&](Queries slice, size_t, UtilityScratch& scratch) {
    const double* const labels = rows.labels.read(slice, scratch.labels);
    float* const out = all + slice.first_row();
    if (measure.metric <= Metric::err) {
      return graded_utilities(slice, labels, measure, conventions, discounts, scratch, out);
    }
    for (size_t query = 0; query < slice.count(); ++query) {
      const std::span own(labels + slice.start(query), slice.size(query));
      if (measure.metric == Metric::spearman) {
        std::copy_n(doubled_ranks(own, scratch.order, scratch.gains), own.size(),
                    out + slice.start(query));
        continue;
      }
      const size_t relevant = judge(own, conventions.threshold).relevant;
      const float hit = relevant ? worth_of_hit(measure.metric, relevant, own.size()) : 0;
      const float worth[]{0, hit};  // a table, as a branch on labels is unpredictable
      std::ranges::transform(own, out + slice.start(query),
                             [&](double label) { return worth[label >= conventions.threshold]; });
    }
  };
  for_each_slice<UtilityScratch>(rows.queries, threads, 3, fill_slice);
}

void lambdas(const LambdaJob& job, const Column& scores, size_t threads, Derivatives out) {
  struct Scratch : LambdaScratch {
    std::vector<double> scores;
  };
  const auto solve_slice = [&](Queries slice, size_t first, Scratch& scratch) {
    if (!scratch.swaps.is_configured()) scratch.swaps.configure(job.swap, job.discounts);
    const size_t row = slice.first_row();
    const LambdaRows rows{scores.read(slice, scratch.scores), job.utilities + row};
    SHORTLIST_DISPATCH(query_lambdas)(slice, rows, job.swap, job.truncation, job.loss, scratch,
                                      out.from(row, first));
  };
  const double pairs_per_row = std::min(job.truncation, job.discounts.size());
  for_each_slice<Scratch>(job.queries, threads, 6 + 0.1 * pairs_per_row, solve_slice);
}

}  // namespace shortlist::rank
