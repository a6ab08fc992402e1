// Numbering (query, item) pairs, and finding them again.
//
// Each query has a hash table of its own. A page's items then share a few cache lines, where one
// table of all the pairs would miss the cache on each.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace shortlist::feedback {

// Each of `queries`, which are row numbers, goes with an equal share of consecutive `items`.
struct GivenPairs {
  std::span<const int32_t> queries;
  std::span<const int64_t> items;

  size_t width() const { return queries.empty() ? 0 : items.size() / queries.size(); }
};

// Distinct pairs, in order of query and then of item. Query q has those from starts[q] on.
struct DistinctPairs {
  std::vector<int64_t> starts, items;
};

// Writes each given pair's place among the distinct ones. Queries are below `n_queries`.
DistinctPairs number_pairs(GivenPairs given, size_t n_queries, int32_t* numbers);

class PairTable {
 public:
  // The arrays of DistinctPairs, which must outlive the table.
  PairTable(std::span<const int64_t> starts, std::span<const int64_t> items);

  // Writes each given pair's place, or `unknown`. A negative query has no pairs.
  void find(GivenPairs given, int32_t unknown, int32_t* places) const;

 private:
  std::span<const int64_t> starts_, items_;
  std::vector<int32_t> slots_;
};

}  // namespace shortlist::feedback
