// The connected components of the duplicate pairs, found without listing the pairs: n copies of one
// document make n^2 of them.
#include <numeric>

#include "kernels/minhash.hpp"
#include "minhash/banded.hpp"
#include "runtime/parallel.hpp"

namespace shortlist {
namespace {

class Components {
 public:
  Components(const BandedRows& rows, uint32_t least)
      : rows_(rows), least_(least), parents_(rows.ids.size()), links_(rows.ids.size()) {
    std::iota(parents_.begin(), parents_.end(), 0);
    passed_over_.cover(parents_.size());
    join_copies();
  }

  void join_buckets(const BandTable& table) {
    SlotBits seen;
    seen.cover(parents_.size());
    const auto followers = likely_followers(table);
    for (size_t left = followers.size(); left-- > 0;) {
      const uint32_t newest = followers[left];
      if (seen.test(newest) || table.next(newest) == kNoSlot) continue;
      groups_.clear();
      for (uint32_t slot = newest; slot != kNoSlot; slot = table.next(slot)) {
        seen.set(slot);
        if (!passed_over_.test(slot)) admit(slot);
      }
    }
  }

  std::vector<uint32_t> roots() && {
    for (uint32_t slot = 0; slot < parents_.size(); ++slot) parents_[slot] = root(slot);
    return std::move(parents_);
  }

 private:
  // The slots of the current bucket that are in one component, chained through links_.
  struct Group {
    uint32_t first, last;
  };

  // The slots that have an older one in their bucket, in order, and a few others. Most have none,
  // and a bit for each key tells so without the cache misses and branches of a chain.
  std::span<const uint32_t> likely_followers(const BandTable& table) {
    constexpr size_t kBitsPerSlot = 32;
    const size_t slots = parents_.size(), bits = std::min<size_t>(kBitsPerSlot * slots, 1ull << 32);
    SlotBits met;
    met.cover(bits);
    followers_.resize(slots);
    size_t count = 0;
    for (uint32_t slot = 0; slot < slots; ++slot) {
      const uint32_t bit = table.key(slot) * bits >> 32;
      followers_[count] = slot;
      count += met.test(bit);
      met.set(bit);
    }
    return {followers_.data(), count};
  }

  uint32_t root(uint32_t slot) {
    while (parents_[slot] != slot) slot = parents_[slot] = parents_[parents_[slot]];
    return slot;
  }

  void join(uint32_t a, uint32_t b) {
    a = root(a), b = root(b);
    parents_[std::max(a, b)] = std::min(a, b);
  }

  bool agree(uint32_t a, uint32_t b, uint32_t places) {
    if (++comparisons_ % 4096 == 0) poll_interrupt();
    return agreements_(rows_.signature(a), rows_.signature(b), rows_.size) >= places;
  }

  // Of rows with the same signature, only one need be compared with any other.
  void join_copies() {
    BandTable whole;
    whole.reserve(parents_.size());
    for (uint32_t slot = 0; slot < parents_.size(); ++slot) {
      uint32_t key = 0;
      for (const BandTable& table : rows_.tables) key += table.key(slot);
      whole.append(key);
      if (rows_.directory.removed(slot)) passed_over_.set(slot);
    }
    whole.link();
    for (const uint32_t slot : likely_followers(whole)) {
      if (rows_.directory.removed(slot)) continue;
      uint32_t older = whole.next(slot);
      while (older != kNoSlot && rows_.directory.removed(older)) older = whole.next(older);
      if (older == kNoSlot || !agree(slot, older, rows_.size)) continue;
      join(slot, older);
      passed_over_.set(slot);
    }
  }

  bool belongs(uint32_t slot, Group group) {
    if (root(slot) == root(group.first)) return true;
    for (uint32_t other = group.first; other != kNoSlot; other = links_[other]) {
      if (agree(slot, other, least_)) return true;
    }
    return false;
  }

  void admit(uint32_t slot) {
    Group own{slot, slot};
    links_[slot] = kNoSlot;
    size_t kept = 0;
    for (const Group group : groups_) {
      if (belongs(slot, group)) {
        join(slot, group.first);
        links_[own.last] = group.first;
        own.last = group.last;
      } else {
        groups_[kept++] = group;
      }
    }
    groups_.resize(kept);
    groups_.push_back(own);
  }

  const BandedRows& rows_;
  const uint32_t least_;
  uint32_t (*const agreements_)(const uint32_t*, const uint32_t*,
                                size_t) = SHORTLIST_DISPATCH(count_agreements);
  std::vector<uint32_t> parents_, links_, followers_;
  std::vector<Group> groups_;
  SlotBits passed_over_;
  size_t comparisons_ = 0;
};

}  // namespace

std::vector<uint32_t> connect_duplicates(const BandedRows& rows, uint32_t least) {
  Components components(rows, least);
  for (const BandTable& table : rows.tables) {
    components.join_buckets(table);
    poll_interrupt();
  }
  return std::move(components).roots();
}

}  // namespace shortlist
