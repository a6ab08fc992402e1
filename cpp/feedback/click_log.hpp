// A click log as native code reads it: impressions in order of page, then of rank.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "runtime/parallel.hpp"

namespace shortlist::feedback {

// One page of results. `pairs` are the numbers of its (query, item) pairs; `ranks` count from 0.
struct Page {
  std::span<const int32_t> pairs, ranks;

  size_t size() const { return pairs.size(); }
};

struct ClickLog {
  std::span<const int32_t> pairs, ranks;
  std::span<const uint8_t> clicks;
  // Of each page, then the end. Empty if every page is full: `ranks` is then that of one page.
  std::span<const int64_t> starts;

  // Calls `visit(page, the position of its first impression)`.
  template <class Visit>
  void for_each_page(Visit&& visit) const {
    const bool is_full = starts.empty();
    for (size_t page = 0, first = 0; first < pairs.size() || page + 1 < starts.size(); ++page) {
      const size_t count = is_full ? ranks.size() : starts[page + 1] - first;
      visit(Page{pairs.subspan(first, count), ranks.subspan(is_full ? 0 : first, count)}, first);
      first += count;
      if (page % 4096 == 4095) poll_interrupt();
    }
  }
};

}  // namespace shortlist::feedback
