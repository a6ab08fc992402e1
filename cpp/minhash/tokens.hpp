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
    return finish(fold(low ^ keys_[0], high ^ state) + length);
  }

  uint64_t of_bytes(std::string_view token) const {
    if (token.size() >= kBlock) return of_padded(token.data(), token.size());
    char padded[2 * kBlock]{};
    std::ranges::copy(token, padded + kBlock);
    return of_padded(padded + kBlock, token.size());
  }

 private:
  static constexpr uint64_t kOdd = 0x9E3779B97F4A7C15;

  static uint64_t word(const char* bytes) {
    uint64_t value;
    std::memcpy(&value, bytes, sizeof value);
    return value;
  }
  static uint64_t fold(uint64_t a, uint64_t b) {
    const __uint128_t product = static_cast<__uint128_t>(a) * b;
    return static_cast<uint64_t>(product) ^ static_cast<uint64_t>(product >> 64);
  }
  uint64_t finish(uint64_t bits) const { return fold(bits ^ keys_[2], kOdd); }

  uint64_t keys_[3];
};

}  // namespace shortlist
