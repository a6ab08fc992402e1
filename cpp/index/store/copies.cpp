#include "index/store/copies.hpp"

#include <cmath>
#include <memory_resource>
#include <numeric>
#include <unordered_map>
#include <utility>

#include "runtime/parallel.hpp"

namespace shortlist {
namespace {

// A number for each distinct row.
using RowTable = std::pmr::unordered_map<std::string_view, uint32_t>;

// Whether the average row has a quarter of a copy or more, by the pairs among 8 sqrt(rows) rows.
bool copies_are_many(const Rows& rows) {
  constexpr size_t kFewestRows = 256, kFewestPairs = 8;
  if (rows.size() < kFewestRows) return false;
  const size_t root = std::sqrt(rows.size());
  std::pmr::monotonic_buffer_resource memory;
  RowTable counts(8 * root, &memory);
  Random random(0);
  size_t pairs = 0;
  for (size_t slot = 0; slot < rows.size(); slot += 1 + random.below(root / 4)) {
    if ((pairs += counts[rows.stored(slot)]++) >= kFewestPairs) return true;
  }
  return false;
}

}  // namespace

Copies Copies::among(const Rows& rows) {
  if (!copies_are_many(rows)) return {};
  std::vector<uint32_t> by_id(rows.size());
  std::iota(by_id.begin(), by_id.end(), 0);
  if (!std::ranges::is_sorted(rows.ids())) {
    std::ranges::sort(by_id, {}, [&](uint32_t slot) { return rows.id(slot); });
  }
  std::pmr::monotonic_buffer_resource memory;
  RowTable lowest(&memory);
  Buffer<uint32_t> next(rows.size());
  for (size_t i = by_id.size(); i-- > 0;) {
    uint32_t& first = lowest.try_emplace(rows.stored(by_id[i]), kNoSlot).first->second;
    next[by_id[i]] = std::exchange(first, by_id[i]);
    if (i % 65536 == 0) poll_interrupt();
  }
  return Copies(next);
}

Copies::Copies(Buffer<uint32_t> next) : next_(std::move(next)) {
  SlotBits follows;
  follows.cover(next_.size());
  for (const uint32_t slot : next_.view()) {
    if (slot == kNoSlot) continue;
    require_stored(!follows.test(slot), "copies");
    follows.set(slot);
  }
  for (uint32_t slot = 0; slot < next_.size(); ++slot) {
    if (!follows.test(slot)) *leaders_.extend(1) = slot;
  }
}

void Copies::extend(size_t count) {
  if (!any()) return;
  uint32_t* const added = leaders_.extend(count);
  std::iota(added, added + count, next_.size());
  std::fill_n(next_.extend(count), count, kNoSlot);
}

Copies Copies::renumbered(std::span<uint32_t> new_slots, size_t kept) const {
  if (!any()) return {};
  Buffer<uint32_t> next(kept, kNoSlot);
  for (const uint32_t leader : leaders_.view()) {
    uint32_t heir = kNoSlot;
    uint32_t* link = &heir;
    for (uint32_t slot = leader; slot != kNoSlot; slot = next_[slot]) {
      if (new_slots[slot] != kNoSlot) link = &next[*link = new_slots[slot]];
    }
    new_slots[leader] = heir;
  }
  return Copies(next);
}

void Copies::save(Archive& archive) const {
  if (any()) archive.arrays["next_copies"] = next_;
}

Copies Copies::load(const Archive& archive, std::span<const int64_t> ids) {
  if (!archive.has("next_copies")) return {};
  const auto next = archive.get_exactly<uint32_t>("next_copies", ids.size());
  for (size_t slot = 0; slot < ids.size(); ++slot) {
    // Rising ids also rule out a loop.
    require_stored(
        next[slot] == kNoSlot || (next[slot] < ids.size() && ids[next[slot]] > ids[slot]),
        "copies");
  }
  return Copies(next);
}

}  // namespace shortlist
