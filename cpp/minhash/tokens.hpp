// The 64-bit hash of a set's element. Saved signatures depend on it, so it must never change.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <string_view>

#include "runtime/random.hpp"

namespace shortlist {

class TokenHash {
 public:
  static constexpr size_t kBlock = 16;

  explicit TokenHash(uint64_t seed) {
    Random random(seed);
    for (uint64_t& key : keys_) key = random.next();
  }

  uint64_t of_integer(uint64_t value) const { return finish(fold(value ^ keys_[0], kOdd)); }

  // The kBlock bytes before the token's end must be readable. Loading them whole and masking off
  // what precedes the token avoids a branch on its length, which words make unpredictable.
  uint64_t of_padded(const char* token, size_t length) const {
    const char* const last = token + length - kBlock;
    uint64_t state = keys_[1];
    for (const char* block = token; block < last; block += kBlock) {
      state = fold(word(block) ^ keys_[0], word(block + 8) ^ state);
    }
    static constexpr uint64_t kMasks[]{0, 0, UINT64_MAX, UINT64_MAX};
    const char* const mask = reinterpret_cast<const char*>(kMasks) + std::min(length, kBlock);
    const uint64_t low = word(last) & word(mask), high = word(last + 8) & word(mask + 8);
    return of_last_block(low, high, state, length);
  }

  // The same hash, reading nothing outside the token.
  uint64_t of_bytes(std::string_view token) const {
    const char* const from = token.data();
    const size_t length = token.size();
    if (length >= kBlock) return of_padded(from, length);
    // The piece at `at`, placed where it lies in the eight bytes that end at `end`.
    const auto piece = [from]<class T>(T, size_t at, size_t end) {
      return word<T>(from + at) << 8 * (8 + at - end);
    };
    uint64_t low = 0, high = 0;
    if (length > 8) {
      low = piece(uint64_t(), 0, length - 8), high = word(from + length - 8);
    } else if (length >= 4) {
      high = piece(uint32_t(), 0, length) | piece(uint32_t(), length - 4, length);
    } else {
      for (size_t at = 0; at < length; ++at) high |= piece(uint8_t(), at, length);
    }
    return of_last_block(low, high, keys_[1], length);
  }

 private:
  static constexpr uint64_t kOdd = 0x9E3779B97F4A7C15;

  template <class T = uint64_t>
  static uint64_t word(const char* bytes) {
    T value;
    std::memcpy(&value, bytes, sizeof value);
    return value;
  }
  static uint64_t fold(uint64_t a, uint64_t b) {
    const __uint128_t product = static_cast<__uint128_t>(a) * b;
    return static_cast<uint64_t>(product) ^ static_cast<uint64_t>(product >> 64);
  }
  uint64_t finish(uint64_t bits) const { return fold(bits ^ keys_[2], kOdd); }
  uint64_t of_last_block(uint64_t low, uint64_t high, uint64_t state, size_t length) const {
    return finish(fold(low ^ keys_[0], high ^ state) + length);
  }

  uint64_t keys_[3];
};

}  // namespace shortlist
