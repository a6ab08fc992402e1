// Which slot holds which id, and which slots have been removed.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "index/store/buffer.hpp"
#include "runtime/random.hpp"

namespace shortlist {

inline constexpr uint32_t kNoSlot = UINT32_MAX;

class SlotBits {
 public:
  // Makes room for `slots`, keeping the bits.
  void cover(size_t slots) { words_.resize(std::max(words_.size(), (slots + 63) / 64)); }
  bool empty() const { return words_.empty(); }
  bool test(uint32_t slot) const { return words_[slot / 64] >> slot % 64 & 1; }
  void set(uint32_t slot) { words_[slot / 64] |= uint64_t{1} << slot % 64; }
  std::span<const uint64_t> words() const { return words_; }

 private:
  std::vector<uint64_t> words_;
};

// An id that is the first id plus its slot, as automatic ids are, costs no memory here. The others
// are in an open-addressed table of slots. Every call takes the ids of all slots.
class Directory {
 public:
  using Ids = std::span<const int64_t>;

  size_t live() const { return slots_ - removed_count_; }
  size_t removed_count() const { return removed_count_; }
  bool removed(uint32_t slot) const { return removed_.test(slot); }
  size_t bytes() const { return table_.bytes() + removed_.words().size_bytes(); }

  // The live slot of `id`, or kNoSlot.
  uint32_t find(Ids ids, int64_t id) const {
    if (slots_ == 0) return kNoSlot;
    const uint64_t guess = static_cast<uint64_t>(id) - ids[0];
    if (guess < slots_ && ids[guess] == id && !removed(guess)) return guess;
    if (listed_ == 0) return kNoSlot;
    const uint32_t slot = table_[place_of(ids, id)];
    return slot == kNoSlot || removed(slot) ? kNoSlot : slot;
  }

  // Makes room, so that `extend` with the same ids cannot fail.
  void reserve(Ids ids);
  // Takes in the slots past those already known. Returns false, and stops, at an id that is live.
  bool extend(Ids ids) noexcept;
  void remove(uint32_t slot) noexcept {
    removed_.set(slot);
    ++removed_count_;
  }

 private:
  // Where `id` is in the table, or would go.
  size_t place_of(Ids ids, int64_t id) const {
    const uint64_t hash = Random(kSecret, id).next();
    size_t place = static_cast<__uint128_t>(hash) * table_.size() >> 64;
    while (table_[place] != kNoSlot && ids[table_[place]] != id) {
      if (++place == table_.size()) place = 0;
    }
    return place;
  }

  static const uint64_t kSecret;  // so that no choice of ids can crowd the table

  size_t slots_ = 0, removed_count_ = 0, listed_ = 0;
  SlotBits removed_;
  Buffer<uint32_t> table_;
};

}  // namespace shortlist
