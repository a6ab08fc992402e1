#include "index/store/id_checks.hpp"

#include <algorithm>
#include <functional>
#include <numeric>

namespace shortlist {
namespace {

void require_room(const Directory& directory, size_t added) {
  if (directory.live() + added > kMostRows) {
    throw std::length_error("an index holds at most 1,000,000,000 rows");
  }
}

void require_distinct(Directory::Ids ids) {
  if (std::ranges::adjacent_find(ids, std::greater_equal()) == ids.end()) return;
  std::vector<int64_t> sorted(ids.begin(), ids.end());
  std::ranges::sort(sorted);
  if (const auto twice = std::ranges::adjacent_find(sorted); twice != sorted.end()) {
    throw std::invalid_argument("ids has " + std::to_string(*twice) + " more than once");
  }
}

}  // namespace

void IdChecks::issue(std::span<int64_t> ids, uint64_t next_id) const {
  require_room(directory, ids.size());
  if (next_id > uint64_t{INT64_MAX} + 1 - ids.size()) {
    throw std::invalid_argument("automatic ids would pass the largest int64: give ids");
  }
  std::iota(ids.begin(), ids.end(), next_id);
}

std::vector<uint32_t> IdChecks::admit(Directory::Ids ids) const {
  require_room(directory, ids.size());
  require_distinct(ids);
  std::vector<uint32_t> live;
  for (const int64_t id : ids) {
    if (id < 0) throw std::invalid_argument("ids must not be negative: " + std::to_string(id));
    if (const uint32_t slot = directory.find(held, id); slot != kNoSlot) live.push_back(slot);
  }
  return live;
}

std::vector<uint32_t> IdChecks::slots_of(Directory::Ids ids) const {
  std::vector<uint32_t> slots(ids.size());
  std::ranges::transform(ids, slots.begin(), [this](int64_t id) { return slot_of(id); });
  std::ranges::sort(slots);
  slots.erase(std::ranges::unique(slots).begin(), slots.end());
  return slots;
}

}  // namespace shortlist
