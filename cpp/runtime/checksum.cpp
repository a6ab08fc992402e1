#include "runtime/checksum.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <memory>
#include <stdexcept>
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

// x^300 + x^155 + x^117 + x^89 + 1 is a multiple of CRC-32's polynomial, and so is its 128th power.
// So a byte can be cleared, and added to four later ones instead, without changing the CRC.
constexpr size_t kUnit = 16;
static_assert(kShortened == 300 * kUnit);

uint8_t carried_to(const uint8_t* byte) {
  return *(byte - 145 * kUnit) ^ *(byte - 183 * kUnit) ^ *(byte - 211 * kUnit) ^
         *(byte - 300 * kUnit);
}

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

std::string shorten_for_crc32(Bytes bytes, uint32_t crc) {
  if (bytes.size() < kShortened + sizeof crc) throw std::invalid_argument("too short to shorten");
  constexpr size_t kStep = 4 * kShortened;
  alignas(kUnit) uint8_t window[kShortened + kStep] = {};
  uint8_t* const cleared = window + kShortened;  // follows the kShortened bytes cleared last

  // The CRC so far is added to the first four bytes.
  std::memcpy(cleared - sizeof crc, bytes.data(), sizeof crc);
  for (size_t at = 0; at < sizeof crc; ++at) (cleared - sizeof crc)[at] ^= ~crc >> 8 * at;
  bytes = bytes.subspan(sizeof crc);

  while (const size_t size = std::min(kStep, bytes.size() - kShortened)) {
    for (size_t at = 0; at < size; ++at) cleared[at] = bytes[at] ^ carried_to(cleared + at);
    std::memmove(window, window + size, kShortened);
    bytes = bytes.subspan(size);
  }
  std::fill_n(cleared, kShortened, 0);
  std::string rest(kShortened, 0);
  std::ranges::transform(bytes, std::span(cleared, kShortened), rest.begin(),
                         [](uint8_t byte, const uint8_t& at) { return byte ^ carried_to(&at); });
  return rest;
}

}  // namespace shortlist
