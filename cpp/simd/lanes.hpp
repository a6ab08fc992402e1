// Lane operations that xsimd lacks, or defines differently on each instruction set.
#pragma once

#include <type_traits>

#include "simd/compress.hpp"

namespace shortlist::simd {
inline namespace SHORTLIST_LEVEL {

// The lane-wise maximum, which passes over a NaN in `values`. `best` holds none.
template <class T>
Vector<T> max_skipping_nan(Vector<T> best, Vector<T> values) {
  if constexpr (std::is_integral_v<T>) {
    return xsimd::max(best, values);
  } else {
#if defined(__AVX512F__)
    if constexpr (sizeof(T) == 4) return _mm512_max_ps(values, best);
    if constexpr (sizeof(T) == 8) return _mm512_max_pd(values, best);
#elif defined(__AVX2__)
    if constexpr (sizeof(T) == 4) return _mm256_max_ps(values, best);
    if constexpr (sizeof(T) == 8) return _mm256_max_pd(values, best);
#elif defined(__x86_64__)
    if constexpr (sizeof(T) == 4) return _mm_max_ps(values, best);
    if constexpr (sizeof(T) == 8) return _mm_max_pd(values, best);
#else
    return xsimd::select(values > best, values, best);
#endif
  }
}

// store_compressed for 64-bit lanes.
inline void store_compressed(int64_t* to, Vector<int64_t> values, uint32_t mask) {
#if defined(__AVX512F__)
  _mm512_storeu_si512(to, _mm512_maskz_compress_epi64(mask, values));
#else
  const uint32_t halves = (mask & 1) * 3 | (mask & 2) * 6 | (mask & 4) * 12 | (mask & 8) * 24;
  store_compressed(reinterpret_cast<int32_t*>(to), xsimd::bitwise_cast<int32_t>(values), halves);
#endif
}

// Loads narrow integers into 32-bit lanes.
template <class T>
  requires(std::is_same_v<T, int8_t> || std::is_same_v<T, int16_t>)
Ints load_widened(const T* from) {
#if defined(__AVX512F__)
  if constexpr (sizeof(T) == 1) return _mm512_cvtepi8_epi32(_mm_loadu_epi8(from));
  if constexpr (sizeof(T) == 2) return _mm512_cvtepi16_epi32(_mm256_loadu_epi16(from));
#elif defined(__AVX2__)
  __m128i narrow{};
  std::memcpy(&narrow, from, kLanes * sizeof(T));
  return sizeof(T) == 1 ? _mm256_cvtepi8_epi32(narrow) : _mm256_cvtepi16_epi32(narrow);
#else
  return Ints(from[0], from[1], from[2], from[3]);
#endif
}

}  // namespace SHORTLIST_LEVEL
}  // namespace shortlist::simd
