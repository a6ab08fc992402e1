#include "kernels/ranking/listwise.hpp"

#include <cmath>
#include <numeric>

#include "kernels/noise.hpp"
#include "rank/objectives.hpp"

namespace shortlist::rank {
namespace {

constexpr size_t kRowsWorthPolling = 1 << 20;

struct Scratch {
  std::vector<double> labels, scores, gains, ideals, sorted, noisy, gradients, hessians, sums, work;
  std::vector<float> noise;
  std::vector<uint32_t> ends;
  OrderScratch order;
  RankedQuery query;
};

const double* read_in_range(const Column& scores, Queries slice, Scratch& scratch) {
  const double* const values = scores.read(slice, scratch.scores);
  std::for_each_n(values, slice.rows(), require_in_range);
  return values;
}

// The loss of picking rows by their `ranks`, in the stages of scratch.ends. Its derivatives are
// left in `scratch`, in ranked order.
double pick(std::span<const double> scores, double scale, const uint32_t* ranks, Scratch& scratch) {
  const size_t size = scores.size();
  double* const sorted = room(scratch.sorted, size);
  for (size_t row = 0; row < size; ++row) sorted[ranks[row]] = scale * scores[row];
  return SHORTLIST_DISPATCH(picking_loss)({{sorted, size}, scratch.ends}, scratch.work,
                                          room(scratch.gradients, size),
                                          room(scratch.hessians, size));
}

// The score-function estimator: a sample's metric, less the mean of the other samples', times the
// gradient of its log-probability. Under Gumbel noise that is the probability of the ranking
// itself, down to the metric's depth, which varies far less than that of the noise.
void smooth_query(std::span<const double> labels, std::span<const double> scores,
                  const auto& metric, size_t depth, Smoothing smoothing, Random random,
                  Scratch& scratch, Derivatives out) {
  const size_t size = labels.size(), samples = smoothing.samples;
  float* const noise = room(scratch.noise, size);
  double* const noisy = room(scratch.noisy, size);
  scratch.sums.assign(3 * size, 0);
  double *const slopes = scratch.sums.data(), *const weighted = slopes + size;
  double* const information = weighted + size;
  scratch.ends.resize(std::min(depth, size - 1));
  std::iota(scratch.ends.begin(), scratch.ends.end(), 1);
  scratch.ends.push_back(size);

  double origin = 0, sum = 0, squares = 0;
  for (size_t sample = 0; sample < samples; ++sample) {
    SHORTLIST_DISPATCH(draw_noise)(smoothing.gaussian ? Noise::gaussian : Noise::gumbel, random,
                                   size, noise);
    for (size_t row = 0; row < size; ++row) {
      noisy[row] = scores[row] + smoothing.bandwidth * noise[row];
    }
    const uint32_t* const ranks = scratch.query.arrange(labels, noisy, Ties::first);
    const double measured = metric();
    if (std::isnan(measured)) break;  // undefined for these labels, in any order
    if (sample == 0) origin = measured;
    const double value = measured - origin;
    sum += value;
    squares += value * value;
    if (!smoothing.gaussian) pick(scores, 1 / smoothing.bandwidth, ranks, scratch);
    // Shifting all scores changes no ranking, so the noise's mean is left out.
    const double shift = smoothing.gaussian ? std::reduce(noise, noise + size, 0.0) / size : 0;
    for (size_t row = 0; row < size; ++row) {
      const double slope = smoothing.gaussian ? noise[row] - shift : -scratch.gradients[ranks[row]];
      slopes[row] += slope;
      weighted[row] += value * slope;
      information[row] += smoothing.gaussian ? 1 : scratch.hessians[ranks[row]];
    }
    if (samples * size > kRowsWorthPolling) poll_interrupt();
  }

  // The loss is not convex. The Fisher information, times the metric's spread, stands in for its
  // curvature, which keeps a Newton step near one bandwidth.
  const double mean = sum / samples, width = smoothing.bandwidth;
  const double spread = std::sqrt(std::max(squares / samples - mean * mean, 0.0));
  for (size_t row = 0; row < size; ++row) {
    out.gradients[row] = (mean * slopes[row] - weighted[row]) / ((samples - 1) * width);
    out.hessians[row] = spread * std::max(information[row], 0.0) / (samples * width * width);
  }
  if (out.losses) *out.losses = -(origin + mean);
}

}  // namespace

void listmle(const Labelled& rows, const Column& all_scores, size_t depth, size_t threads,
             Derivatives results) {
  const auto solve_slice = [&](Queries slice, size_t first, Scratch& scratch) {
    const double* const labels = rows.labels.read(slice, scratch.labels);
    const double* const scores = read_in_range(all_scores, slice, scratch);
    for (size_t query = 0; query < slice.count(); ++query) {
      const size_t start = slice.start(query), size = slice.size(query);
      const uint32_t* const ranks =
          SHORTLIST_DISPATCH(rank_rows)({labels + start, size}, scratch.order);
      // Rows of one label share a stage, so that their order in the input cannot matter.
      double* const sorted = room(scratch.sorted, size);
      for (size_t row = 0; row < size; ++row) sorted[ranks[row]] = labels[start + row];
      scratch.ends.clear();
      for (size_t rank = 1, begin = 0; rank < size && begin < depth; ++rank) {
        if (sorted[rank] != sorted[rank - 1]) scratch.ends.push_back(begin = rank);
      }
      scratch.ends.push_back(size);

      const Derivatives out = results.from(slice.first_row() + start, first + query);
      const double loss = pick({scores + start, size}, 1, ranks, scratch);
      for (size_t row = 0; row < size; ++row) {
        out.gradients[row] = scratch.gradients[ranks[row]];
        out.hessians[row] = std::max(scratch.hessians[ranks[row]], 0.0);
      }
      if (out.losses) *out.losses = loss;
    }
  };
  for_each_slice<Scratch>(rows.queries, threads, 12, solve_slice);
}

void smoothed_metric(const Labelled& rows, const Column& all_scores, Measure measure,
                     const Conventions& conventions, Smoothing smoothing, size_t threads,
                     Derivatives results) {
  const Discounts discounts(rows.queries.longest());
  const auto solve_slice = [&](Queries slice, size_t first, Scratch& scratch) {
    const double* const labels = rows.labels.read(slice, scratch.labels);
    const double* const scores = read_in_range(all_scores, slice, scratch);
    double* const ideals = room(scratch.ideals, slice.count());
    if (measure.metric == Metric::ndcg) {
      const double* const gains =
          SHORTLIST_DISPATCH(gains_of)({labels, slice.rows()}, conventions.gain, scratch.gains);
      SHORTLIST_DISPATCH(ideal_dcgs)(slice, labels, gains, conventions.gain, measure.depth,
                                     discounts, scratch.order, ideals);
    }
    for (size_t query = 0; query < slice.count(); ++query) {
      const size_t start = slice.start(query), size = slice.size(query);
      const Derivatives out = results.from(slice.first_row() + start, first + query);
      if (out.losses) *out.losses = 0;
      if (size == 0) continue;
      Judgments judgments = judge({labels + start, size}, conventions.threshold);
      judgments.ideal_dcg = ideals[query];
      const auto metric = [&] {
        return scratch.query.measure(measure, judgments, conventions, discounts);
      };
      smooth_query({labels + start, size}, {scores + start, size}, metric, measure.depth, smoothing,
                   Random(smoothing.seed, first + query), scratch, out);
    }
  };
  for_each_slice<Scratch>(rows.queries, threads, 12.0 * smoothing.samples, solve_slice);
}

}  // namespace shortlist::rank
