// Arithmetic on bytes that xsimd lacks. Every level gives the same integers.
#pragma once

#include "simd/lanes.hpp"

namespace shortlist::simd {
inline namespace SHORTLIST_LEVEL {

// What dot_accumulate adds to each code. Callers take this times the weights' sum back out.
#if defined(__AVX512F__)
inline constexpr int32_t kDotExcess = 128;
#else
inline constexpr int32_t kDotExcess = 0;
#endif

// Adds to each lane its four products (code - 128 + kDotExcess) x weight. Weights are signed, and
// never -128.
inline Ints dot_accumulate(Ints sums, Bytes codes, Bytes weights) {
#if defined(__AVX512F__)
  // GCC copies the accumulator on every step if the intrinsic is used.
  __m512i result = sums;
  asm("vpdpbusd %2, %1, %0" : "+v"(result) : "v"(__m512i(codes)), "vm"(__m512i(weights)));
  return result;
#else
  const Bytes values = codes ^ Bytes(0x80);
#if defined(__AVX2__)
  // With the sign moved to the weight, a pair of products is at most 2 x 128 x 127: no saturation.
  const __m256i pairs =
      _mm256_maddubs_epi16(_mm256_abs_epi8(values), _mm256_sign_epi8(weights, values));
  return _mm256_add_epi32(sums, _mm256_madd_epi16(pairs, _mm256_set1_epi16(1)));
#elif defined(__x86_64__)
  const __m128i pairs = _mm_maddubs_epi16(_mm_abs_epi8(values), _mm_sign_epi8(weights, values));
  return _mm_add_epi32(sums, _mm_madd_epi16(pairs, _mm_set1_epi16(1)));
#else
  const int8x16_t a = vreinterpretq_s8_u8(values), b = vreinterpretq_s8_u8(weights);
#if defined(__ARM_FEATURE_DOTPROD)
  return vdotq_s32(sums, a, b);
#else
  const int16x8_t low = vmull_s8(vget_low_s8(a), vget_low_s8(b));
  return vpadalq_s16(sums, vpaddq_s16(low, vmull_high_s8(a, b)));
#endif
#endif
#endif
}

// The four bytes at `from`, in every lane.
inline Bytes repeat_word(const uint8_t* from) {
  int32_t word;
  std::memcpy(&word, from, sizeof word);
  return xsimd::bitwise_cast<uint8_t>(Ints(word));
}

// Adds to each lane the squares of its four bytes.
inline Ints square_accumulate(Ints sums, Bytes values) {
#if defined(__x86_64__)
  const auto pairs = xsimd::bitwise_cast<uint16_t>(values);
  for (const auto half : {pairs & 0xFF, pairs >> 8}) {
#if defined(__AVX512F__)
    sums += _mm512_madd_epi16(half, half);
#elif defined(__AVX2__)
    sums += _mm256_madd_epi16(half, half);
#else
    sums += _mm_madd_epi16(half, half);
#endif
  }
  return sums;
#else
  const uint16x8_t low = vmull_u8(vget_low_u8(values), vget_low_u8(values));
  const uint32x4_t all = vpaddq_u32(vpaddlq_u16(low), vpaddlq_u16(vmull_high_u8(values, values)));
  return sums + Ints(vreinterpretq_s32_u32(all));
#endif
}

// The sums of neighbouring lanes: of `one` and then of `other`.
inline Ints add_pairs(Ints one, Ints other) {
#if defined(__AVX512F__)
  const Floats a = xsimd::bitwise_cast<float>(one), b = xsimd::bitwise_cast<float>(other);
  return xsimd::bitwise_cast<int32_t>(alternate_lanes<false>(a, b)) +
         xsimd::bitwise_cast<int32_t>(alternate_lanes<true>(a, b));
#elif defined(__AVX2__)
  return _mm256_permute4x64_epi64(_mm256_hadd_epi32(one, other), 0xD8);
#elif defined(__x86_64__)
  return _mm_hadd_epi32(one, other);
#else
  return vpaddq_s32(one, other);
#endif
}

// The sums of each `Count` neighbouring lanes, of `Count` vectors laid end to end.
template <size_t Count>
[[gnu::always_inline]] inline Ints add_runs(const Ints* vectors) {
  if constexpr (Count == 1) {
    return *vectors;
  } else {
    return add_pairs(add_runs<Count / 2>(vectors), add_runs<Count / 2>(vectors + Count / 2));
  }
}

// Stores lanes that lie in [0, 255] as kLanes bytes.
inline void store_narrowed(uint8_t* to, Ints values) {
#if defined(__AVX512F__)
  _mm_storeu_epi8(to, _mm512_cvtepi32_epi8(values));
#elif defined(__AVX2__)
  const __m128i words =
      _mm_packus_epi32(_mm256_castsi256_si128(values), _mm256_extracti128_si256(values, 1));
  _mm_storeu_si64(to, _mm_packus_epi16(words, words));
#elif defined(__x86_64__)
  const __m128i words = _mm_packus_epi32(values, values);
  _mm_storeu_si32(to, _mm_packus_epi16(words, words));
#else
  const int16x4_t words = vmovn_s32(values);
  const int8x8_t bytes = vmovn_s16(vcombine_s16(words, words));
  std::memcpy(to, &bytes, kLanes);
#endif
}

// Each index, below 16, picks a byte from its own 16-byte part of `tables`.
inline Bytes look_up(Bytes tables, Bytes indexes) {
#if defined(__AVX512F__)
  return _mm512_shuffle_epi8(tables, indexes);
#elif defined(__AVX2__)
  return _mm256_shuffle_epi8(tables, indexes);
#elif defined(__x86_64__)
  return _mm_shuffle_epi8(tables, indexes);
#else
  return vqtbl1q_u8(tables, indexes);
#endif
}

// Sixteen sums: of byte i of every 16-byte part added. At most 256 parts.
class ColumnSums {
 public:
#if defined(__AVX512F__)
  void add(Bytes parts) {
    const Ints columns = lane_numbers() * 0x01010101 + 0x30201000;
    sums_ = dot_accumulate(sums_, _mm512_permutexvar_epi8(columns, parts), Bytes(1));
  }
  std::array<Ints, 1> totals() const { return {sums_}; }

 private:
  Ints sums_{0};
#else
  // Pairs of bytes are added as one word, and the high bytes' share is taken out at the end.
  void add(Bytes parts) {
    const Words pairs = xsimd::bitwise_cast<uint16_t>(parts);
    mixed_ += pairs;
    odd_ += pairs >> 8;
  }
  std::array<Ints, 16 / kLanes> totals() const {
    const Words even = mixed_ - (odd_ << 8);
#if defined(__AVX2__)
    const auto fold = [](__m256i halves) -> Ints {
      return _mm256_cvtepu16_epi32(
          _mm_add_epi16(_mm256_castsi256_si128(halves), _mm256_extracti128_si256(halves, 1)));
    };
    return {fold(_mm256_unpacklo_epi16(even, odd_)), fold(_mm256_unpackhi_epi16(even, odd_))};
#else
    const Words low = xsimd::zip_lo(even, odd_), high = xsimd::zip_hi(even, odd_), zero(0);
    const auto widen = [](Words words) { return xsimd::bitwise_cast<int32_t>(words); };
    return {widen(xsimd::zip_lo(low, zero)), widen(xsimd::zip_hi(low, zero)),
            widen(xsimd::zip_lo(high, zero)), widen(xsimd::zip_hi(high, zero))};
#endif
  }

 private:
  using Words = Vector<uint16_t>;
  Words mixed_{0}, odd_{0};
#endif
};

}  // namespace SHORTLIST_LEVEL
}  // namespace shortlist::simd
