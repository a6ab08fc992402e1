#include "kernels/feedback/gumbel.hpp"

#include <algorithm>

#include "simd/vector.hpp"

namespace shortlist {
namespace {

constexpr size_t kBlock = 256;

// The winners are the draws with the smallest uniforms, where floats are dense, and log1p keeps
// that precision: chances down to 2^-31 are right, where -log(-log(u)) would stop at 2^-24.
simd::Floats gumbel(simd::Ints bits) {
  const simd::Floats uniform = (xsimd::to_float(bits & INT32_MAX) + 0.5f) * 0x1p-31f;
  return -xsimd::log(-xsimd::log1p(-xsimd::min(uniform, simd::Floats(1 - 0x1p-24f))));
}

template <class T>
void add_noise(const T* scores, size_t count, Random random, double* sums) {
  uint64_t words[kBlock / 2];
  float noise[kBlock];
  for (size_t first = 0; first < count; first += kBlock) {
    const size_t size = std::min(kBlock, count - first);
    for (size_t i = 0; i < (size + 15) / 16 * 8; ++i) words[i] = random.next();
    for (size_t i = 0; i < size; i += simd::kLanes) {
      gumbel(xsimd::bitwise_cast<int32_t>(simd::load(words + i / 2))).store_unaligned(noise + i);
    }
    for (size_t i = 0; i < size; ++i) sums[first + i] = double{scores[first + i]} + noise[i];
  }
}

}  // namespace

template <simd::Level>
void add_gumbel_noise(const Scores& scores, Random random, double* sums) {
  if (scores.width == sizeof(float)) {
    add_noise(static_cast<const float*>(scores.data), scores.size, random, sums);
  } else {
    add_noise(static_cast<const double*>(scores.data), scores.size, random, sums);
  }
}

SHORTLIST_INSTANTIATE(add_gumbel_noise);

}  // namespace shortlist
