// Click logs and click models. shortlist.feedback has checked every index that these follow.
#include "bindings/common.hpp"
#include "feedback/chain_fit.hpp"
#include "feedback/examination_fit.hpp"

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
  return Array<T>(values.size(), values.data());
}

// One value for each impression, from `write(page, its first impression, where its values go)`.
template <class T, class Write>
Array<T> by_impression(const HeldLog& held, Write write) {
  Array<T> result(held.pairs.size());
  T* values = result.mutable_data();
  Release released;
  held.log().for_each_page([&](Page page, size_t first) { write(page, first, values + first); });
  return result;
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
  py::class_<Rates>(module, "Rates")
      .def(py::init<size_t, double>(), "count"_a, "smoothing"_a)
      .def(
          "set_all",
          [](Rates& rates, const Array<double>& successes, const Array<double>& trials) {
            return rates.set_all(view(successes), view(trials));
          },
          "successes"_a, "trials"_a, Released())
      .def_readonly("mean", &Rates::mean)
      .def("values", [](const Rates& rates) { return copied(rates.values); });

  py::class_<ExaminationFit>(module, "ExaminationFit")
      .def(py::init([](const HeldLog& log, Reading reading, size_t pairs, size_t slots,
                       double smoothing) {
             Release released;
             return ExaminationFit(tally(log.log(), reading, pairs, slots), smoothing);
           }),
           "log"_a, "reading"_a, "pairs"_a, "slots"_a, "smoothing"_a)
      .def("step", &ExaminationFit::step, Released())
      .def_readonly("attractiveness", &ExaminationFit::attractiveness)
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
      .def_readonly("attractiveness", &ChainFit::attractiveness)
      .def_readonly("satisfaction", &ChainFit::satisfaction)
      .def_readonly("continuation", &ChainFit::continuation);
}

const Registration models(define_models), fits(define_fits);

}  // namespace
}  // namespace shortlist::bindings
