// The buckets of an index in the order that a query should try them, found as they are needed.
//
// Candidates come from a scan of the centres' sketches, or from multi-probe hashing. They are then
// ranked by their centres' codes.
#pragma once

#include "index/layout/pool.hpp"
#include "index/layout/query.hpp"
#include "kernels/topk.hpp"

namespace shortlist {

struct Probe {
  uint32_t bucket;
  float key;  // lower is better, in the units of a row's cost; -infinity for a query's own bucket
  Anchor anchor;
};

// Scans some buckets' sketches into a pool.
class Scanner {
 public:
  void add(const Buckets& buckets, uint32_t bucket, Run run) {
    buckets.for_each_run(bucket, [&](uint32_t first_block, uint32_t blocks) {
      run.first_block = first_block, run.blocks = blocks;
      runs_.push(run);
      entries_ += blocks * kBlockEntries;
    });
  }
  size_t runs() const { return runs_.size; }
  size_t entries() const { return entries_; }
  void clear() { runs_.size = entries_ = 0; }

  // Appends the entries that cost at most `limit`, and starts afresh. Returns the runs scanned.
  std::span<const Run> scan_into(Pool& pool, const Query& query, const Buckets& buckets,
                                 float limit);

 private:
  WorkList<Run> runs_;
  size_t entries_ = 0;
};

class ProbeQueue {
 public:
  // `query` has been hashed, if the router has groups. About `width` probes will be wanted.
  void start(const Router& router, const Query& query, size_t width);
  // Offers only the query's own bucket in each hash table.
  void start_own_buckets(const Router& router, const Query& query);

  // The best bucket not yet taken, or null.
  const Probe* peek() {
    if (taken_ >= width_ || next_ == ready_.size) [[unlikely]] {
      if (!closed_) widen(std::max({2 * width_, 2 * taken_, expected_}));
      if (next_ == ready_.size) return nullptr;
    }
    return &ready_[next_];
  }
  void take() { ++next_, ++taken_; }

  // The buckets found and not yet taken, best first.
  std::span<const Probe> ready() { return ready_.view().subspan(next_); }

 private:
  void reset(const Router& router, const Query& query);
  void widen(size_t width);
  void find_nearest(size_t wanted);
  void find_by_groups(size_t wanted);
  void find_own_buckets();
  void find_by_hashing(size_t wanted);
  uint32_t descend(uint32_t link, float cost);
  // Writes the buckets' keys, and returns their centres' products with the query.
  const float* measure(Slots buckets, float* keys);
  void rank(std::span<const uint32_t> buckets, bool own = false);

  const Router* router_;
  const Query* query_;
  size_t expected_, width_, taken_, next_, found_, groups_scanned_;
  bool closed_;
  WorkList<Probe> ready_, unsorted_;
  Pool pool_;
  Scanner scanner_;
  SeenSet seen_;
  WorkList<uint32_t> candidates_;
  WorkList<float> products_, costs_, group_products_, margins_;
  WorkList<int64_t> order_, group_order_;
  TopkScratch sorting_;
};

}  // namespace shortlist
