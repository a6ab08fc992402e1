// Metrics over many queries.
#pragma once

#include <span>

#include "rank/measure.hpp"
#include "rank/queries.hpp"

namespace shortlist::rank {

struct Labelled {
  Queries queries;
  Column labels;
};

// Writes a (measure, query) table. With null `scores` the rows are in ranked order already.
// `judged` has each query's every known label; if null, those are the ranked rows' own.
void evaluate(const Labelled& ranked, const Column* scores, const Labelled* judged,
              std::span<const Measure> measures, const Conventions& conventions, size_t threads,
              double* values);

}  // namespace shortlist::rank
