// The CRC-32C instruction, which every supported CPU has.
#pragma once

#include <cstdint>

#if defined(__x86_64__)
#include <nmmintrin.h>
#else
#include <arm_acle.h>
#endif

namespace shortlist::simd {

inline uint32_t crc32c(uint32_t crc, uint64_t word) {
#if defined(__x86_64__)
  return _mm_crc32_u64(crc, word);
#else
  return __crc32cd(crc, word);
#endif
}

}  // namespace shortlist::simd
