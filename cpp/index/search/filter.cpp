#include "index/search/filter.hpp"

#include <bit>

namespace shortlist {

void SlotSet::assign(const Contents& contents, std::span<const int64_t> ids) {
  constexpr size_t kSlotsPerIdWorthBits = 4096;
  slots_.clear();
  bits_ = {};
  if (ids.size() * kSlotsPerIdWorthBits < contents.rows.size()) {
    for (const int64_t id : ids) {
      if (const uint32_t slot = contents.find(id); slot != kNoSlot) slots_.push_back(slot);
    }
    std::ranges::sort(slots_);
    slots_.erase(std::ranges::unique(slots_).begin(), slots_.end());
    return;
  }
  bits_.cover(contents.rows.size());
  for (const int64_t id : ids) {
    if (const uint32_t slot = contents.find(id); slot != kNoSlot) bits_.set(slot);
  }
  slots_.reserve(std::min(ids.size(), contents.rows.size()));
  for (size_t first = 0; uint64_t word : bits_.words()) {
    for (; word; word &= word - 1) slots_.push_back(first + std::countr_zero(word));
    first += 64;
  }
}

}  // namespace shortlist
