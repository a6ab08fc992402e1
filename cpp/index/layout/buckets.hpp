// The entries of every bucket: blocks of sketches (kernels/sketch.hpp), and each entry's slot.
//
// A bucket is one run of blocks, and then a chain of single blocks for entries added later.
#pragma once

#include <vector>

#include "index/store/archive.hpp"
#include "kernels/sketch.hpp"

namespace shortlist {

struct Entry {
  uint32_t slot, word;
  const uint8_t* signs;
};

class Buckets {
 public:
  Buckets() = default;
  // Empty buckets, with room for these numbers of entries.
  Buckets(size_t bits, std::span<const uint32_t> sizes);

  size_t count() const { return buckets_.size(); }
  size_t size(size_t bucket) const { return buckets_[bucket].size; }
  size_t bytes() const { return blocks_.bytes() + slots_.bytes() + count() * sizeof(Bucket); }
  const uint8_t* blocks() const { return blocks_.data(); }
  // By entry number, as `scan` gives it.
  const uint32_t* slots() const { return slots_.data(); }

  // Calls `visit(first block, blocks)` for each run of the bucket.
  template <class Visit>
  void for_each_run(size_t number, Visit visit) const {
    const Bucket& bucket = buckets_[number];
    if (bucket.run_blocks > 0) visit(bucket.first_block, bucket.run_blocks);
    for (uint32_t block = bucket.newest; block != kNoBlock;
         block = older_[block - first_chained_]) {
      visit(block, 1);
    }
  }

  // Makes room, so that an entry can be added to each of these buckets without failing.
  void reserve(std::span<const uint32_t> buckets);
  // Threads may fill different buckets at once, up to the sizes given at construction.
  void add(size_t bucket, const Entry& entry) noexcept;

  // A copy with one run a bucket, in which slot s becomes new_slots[s], or goes if that is kNoSlot.
  Buckets renumbered(std::span<const uint32_t> new_slots, size_t threads) const;

  // Buckets are saved as one run each: call `renumbered` first if any has a chain.
  void save(Archive& archive, const std::string& name) const;
  static Buckets load(const Archive& archive, const std::string& name, size_t bits, size_t count,
                      size_t slot_count);
  // Copies what `load` borrowed.
  void own_memory() { blocks_.reserve(blocks_.size()), slots_.reserve(slots_.size()); }

 private:
  static constexpr uint32_t kNoBlock = UINT32_MAX;

  struct Bucket {
    uint32_t first_block, run_blocks, size, newest;
  };

  // Returns the number of blocks.
  size_t lay_out(std::span<const uint32_t> sizes);
  void clear_block(size_t block);
  template <class Visit>
  void for_each_entry(size_t bucket, Visit visit) const;

  size_t bits_ = 0, first_chained_ = 0;
  std::vector<Bucket> buckets_;
  Buffer<uint32_t> older_, slots_;
  Buffer<uint8_t> blocks_;
};

}  // namespace shortlist
