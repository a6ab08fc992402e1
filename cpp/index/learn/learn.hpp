// Learning a layout from the rows: planes for sketches, buckets, and the effort for each recall.
#pragma once

#include <functional>

#include "index/layout/placement.hpp"
#include "index/learn/calibrate.hpp"

namespace shortlist {

// Among fewer rows an exact search is as quick.
inline size_t fewest_learned(size_t dim) {
  return std::clamp<size_t>((512 << 10) / record_size(dim), 768, 2048);
}

// The random hyperplanes of an LSH index: a panel for each table, of which `bits` are used.
struct Hashing {
  CodeRows normals;
  size_t bits;
};

struct LearningAids {
  // From rows that show the directions which matter, makes the normals of the sketches' planes.
  std::function<std::vector<float>(Buffer<float> sample)> choose_planes;
  Progress progress;
  size_t threads;
};

// `contents` has no removed rows. Buckets are by `hashing` if given, and otherwise by k-means.
void learn_layout(Contents& contents, const Hashing* hashing, Buffer<float> sample_queries,
                  const LearningAids& aids);

// Measures the efforts on these queries, unless hardly any distinct rows are left.
Efforts calibrate(const Contents& contents, Buffer<float> sample_queries, size_t threads);

}  // namespace shortlist
