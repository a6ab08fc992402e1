// The checksum of saved files. zlib's CRC would take longer than the rest of a mapped load.
#pragma once

#include <cstdint>
#include <span>

namespace shortlist {

using Bytes = std::span<const uint8_t>;

// Of the pieces, joined. Each 16 KiB block, the last one padded with zeros, is summed by CRC-32C.
// The result is the CRC-32C of the length and those sums, each as a 64-bit word. No CRC is
// inverted at its end.
uint32_t checksum(std::span<const Bytes> pieces);

}  // namespace shortlist
