#include "recommend/features.hpp"

#include <algorithm>
#include <numeric>

#include "bindings/arrays.hpp"

namespace shortlist::bindings {
namespace {

using namespace features;
using Floats = Array<float>;
using Longs = Array<int64_t>;
using ItemArrays = std::tuple<Longs, Array<int32_t>, Floats, Array<double>>;
using TimeArrays = std::tuple<Array<int32_t>, Longs, Floats, Longs, Longs>;

void require(bool fits) {
  if (!fits) throw std::invalid_argument("the features' arrays do not fit together");
}

bool all_within(auto values, int64_t least, int64_t end) {
  return std::ranges::all_of(values, [=](int64_t value) { return least <= value && value < end; });
}

Items checked(const ItemArrays& arrays, std::span<const int64_t> candidates, size_t queries) {
  const auto& [starts, liked, log_popularity, mean_values] = arrays;
  const Items items{
      candidates, {view(starts), view(liked)}, view(log_popularity), view(mean_values)};
  const int64_t count = log_popularity.size();
  require(items.liked.starts.size() == queries + 1 && std::ranges::is_sorted(view(starts)) &&
          all_within(view(starts), 0, liked.size() + 1) && all_within(view(liked), 0, count) &&
          all_within(candidates, 0, count) && mean_values.size() == count);
  return items;
}

Times checked(const TimeArrays& arrays, const Items& items) {
  const auto& [latest, moments, directions, events, starts] = arrays;
  const py::ssize_t count = items.log_popularity.size(), queries = items.liked.rows();
  require(directions.ndim() == 2 && directions.shape(0) == count && starts.size() == count + 1 &&
          moments.size() == queries && all_within(view(moments), 0, events.size()) &&
          size_t(latest.size()) == queries * kRecent.back() && all_within(view(latest), -1, count));
  for (const int64_t item : items.candidates) {
    const int64_t* const own = starts.data() + item;
    require(0 <= own[0] && own[0] <= own[1] && own[1] <= events.size());
  }
  const factors::Factors vectors{const_cast<float*>(directions.data()), size_t(count),
                                 size_t(directions.shape(1))};
  return {view(latest), view(moments), vectors, view(events), view(starts)};
}

// From lines of results, padded with row -1: each candidate's row, score, rank, query and features.
py::tuple describe(const Longs& rows, const Floats& scores, const std::optional<ItemArrays>& known,
                   const std::optional<TimeArrays>& timed, Threads threads) {
  require(rows.ndim() == 2 && scores.size() == rows.size() && (known || !timed));
  const size_t queries = rows.shape(0), depth = rows.shape(1);
  std::vector<int64_t> starts{0};
  for (size_t query = 0; query < queries; ++query) {
    const auto line = view(rows).subspan(query * depth, depth);
    starts.push_back(starts.back() + (std::ranges::find(line, -1) - line.begin()));
  }
  const size_t count = starts.back();
  const size_t width = kOfScores + (known ? kOfItems : 0) + (timed ? kOfTimes : 0);
  Longs kept = new_array_of<int64_t>(count), ranks = new_array_of<int64_t>(count);
  Longs owners = new_array_of<int64_t>(count);
  Floats kept_scores = new_array_of<float>(count), table = new_array_of<float>(count, width);
  for (size_t query = 0; query < queries; ++query) {
    const size_t first = starts[query], length = starts[query + 1] - first;
    std::copy_n(rows.data() + query * depth, length, kept.mutable_data() + first);
    std::copy_n(scores.data() + query * depth, length, kept_scores.mutable_data() + first);
    std::iota(ranks.mutable_data() + first, ranks.mutable_data() + first + length, 0);
    std::fill_n(owners.mutable_data() + first, length, query);
  }
  {
    const Lists lists{starts, view(kept_scores)};
    const factors::Factors out{table.mutable_data(), count, width};
    Release released;
    describe_scores(lists, out);
    if (known) {
      const Items items = checked(*known, view(kept), queries);
      const auto times = timed ? std::optional(checked(*timed, items)) : std::nullopt;
      describe_items(lists, items, times, out, requested(threads));
    }
  }
  return py::make_tuple(kept, kept_scores, ranks, owners, table);
}

const Registration registration([](py::module_& module) {
  module.attr("LATEST_ITEMS") = kRecent.back();
  module.def("describe_candidates", describe, "rows"_a, "scores"_a, "items"_a = py::none(),
             "times"_a = py::none(), "threads"_a = py::none());
});

}  // namespace
}  // namespace shortlist::bindings
