#include "feedback/pairs.hpp"

#include <algorithm>
#include <numeric>

#include "kernels/topk.hpp"
#include "runtime/parallel.hpp"

namespace shortlist::feedback {
namespace {

constexpr int32_t kFree = -1;
constexpr size_t kSlotsPerItem = 4;  // at least: a collision costs a mispredicted branch
constexpr size_t kMostFirstSlots = 1024;
constexpr size_t kPollEvery = 1 << 14;
constexpr size_t kAhead = 6;

// The slot that holds the place of `item` among `items`, or else the free one where that would go.
template <class Slot>
Slot& slot_of(std::span<Slot> slots, const int64_t* items, int64_t item) {
  constexpr uint64_t kOdd = 0x9E3779B97F4A7C15;
  const uint64_t mixed = item * kOdd;
  size_t at = static_cast<__uint128_t>((mixed ^ mixed >> 32) * kOdd) * slots.size() >> 64;
  while (slots[at] != kFree && items[slots[at]] != item) at = at + 1 < slots.size() ? at + 1 : 0;
  return slots[at];
}

// Consecutive given pairs of one query.
struct Run {
  uint32_t begin, end;
};

// Returns the runs in order of query, and fills in where each query's end.
std::vector<Run> runs_by_query(GivenPairs given, std::span<int64_t> ends) {
  const auto for_each_run = [queries = given.queries, width = given.width()](auto visit) {
    for (size_t begin = 0, end = 1; begin < queries.size(); begin = end++) {
      while (end < queries.size() && queries[end] == queries[begin]) ++end;
      visit(queries[begin], Run{uint32_t(begin * width), uint32_t(end * width)});
    }
  };
  size_t count = 0;
  for_each_run([&](size_t query, Run) { ++ends[query], ++count; });
  std::exclusive_scan(ends.begin(), ends.end(), ends.begin(), int64_t{0});
  std::vector<Run> runs(count);
  for_each_run([&](size_t query, Run run) { runs[ends[query]++] = run; });
  return runs;
}

// Numbers one query's items as they come.
class ItemNumbers {
 public:
  void restart(size_t most) {
    count_ = 0;
    resize(std::min(2 * kSlotsPerItem * most, kMostFirstSlots));
  }

  void number(std::span<const int64_t> given, int32_t* numbers) {
    for (const int64_t item : given) {
      int32_t& slot = slot_of(std::span(slots_), items_.data(), item);
      if (slot != kFree) [[likely]] {
        *numbers++ = slot;
        continue;
      }
      items_[count_] = item;
      *numbers++ = slot = count_++;
      if (count_ * kSlotsPerItem == slots_.size()) resize(2 * slots_.size());
    }
  }

  // Appends the items in order, and returns the place there of each number.
  const int32_t* sort_into(std::vector<int64_t>& sorted) {
    order_.resize(count_);
    SHORTLIST_DISPATCH(topk_row)(Scores::of(items_.data(), count_), false, order_, sorting_);
    for (const int64_t number : order_) {
      slots_[number] = sorted.size();
      sorted.push_back(items_[number]);
    }
    return slots_.data();
  }

 private:
  void resize(size_t size) {
    if (size > kPollEvery) poll_interrupt();
    items_.resize(std::max(items_.size(), size / kSlotsPerItem));
    slots_.assign(size, kFree);
    for (size_t i = 0; i < count_; ++i) slot_of(std::span(slots_), items_.data(), items_[i]) = i;
  }

  std::vector<int32_t> slots_;
  std::vector<int64_t> items_, order_;
  size_t count_ = 0;
  TopkScratch sorting_;
};

}  // namespace

DistinctPairs number_pairs(GivenPairs given, size_t n_queries, int32_t* numbers) {
  DistinctPairs distinct{std::vector<int64_t>(n_queries + 1), {}};
  const auto ends = std::span(distinct.starts).subspan(1);  // of the runs, and then of the pairs
  const std::vector<Run> runs = runs_by_query(given, ends);
  ItemNumbers items;
  size_t first = 0;
  for (int64_t& end : ends) {
    const std::span own(runs.data() + first, end - first);
    size_t size = 0;
    for (const Run run : own) size += run.end - run.begin;
    items.restart(size);
    for (const Run run : own) {
      const Run later = runs[std::min(++first + kAhead, runs.size() - 1)];
      __builtin_prefetch(&given.items[later.begin]);
      __builtin_prefetch(&given.items[later.end - 1]);
      __builtin_prefetch(numbers + later.end - 1, 1);
      items.number(given.items.subspan(run.begin, run.end - run.begin), numbers + run.begin);
      if (first % kPollEvery == 0) poll_interrupt();
    }
    const int32_t* const places = items.sort_into(distinct.items);
    for (const Run run : own) {
      for (size_t at = run.begin; at < run.end; ++at) numbers[at] = places[numbers[at]];
    }
    end = distinct.items.size();
  }
  return distinct;
}

PairTable::PairTable(std::span<const int64_t> starts, std::span<const int64_t> items)
    : starts_(starts), items_(items), slots_(kSlotsPerItem * items.size(), kFree) {
  for (size_t query = 0; query + 1 < starts.size(); ++query) {
    const size_t begin = starts[query], end = starts[query + 1];
    const std::span slots(slots_.data() + kSlotsPerItem * begin, kSlotsPerItem * (end - begin));
    for (size_t at = begin; at < end; ++at) slot_of(slots, items.data(), items[at]) = at;
  }
}

void PairTable::find(GivenPairs given, int32_t unknown, int32_t* places) const {
  const size_t width = given.width();
  const int64_t* item = given.items.data();
  for (const int32_t query : given.queries) {
    const size_t begin = query < 0 ? 0 : starts_[query], end = query < 0 ? 0 : starts_[query + 1];
    const std::span slots(slots_.data() + kSlotsPerItem * begin, kSlotsPerItem * (end - begin));
    for (const int64_t* const last = item + width; item < last; ++item) {
      const int32_t place = slots.empty() ? kFree : slot_of(slots, items_.data(), *item);
      *places++ = place == kFree ? unknown : place;
    }
  }
}

}  // namespace shortlist::feedback
