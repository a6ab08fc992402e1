// Metrics and ranking losses. Python has checked the values; sizes are checked again here.
#include "bindings/arrays.hpp"
#include "kernels/ranking/pointwise.hpp"
#include "rank/matching.hpp"
#include "rank/objectives.hpp"

namespace shortlist::bindings {
namespace {

using namespace rank;
using Offsets = Array<int64_t>;
using Depth = std::optional<size_t>;
using Solution = std::pair<Array<float>, std::optional<Array<double>>>;
using Matched = std::tuple<Array<double>, Array<bool>, Array<int64_t>>;

// In the order of each enumeration's values.
constexpr std::array kMetrics{"dcg",         "ndcg",     "err",     "precision", "recall",
                              "r_precision", "hit_rate", "ap",      "mrr",       "mrr_all",
                              "auc",         "spearman", "kendall", "zero_one"};
constexpr std::array kGains{"exponential", "linear"};
constexpr std::array kTies{"first", "average", "threshold"};
constexpr std::array kSwaps{"unweighted", "difference", "additive", "ap", "mrr", "err"};

template <class Enum>
Enum named(std::span<const char* const> names, std::string_view name) {
  const auto found = std::find(names.begin(), names.end(), name);
  if (found == names.end()) throw std::invalid_argument("unknown name " + std::string(name));
  return static_cast<Enum>(found - names.begin());
}

void require(bool condition) {
  if (!condition) throw std::invalid_argument("the arrays do not describe the same rows");
}

Queries queries_of(const Offsets& array, size_t rows) {
  const auto offsets = view(array);
  require(!offsets.empty() && offsets.front() == 0 && std::cmp_equal(offsets.back(), rows) &&
          std::ranges::is_sorted(offsets));
  return {offsets};
}

template <class T, class... Others>
Column column_as(const py::array& array) {
  if (py::isinstance<Array<T>>(array)) {
    return Column(std::span(static_cast<const T*>(array.data()), array.size()));
  }
  if constexpr (sizeof...(Others) > 0) return column_as<Others...>(array);
  throw py::type_error("a column must be contiguous, of float32, float64, int32 or int64");
}

Column column_of(const py::array& array, std::optional<size_t> rows = {}) {
  require(!rows || std::cmp_equal(array.size(), *rows));
  return column_as<float, double, int64_t, int32_t>(array);
}

Labelled labelled(const py::array& labels, const Offsets& offsets) {
  return {queries_of(offsets, labels.size()), column_of(labels)};
}

const float* optional_data(const std::optional<Array<float>>& array, size_t size) {
  require(!array || std::cmp_equal(array->size(), size));
  return array ? array->data() : nullptr;
}

// Runs solve(Derivatives) without the GIL. Returns a (2, rows) array, and the losses or None.
Solution differentiate(size_t rows, std::optional<size_t> losses, const auto& solve) {
  auto derivatives = new_array_of<float>(2, rows);
  std::optional<Array<double>> values;
  if (losses) values.emplace(*losses);
  const Derivatives out{derivatives.mutable_data(), derivatives.mutable_data() + rows,
                        values ? values->mutable_data() : nullptr};
  {
    Release released;
    solve(out);
  }
  return {derivatives, values};
}

Array<double> evaluate_all(const py::array& labels, const Offsets& offsets,
                           const std::optional<py::array>& scores,
                           const std::optional<std::pair<py::array, Offsets>>& judgments,
                           const std::vector<Measure>& measures, const Conventions& conventions,
                           Threads threads) {
  const Labelled ranked = labelled(labels, offsets);
  std::optional<Column> keys;
  if (scores) keys = column_of(*scores, labels.size());
  std::optional<Labelled> judged;
  if (judgments) judged = labelled(judgments->first, judgments->second);
  require(!judged || judged->queries.count() == ranked.queries.count());
  auto values = new_array_of<double>(measures.size(), ranked.queries.count());
  double* const out = values.mutable_data();
  {
    Release released;
    evaluate(ranked, keys ? &*keys : nullptr, judged ? &*judged : nullptr, measures, conventions,
             requested(threads), out);
  }
  return values;
}

template <class Ids>
Matched match(Queries ranked, Ids ranked_ids, Queries judged, Ids judged_ids,
              const Array<double>& grades, Threads threads) {
  require(ranked.count() == judged.count() && std::cmp_equal(grades.size(), judged.rows()));
  Matched arrays(ranked.rows(), ranked.rows(), judged.rows());
  auto& [labels, repeated, firsts] = arrays;
  const Matches out{labels.mutable_data(), repeated.mutable_data(), firsts.mutable_data()};
  {
    Release released;
    match_ids(ranked, ranked_ids, judged, judged_ids, grades.data(), requested(threads), out);
  }
  return arrays;
}

Matched match_integers(const Array<int64_t>& ranked, const Offsets& ranked_offsets,
                       const Array<int64_t>& judged, const Offsets& judged_offsets,
                       const Array<double>& grades, Threads threads) {
  return match(queries_of(ranked_offsets, ranked.size()), ranked.data(),
               queries_of(judged_offsets, judged.size()), judged.data(), grades, threads);
}

using StringArray = std::pair<Offsets, Array<uint8_t>>;

Strings strings_of(const StringArray& array) {
  return {queries_of(array.first, array.second.size()).offsets.data(),
          reinterpret_cast<const char*>(array.second.data())};
}

Matched match_strings(const StringArray& ranked, const Offsets& ranked_offsets,
                      const StringArray& judged, const Offsets& judged_offsets,
                      const Array<double>& grades, Threads threads) {
  return match(queries_of(ranked_offsets, ranked.first.size() - 1), strings_of(ranked),
               queries_of(judged_offsets, judged.first.size() - 1), strings_of(judged), grades,
               threads);
}

void sort_labels(Array<double> labels, const Offsets& offsets, const py::array& scores,
                 const StringArray& ids, Threads threads) {
  const Column keys = column_of(scores, labels.size());
  const Queries queries = queries_of(offsets, labels.size());
  require(ids.first.size() == labels.size() + 1);
  const Strings strings = strings_of(ids);
  double* const rows = labels.mutable_data();
  Release released;
  sort_by_score_and_id(queries, keys, strings, requested(threads), rows);
}

Array<float> utilities_of(const py::array& labels, const Offsets& offsets, Measure measure,
                          const Conventions& conventions, Threads threads) {
  const Labelled rows = labelled(labels, offsets);
  auto result = new_array_of<float>(labels.size());
  float* const out = result.mutable_data();
  {
    Release released;
    utilities(rows, measure, conventions, requested(threads), out);
  }
  return result;
}

Solution lambdas_of(const Array<float>& utilities, const Offsets& offsets, const py::array& scores,
                    std::string_view swap, const Array<float>& discounts, size_t truncation,
                    PairLoss loss, bool with_loss, Threads threads) {
  const size_t rows = utilities.size();
  const LambdaJob job{queries_of(offsets, rows), utilities.data(), named<Swap>(kSwaps, swap),
                      view(discounts),           truncation,       loss};
  require(job.discounts.size() >= job.queries.longest());
  const Column keys = column_of(scores, rows);
  return differentiate(rows, with_loss ? Depth(job.queries.count()) : Depth(),
                       [&](Derivatives out) { lambdas(job, keys, requested(threads), out); });
}

Solution listed_lambdas_of(const Array<int64_t>& pairs, const std::optional<Array<float>>& weights,
                           const Array<double>& scores, PairLoss loss, bool with_loss) {
  const size_t rows = scores.size();
  require(std::ranges::all_of(view(pairs), [rows](size_t row) { return row < rows; }));
  const float* const pair_weights = optional_data(weights, pairs.size() / 2);
  return differentiate(rows, with_loss ? Depth(rows) : Depth(), [&](Derivatives out) {
    std::fill_n(out.gradients, rows, 0);
    std::fill_n(out.hessians, rows, 0);
    if (out.losses) std::fill_n(out.losses, rows, 0);
    SHORTLIST_DISPATCH(listed_lambdas)(view(pairs), pair_weights, scores.data(), loss, out);
  });
}

Solution listmle_of(const py::array& labels, const Offsets& offsets, const py::array& scores,
                    Depth depth, Threads threads) {
  const Labelled rows = labelled(labels, offsets);
  const Column keys = column_of(scores, labels.size());
  return differentiate(labels.size(), rows.queries.count(), [&](Derivatives out) {
    listmle(rows, keys, depth.value_or(kWholeList), requested(threads), out);
  });
}

Solution smoothed_of(const py::array& labels, const Offsets& offsets, const py::array& scores,
                     Measure measure, const Conventions& conventions, bool gaussian,
                     double bandwidth, size_t samples, uint64_t seed, Threads threads) {
  const Labelled rows = labelled(labels, offsets);
  const Column keys = column_of(scores, labels.size());
  return differentiate(labels.size(), rows.queries.count(), [&](Derivatives out) {
    smoothed_metric(rows, keys, measure, conventions, {gaussian, bandwidth, samples, seed},
                    requested(threads), out);
  });
}

Solution regression_of(const Array<float>& targets, const Offsets& offsets, const py::array& scores,
                       const std::optional<Array<float>>& weights, bool logistic, Threads threads) {
  const size_t rows = targets.size();
  const Queries queries = queries_of(offsets, rows);
  const Targets wanted{targets.data(), optional_data(weights, rows), logistic};
  const Column keys = column_of(scores, rows);
  return differentiate(rows, queries.count(), [&](Derivatives out) {
    regression(queries, wanted, keys, requested(threads), out);
  });
}

Array<double> row_products_of(const py::array& rows, const Array<double>& weights) {
  require(is_plain_array(rows) && rows.ndim() == 2 && rows.shape(1) == weights.size());
  require(py::isinstance<Array<float>>(rows) || py::isinstance<Array<double>>(rows));
  Array<double> products(rows.shape(0));
  const Scores values{rows.data(), static_cast<size_t>(rows.size()),
                      static_cast<size_t>(rows.itemsize()), Scores::Kind::real};
  const auto out = mutable_view(products);
  {
    Release released;
    SHORTLIST_DISPATCH(row_products)(values, view(weights), out);
  }
  return products;
}

const Registration registration([](py::module_& module) {
  module.def("metric_names",
             [] { return std::vector<std::string>(kMetrics.begin(), kMetrics.end()); });
  module.def("gain_names", [] { return std::vector<std::string>(kGains.begin(), kGains.end()); });
  module.def("tie_names", [] { return std::vector<std::string>(kTies.begin(), kTies.end()); });
  py::class_<Measure>(module, "Measure")
      .def(py::init([](std::string_view metric, Depth depth) {
             return Measure{named<Metric>(kMetrics, metric), depth.value_or(kWholeList)};
           }),
           "metric"_a, "depth"_a);
  py::class_<Conventions>(module, "Conventions")
      .def(py::init([](std::string_view gain, std::string_view ties, double threshold,
                       double top_grade, bool capped_ap) {
             return Conventions{named<Gain>(kGains, gain), named<Ties>(kTies, ties), threshold,
                                top_grade, capped_ap};
           }),
           "gain"_a, "ties"_a, "threshold"_a, "top_grade"_a, "capped_ap"_a);
  py::class_<PairLoss>(module, "PairLoss")
      .def(py::init<bool, float, bool, float>(), "hinge"_a, "sigma"_a, "normalize"_a,
           "hessian_scale"_a);
  module.attr("SCORE_LIMIT") = kScoreLimit;

  module.def("evaluate", evaluate_all, "labels"_a, "offsets"_a, "scores"_a, "judgments"_a,
             "measures"_a, "conventions"_a, "threads"_a);
  module.def("match_integers", match_integers, "ranked"_a, "ranked_offsets"_a, "judged"_a,
             "judged_offsets"_a, "grades"_a, "threads"_a);
  module.def("match_strings", match_strings, "ranked"_a, "ranked_offsets"_a, "judged"_a,
             "judged_offsets"_a, "grades"_a, "threads"_a);
  module.def("sort_by_score_and_id", sort_labels, "labels"_a.noconvert(), "offsets"_a, "scores"_a,
             "ids"_a, "threads"_a);
  module.def("utilities", utilities_of, "labels"_a, "offsets"_a, "measure"_a, "conventions"_a,
             "threads"_a);
  module.def("lambdas", lambdas_of, "utilities"_a, "offsets"_a, "scores"_a, "swap"_a, "discounts"_a,
             "truncation"_a, "loss"_a, "with_loss"_a, "threads"_a);
  module.def("listed_lambdas", listed_lambdas_of, "pairs"_a, "weights"_a, "scores"_a, "loss"_a,
             "with_loss"_a);
  module.def("regression", regression_of, "targets"_a, "offsets"_a, "scores"_a, "weights"_a,
             "logistic"_a, "threads"_a);
  module.def("row_products", row_products_of, "rows"_a, "weights"_a);
  module.def("listmle", listmle_of, "labels"_a, "offsets"_a, "scores"_a, "depth"_a, "threads"_a);
  module.def("smoothed_metric", smoothed_of, "labels"_a, "offsets"_a, "scores"_a, "measure"_a,
             "conventions"_a, "gaussian"_a, "bandwidth"_a, "samples"_a, "seed"_a, "threads"_a);
});

}  // namespace
}  // namespace shortlist::bindings
