// Finding each retrieved id among its query's judged ids.
#pragma once

#include <bit>
#include <cstdint>
#include <functional>
#include <string_view>

#include "rank/queries.hpp"

namespace shortlist::rank {

// Strings laid end to end, as Arrow holds them.
struct Strings {
  const int64_t* offsets;
  const char* bytes;

  std::string_view operator[](size_t row) const {
    return {bytes + offsets[row], static_cast<size_t>(offsets[row + 1] - offsets[row])};
  }
};

// Where `match_ids` writes.
struct Matches {
  double* labels;   // by ranked row: its judged row's grade; 0 if it has none, or is a repeat
  bool* repeated;   // by ranked row: whether an earlier row of its query has its id
  int64_t* firsts;  // by judged row: the first row of its query with its id
};

// `Ids` gives a row's id by []. `grades` are the judged rows'.
template <class Ids>
void match_ids(Queries ranked, Ids ranked_ids, Queries judged, Ids judged_ids, const double* grades,
               size_t threads, Matches out) {
  constexpr int64_t kUnjudged = -1, kRepeated = -2;
  using Id = std::remove_cvref_t<decltype(ranked_ids[0])>;
  struct Slot {
    Id id;
    int64_t match;
    size_t owner = SIZE_MAX;  // slots of other queries count as free, so none is ever cleared
  };
  const auto match_slice = [&](Queries slice, size_t first, std::vector<Slot>& table) {
    for (size_t query = first; query < first + slice.count(); ++query) {
      const int bits = std::bit_width(ranked.size(query) + judged.size(query)) + 3;
      const size_t mask = (size_t{1} << bits) - 1;
      Slot* const slots = room(table, mask + 1);
      const auto find_or_add = [&](Id id, int64_t match) -> Slot& {
        size_t at = std::hash<Id>{}(id) * 0x9E3779B97F4A7C15 >> (64 - bits);
        while (slots[at].owner == query && slots[at].id != id) at = (at + 1) & mask;
        if (slots[at].owner != query) slots[at] = {id, match, query};
        return slots[at];
      };
      for (int64_t row = judged.offsets[query]; row < judged.offsets[query + 1]; ++row) {
        out.firsts[row] = find_or_add(judged_ids[row], row).match;
      }
      for (int64_t row = ranked.offsets[query]; row < ranked.offsets[query + 1]; ++row) {
        Slot& slot = find_or_add(ranked_ids[row], kUnjudged);
        out.labels[row] = slot.match >= 0 ? grades[slot.match] : 0;
        out.repeated[row] = slot.match == kRepeated;
        slot.match = kRepeated;
      }
    }
  };
  for_each_slice<std::vector<Slot>>(ranked, threads, 10, match_slice);
}

// Puts each query's `labels` in trec_eval's order: by descending score, and then descending id.
void sort_by_score_and_id(Queries queries, const Column& scores, Strings ids, size_t threads,
                          double* labels);

}  // namespace shortlist::rank
