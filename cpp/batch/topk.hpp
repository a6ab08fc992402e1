// topk_row over many rows, or over the pieces of a long one, on threads.
#pragma once

#include "kernels/topk.hpp"

namespace shortlist {

// `scores` holds rows of `length`; `best` receives `k` positions for each.
void topk(const Scores& scores, size_t length, size_t k, bool largest, size_t threads,
          int64_t* best);

}  // namespace shortlist
