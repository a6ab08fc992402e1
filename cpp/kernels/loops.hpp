// Loop shapes that the search kernels share.
#pragma once

#include <algorithm>

#include "kernels/codes.hpp"
#include "simd/vector.hpp"

namespace shortlist {
inline namespace SHORTLIST_LEVEL {

// A smaller float32 sum of squares may have lost terms to underflow.
inline constexpr float kSmallestExactSquare = 1e-28f;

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

// Asks for scattered rows ahead of their use.
template <class Address>
class RowScout {
 public:
  RowScout(size_t count, size_t bytes, Address address)
      : count_(count),
        bytes_(bytes),
        ahead_(kPrefetchBytes / (bytes + kCacheLine) + 2),
        address_(address) {}

  // Call before row `i` is read.
  void reach(size_t i) {
    for (const size_t end = std::min(i + ahead_, count_); asked_ < end; ++asked_) {
      prefetch(address_(asked_), bytes_);
    }
  }

 private:
  const size_t count_, bytes_, ahead_;
  const Address address_;
  size_t asked_ = 0;
};

}  // namespace SHORTLIST_LEVEL
}  // namespace shortlist
