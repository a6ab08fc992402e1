// A vector in each form that the stages of a search need.
#pragma once

#include <vector>

#include "index/layout/router.hpp"
#include "index/store/rows.hpp"
#include "kernels/bounds.hpp"
#include "runtime/scratch.hpp"

namespace shortlist {

inline constexpr size_t kHashedTogether = 12;

class Query {
 public:
  // A caller's query, to be compared under the rows' metric. `number` is its row, for errors.
  void set(const Rows& rows, const float* values, size_t number);
  // A stored record, to be compared by Euclidean distance.
  void set(Codes codes, size_t slot);
  // Works out the tables for scanning sketches on these planes, unless that has been done.
  void hash(const Planes& planes) {
    if (!hashed_) hash_together({this, 1}, planes);
  }
  // The same for up to kHashedTogether, which share each load of the planes.
  static void hash_together(std::span<Query> queries, const Planes& planes);

  // The run for a bucket's blocks, less their place. Estimates are lowered by `optimism` standard
  // errors. `anchored` is false where sketches made for distance are scanned for inner product.
  Run run_for(Anchor anchor, float optimism, bool anchored = true) const;

  // Every row is equally far from a zero query, except by Euclidean distance.
  bool ties_with_all() const { return ties_with_all_; }

  CodedQuery coded;
  SketchTables tables;
  const uint8_t* record;
  ExactQuery exact;

 private:
  void set_weights(size_t dim, bool inner_product);

  bool ties_with_all_ = false, hashed_ = false;
  std::vector<float> values_;
  std::vector<uint8_t> record_;
  Scratch weights_, margins_, entries_, bytes_;
};

}  // namespace shortlist
