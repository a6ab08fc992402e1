#include "kernels/ranking/pointwise.hpp"

#include "simd/vector.hpp"

namespace shortlist::rank {
namespace {

using Doubles = simd::Vector<double>;
constexpr size_t kWidth = Doubles::size;

// Plain loops, here and below, let the compiler vectorise the conversions.
template <class T>
void multiply(const T* rows, std::span<const double> weights, std::span<double> products) {
  constexpr size_t kSums = 16;  // the same at every level
  const size_t size = weights.size(), whole = size / kSums * kSums;
  for (double& product : products) {
    double total = 0;
    if (whole > 0) {
      double sums[kSums]{};
      for (size_t at = 0; at < whole; at += kSums) {
#pragma GCC unroll 1
        for (size_t i = 0; i < kSums; ++i) sums[i] += rows[at + i] * weights[at + i];
      }
      for (size_t i = 0; i < 4; ++i)
        total += (sums[i] + sums[i + 8]) + (sums[i + 4] + sums[i + 12]);
    }
    for (size_t at = whole; at < size; ++at) total += rows[at] * weights[at];
    product = total;
    rows += size;
  }
}

}  // namespace

template <simd::Level>
void pointwise_losses(std::span<const double> scores, Targets targets, Derivatives out) {
  constexpr size_t kBlock = 256;
  constexpr double kVanishing = 700;
  for (size_t first = 0; first < scores.size(); first += kBlock) {
    const size_t size = std::min(kBlock, scores.size() - first);
    const double* const score = &scores[first];
    const float* const target = targets.values + first;
    float *const gradient = out.gradients + first, *const hessian = out.hessians + first;
    double* const loss = out.losses + first;
    size_t in_range = 0;
    for (size_t i = 0; i < size; ++i) in_range += std::abs(score[i]) < kScoreLimit;
    if (in_range < size) std::for_each_n(score, size, require_in_range);
    if (targets.logistic) {
      double chance[kBlock], bend[kBlock];
      for (size_t i = 0; i < size; i += kWidth) {
        const Doubles some = simd::load(score + i);
        const Doubles odds = xsimd::exp(-xsimd::min(xsimd::abs(some), Doubles(kVanishing)));
        const Doubles likelier = 1 / (1 + odds);
        xsimd::select(some > 0, likelier, odds * likelier).store_unaligned(chance + i);
        (odds * likelier * likelier).store_unaligned(bend + i);
        (xsimd::max(some, Doubles(0)) + xsimd::log1p(odds)).store_unaligned(loss + i);
      }
      for (size_t i = 0; i < size; ++i) gradient[i] = chance[i] - target[i];
      for (size_t i = 0; i < size; ++i) loss[i] -= target[i] * score[i];
      std::copy_n(bend, size, hessian);
    } else {
      for (size_t i = 0; i < size; ++i) {
        const double error = score[i] - target[i];
        gradient[i] = error;
        loss[i] = error * error / 2;
      }
      std::fill_n(hessian, size, 1);
    }
    for (size_t i = 0; targets.weights && i < size; ++i) {
      const float weight = targets.weights[first + i];
      gradient[i] *= weight;
      hessian[i] *= weight;
      loss[i] *= weight;
    }
  }
}

template <simd::Level>
void row_products(const Scores& rows, std::span<const double> weights, std::span<double> products) {
  if (rows.width == sizeof(float)) {
    multiply(static_cast<const float*>(rows.data), weights, products);
  } else {
    multiply(static_cast<const double*>(rows.data), weights, products);
  }
}

SHORTLIST_INSTANTIATE(pointwise_losses);
SHORTLIST_INSTANTIATE(row_products);

}  // namespace shortlist::rank
