// Which rows a query may return.
#pragma once

#include <vector>

#include "index/search/contents.hpp"
#include "kernels/bounds.hpp"

namespace shortlist {

// The live slots of some ids. Ids that are not in the index are passed over.
class SlotSet {
 public:
  void assign(const Contents& contents, std::span<const int64_t> ids);

  std::span<const uint32_t> slots() const { return slots_; }  // ascending
  bool contains(uint32_t slot) const {
    return bits_.empty() ? std::ranges::binary_search(slots_, slot) : bits_.test(slot);
  }

 private:
  std::vector<uint32_t> slots_;
  SlotBits bits_;  // unless clearing them would cost more than the set itself
};

struct Eligibility {
  const Contents& contents;
  const SlotSet* allow;
  const SlotSet* exclude;

  bool filtered() const { return allow || exclude; }
  bool removals() const { return contents.directory.removed_count() > 0; }
  bool passes_filters(uint32_t slot) const {
    return (!allow || allow->contains(slot)) && !(exclude && exclude->contains(slot));
  }

  // The first row of a chain of copies, from `slot` on, that may be returned, or kNoSlot.
  uint32_t first_copy(uint32_t slot) const {
    while (slot != kNoSlot && (contents.directory.removed(slot) || !passes_filters(slot))) {
      slot = contents.copies.next(slot);
    }
    return slot;
  }

  // The rows that an exact search walks, and whether those stand for their copies.
  Slots walk() const { return allow ? Slots::of(allow->slots()) : contents.leaders(); }
  bool walks_leaders() const { return !allow && contents.copies.any(); }
  // Whether it may return a walked row, or a copy, which then takes its place in `slot`.
  bool admits_walked(uint32_t& slot) const {
    if (walks_leaders()) return (slot = first_copy(slot)) != kNoSlot;
    return !contents.directory.removed(slot) && !(exclude && exclude->contains(slot));
  }
};

}  // namespace shortlist
