#include "runtime/checksum.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <memory>
#include <vector>

#include "runtime/parallel.hpp"
#include "simd/crc.hpp"

namespace shortlist {
namespace {

constexpr size_t kBlock = 16384;
constexpr size_t kInterleaved = 8;  // independent sums hide the instruction's latency
constexpr uint32_t kSeed = ~0u;
using Group = std::array<const uint8_t*, kInterleaved>;

void sum_group(const Group& blocks, uint32_t* sums) {
  std::array<uint32_t, kInterleaved> running;
  running.fill(kSeed);
  for (size_t at = 0; at < kBlock; at += sizeof(uint64_t)) {
    for (size_t block = 0; block < kInterleaved; ++block) {
      uint64_t word;
      std::memcpy(&word, blocks[block] + at, sizeof word);
      running[block] = simd::crc32c(running[block], word);
    }
  }
  std::ranges::copy(running, sums);
}

// Where each block is: in its piece, or if it spans several or is the last, in a copy.
struct Blocks {
  explicit Blocks(std::span<const Bytes> pieces) {
    for (Bytes piece : pieces) {
      while (!piece.empty()) {
        const size_t filled = size % kBlock, taken = std::min(piece.size(), kBlock - filled);
        if (taken == kBlock) {
          starts.push_back(piece.data());
        } else {
          if (filled == 0) starts.push_back(copies.emplace_back(new uint8_t[kBlock]()).get());
          std::memcpy(&copies.back()[filled], piece.data(), taken);
        }
        piece = piece.subspan(taken);
        size += taken;
      }
    }
  }

  size_t size = 0;
  std::vector<const uint8_t*> starts;
  std::vector<std::unique_ptr<uint8_t[]>> copies;
};

}  // namespace

uint32_t checksum(std::span<const Bytes> pieces) {
  const Blocks blocks(pieces);
  const size_t count = blocks.starts.size();
  std::vector<uint32_t> sums(count + kInterleaved);
  const auto sum_range = [&](size_t begin, size_t end, size_t) {
    for (size_t first = begin; first < end; first += kInterleaved) {
      Group group;
      for (size_t at = 0; at < kInterleaved; ++at) {
        group[at] = blocks.starts[std::min(first + at, count - 1)];
      }
      sum_group(group, &sums[first]);
    }
  };
  parallel_for(count, 16 * kInterleaved, team_size(kAllThreads, blocks.size * 0.03), sum_range);

  uint32_t total = simd::crc32c(kSeed, blocks.size);
  for (size_t block = 0; block < count; ++block) total = simd::crc32c(total, sums[block]);
  return total;
}

}  // namespace shortlist
