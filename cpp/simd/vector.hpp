// The vector types of the level being compiled. Only files under kernels/ include this.
//
// A kernel file keeps its helpers in an unnamed namespace, and a header shared between kernels in
// `inline namespace SHORTLIST_LEVEL`, so that the levels' copies have different names. Neither may
// run code at load time (no globals with constructors): the CPU has not been checked yet.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <xsimd/xsimd.hpp>

#include "simd/level.hpp"

#define SHORTLIST_INSTANTIATE(name) \
  template decltype(name<::shortlist::simd::kLevel>) name<::shortlist::simd::kLevel>

namespace shortlist::simd {
inline namespace SHORTLIST_LEVEL {

inline constexpr Level kLevel = Level::SHORTLIST_LEVEL;

template <class T>
using Vector = xsimd::batch<T>;
using Floats = Vector<float>;
using Ints = Vector<int32_t>;
using Bytes = Vector<uint8_t>;

inline constexpr size_t kLanes = Floats::size;

template <class T>
Vector<T> load(const T* from) {
  return Vector<T>::load_unaligned(from);
}

// 0, 1, 2, ...
inline Ints lane_numbers() {
  static constexpr int32_t kNumbers[16]{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
  return load(kNumbers);
}

// The first `count` (at most kLanes) floats, then zeros. Reads nothing past them.
inline Floats load_first(const float* from, size_t count) {
#if defined(__AVX512F__)
  return _mm512_maskz_loadu_ps(_bzhi_u32(0xFFFF, count), from);
#elif defined(__AVX2__)
  return _mm256_maskload_ps(from, _mm256_cmpgt_epi32(Ints(count), lane_numbers()));
#else
  float padded[kLanes]{};
  for (size_t i = 0; i < kLanes; ++i) {
    if (i < count) padded[i] = from[i];
  }
  return load(padded);
#endif
}

}  // namespace SHORTLIST_LEVEL
}  // namespace shortlist::simd
