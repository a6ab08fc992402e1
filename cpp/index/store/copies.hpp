// Identical rows, such as the vectors of empty texts, linked into chains in order of id.
//
// A chain's first row is its leader, and a row with no copy leads itself. Buckets hold only
// leaders. A search finds the nearest distinct rows, and then follows their chains.
#pragma once

#include "index/store/directory.hpp"
#include "index/store/rows.hpp"
#include "kernels/bounds.hpp"

namespace shortlist {

class Copies {
 public:
  Copies() = default;
  // Links nothing unless a sample shows enough copies to repay it.
  static Copies among(const Rows& rows);

  bool any() const { return next_.size() > 0; }
  size_t followers() const { return next_.size() - leaders_.size(); }
  size_t bytes() const { return next_.bytes() + leaders_.bytes(); }
  // Ascending, among the first `count` slots, which are all that there are.
  Slots leaders(size_t count) const {
    return any() ? Slots::of(leaders_.view()) : Slots{nullptr, 0, count};
  }
  // Only if there are any.
  uint32_t next(uint32_t slot) const { return next_[slot]; }

  // New rows lead themselves until copies are next looked for.
  void extend(size_t count);
  // Slot s becomes new_slots[s], or goes if that is kNoSlot. A leader that goes is then given the
  // new slot of its heir, for the buckets' sake.
  Copies renumbered(std::span<uint32_t> new_slots, size_t kept) const;

  void save(Archive& archive) const;
  static Copies load(const Archive& archive, std::span<const int64_t> ids);

 private:
  explicit Copies(Buffer<uint32_t> next);

  Buffer<uint32_t> next_, leaders_;
};

}  // namespace shortlist
