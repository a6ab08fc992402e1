// The loops behind shortlist._queries. Where one returns None or -1, Python names the fault.
#include <algorithm>
#include <numeric>
#include <utility>

#include "bindings/common.hpp"

namespace shortlist::bindings {
namespace {

using Integers = Array<int64_t>;

// The offsets of queries of the given sizes, if those are counts that add up to `rows`.
std::optional<Integers> offsets_of_sizes(const Integers& sizes, int64_t rows) {
  Integers offsets(sizes.size() + 1);
  int64_t *out = offsets.mutable_data(), total = *out = 0;
  for (const int64_t size : view(sizes)) {
    if (size < 0 || size > rows - total) return {};
    *++out = total += size;
  }
  if (total != rows) return {};
  return offsets;
}

// A stable counting sort of rows by their queries, which are numbered in order of first appearance.
// Returns the offsets, and the row at each grouped position unless none moves.
std::pair<Integers, std::optional<Integers>> group_rows(const Array<int32_t>& array, size_t count) {
  const auto codes = view(array);
  Integers offsets(count + 1);
  std::optional<Integers> order;
  if (!std::ranges::is_sorted(codes)) order.emplace(codes.size());
  int64_t* const rows = order ? order->mutable_data() : nullptr;
  int64_t* const next = offsets.mutable_data() + 1;
  {
    Release released;
    std::fill_n(next - 1, count + 1, 0);
    for (const int32_t code : codes) ++next[code];
    if (rows) {
      std::exclusive_scan(next, next + count, next, int64_t{0});
      for (size_t row = 0; row < codes.size(); ++row) rows[next[codes[row]]++] = row;
    } else {
      std::partial_sum(next, next + count, next);
    }
  }
  return {offsets, order};
}

// The query of each pair of rows; -1 unless they are two different rows of one query.
Integers queries_of_pairs(const Integers& all_pairs, const Integers& all_queries) {
  Integers result(all_pairs.size() / 2);
  const auto pairs = view(all_pairs), queries = view(all_queries);
  const auto out = mutable_view(result);
  Release released;
  for (size_t at = 0; at < out.size(); ++at) {
    const size_t one = pairs[2 * at], other = pairs[2 * at + 1];
    const bool are_rows = std::max(one, other) < queries.size() && one != other;
    out[at] = are_rows && queries[one] == queries[other] ? queries[one] : -1;
  }
  return result;
}

// For each query, the weight of the pairs that `scores` contradict. A tie counts half, and NaN
// ranks last. `pairs` and their `queries` have been checked.
template <class Score>
Array<double> disagreements(const Integers& pairs, const Integers& queries, size_t count,
                            const Array<Score>& scores,
                            const std::optional<Array<double>>& weights) {
  Array<double> result(count);
  double* const sums = result.mutable_data();
  const Score* const score = scores.data();
  const double* const weight = weights ? weights->data() : nullptr;
  const int64_t* pair = pairs.data();
  Release released;
  std::fill_n(sums, count, 0);
  for (size_t at = 0; const int64_t query : view(queries)) {
    const auto beats = [](Score one, Score other) { return (one == one) & !(one <= other); };
    const Score better = score[pair[2 * at]], worse = score[pair[2 * at + 1]];
    const int halves = 1 + beats(worse, better) - beats(better, worse);
    sums[query] += halves * (weight ? weight[at] / 2 : 0.5);
    ++at;
  }
  return result;
}

const Registration registration([](py::module_& module) {
  module.def("offsets_of_sizes", offsets_of_sizes, "sizes"_a, "rows"_a);
  module.def("disagreements_float64", disagreements<double>);
  module.def("disagreements_int64", disagreements<int64_t>);  // which doubles would round
  module.def("group_rows", group_rows, "codes"_a, "count"_a);
  module.def("queries_of_pairs", queries_of_pairs, "pairs"_a, "queries"_a);
});

}  // namespace
}  // namespace shortlist::bindings
