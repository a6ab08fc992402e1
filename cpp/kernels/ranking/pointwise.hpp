// Work on each row by itself: regression losses, and a linear model's scores.
#pragma once

#include <span>

#include "kernels/ranking/lambdas.hpp"
#include "kernels/topk.hpp"

namespace shortlist::rank {

struct Targets {
  const float *values, *weights;  // by row; null for no weights
  bool logistic;                  // cross-entropy, in place of half the squared error
};

// Writes a loss, as well as both derivatives, for each row. `scores` and `out.losses` are padded.
// Throws std::domain_error if a score is NaN or past kScoreLimit.
template <simd::Level>
void pointwise_losses(std::span<const double> scores, Targets targets, Derivatives out);

// Each of `rows`, floats or doubles, times `weights`. Unlike BLAS, equal rows get equal products.
template <simd::Level>
void row_products(const Scores& rows, std::span<const double> weights, std::span<double> products);

}  // namespace shortlist::rank
