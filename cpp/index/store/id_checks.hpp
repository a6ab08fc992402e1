// The rules for the ids that a caller adds and removes, in every kind of index.
#pragma once

#include <stdexcept>
#include <string>

#include "index/store/directory.hpp"

namespace shortlist {

inline constexpr size_t kMostRows = 1000000000;

struct UnknownId : std::out_of_range {
  explicit UnknownId(int64_t id)
      : std::out_of_range("id " + std::to_string(id) + " is not in the index") {}
};

// `held` is the id of each slot, as Directory takes it.
struct IdChecks {
  const Directory& directory;
  Directory::Ids held;

  // Counts `ids` up from `next_id`.
  void issue(std::span<int64_t> ids, uint64_t next_id) const;

  // Checks a caller's ids for new rows, and returns the slots of those that are live already.
  std::vector<uint32_t> admit(Directory::Ids ids) const;

  uint32_t slot_of(int64_t id) const {
    const uint32_t slot = directory.find(held, id);
    return slot == kNoSlot ? throw UnknownId(id) : slot;
  }
  // In order and once each.
  std::vector<uint32_t> slots_of(Directory::Ids ids) const;

  std::invalid_argument taken(uint32_t slot, const std::string& advice) const {
    return std::invalid_argument("id " + std::to_string(held[slot]) +
                                 " is already in the index: " + advice);
  }
};

}  // namespace shortlist
