#include "kernels/noise.hpp"

#include <algorithm>
#include <numbers>

#include "simd/vector.hpp"

namespace shortlist {
namespace {

constexpr size_t kBlock = 256;

using simd::Floats, simd::Ints;

// A positive normal number, as 2^exponent x (1 + excess), with 1 + excess within sqrt(2) of 1.
struct Split {
  explicit Split(Floats value) {
    constexpr int32_t kRootHalf = 0x3F3504F3;
    const Ints bits = xsimd::bitwise_cast<int32_t>(value), power = (bits - kRootHalf) >> 23;
    exponent = xsimd::to_float(power);
    excess = xsimd::bitwise_cast<float>(bits - (power << 23)) - 1;
  }

  // The polynomial is within 2e-7. xsimd's log spends most of its time on cases that cannot arise
  // here. With no fused operations, a seed gives the same noise at every level.
  Floats minus_log() const {
    // ln(1 + x) / x, fitted by least squares at Chebyshev nodes.
    constexpr float k[]{0.99999994f,  -0.500003636f, 0.333351135f, -0.24970071f,
                        0.198985651f, -0.172470137f, 0.162341893f, -0.10134057f};
    const Floats x = excess, square = x * x;
    const Floats low = (k[0] + k[1] * x) + (k[2] + k[3] * x) * square;
    const Floats high = (k[4] + k[5] * x) + (k[6] + k[7] * x) * square;
    return exponent * -std::numbers::ln2_v<float> - (low + high * (square * square)) * x;
  }

  Floats exponent, excess;
};

// An exponential variable, as -ln(1 - u). The winners are the draws with the smallest u, where
// floats are dense, so chances down to 2^-31 are right: -ln(u) would stop at 2^-24.
Floats exponential(Ints bits) {
  const Floats uniform = (xsimd::to_float(bits & INT32_MAX) + 0.5f) * 0x1p-31f;
  Split rest(xsimd::max(1 - uniform, Floats(0x1p-25f)));
  rest.excess = xsimd::select(rest.exponent == 0, -uniform, rest.excess);
  return rest.minus_log();
}

// At most kBlock. It takes the same words from `random` at every vector width.
void draw_block(Noise kind, Random& random, size_t size, float* noise) {
  uint64_t words[kBlock / 2];
  const auto refill = [&] {
    Random local = random;  // which no store can alias, so that its loop is vectorised
    for (size_t i = 0; i < (size + 15) / 16 * 8; ++i) words[i] = local.next();
    random = local;
  };
  const auto bits = [&](size_t i) {
    return xsimd::bitwise_cast<int32_t>(simd::load(words + i / 2));
  };
  refill();
  for (size_t i = 0; i < size; i += simd::kLanes) exponential(bits(i)).store_unaligned(noise + i);
  if (kind == Noise::gumbel) {
    for (size_t i = 0; i < size; i += simd::kLanes) {
      Split(simd::load(noise + i)).minus_log().store_unaligned(noise + i);
    }
    return;
  }
  refill();  // for the angles of Box and Muller's method
  for (size_t i = 0; i < size; i += simd::kLanes) {
    const Floats angle = xsimd::to_float(bits(i)) * (0x1p-32f * std::numbers::pi_v<float>);
    (xsimd::sqrt(2 * simd::load(noise + i)) * xsimd::sin(angle)).store_unaligned(noise + i);
  }
}

template <class T>
void add_noise(std::span<const T> scores, size_t at, Random& random, std::span<double> sums) {
  float noise[kBlock];
  for (size_t first = 0; first < sums.size(); first += kBlock) {
    const size_t size = std::min(kBlock, sums.size() - first);
    draw_block(Noise::gumbel, random, size, noise);
    for (size_t done = 0; done < size;) {
      const size_t run = std::min(size - done, scores.size() - at);
      for (size_t i = 0; i < run; ++i) {
        sums[first + done + i] = double{scores[at + i]} + noise[done + i];
      }
      done += run;
      at = at + run < scores.size() ? at + run : 0;
    }
  }
}

}  // namespace

template <simd::Level>
void draw_noise(Noise kind, Random& random, size_t count, float* noise) {
  for (size_t first = 0; first < count; first += kBlock) {
    draw_block(kind, random, std::min(kBlock, count - first), noise + first);
  }
}

template <simd::Level>
void add_gumbel_noise(const Scores& scores, size_t first, Random& random, std::span<double> sums) {
  if (scores.width == sizeof(float)) {
    add_noise<float>({static_cast<const float*>(scores.data), scores.size}, first, random, sums);
  } else {
    add_noise<double>({static_cast<const double*>(scores.data), scores.size}, first, random, sums);
  }
}

SHORTLIST_INSTANTIATE(draw_noise);
SHORTLIST_INSTANTIATE(add_gumbel_noise);

}  // namespace shortlist
