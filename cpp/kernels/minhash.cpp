#include "kernels/minhash.hpp"

#include <algorithm>
#include <bit>

#include "simd/vector.hpp"

namespace shortlist {
namespace {

using simd::kLanes;
using simd::load;
using Words = simd::Vector<uint32_t>;

// A value is two bits of round and then a rank, and a place's own hash counts as the last round. So
// the signature of a union is the elementwise minimum.
constexpr uint32_t kEmpty = UINT32_MAX;

template <class Bits>
Bits value_of(uint32_t round, Bits rank) {
  return rank >> 2 | round << 30;
}

constexpr size_t kTile = kLanes == 16 ? 8 : 4;  // vectors
constexpr size_t kPairs = kLanes / 2;           // elements in a vector
constexpr size_t kBlock = 256;                  // elements whose draws are made together

using Elements = std::span<const uint64_t>;

// An element takes two lanes. Its low half draws ranks, and its high half places.
Words load_pairs(const uint64_t* elements) { return xsimd::bitwise_cast<uint32_t>(load(elements)); }
Words each_pair(uint64_t pair) {
  return xsimd::bitwise_cast<uint32_t>(simd::Vector<uint64_t>(pair));
}

// Plays the rounds from `first` to before `last`.
void play(const MinHashFamily& family, uint32_t first, uint32_t last, Elements elements,
          uint32_t* places) {
  const Words size(family.size);
  const auto is_rank = each_pair(1) != 0u;
  uint32_t draws[2 * kMinHashRounds * kBlock + kLanes];
  for (size_t begin = 0; begin < elements.size(); begin += kBlock) {
    const size_t count = std::min(kBlock, elements.size() - begin);
    uint32_t* end = draws;
    for (uint32_t round = first; round < last; ++round, end += 2 * count) {
      const Words multipliers = each_pair(family.round_multipliers[round]);
      for (size_t i = 0; i < count; i += kPairs) {
        const Words bits = load_pairs(elements.data() + begin + i) * multipliers;
        const Words rank = value_of(round, bits);
        xsimd::select(is_rank, rank, (bits >> 14) * size >> 18).store_unaligned(end + 2 * i);
      }
    }
#pragma GCC unroll 4
    for (const uint32_t* draw = draws; draw < end; draw += 2) {
      places[draw[1]] = std::min(places[draw[1]], draw[0]);
    }
  }
}

size_t count_empty(const uint32_t* places, size_t size) {
  size_t count = 0;
  for (size_t at = 0; at < size; at += kLanes) {
    count += std::popcount((load(places + at) == kEmpty).mask());
  }
  return count;
}

// With a lane for each place.
void fill_all(const MinHashFamily& family, Elements elements, uint32_t* places) {
  for (size_t at = 0; at < family.size; at += kTile * kLanes) {
    Words factors[kTile], least[kTile];
    for (size_t i = 0; i < kTile; ++i) {
      factors[i] = load(family.place_multipliers + at + i * kLanes), least[i] = kEmpty;
    }
    for (const uint32_t low : elements) {
      for (size_t i = 0; i < kTile; ++i) least[i] = xsimd::min(least[i], factors[i] * low);
    }
    for (size_t i = 0; i < kTile; ++i) {
      uint32_t* const to = places + at + i * kLanes;
      xsimd::min(load(to), value_of(kMinHashRounds, least[i])).store_unaligned(to);
    }
  }
}

// With two lanes for each element, of which there are at least a vector.
void fill_few(const MinHashFamily& family, Elements elements, uint32_t* places) {
  const uint64_t* const last = elements.data() + elements.size() - kPairs;
  for (size_t at = 0; at < family.size; at += kLanes) {
    for (uint64_t empty = (load(places + at) == kEmpty).mask(); empty; empty &= empty - 1) {
      const size_t place = at + std::countr_zero(empty);
      const Words factor = family.place_multipliers[place];
      Words least = load_pairs(last) * factor;
      for (const uint64_t* from = elements.data(); from < last; from += kPairs) {
        least = xsimd::min(least, load_pairs(from) * factor);
      }
      least |= each_pair(uint64_t{kEmpty} << 32);
      places[place] = value_of(kMinHashRounds, xsimd::reduce_min(least));
    }
  }
}

}  // namespace

template <simd::Level>
void sign_set(const MinHashFamily& family, Elements elements, uint32_t* places) {
  const size_t size = family.size, count = elements.size();
  // Fewer elements than places are all but sure to need every round, and to leave many empty.
  const bool small = count < std::max(size, kPairs);
  std::fill_n(places, size, kEmpty);
  if (small) {
    play(family, 0, kMinHashRounds, elements, places);
    if (count > 0) fill_all(family, elements, places);
    return;
  }
  Words(0u).store_unaligned(places + size);
  size_t empty = size;
  for (uint32_t round = 0; round < kMinHashRounds && empty > 0; ++round) {
    play(family, round, round + 1, elements, places);
    empty = count_empty(places, size);
  }
  constexpr size_t kFewShare = 4;
  if (empty > 0) (empty * kFewShare < size ? fill_few : fill_all)(family, elements, places);
}

template <simd::Level>
uint32_t count_agreements(const uint32_t* a, const uint32_t* b, size_t size) {
  uint32_t count = 0;
  size_t at = 0;
  for (; at + kLanes <= size; at += kLanes) {
    count += std::popcount((load(a + at) == load(b + at)).mask());
  }
  for (; at < size; ++at) count += a[at] == b[at];
  return count;
}

SHORTLIST_INSTANTIATE(sign_set);
SHORTLIST_INSTANTIATE(count_agreements);

}  // namespace shortlist
