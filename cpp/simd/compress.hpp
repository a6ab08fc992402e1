// Moving the chosen 32-bit lanes of a vector to its front.
#pragma once

#include <array>

#include "simd/vector.hpp"

namespace shortlist::simd {
inline namespace SHORTLIST_LEVEL {

#if !defined(__AVX512F__)
// For each mask, the shuffle that gathers its lanes: by lane on AVX2, by byte on 128-bit vectors.
inline constexpr auto kCompressions = [] {
  constexpr size_t kSteps = kLanes == 8 ? 1 : 4;
  std::array<std::array<uint8_t, kLanes * kSteps>, 1 << kLanes> table{};
  for (size_t mask = 0; mask < table.size(); ++mask) {
    size_t filled = 0;
    for (size_t step = 0; step < kLanes * kSteps; ++step) {
      if (mask >> (step / kSteps) & 1) table[mask][filled++] = step;
    }
  }
  return table;
}();
#endif

// Stores the lanes whose bit is set in `mask`, in order. Writes a whole vector.
template <class T>
  requires(sizeof(T) == 4)
void store_compressed(T* to, Vector<T> values, uint32_t mask) {
  const Ints lanes = xsimd::bitwise_cast<int32_t>(values);
#if defined(__AVX512F__)
  const Ints packed = _mm512_maskz_compress_epi32(mask, lanes);
#elif defined(__AVX2__)
  const Ints packed = _mm256_permutevar8x32_epi32(
      lanes, _mm256_cvtepu8_epi32(_mm_loadu_si64(&kCompressions[mask])));
#elif defined(__x86_64__)
  const Ints packed = _mm_shuffle_epi8(lanes, load(kCompressions[mask].data()));
#else
  const Ints packed = vreinterpretq_s32_u8(
      vqtbl1q_u8(vreinterpretq_u8_s32(lanes), load(kCompressions[mask].data())));
#endif
  xsimd::bitwise_cast<T>(packed).store_unaligned(to);
}

}  // namespace SHORTLIST_LEVEL
}  // namespace shortlist::simd
