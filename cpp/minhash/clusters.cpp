// The connected components of the duplicate pairs, found without listing the pairs: n copies of one
// document make n^2 of them.
#include <numeric>

#include "kernels/minhash.hpp"
#include "minhash/banded.hpp"
#include "runtime/parallel.hpp"

namespace shortlist {
namespace {

using Numbers = std::span<const uint32_t>;

class Components {
 public:
  Components(const BandedRows& rows, uint32_t least)
      : rows_(rows), least_(least), parents_(rows.ids.size()), links_(rows.ids.size()) {
    std::iota(parents_.begin(), parents_.end(), 0);
  }

  // Of rows with the same signature, only one need be compared with any other. Returns the places
  // in `slots` of those to keep.
  std::vector<uint32_t> join_copies(Numbers slots, Numbers keys) {
    SlotBits copies;
    copies.cover(slots.size());
    const BandTable table = crowded(keys);
    for (uint32_t at = 0; at < places_.size(); ++at) {
      const uint32_t older = table.next(at);
      if (older == kNoSlot) continue;
      const uint32_t a = slots[places_[at]], b = slots[places_[older]];
      if (agree(a, b, rows_.size)) join(a, b), copies.set(places_[at]);
    }
    std::vector<uint32_t> kept;
    for (uint32_t place = 0; place < slots.size(); ++place) {
      if (!copies.test(place)) kept.push_back(place);
    }
    return kept;
  }

  void join_buckets(Numbers slots, Numbers keys) {
    const BandTable table = crowded(keys);
    SlotBits seen;
    seen.cover(places_.size());
    for (uint32_t newest = places_.size(); newest-- > 0;) {
      if (seen.test(newest) || table.next(newest) == kNoSlot) continue;
      groups_.clear();
      for (uint32_t at = newest; at != kNoSlot; at = table.next(at)) {
        seen.set(at);
        admit(slots[places_[at]]);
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
  struct Marks {
    uint32_t once, twice;
  };

  // A table of the keys that occur more than once, and a few others; places_ says where each is.
  // Most occur once, which a bit for each tells without the cache misses and branches of a chain.
  BandTable crowded(Numbers keys) {
    constexpr size_t kBitsPerKey = 16;
    const size_t bits = std::min<size_t>(kBitsPerKey * keys.size(), 1ull << 32);
    marks_.assign(bits / 32 + 1, {});
    for (const uint32_t key : keys) {
      const uint32_t bit = key * bits >> 32;
      Marks& marks = marks_[bit / 32];
      marks.twice |= marks.once & 1u << bit % 32;
      marks.once |= 1u << bit % 32;
    }
    places_.resize(keys.size());
    size_t count = 0;
    for (uint32_t place = 0; place < keys.size(); ++place) {
      const uint32_t bit = keys[place] * bits >> 32;
      places_[count] = place;
      count += marks_[bit / 32].twice >> bit % 32 & 1;
    }
    places_.resize(count);
    BandTable table;
    table.reserve(4 * count);
    for (const uint32_t place : places_) table.append(keys[place]);
    table.link();
    return table;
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
  std::vector<uint32_t> parents_, links_, places_;
  std::vector<Group> groups_;
  std::vector<Marks> marks_;
  size_t comparisons_ = 0;
};

}  // namespace

std::vector<uint32_t> connect_duplicates(const BandedRows& rows, uint32_t least) {
  std::vector<uint32_t> slots;
  for (uint32_t slot = 0; slot < rows.ids.size(); ++slot) {
    if (!rows.directory.removed(slot)) slots.push_back(slot);
  }
  const size_t count = slots.size();
  std::vector<uint32_t> keys(count);
  Buffer<uint32_t> band_keys(rows.bands * count);
  for (size_t place = 0; place < count; ++place) {
    for (size_t band = 0; band < rows.bands; ++band) {
      keys[place] += band_keys[band * count + place] =
          rows.key_of(rows.signature(slots[place]), band);
    }
    if (place % 65536 == 65535) poll_interrupt();
  }

  Components components(rows, least);
  const std::vector<uint32_t> kept = components.join_copies(slots, keys);
  for (size_t i = 0; i < kept.size(); ++i) slots[i] = slots[kept[i]];
  keys.resize(kept.size());
  for (size_t band = 0; band < rows.bands; ++band) {
    for (size_t i = 0; i < kept.size(); ++i) keys[i] = band_keys[band * count + kept[i]];
    components.join_buckets(slots, keys);
    poll_interrupt();
  }
  return std::move(components).roots();
}

}  // namespace shortlist
