#include "index/store/directory.hpp"

#include <random>
#include <utility>

namespace shortlist {
namespace {

bool needs_listing(Directory::Ids ids, size_t slot) {
  return static_cast<uint64_t>(ids[slot]) - ids[0] != slot;
}

}  // namespace

const uint64_t Directory::kSecret = std::random_device()();

void Directory::reserve(Ids ids) {
  removed_.cover(ids.size());
  size_t listed = listed_;
  for (size_t slot = slots_; slot < ids.size(); ++slot) listed += needs_listing(ids, slot);
  if (3 * listed <= 2 * table_.size()) return;
  const Buffer<uint32_t> old = std::exchange(table_, Buffer<uint32_t>(2 * listed + 8, kNoSlot));
  for (const uint32_t slot : old.view()) {
    if (slot != kNoSlot) table_[place_of(ids, ids[slot])] = slot;
  }
}

bool Directory::extend(Ids ids) noexcept {
  for (; slots_ < ids.size(); ++slots_) {
    if (find(ids, ids[slots_]) != kNoSlot) return false;
    if (!needs_listing(ids, slots_)) continue;
    uint32_t& entry = table_[place_of(ids, ids[slots_])];
    listed_ += entry == kNoSlot;
    entry = slots_;
  }
  return true;
}

}  // namespace shortlist
