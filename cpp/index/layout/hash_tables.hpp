// LSH tables: a row's bucket in each is set by the side of random hyperplanes that it lies on.
//
// A table is a binary tree over its code's bits, in order. A bit is passed over where it would
// split off only a few rows, so rare codes share a bucket, and no probe is spent on an empty one.
#pragma once

#include "index/store/archive.hpp"
#include "index/store/code_rows.hpp"
#include "kernels/bounds.hpp"

namespace shortlist {

struct HashTables {
  static constexpr size_t kMostBits = kPanelWidth;  // a table's planes are one panel
  static constexpr uint32_t kBucket = 1u << 31;     // marks a link as a bucket's number

  struct Node {
    uint32_t plane, links[2];
  };

  Planes planes;
  Buffer<uint32_t> roots;
  Buffer<Node> nodes;

  size_t size() const { return roots.size(); }

  // Buckets are numbered table by table, and the first table's hold every row once.
  size_t buckets_in_first() const {
    uint32_t link = roots[0];
    while (!(link & kBucket)) link = nodes[link].links[1];
    return (link ^ kBucket) + 1;
  }

  // Follows `link` to a bucket, by the margins to all planes. Calls `passed(link, margin)` for each
  // branch not taken.
  template <class Passed>
  uint32_t descend(uint32_t link, const float* margins, Passed passed) const {
    while (!(link & kBucket)) {
      const Node& node = nodes[link];
      const bool side = margins[node.plane] > 0;
      passed(node.links[!side], margins[node.plane]);
      link = node.links[side];
    }
    return link ^ kBucket;
  }

  // Builds the trees over the first `bits` planes of each panel. Writes each row's bucket in each
  // table to `placed`, row by row, and returns the number of buckets.
  size_t grow(Codes codes, Slots slots, size_t bits, uint32_t* placed, size_t threads);

  void save(Archive& archive) const;
  static HashTables load(const Archive& archive, CodeRows normals, size_t bucket_count);
};

}  // namespace shortlist
