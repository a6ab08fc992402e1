// Rounding doubles to floats, which xsimd does through memory.
#pragma once

#include "simd/vector.hpp"

namespace shortlist::simd {
inline namespace SHORTLIST_LEVEL {

// The lanes of `low`, then those of `high`.
inline Floats narrowed(Vector<double> low, Vector<double> high) {
#if defined(__AVX512F__)
  return _mm512_insertf32x8(_mm512_castps256_ps512(_mm512_cvtpd_ps(low)), _mm512_cvtpd_ps(high), 1);
#elif defined(__AVX2__)
  return _mm256_set_m128(_mm256_cvtpd_ps(high), _mm256_cvtpd_ps(low));
#elif defined(__x86_64__)
  return _mm_movelh_ps(_mm_cvtpd_ps(low), _mm_cvtpd_ps(high));
#else
  return vcvt_high_f32_f64(vcvt_f32_f64(low), high);
#endif
}

}  // namespace SHORTLIST_LEVEL
}  // namespace shortlist::simd
