// All that a search reads.
#pragma once

#include <optional>

#include "index/layout/kd_tree.hpp"
#include "index/layout/router.hpp"
#include "index/search/efforts.hpp"
#include "index/store/copies.hpp"

namespace shortlist {

struct Layout {
  Router router;
  Buckets buckets;
  Efforts efforts;
  float spread;  // the rows' mean squared distance from their origin

  // The entries that each bucket has gained since the layout was learned, and their total.
  std::vector<uint32_t> gains;
  size_t total_gain = 0;
  float learned_size;  // of the average bucket

  // Above 1 where a bucket has grown faster than the rest, as when a new topic arrives. Its centre
  // then says less about its rows.
  float strain(size_t bucket) const {
    if (total_gain == 0) return 1;
    return (learned_size + gains[bucket]) /
           (learned_size + static_cast<float>(total_gain) / gains.size());
  }

  // How many buckets each row is in.
  size_t tables() const { return router.tables ? router.tables->size() : 2; }

  void save(Archive& archive) const;
  static Layout load(const Archive& archive, size_t dim, size_t rows);
};

struct Contents {
  Rows rows;
  Directory directory;
  std::optional<Layout> layout;  // absent in an exact index, and in one too small to gain by it
  KdTree::Shared tree = {};      // where one suits the rows. It is never saved
  Copies copies = {};            // linked when the index learns, unless a tree suits the rows

  Slots leaders() const { return copies.leaders(rows.size()); }
  // At least the number of live rows that are not copies of one another.
  size_t distinct() const { return std::min(directory.live(), leaders().count); }
  uint32_t find(int64_t id) const { return directory.find(rows.ids(), id); }
};

}  // namespace shortlist
