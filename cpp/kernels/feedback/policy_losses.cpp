#include "kernels/feedback/policy_losses.hpp"

#include <algorithm>
#include <cmath>

#include "kernels/summary.hpp"
#include "simd/vector.hpp"

namespace shortlist {
namespace {

using Doubles = simd::Vector<double>;
constexpr size_t kWidth = Doubles::size;

// A line search may try a wild policy. Its loss must be huge but finite, squares and all.
constexpr double kLargestLogWeight = 100;

// Fills `out` with `step(load)`, where `load(array)` reads the same places, and 0 past the end.
template <class Step>
void transform(std::span<double> out, Step step) {
  size_t at = 0;
  for (; at + kWidth <= out.size(); at += kWidth) {
    step([at](const double* from) { return simd::load(from + at); }).store_unaligned(&out[at]);
  }
  double last[kWidth]{};
  step([&](const double* from) {
    std::copy(from + at, from + out.size(), last);
    return simd::load(last);
  }).store_unaligned(last);
  std::copy_n(last, out.size() - at, out.begin() + at);
}

}  // namespace

template <simd::Level kLevel>
double ips_loss(const double* now, const double* logged, const double* rewards, IpsOptions options,
                std::span<double> gradient) {
  const double count = gradient.size(), kl_share = options.kl_penalty / count;
  const auto log_weights = [&](auto load) {
    return xsimd::min(load(now) - load(logged), Doubles(kLargestLogWeight));
  };
  Doubles total(0), divergence(0);
  transform(gradient, [&](auto load) {  // so far, the terms of the estimate
    const Doubles log_weight = log_weights(load), weight = xsimd::exp(log_weight);
    const Doubles term = xsimd::min(weight, Doubles(options.cap)) * load(rewards);
    total += term;
    divergence += weight * (log_weight - 1) + 1;
    return term;
  });
  const double mean = xsimd::reduce_add(total) / count;
  double loss = -mean + (kl_share ? kl_share * xsimd::reduce_add(divergence) : 0), pull = 0;
  if (options.variance_penalty) {
    if (const double spread = std::sqrt(power_sums<kLevel>(gradient, mean).first / count)) {
      const double scale = options.variance_penalty / std::sqrt(count - 1);
      loss += scale * spread;
      pull = scale / (count * spread);
    }
  }
  const double log_cap = std::log(options.cap);
  transform(gradient, [&](auto load) {
    const Doubles term = load(gradient.data()), log_weight = log_weights(load);
    const Doubles slope = term * ((term - mean) * pull - 1 / count);
    const Doubles unclipped = xsimd::select(log_weight < log_cap, slope, Doubles(0));
    return kl_share ? unclipped + kl_share * xsimd::exp(log_weight) * log_weight : unclipped;
  });
  return loss;
}

template <simd::Level>
double dpo_loss(const double* better, const double* worse, const double* shares, double kl_penalty,
                std::span<double> gradient) {
  if (!shares) std::ranges::fill(gradient, 1.0 / gradient.size());
  Doubles total(0);
  transform(gradient, [&](auto load) {
    const Doubles margin = kl_penalty * (load(worse) - load(better));
    const Doubles odds = xsimd::exp(-xsimd::abs(margin));
    const Doubles share = load(shares ? shares : gradient.data());
    total += share * (xsimd::max(margin, Doubles(0)) + xsimd::log1p(odds));
    return -kl_penalty * share * xsimd::select(margin > 0, Doubles(1), odds) / (1 + odds);
  });
  return xsimd::reduce_add(total);
}

SHORTLIST_INSTANTIATE(ips_loss);
SHORTLIST_INSTANTIATE(dpo_loss);

}  // namespace shortlist
