// The one source of native random numbers. Only integer arithmetic is used, so a seed gives the
// same draws on every platform, which the standard library's distributions do not promise.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>

namespace shortlist {

// SplitMix64 (Steele, Lea and Flood, 2014): a counter passed through a mixing function.
//
// It costs nothing to start, so give each task of a parallel job a stream of its own, keyed by the
// task's number and never by the thread's. Then the draws do not depend on the thread count.
class Random {
 public:
  explicit Random(uint64_t seed, uint64_t task = 0) : state_(mix(mix(seed + kStep) ^ task)) {}

  // 64 random bits.
  uint64_t next() { return mix(state_ += kStep); }

  // Uniform on [0, bound), with a bias under bound / 2^64.
  uint64_t below(uint64_t bound) { return static_cast<__uint128_t>(next()) * bound >> 64; }

  // Uniform on [0, 1).
  double uniform() { return static_cast<double>(next() >> 11) * 0x1p-53; }

  // Uniform on (0, 1): its logarithm, and that of its complement, are finite.
  float open_uniform() { return (static_cast<float>(next() >> 41) + 0.5f) * 0x1p-23f; }

  template <class T>
  void shuffle(std::span<T> values) {
    for (size_t left = values.size(); left > 1; --left) {
      std::swap(values[left - 1], values[below(left)]);
    }
  }

 private:
  static constexpr uint64_t kStep = 0x9E3779B97F4A7C15;

  static uint64_t mix(uint64_t bits) {
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9;
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EB;
    return bits ^ bits >> 31;
  }

  uint64_t state_;
};

}  // namespace shortlist
