// The two checksums of saved files: our own, and the CRC-32 that ZIP wants of each member. zlib
// alone would take longer than the rest of a mapped load, or of a save to memory.
#pragma once

#include <cstdint>
#include <span>
#include <string>

namespace shortlist {

using Bytes = std::span<const uint8_t>;

// Of the pieces, joined. Each 16 KiB block, the last one padded with zeros, is summed by CRC-32C.
// The result is the CRC-32C of the length and those sums, each as a 64-bit word. No CRC is
// inverted at its end.
uint32_t checksum(std::span<const Bytes> pieces);

inline constexpr size_t kShortened = 4800;

// Returns kShortened bytes whose zlib CRC-32 from ~0 is that of `bytes` from `crc`. There must be
// at least kShortened + 4 bytes.
std::string shorten_for_crc32(Bytes bytes, uint32_t crc);

}  // namespace shortlist
