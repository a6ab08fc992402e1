// The buckets of one band: slots with the same key, chained from the newest to the oldest.
#pragma once

#include <bit>

#include "index/store/directory.hpp"

namespace shortlist {

class BandTable {
 public:
  static uint32_t key_of(const uint32_t* values, size_t count) {
    uint64_t key = 0;
    for (size_t i = 0; i < count; ++i) key = (key + values[i]) * 0x9E3779B97F4A7C15;
    return key >> 32;
  }

  size_t bytes() const { return heads_.bytes() + entries_.bytes(); }
  uint32_t key(uint32_t slot) const { return entries_[slot].key; }

  // Makes room, so that nothing fails while the table grows to `slots`.
  void reserve(size_t slots) {
    entries_.reserve(slots);
    if (slots <= heads_.size()) return;
    heads_ = Buffer<uint32_t>(std::bit_ceil(slots), kNoSlot);
    linked_ = 0;
    link();
  }

  // Gives the next slot its key. It is found once `link` has been called.
  void append(uint32_t key) noexcept { entries_.extend(1)->key = key; }

  void link() noexcept {
    for (; linked_ < entries_.size(); ++linked_) {
      uint32_t& head = heads_[place_of(entries_[linked_].key)];
      entries_[linked_].older = head;
      head = linked_;
    }
  }

  // Where the chain that holds `key` begins.
  uint32_t head(uint32_t key) const { return heads_[place_of(key)]; }

  // The first slot that has `key`, from `slot` on along its chain, or kNoSlot.
  uint32_t seek(uint32_t slot, uint32_t key) const {
    while (slot != kNoSlot && entries_[slot].key != key) slot = entries_[slot].older;
    return slot;
  }

  // The next older slot of the same bucket, or kNoSlot.
  uint32_t next(uint32_t slot) const { return seek(entries_[slot].older, key(slot)); }

 private:
  struct Entry {
    uint32_t key, older;
  };

  size_t place_of(uint32_t key) const { return uint64_t{key} * heads_.size() >> 32; }

  Buffer<uint32_t> heads_{1, kNoSlot};
  Buffer<Entry> entries_;
  size_t linked_ = 0;
};

}  // namespace shortlist
