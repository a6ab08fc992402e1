// Looking inside an index.
#pragma once

#include "index/state.hpp"

namespace shortlist {

struct Statistics {
  size_t rows, removed, bytes, sketch_bits, tables, hash_bits, sample_queries;
  std::vector<size_t> bucket_sizes;
};

Statistics statistics(const State& state);

// The probes that a recall below 1 takes on average: none with no buckets, and all if out of reach.
float probes_for(const State& state, size_t k, float recall);

// The ids in one bucket, with the costs that their sketches give them. Tests hold this against
// NumPy.
std::vector<std::pair<int64_t, float>> estimates(const State& state, const float* query,
                                                 size_t bucket);

}  // namespace shortlist
