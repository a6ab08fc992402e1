// One version of an index, and the changes that lead to the next.
#pragma once

#include "index/learn/learn.hpp"
#include "index/store/id_checks.hpp"

namespace shortlist {

// Everything that a change needs, worked out beforehand so that applying it cannot fail halfway.
struct Change {
  Rows rows;  // the old ones and the new
  std::vector<uint32_t> removed;
  NewEntries entries;
  KdTree::Shared tree;
  Copies copies;
};

struct State {
  Contents contents;
  uint64_t next_id = 0;
  // The rows there were when the index last learned, and those added and removed since.
  size_t learned = 0, added = 0, removed = 0;
  Buffer<float> sample_queries = {};

  Change prepare(std::span<const float> vectors, std::span<const int64_t> ids,
                 std::vector<uint32_t> removed_slots, size_t threads) const;
  // Throws only before it has changed anything.
  void apply(const Change& change);

  // A copy without the rows already removed, nor those in `also_removed`.
  State compacted(std::span<const uint32_t> also_removed, bool keep_layout, size_t threads) const;

  // The state has no removed rows, and its buckets no chains.
  void save(Archive& archive) const;
  void load(const Archive& archive);
};

}  // namespace shortlist
