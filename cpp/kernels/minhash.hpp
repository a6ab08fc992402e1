// MinHash signatures by fast similarity sketching (Dahlgaard, Knudsen and Thorup, 2017).
//
// In each of three rounds every element draws one place of the signature and a rank, and a place
// keeps the least rank of the earliest round that reached it. A place that none reached takes the
// least of a hash of its own over all elements, as in classic MinHash. No element is favoured, so
// two sets agree in a place with the probability of their Jaccard similarity.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "simd/level.hpp"

namespace shortlist {

inline constexpr size_t kMinHashRounds = 3;
// How far past their ends the kernel may touch arrays of places, and of elements.
inline constexpr size_t kSparePlaces = 128, kSpareElements = 8;

struct MinHashFamily {
  size_t size;  // at most 2^14
  uint64_t round_multipliers[kMinHashRounds];
  const uint32_t* place_multipliers;
};

// `elements` are well-mixed hashes, in any order, and may repeat.
template <simd::Level>
void sign_set(const MinHashFamily& family, std::span<const uint64_t> elements, uint32_t* places);

template <simd::Level>
uint32_t count_agreements(const uint32_t* a, const uint32_t* b, size_t size);

}  // namespace shortlist
