#include "runtime/checksum.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <vector>

#include "runtime/parallel.hpp"
#include "simd/crc.hpp"

namespace shortlist {
namespace {

constexpr size_t kBlock = 16384;
constexpr size_t kInterleaved = 4;  // independent sums hide the instruction's latency
constexpr size_t kGroup = kBlock * kInterleaved;
constexpr uint32_t kSeed = ~0u;

void sum_group(const uint8_t* bytes, uint32_t* sums) {
  std::array<uint32_t, kInterleaved> running;
  running.fill(kSeed);
  for (size_t at = 0; at < kBlock; at += sizeof(uint64_t)) {
    for (size_t block = 0; block < kInterleaved; ++block) {
      uint64_t word;
      std::memcpy(&word, bytes + block * kBlock + at, sizeof word);
      running[block] = simd::crc32c(running[block], word);
    }
  }
  std::ranges::copy(running, sums);
}

}  // namespace

uint32_t checksum(std::span<const uint8_t> bytes) {
  const size_t whole = bytes.size() / kGroup;
  std::vector<uint32_t> sums((whole + 1) * kInterleaved);
  parallel_for(whole, 64, team_size(kAllThreads, bytes.size() * 0.1),
               [&](size_t begin, size_t end, size_t) {
                 for (size_t group = begin; group < end; ++group) {
                   sum_group(&bytes[group * kGroup], &sums[group * kInterleaved]);
                 }
               });
  std::vector<uint8_t> tail(kGroup);
  std::ranges::copy(bytes.subspan(whole * kGroup), tail.begin());
  sum_group(tail.data(), &sums[whole * kInterleaved]);
  sums.resize((bytes.size() + kBlock - 1) / kBlock);

  uint32_t total = simd::crc32c(kSeed, bytes.size());
  for (const uint32_t sum : sums) total = simd::crc32c(total, sum);
  return total;
}

}  // namespace shortlist
