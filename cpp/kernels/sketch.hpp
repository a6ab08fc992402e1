// One-bit sketches: which side of each hyperplane a row lies on, seen from its bucket's anchor.
//
// For a row x, an anchor c and planes W, let z = W (x - c), s its signs and g = |z|^2 / |z|_1. Then
// g (W v).s estimates v.(x - c) for any v, with a standard error of about 0.6 g |v|. The part of
// that which depends on the query, (W q).s, is summed from tables, four bits at a time.
//
// A block holds 16 entries: byte 0 of every sketch, then byte 1, and so on, then one word an entry.
// Read as a float, the word is the entry's bias. Its low 12 bits are the top bits of its gain g.
#pragma once

#include <algorithm>
#include <bit>
#include <span>

#include "kernels/codes.hpp"

namespace shortlist {

inline constexpr size_t kBlockEntries = 16;
inline constexpr size_t kSketchBitsStep = 64;
inline constexpr size_t kMostSketchBits = 1024;

constexpr size_t block_size(size_t bits) { return kBlockEntries * (bits / 8 + sizeof(uint32_t)); }

// A NaN, which fails every comparison, so an unused entry is never found.
inline constexpr uint32_t kUnusedWord = 0x7FC00000;
inline constexpr int kGainShift = 19;
inline constexpr uint32_t kGainMask = 0xFFF;

inline float rounded_gain(float gain) {
  const uint32_t bits = std::bit_cast<uint32_t>(gain) + (1 << (kGainShift - 1));
  return std::bit_cast<float>(bits & kGainMask << kGainShift);
}

// The word nearest to `bias` whose low bits hold `gain`, which is already rounded.
inline uint32_t pack_word(float bias, float gain) {
  const uint32_t low = std::bit_cast<uint32_t>(gain) >> kGainShift;
  const uint32_t bits = std::bit_cast<uint32_t>(bias), sign = bits & 1u << 31;
  const uint32_t size = std::max((bits ^ sign) + kGainMask / 2, low) - low;
  return sign | (size & ~kGainMask) | low;
}

struct SketchSums {
  float square;    // |z|^2
  float absolute;  // |z|_1
  float anchor;    // (W c).s
};

// Writes the signs of z = margins - anchor_margins, lowest bit first.
template <simd::Level>
SketchSums sketch(std::span<const float> margins, const float* anchor_margins, uint8_t* signs);

// For each four margins, their 16 signed sums in 7 bits.
struct SketchTables {
  const uint8_t* entries;
  size_t bits;
  float step, offset;  // 2 (W q).s is about step x (the sum of the entries picked) + offset
  float square;        // |W q|^2
};

// `entries` takes four bytes for each margin.
template <simd::Level>
SketchTables make_tables(std::span<const float> margins, uint8_t* entries);

// Consecutive blocks, whose entries cost base + weight x bias - gain x (2 (W q).s + optimism).
struct Run {
  uint32_t first_block, blocks;
  float base, weight, optimism;
  uint32_t found = 0;  // set by the scan
};

// Lists the entries that cost at most `limit`, numbered 16 x block + lane, and counts them.
template <simd::Level>
size_t scan(const SketchTables& tables, const uint8_t* blocks, std::span<Run> runs, float limit,
            float* costs, uint32_t* entries);

}  // namespace shortlist
