// Lane operations that xsimd lacks, or defines differently on each instruction set.
#pragma once

#include <bit>
#include <type_traits>
#include <utility>

#include "simd/compress.hpp"

namespace shortlist::simd {
inline namespace SHORTLIST_LEVEL {

#if defined(__AVX512F__) || defined(__aarch64__)
inline constexpr size_t kRegisters = 32;
#else
inline constexpr size_t kRegisters = 16;
#endif

// 0, 1, 2, ...
template <class T>
inline constexpr auto kCounting = [] {
  std::array<T, Vector<T>::size> numbers{};
  for (size_t i = 0; i < numbers.size(); ++i) numbers[i] = i;
  return numbers;
}();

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

// Picks from the lanes of `one`, and then of `other`. xsimd::shuffle takes some picks for a zip.
template <class T, size_t... kPicks>
[[gnu::always_inline]] inline Vector<T> shuffle(Vector<T> one, Vector<T> other) {
  typedef T Lanes __attribute__((vector_size(sizeof(one))));
  const auto first = std::bit_cast<Lanes>(one), second = std::bit_cast<Lanes>(other);
#if defined(__clang__)
  return std::bit_cast<Vector<T>>(__builtin_shufflevector(first, second, kPicks...));
#else
  typedef xsimd::as_integer_t<T> Picks __attribute__((vector_size(sizeof(one))));
  return std::bit_cast<Vector<T>>(__builtin_shuffle(first, second, Picks{kPicks...}));
#endif
}

// The maxima of lanes that are kStep apart: of `one`, or where the lane has that bit, of `other`.
template <size_t kStep, class T, size_t... i>
[[gnu::always_inline]] inline Vector<T> fold_maxima(Vector<T> one, Vector<T> other,
                                                    std::index_sequence<i...>) {
  constexpr size_t kSize = Vector<T>::size;
  return xsimd::max(shuffle<T, (i & kStep ? kSize + i - kStep : i)...>(one, other),
                    shuffle<T, (i & kStep ? kSize + i : i + kStep)...>(one, other));
}

// Lane i of the result is the highest lane of vector(first + i), which holds no NaN.
template <class T, size_t kCount = Vector<T>::size, class Source>
[[gnu::always_inline]] inline Vector<T> max_each(const Source& vector, size_t first = 0) {
  if constexpr (kCount == 1) {
    return vector(first);
  } else {
    constexpr size_t kHalf = kCount / 2;
    return fold_maxima<kHalf, T>(max_each<T, kHalf>(vector, first),
                                 max_each<T, kHalf>(vector, first + kHalf),
                                 std::make_index_sequence<Vector<T>::size>());
  }
}

// The highest lane, in every lane. It has half the latency of xsimd::reduce_max.
template <class T>
[[gnu::always_inline]] inline Vector<T> highest_lane(Vector<T> values) {
  return max_each<T>([values](size_t) { return values; });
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

// Stores `first + i` for each set bit i, lowest first. May write up to a vector more, or 4 values.
template <class T>
void store_set_bits(T* to, uint64_t bits, T first) {
#if defined(__AVX512F__)
  __m512i packed = _mm512_maskz_compress_epi8(bits, load(kCounting<uint8_t>.data()));
  for (const T* const end = to + std::popcount(bits);;) {
    const __m128i low = _mm512_castsi512_si128(packed);
    const Vector<T> wide = sizeof(T) == 4 ? _mm512_cvtepu8_epi32(low) : _mm512_cvtepu8_epi64(low);
    (wide + first).store_unaligned(to);
    if ((to += Vector<T>::size) >= end) break;
    packed = _mm512_alignr_epi64(packed, packed, sizeof(T) == 4 ? 2 : 1);
  }
#else
  do {  // four at a time, so that the branch is predictable when few are set
    for (size_t i = 0; i < 4; ++i, bits &= bits - 1) *to++ = first + std::countr_zero(bits);
  } while (bits);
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

// The even lanes of `one` and then of `other`, or with `Odd` the odd ones.
template <bool Odd>
Floats alternate_lanes(Floats one, Floats other) {
#if defined(__AVX512F__)
  return _mm512_permutex2var_ps(one, (lane_numbers() << 1) + Odd, other);
#elif defined(__AVX2__)
  const __m256 halves = _mm256_shuffle_ps(one, other, Odd ? 0xDD : 0x88);
  return _mm256_castpd_ps(_mm256_permute4x64_pd(_mm256_castps_pd(halves), 0xD8));
#elif defined(__x86_64__)
  return _mm_shuffle_ps(one, other, Odd ? 0xDD : 0x88);
#else
  return Odd ? vuzp2q_f32(one, other) : vuzp1q_f32(one, other);
#endif
}

// Lane i of the result is the sum of the lanes of vectors[i]. Overwrites the kLanes vectors.
inline Floats sum_each(Floats* vectors) {
#if defined(__AVX512F__)
  // xsimd::haddp gives wrong sums at this level.
#pragma GCC unroll 4
  for (size_t left = 8; left > 0; left /= 2) {
    for (size_t i = 0; i < left; ++i) {
      const Floats one = vectors[2 * i], other = vectors[2 * i + 1];
      vectors[i] = alternate_lanes<false>(one, other) + alternate_lanes<true>(one, other);
    }
  }
  return vectors[0];
#else
  return xsimd::haddp(vectors);
#endif
}

// Transposes kLanes vectors in place.
inline void transpose(Floats* square) {
#if defined(__AVX512F__)
  // xsimd goes through memory here. Four rounds of interleaving take each lane to its place.
  const Ints lanes = lane_numbers();
  const Ints low = (lanes >> 1) | (lanes & 1) << 4, high = low + 8;
#pragma GCC unroll 4
  for (int round = 0; round < 4; ++round) {
    Floats mixed[kLanes];
    for (size_t i = 0; i < 8; ++i) {
      mixed[2 * i] = _mm512_permutex2var_ps(square[i], low, square[i + 8]);
      mixed[2 * i + 1] = _mm512_permutex2var_ps(square[i], high, square[i + 8]);
    }
    for (size_t i = 0; i < kLanes; ++i) square[i] = mixed[i];
  }
#else
  xsimd::transpose(square, square + kLanes);
#endif
}

}  // namespace SHORTLIST_LEVEL
}  // namespace shortlist::simd
