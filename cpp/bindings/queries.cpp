// The loops behind shortlist._queries. Where one returns None or -1, Python names the fault.
#include <algorithm>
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

// A stable counting sort of rows by their small codes, taken in order of first appearance. Returns
// the offsets, each query's first row, and the row at each grouped position unless none moves.
std::tuple<Integers, Integers, std::optional<Integers>> group_rows(const Array<int32_t>& array) {
  const auto codes = view(array);
  std::vector<int64_t> next, firsts;
  size_t runs = 0;
  {
    Release released;
    for (size_t row = 0; row < codes.size(); ++row) {
      const uint32_t code = codes[row];
      if (code >= next.size()) next.resize(std::min<size_t>(2 * size_t{code} + 1, codes.size()));
      if (next.at(code)++ == 0) firsts.push_back(row);
      runs += row == 0 || codes[row] != codes[row - 1];
    }
  }
  Integers offsets(firsts.size() + 1);
  int64_t *end = offsets.mutable_data(), total = *end = 0;
  for (const int64_t row : firsts) *++end = total += std::exchange(next[codes[row]], total);
  std::optional<Integers> order;
  if (runs > firsts.size()) {
    int64_t* const rows = order.emplace(codes.size()).mutable_data();
    Release released;
    for (size_t row = 0; row < codes.size(); ++row) rows[next[codes[row]]++] = row;
  }
  return {offsets, Integers(firsts.size(), firsts.data()), order};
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

const Registration registration([](py::module_& module) {
  module.def("offsets_of_sizes", offsets_of_sizes, "sizes"_a, "rows"_a);
  module.def("group_rows", group_rows, "codes"_a);
  module.def("queries_of_pairs", queries_of_pairs, "pairs"_a, "queries"_a);
});

}  // namespace
}  // namespace shortlist::bindings
