// Bandits, their simulator, and random rankings. shortlist.feedback has checked every shape.
#include <algorithm>

#include "bindings/common.hpp"
#include "feedback/counting_bandit.hpp"
#include "feedback/coverage.hpp"
#include "feedback/likelihood.hpp"
#include "feedback/linear_bandit.hpp"
#include "feedback/regret.hpp"
#include "feedback/sampling.hpp"
#include "kernels/feedback/policy_losses.hpp"
#include "kernels/feedback/weighing.hpp"

namespace shortlist::bindings {
namespace {

using namespace feedback;
using Released = py::call_guard<Release>;

// Features are (pages, candidates, dimensions), where one page may serve all; or (1, 0, 0).
Candidates candidates_of(const Array<double>& features, size_t page) {
  const size_t count = features.shape(1), size = count * features.shape(2);
  return {count, features.data() + page % features.shape(0) * size};
}

void select(Bandit& bandit, const Array<double>& features, Array<int64_t>& rankings) {
  const size_t k = rankings.shape(rankings.ndim() - 1), pages = rankings.size() / k;
  for (size_t page = 0; page < pages; ++page) {
    bandit.select(candidates_of(features, page), mutable_view(rankings).subspan(page * k, k));
    if (page % 16 == 15) poll_interrupt();
  }
}

// Returns false, having learned nothing, where Python has to say what is wrong with the pages.
bool learn(Bandit& bandit, const Array<double>& features, const Array<int64_t>& rankings,
           const Array<double>& clicks, int64_t items, bool takes_fractions) {
  const size_t pages = rankings.shape(0), k = rankings.shape(1);
  if (!are_outcomes(view(rankings), view(clicks), items, takes_fractions)) return false;
  if (first_repeat(view(rankings), k)) return false;
  for (size_t page = 0; page < pages; ++page) bandit.check(view(rankings).subspan(page * k, k));
  for (size_t page = 0; page < pages; ++page) {
    bandit.learn(candidates_of(features, page), view(rankings).subspan(page * k, k),
                 clicks.data() + page * k);
  }
  return true;
}

using Arrays = std::map<std::string, Array<double>>;

Arrays get_state(Bandit& bandit) {
  Arrays state;
  for (const auto& [name, values] : bandit.state()) {
    state.emplace(name, Array<double>(values.size(), values.data()));
  }
  return state;
}

void set_state(Bandit& bandit, const Arrays& state) {
  for (const auto& [name, values] : bandit.state()) {
    const auto& stored = state.at(name);
    if (view(stored).size() != values.size()) throw std::invalid_argument(name + " is misshapen");
    std::ranges::copy(view(stored), values.begin());
  }
  bandit.restore();
}

void define_bandits(py::module_& module) {
  py::class_<Bandit>(module, "Bandit")
      .def("select", select, "features"_a, "rankings"_a.noconvert(), Released())
      .def("learn", learn, "features"_a, "rankings"_a, "clicks"_a, "items"_a, "takes_fractions"_a,
           Released())
      .def("get_state", get_state)
      .def("set_state", set_state, "state"_a)
      .def(
          "play",
          [](Bandit& bandit, const ClickModel& users, size_t n_queries, size_t n_items, size_t k,
             const Array<double>& features, size_t delay, size_t batch, uint64_t seed,
             Array<int32_t>& queries, Array<double>& rewards) {
            play(bandit, {users, n_queries, n_items, k, view(features), delay, batch}, seed,
                 mutable_view(queries), mutable_view(rewards));
          },
          "users"_a, "n_queries"_a, "n_items"_a, "k"_a, "features"_a, "delay"_a, "batch"_a,
          "seed"_a, "queries"_a.noconvert(), "rewards"_a.noconvert(), Released());

  using Owned = std::unique_ptr<Bandit>;
  module.def(
      "counting_bandit",
      [](size_t items, std::vector<double> bias, bool cascade, double exploration) -> Owned {
        return std::make_unique<CountingBandit>(items, PageLayout(bias, cascade), exploration);
      },
      "items"_a, "bias"_a, "cascade"_a, "exploration"_a);
  module.def(
      "bias_learning_bandit",
      [](size_t items, size_t k, double exploration, double shuffled, uint64_t seed) -> Owned {
        return std::make_unique<BiasLearningBandit>(items, k, exploration, shuffled, seed);
      },
      "items"_a, "k"_a, "exploration"_a, "shuffled"_a, "seed"_a);
  module.def(
      "arm_bandit",
      [](const Array<int64_t>& arms, double exploration) -> Owned {
        return std::make_unique<ArmBandit>(view(arms), arms.shape(1), exploration);
      },
      "arms"_a, "exploration"_a);
  module.def(
      "linear_bandit",
      [](size_t dimensions, std::vector<double> bias, bool cascade, double exploration,
         double ridge) -> Owned {
        return std::make_unique<LinearBandit>(dimensions, PageLayout(bias, cascade), exploration,
                                              ridge);
      },
      "dimensions"_a, "bias"_a, "cascade"_a, "exploration"_a, "ridge"_a);
}

void define_rankings(py::module_& module) {
  module.def(
      "sample_plackett_luce",
      [](const py::array& scores, uint64_t seed, Threads threads, Array<int64_t>& rankings) {
        const Scores lists{scores.data(), static_cast<size_t>(scores.size()),
                           static_cast<size_t>(scores.itemsize()), Scores::Kind::real};
        Release released;
        sample_plackett_luce(lists, scores.shape(scores.ndim() - 1),
                             rankings.shape(rankings.ndim() - 1), seed, requested(threads),
                             mutable_view(rankings));
      },
      "scores"_a, "seed"_a, "threads"_a, "rankings"_a.noconvert());
  module.def(
      "sample_mallows",
      [](double dispersion, size_t length, uint64_t seed, Threads threads,
         Array<int64_t>& rankings) {
        sample_mallows(dispersion, length, rankings.shape(rankings.ndim() - 1), seed,
                       requested(threads), mutable_view(rankings));
      },
      "dispersion"_a, "length"_a, "seed"_a, "threads"_a, "rankings"_a.noconvert(), Released());
  module.def(
      "items_passed_over",
      [](const Array<int64_t>& rankings) {
        Array<double> distances(rankings.shape(0));
        const auto out = mutable_view(distances);
        Release released;
        items_passed_over(view(rankings), rankings.shape(1), out);
        return distances;
      },
      "rankings"_a);
  module.def(
      "weigh_rewards",
      [](const Array<double>& rewards, const Array<double>& logged, const Array<double>& target,
         double cap, bool normalise, Array<double>& pages, Array<double>& sums) {
        const WeightedLog log{view(rewards), logged.data(), target.data(),
                              static_cast<size_t>(sums.shape(1)), cap};
        SHORTLIST_DISPATCH(weigh_rewards)(log, normalise, pages.mutable_data(),
                                          sums.mutable_data());
      },
      "rewards"_a, "logged"_a, "target"_a, "cap"_a, "normalise"_a, "pages"_a.noconvert(),
      "sums"_a.noconvert(), Released());
  module.def(
      "ips_loss",
      [](const Array<double>& now, const Array<double>& logged, const Array<double>& rewards,
         double variance_penalty, double kl_penalty, double cap, Array<double>& gradient) {
        return SHORTLIST_DISPATCH(ips_loss)(now.data(), logged.data(), rewards.data(),
                                            {variance_penalty, kl_penalty, cap},
                                            mutable_view(gradient));
      },
      "now"_a, "logged"_a, "rewards"_a, "variance_penalty"_a, "kl_penalty"_a, "cap"_a,
      "gradient"_a.noconvert(), Released());
  module.def(
      "dpo_loss",
      [](const Array<double>& better, const Array<double>& worse,
         const std::optional<Array<double>>& shares, double kl_penalty, Array<double>& gradient) {
        return SHORTLIST_DISPATCH(dpo_loss)(better.data(), worse.data(),
                                            shares ? shares->data() : nullptr, kl_penalty,
                                            mutable_view(gradient));
      },
      "better"_a, "worse"_a, "shares"_a, "kl_penalty"_a, "gradient"_a.noconvert(), Released());
  module.def(
      "first_repeat",
      [](const Array<int64_t>& rankings) {
        return first_repeat(view(rankings), rankings.shape(1));
      },
      "rankings"_a, Released());
  module.def(
      "cover",
      [](const Array<int64_t>& cells, size_t items, const Array<double>& weights,
         Array<int64_t>& ranking, Array<double>& gains) {
        cover(view(cells), items, view(weights), mutable_view(ranking), mutable_view(gains));
      },
      "cells"_a, "items"_a, "weights"_a, "ranking"_a.noconvert(), "gains"_a.noconvert(),
      Released());
  module.def(
      "plackett_luce",
      [](const Array<int64_t>& offsets, const Array<int64_t>& lists, const Array<int64_t>& rankings,
         const Array<double>& scores, const Array<double>& weights,
         Array<double>& log_probabilities, Array<double>& gradient) {
        const size_t k = rankings.shape(1);
        plackett_luce({{view(offsets)}, view(lists), view(rankings), k}, view(scores),
                      view(weights), mutable_view(log_probabilities), mutable_view(gradient));
      },
      "offsets"_a, "lists"_a, "rankings"_a, "scores"_a, "weights"_a,
      "log_probabilities"_a.noconvert(), "gradient"_a.noconvert(), Released());
}

const Registration bandits(define_bandits), rankings(define_rankings);

}  // namespace
}  // namespace shortlist::bindings
