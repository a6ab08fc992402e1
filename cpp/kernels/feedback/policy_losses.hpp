// The counterfactual losses of shortlist.feedback. Each returns its value and writes its gradient.
#pragma once

#include <span>

#include "simd/level.hpp"

namespace shortlist {

struct IpsOptions {
  double variance_penalty, kl_penalty, cap;
};

// `now` and `logged` are the pages' log-probabilities.
template <simd::Level>
double ips_loss(const double* now, const double* logged, const double* rewards, IpsOptions options,
                std::span<double> gradient);

// `shares` weight the pairs and add up to 1. If it is null they are equal.
template <simd::Level>
double dpo_loss(const double* better, const double* worse, const double* shares, double kl_penalty,
                std::span<double> gradient);

}  // namespace shortlist
