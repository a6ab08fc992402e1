// A stable partial sort of integer keys, highest first, each carrying a position.
//
// Quicksort whose partition compresses vectors out of place, which keeps ties in order. Parts that
// begin past the k-th place are dropped, and short parts are ranked by counting, without a branch.
#pragma once

#include <algorithm>
#include <bit>
#include <limits>
#include <numeric>
#include <span>

#include "runtime/parallel.hpp"
#include "simd/lanes.hpp"

namespace shortlist {
inline namespace SHORTLIST_LEVEL {

template <class Key>
class KeySort {
 public:
  using Keys = simd::Vector<Key>;
  static constexpr size_t kLanes = Keys::size;
  static constexpr uint32_t kAllLanes = (1u << kLanes) - 1;
  static constexpr Key kLowest = std::numeric_limits<Key>::min();
  static constexpr Key kHighest = std::numeric_limits<Key>::max();
  // Whole vectors are read and written up to this far past the last entry.
  static constexpr size_t kPadding = 32;

  struct Entries {
    Key* keys;
    Key* positions;

    Entries from(size_t first) const { return {keys + first, positions + first}; }

    // Writes the lanes in `mask` at `count`, and returns the new count.
    size_t append(size_t count, Keys new_keys, Keys new_positions, uint32_t mask) const {
      simd::store_compressed(keys + count, new_keys, mask);
      simd::store_compressed(positions + count, new_positions, mask);
      return count + std::popcount(mask);
    }
  };

  // Fills `best` with the positions of the highest of `count` keys, which are all at least `low`.
  // Overwrites `entries` and `spare`.
  static void sort(Entries entries, Entries spare, size_t count, Key low, std::span<int64_t> best) {
    if (low != kLowest && count > 2 * best.size() + 16) {  // a surplus is mostly of ties with `low`
      count = partition(entries, spare, count, low);
      if (count < best.size()) {
        std::copy_n(spare.positions, best.size() - count, best.begin() + count);
        best = best.first(count);
      }
    }
    sort_part(entries, spare, count, low, kHighest, 2 * std::bit_width(count), best);
  }

  // For each lane of `mine`, how many of `keys` are higher. Reads a multiple of four keys.
  static Keys count_higher(Keys mine, const Key* keys, size_t count) {
    Keys higher[4]{Keys(0), Keys(0), Keys(0), Keys(0)};
    for (size_t at = 0; at < count; at += 4) {
      for (size_t i = 0; i < 4; ++i) higher[i] = xsimd::incr_if(higher[i], keys[at + i] > mine);
    }
    return (higher[0] + higher[1]) + (higher[2] + higher[3]);
  }

 private:
  static constexpr size_t kShortPart = std::max<size_t>(8 * kLanes, 24);
  static constexpr size_t kLongPart = 1 << 20;

  // Keys lie in [low, high]. All memory from `entries` on, and from `spare` on, may be overwritten.
  static void sort_part(Entries entries, Entries spare, size_t count, Key low, Key high,
                        int guesses, std::span<int64_t> best) {
    while (count > kShortPart && low < high) {
      if (count > kLongPart) poll_interrupt();
      // Halving the range of keys bounds the depth, however badly the samples fall.
      const Key guess =
          --guesses > 0 ? sample_median(entries.keys, count) : std::midpoint(low, high);
      const Key pivot = std::min<Key>(guess, high - 1);
      const size_t above = partition(entries, spare, count, pivot);
      // The lower part goes first, because work on the upper part overwrites it.
      if (above < best.size()) {
        sort_part(spare, entries.from(above), count - above, low, pivot, guesses,
                  best.subspan(above));
        best = best.first(above);
      }
      count = above;
      low = pivot + 1;
    }
    if (low < high) {
      sort_short(entries, count, best);
    } else {
      std::copy_n(entries.positions, best.size(), best.begin());
    }
  }

  static Key sample_median(const Key* keys, size_t count) {
    const auto median = [](Key a, Key b, Key c) {
      return std::max(std::min(a, b), std::min(std::max(a, b), c));
    };
    const size_t step = count / 9;
    const auto third = [&](size_t i) {
      const Key* first = keys + step / 2 + i * step;
      return median(first[0], first[3 * step], first[6 * step]);
    };
    return median(third(0), third(1), third(2));
  }

  // Keeps the entries above `pivot`, and counts them. The others move to `rest`.
  static size_t partition(Entries entries, Entries rest, size_t count, Key pivot) {
    size_t above = 0;
    for (size_t at = 0; at < count; at += kLanes) {
      const Keys keys = simd::load(entries.keys + at);
      const Keys positions = simd::load(entries.positions + at);
      uint32_t mask = (keys > pivot).mask();
      if (count - at < kLanes) mask &= (1u << (count - at)) - 1;
      rest.append(at - above, keys, positions, mask ^ kAllLanes);
      above = entries.append(above, keys, positions, mask);
    }
    return above;
  }

  [[gnu::noinline]] static void sort_short(Entries entries, size_t count, std::span<int64_t> best) {
    std::fill_n(entries.keys + count, 4, kLowest);
    alignas(Keys) Key ranks[kShortPart];
    Keys rank_sums(0);
    for (size_t at = 0; at < count; at += kLanes) {
      const Keys places = simd::load(simd::kCounting<Key>.data()) + static_cast<Key>(at);
      const Keys higher = count_higher(simd::load(entries.keys + at), entries.keys, count);
      const Keys rank = xsimd::select(places < static_cast<Key>(count), higher, places);
      rank.store_aligned(ranks + at);
      rank_sums += places - rank;
    }
    const size_t tied_pairs = xsimd::reduce_add(rank_sums);
    if (tied_pairs == count * (count - 1) / 2) {
      std::copy_n(entries.positions, best.size(), best.begin());
      return;
    }
    if (tied_pairs > 0) {
      // Equal keys share a rank, and take the places from there on in turn.
      uint8_t taken[kShortPart]{};
      for (size_t i = 0; i < count; ++i) ranks[i] += taken[ranks[i]]++;
    }
    int64_t sorted[kShortPart];
    for (size_t i = 0; i < count; i += 2) {
      const Key one = ranks[i], other = ranks[i + 1];
      const Key positions[2]{entries.positions[i], entries.positions[i + 1]};
      sorted[one] = positions[0];
      sorted[other] = positions[1];
    }
    std::copy_n(sorted, best.size(), best.begin());
  }
};

}  // namespace SHORTLIST_LEVEL
}  // namespace shortlist
