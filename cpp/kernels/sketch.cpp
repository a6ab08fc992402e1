#include "kernels/sketch.hpp"

#include <cmath>

#include "kernels/loops.hpp"
#include "simd/bytes.hpp"

namespace shortlist {
namespace {

using simd::Bytes;
using simd::Floats;
using simd::Ints;
using simd::kLanes;

constexpr size_t kTableSize = 16;
constexpr float kMiddleEntry = 63;  // two entries must sum within a byte

// Walks the blocks of some runs, asking for each before the scan reaches it.
class Scout {
 public:
  Scout(const uint8_t* blocks, size_t size, std::span<const Run> runs)
      : blocks_(blocks), size_(size), runs_(runs) {}

  // The next block, or the last one again.
  const uint8_t* advance() {
    if (left_ > 0) {
      --left_;
      return block_ += size_;
    }
    if (runs_.empty()) return block_;
    block_ = blocks_ + runs_.front().first_block * size_;
    left_ = runs_.front().blocks - 1;
    runs_ = runs_.subspan(1);
    return block_;
  }

 private:
  const uint8_t* const blocks_;
  const size_t size_;
  std::span<const Run> runs_;
  const uint8_t* block_ = nullptr;
  size_t left_ = 0;
};

}  // namespace

template <simd::Level>
SketchSums sketch(std::span<const float> margins, const float* anchor_margins, uint8_t* signs) {
  Floats square(0), absolute(0), anchor(0);
  for (size_t first = 0; first < margins.size(); first += kSketchBitsStep) {
    uint64_t word = 0;
    for (size_t at = 0; at < kSketchBitsStep; at += kLanes) {
      const Floats centre = simd::load(anchor_margins + first + at);
      const Floats z = simd::load(&margins[first + at]) - centre;
      word |= (z > 0).mask() << at;
      square = xsimd::fma(z, z, square);
      absolute += xsimd::abs(z);
      anchor += xsimd::select(z > 0, centre, -centre);
    }
    std::memcpy(signs + first / 8, &word, sizeof word);
  }
  return {xsimd::reduce_add(square), xsimd::reduce_add(absolute), xsimd::reduce_add(anchor)};
}

template <simd::Level>
SketchTables make_tables(std::span<const float> margins, uint8_t* entries) {
  const size_t bits = margins.size();
  Floats squares(0);
  for (size_t at = 0; at < bits; at += kLanes) {
    const Floats values = simd::load(&margins[at]);
    squares = xsimd::fma(values, values, squares);
  }
  const float square = xsimd::reduce_add(squares);
  // A sum of four margins has twice their deviation, and is clipped at four times that.
  const float unit = std::max(8 * std::sqrt(square / bits) / kMiddleEntry, 1e-30f);

  for (size_t first = 0; first < kTableSize; first += kLanes) {
    const Ints patterns = simd::lane_numbers() + static_cast<int32_t>(first);
    Floats signs[4];
    for (int bit = 0; bit < 4; ++bit) {
      signs[bit] = xsimd::to_float((patterns >> bit & 1) * 2 - 1) * (1 / unit);
    }
    // A line of a block holds four bytes of each sketch. The tables of their low halves fill one
    // line, and those of their high halves the next.
    for (size_t line = 0; line < bits / 32; ++line) {
#pragma GCC unroll 8
      for (size_t group = 0; group < 8; ++group) {
        const float* const four = &margins[32 * line + 4 * group];
        Floats sum(kMiddleEntry);
        for (int bit = 0; bit < 4; ++bit) sum = xsimd::fma(signs[bit], Floats(four[bit]), sum);
        sum = xsimd::min(xsimd::max(sum, Floats(0)), Floats(2 * kMiddleEntry));
        const size_t table = 8 * line + 4 * (group % 2) + group / 2;
        simd::store_narrowed(entries + table * kTableSize + first, xsimd::nearbyint_as_int(sum));
      }
    }
  }
  return {entries, bits, 2 * unit, -2 * unit * kMiddleEntry * (bits / 4), square};
}

template <simd::Level>
size_t scan(const SketchTables& tables, const uint8_t* blocks, std::span<Run> runs, float limit,
            float* costs, uint32_t* entries) {
  if (runs.empty()) return 0;
  const size_t size = block_size(tables.bits), sign_bytes = size - kCacheLine;
  const uint8_t* const table = tables.entries;
  const Floats step(tables.step);
  Scout scout(blocks, size, runs);
  for (size_t at = 0; at < 2 * kPrefetchBytes; at += size) prefetch(scout.advance(), size);

  size_t found = 0;
  for (Run& own : runs) {
    const Run run = own;
    const size_t before = found;
    const Floats base(run.base), weight(run.weight), offset(tables.offset + run.optimism);
    const uint8_t* block = blocks + run.first_block * size;
    Ints numbers = simd::lane_numbers() + static_cast<int32_t>(run.first_block * kBlockEntries);
    for (size_t i = 0; i < run.blocks; ++i, block += size) {
      const uint8_t* const coming = scout.advance();
      simd::ColumnSums sums;
      size_t pair = 0;
      do {
#pragma GCC unroll 8
        for (size_t at = 0; at < 2 * kCacheLine; at += Bytes::size) {
          if (at % kCacheLine == 0) prefetch(coming + pair + at);
          const Bytes signs = simd::load(block + pair + at);
          const Bytes high =
              xsimd::bitwise_cast<uint8_t>(xsimd::bitwise_cast<uint32_t>(signs) >> 4);
          const uint8_t* const low = table + 2 * pair + at + at / kCacheLine * kCacheLine;
          sums.add(simd::look_up(simd::load(low), signs & 15) +
                   simd::look_up(simd::load(low + kCacheLine), high & 15));
        }
      } while ((pair += 2 * kCacheLine) < sign_bytes);
      prefetch(coming + sign_bytes);

      const uint8_t* words = block + sign_bytes;
      for (const Ints total : sums.totals()) {
        const Ints word = xsimd::bitwise_cast<int32_t>(simd::load(words));
        const Floats gain = xsimd::bitwise_cast<float>((word & kGainMask) << kGainShift);
        const Floats cost = xsimd::fnma(gain, xsimd::fma(xsimd::to_float(total), step, offset),
                                        xsimd::fma(xsimd::bitwise_cast<float>(word), weight, base));
        const uint32_t mask = (cost <= limit).mask();
        simd::store_compressed(costs + found, cost, mask);
        simd::store_compressed(entries + found, xsimd::bitwise_cast<uint32_t>(numbers), mask);
        found += std::popcount(mask);
        words += Bytes::size;
        numbers += kLanes;
      }
    }
    own.found = found - before;
  }
  return found;
}

SHORTLIST_INSTANTIATE(sketch);
SHORTLIST_INSTANTIATE(make_tables);
SHORTLIST_INSTANTIATE(scan);

}  // namespace shortlist
