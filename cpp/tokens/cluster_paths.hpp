// Balanced hierarchical k-means, on the index's own k-means.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace shortlist {

// Beyond this the index's k-means routes through sketches, for which there are no planes here.
inline constexpr size_t kMostBranches = 256;

struct TreeShape {
  size_t levels, branches;
};

// Writes for each row of `vectors`, which are finite, its cluster at each level. The clusters of
// one node differ in size by at most one.
void cluster_paths(std::span<const float> vectors, size_t dim, TreeShape shape, uint64_t seed,
                   size_t threads, std::span<int64_t> paths);

}  // namespace shortlist
