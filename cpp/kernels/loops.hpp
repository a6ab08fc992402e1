// Loop shapes that the search kernels share.
#pragma once

#include <algorithm>

#include "kernels/codes.hpp"
#include "simd/vector.hpp"

namespace shortlist {
inline namespace SHORTLIST_LEVEL {

// A smaller float32 sum of squares may have lost terms to underflow.
inline constexpr float kSmallestExactSquare = 1e-28f;

// How far ahead of their use to ask for bytes: about what one core can have in flight.
inline constexpr size_t kPrefetchBytes = 5120;

// Calls `step(at, load)` for each vector of `count` floats. The last `load` pads with zeros.
template <class Step>
[[gnu::always_inline]] inline void for_each_vector(size_t count, Step step) {
  size_t at = 0;
  for (; at + simd::kLanes <= count; at += simd::kLanes) {
    step(at, [](const float* from) { return simd::load(from); });
  }
  if (at < count) {
    step(at, [left = count - at](const float* from) { return simd::load_first(from, left); });
  }
}

inline void prefetch(const void* from, size_t bytes) {
  const char* const first = static_cast<const char*>(from);
  for (size_t at = 0; at < bytes; at += kCacheLine) __builtin_prefetch(first + at);
  __builtin_prefetch(first + bytes - 1);
}

// Calls `visit(i)` for each of `count` scattered rows, with those to come already on their way.
template <class Address, class Visit>
[[gnu::always_inline]] inline void for_each_prefetched(size_t count, size_t bytes, Address address,
                                                       Visit visit) {
  const size_t ahead = kPrefetchBytes / (bytes + kCacheLine) + 1;
  for (size_t i = 0; i < std::min(ahead, count); ++i) prefetch(address(i), bytes);
  for (size_t i = 0; i < count; ++i) {
    if (i + ahead < count) prefetch(address(i + ahead), bytes);
    visit(i);
  }
}

}  // namespace SHORTLIST_LEVEL
}  // namespace shortlist
