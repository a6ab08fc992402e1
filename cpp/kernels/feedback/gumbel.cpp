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
void add_noise(std::span<const T> scores, size_t at, Random& random, std::span<double> sums) {
  uint64_t words[kBlock / 2];
  float noise[kBlock];
  Random local = random;  // which no store can alias, so that its loop is vectorised
  for (size_t first = 0; first < sums.size(); first += kBlock) {
    const size_t size = std::min(kBlock, sums.size() - first);
    for (size_t i = 0; i < (size + 15) / 16 * 8; ++i) words[i] = local.next();
    for (size_t i = 0; i < size; i += simd::kLanes) {
      gumbel(xsimd::bitwise_cast<int32_t>(simd::load(words + i / 2))).store_unaligned(noise + i);
    }
    for (size_t done = 0; done < size;) {
      const size_t run = std::min(size - done, scores.size() - at);
      for (size_t i = 0; i < run; ++i) {
        sums[first + done + i] = double{scores[at + i]} + noise[done + i];
      }
      done += run;
      at = at + run < scores.size() ? at + run : 0;
    }
  }
  random = local;
}

}  // namespace

template <simd::Level>
void add_gumbel_noise(const Scores& scores, size_t first, Random& random, std::span<double> sums) {
  if (scores.width == sizeof(float)) {
    add_noise<float>({static_cast<const float*>(scores.data), scores.size}, first, random, sums);
  } else {
    add_noise<double>({static_cast<const double*>(scores.data), scores.size}, first, random, sums);
  }
}

SHORTLIST_INSTANTIATE(add_gumbel_noise);

}  // namespace shortlist
