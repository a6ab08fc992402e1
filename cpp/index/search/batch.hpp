// A batch of queries: each goes the quicker way to its recall, on some thread.
#pragma once

#include <functional>

#include "index/search/probe_search.hpp"

namespace shortlist {

// No ids, or one set for every query, or a list of ids for each.
struct IdFilter {
  const SlotSet* shared = nullptr;
  std::span<const int64_t> ids, offsets;
};

struct SearchRequest {
  std::span<const float> queries;
  Goal goal;
  Dial dial;
  IdFilter allow, exclude;
  size_t threads;
};

// Called once for each query, from any thread.
using Deliver = std::function<void(size_t query, std::span<const Neighbour>, Toil)>;

void search(const Contents& contents, const SearchRequest& request, const Deliver& deliver);

}  // namespace shortlist
