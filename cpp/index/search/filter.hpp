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

  // The rows that an exact search walks, and whether it may return one of them.
  Slots walk() const {
    return allow ? Slots::of(allow->slots()) : Slots{nullptr, 0, contents.rows.size()};
  }
  bool admits_walked(uint32_t slot) const {
    return !contents.directory.removed(slot) && !(exclude && exclude->contains(slot));
  }
};

}  // namespace shortlist
