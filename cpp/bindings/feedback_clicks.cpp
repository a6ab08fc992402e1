// Click logs and click models. shortlist.feedback has checked every index that these follow.
#include "bindings/arrays.hpp"
#include "feedback/chain_fit.hpp"
#include "feedback/counts.hpp"
#include "feedback/examination_fit.hpp"
#include "feedback/pairs.hpp"

namespace shortlist::bindings {
namespace {

using namespace feedback;
using Released = py::call_guard<Release>;

// Keeps the arrays alive for as long as their views.
struct HeldLog {
  Array<int32_t> pairs, ranks;
  Array<uint8_t> clicks;
  Array<int64_t> starts;

  ClickLog log() const { return {view(pairs), view(ranks), view(clicks), view(starts)}; }
};

template <class T>
Array<T> copied(const std::vector<T>& values) {
  auto array = new_array_of<T>(values.size());
  std::ranges::copy(values, array.mutable_data());
  return array;
}

// One value for each impression, from `write(page, its first impression, where its values go)`.
template <class T, class Write>
Array<T> by_impression(const HeldLog& held, Write write) {
  auto result = new_array_of<T>(held.pairs.size());
  T* values = result.mutable_data();
  Release released;
  held.log().for_each_page([&](Page page, size_t first) { write(page, first, values + first); });
  return result;
}

// Each pair's value, and then that for unknown pairs.
Array<double> with_mean(const Rates& rates) {
  auto values = new_array_of<double>(rates.values.size() + 1);
  *std::ranges::copy(rates.values, values.mutable_data()).out = rates.mean;
  return values;
}

// A (2, pairs) array: the clicks, and the examinations.
Array<double> totals(const HeldLog& log, size_t pairs, const std::optional<Array<double>>& examined,
                     bool cascade) {
  auto result = new_array_of<double>(2, pairs);
  double* const sums = result.mutable_data();
  Release released;
  std::fill_n(sums, 2 * pairs, 0);
  count_clicks(log.log(), examined ? view(*examined) : std::span<const double>(), cascade, sums,
               sums + pairs);
  return result;
}

Array<double> counted_rates(const HeldLog& log, size_t pairs, bool cascade, double smoothing) {
  const Array<double> sums = totals(log, pairs, {}, cascade);
  Rates rates(pairs, smoothing);
  {
    Release released;
    rates.settle(view(sums).first(pairs), view(sums).last(pairs));
  }
  return with_mean(rates);
}

// Returns the arrays of DistinctPairs, and the numbers.
std::tuple<Array<int64_t>, Array<int64_t>, Array<int32_t>> numbered(const Array<int32_t>& queries,
                                                                    const Array<int64_t>& items,
                                                                    size_t n_queries) {
  auto numbers = new_array_of<int32_t>(items.size());
  int32_t* const out = numbers.mutable_data();
  DistinctPairs distinct;
  {
    Release released;
    distinct = number_pairs({view(queries), view(items)}, n_queries, out);
  }
  return {copied(distinct.starts), copied(distinct.items), numbers};
}

void define_pairs(py::module_& module) {
  module.def("number_pairs", numbered, "queries"_a, "items"_a, "n_queries"_a);
  py::class_<PairTable>(module, "PairTable")
      .def(py::init([](const Array<int64_t>& starts, const Array<int64_t>& items) {
             Release released;
             return PairTable(view(starts), view(items));
           }),
           "starts"_a.noconvert(), "items"_a.noconvert(), py::keep_alive<1, 2>(),
           py::keep_alive<1, 3>())
      .def(
          "find",
          [](const PairTable& table, const Array<int32_t>& queries, const Array<int64_t>& items,
             int32_t unknown) {
            auto places = new_array<int32_t>(items.shape(), items.ndim());
            int32_t* const out = places.mutable_data();
            Release released;
            table.find({view(queries), view(items)}, unknown, out);
            return places;
          },
          "queries"_a, "items"_a, "unknown"_a);
}

void define_models(py::module_& module) {
  py::class_<HeldLog>(module, "ClickLog")
      .def(py::init<Array<int32_t>, Array<int32_t>, Array<uint8_t>, Array<int64_t>>(), "pairs"_a,
           "ranks"_a, "clicks"_a, "starts"_a);

  py::enum_<Reading>(module, "Reading")
      .value("position", Reading::position)
      .value("browsing", Reading::browsing)
      .value("chain", Reading::chain);
  py::class_<ClickModel>(module, "ClickModel")
      .def(py::init([](Reading reading, const Array<double>& attractiveness,
                       const Array<double>& examination, const Array<double>& satisfaction,
                       double continuation) {
             return ClickModel{reading, view(attractiveness), view(examination), view(satisfaction),
                               continuation};
           }),
           "reading"_a, "attractiveness"_a.noconvert(), "examination"_a.noconvert(),
           "satisfaction"_a.noconvert(), "continuation"_a, py::keep_alive<1, 3>(),
           py::keep_alive<1, 4>(), py::keep_alive<1, 5>())
      .def(
          "predict",
          [](const ClickModel& model, const HeldLog& log, bool conditional) {
            return by_impression<double>(log, [&](Page page, size_t first, double* chances) {
              conditional ? model.predict_given(page, log.clicks.data() + first, chances)
                          : model.predict(page, chances);
            });
          },
          "log"_a, "conditional"_a)
      .def(
          "simulate",
          [](const ClickModel& model, const HeldLog& log, uint64_t seed) {
            Random random(seed, kClickStream);
            return by_impression<uint8_t>(log, [&](Page page, size_t, uint8_t* clicks) {
              model.simulate(page, random, clicks);
            });
          },
          "log"_a, "seed"_a);
}

void define_fits(py::module_& module) {
  module.def("click_totals", totals, "log"_a, "pairs"_a, "examined"_a, "cascade"_a);
  module.def("counted_rates", counted_rates, "log"_a, "pairs"_a, "cascade"_a, "smoothing"_a);

  py::class_<ExaminationFit>(module, "ExaminationFit")
      .def(py::init([](const HeldLog& log, Reading reading, size_t pairs, size_t slots,
                       double smoothing) {
             Release released;
             return ExaminationFit(tally(log.log(), reading, pairs, slots), smoothing);
           }),
           "log"_a, "reading"_a, "pairs"_a, "slots"_a, "smoothing"_a)
      .def("step", &ExaminationFit::step, Released())
      .def("attractiveness",
           [](const ExaminationFit& fit) { return with_mean(fit.attractiveness); })
      .def("examination", [](const ExaminationFit& fit) { return copied(fit.examination); })
      .def("step_bias", &ExaminationFit::step_bias, Released())
      .def("bias", [](const ExaminationFit& fit) { return copied(fit.bias); })
      .def("identified",
           [](const ExaminationFit& fit) { return copied(identified_slots(fit.tally)); });

  py::class_<ChainFit>(module, "ChainFit")
      .def(py::init([](const HeldLog& log, size_t pairs, double smoothing) {
             Release released;
             return ChainFit(log.log(), pairs, smoothing);
           }),
           "log"_a, "pairs"_a, "smoothing"_a, py::keep_alive<1, 2>())
      .def("step", &ChainFit::step, Released())
      .def("attractiveness", [](const ChainFit& fit) { return with_mean(fit.attractiveness); })
      .def("satisfaction", [](const ChainFit& fit) { return with_mean(fit.satisfaction); })
      .def_readonly("continuation", &ChainFit::continuation);
}

const Registration pairs(define_pairs), models(define_models), fits(define_fits);

}  // namespace
}  // namespace shortlist::bindings
