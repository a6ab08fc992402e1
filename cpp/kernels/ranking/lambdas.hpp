// Gradients and hessians of pairwise losses.
#pragma once

#include <cmath>
#include <cstdint>
#include <span>
#include <stdexcept>
#include <vector>

#include "kernels/ranking/order.hpp"
#include "rank/queries.hpp"
#include "rank/swaps.hpp"
#include "simd/level.hpp"

namespace shortlist::rank {

// Scores must be smaller than this, so that their differences fit float32.
inline constexpr double kScoreLimit = 1e30;

inline void require_in_range(double score) {
  if (!(std::abs(score) < kScoreLimit)) throw std::domain_error("a score is out of range");
}

struct PairLoss {
  bool hinge;  // max(0, 1 - sigma d) in place of log(1 + exp(-sigma d))
  float sigma;
  bool normalize;  // by each pair's distance and by each query's total, as LightGBM does
  float hessian_scale;
};

// Where a loss is written: two values for each row, and one for each query unless that is null.
struct Derivatives {
  float *gradients, *hessians;
  double* losses;

  Derivatives from(size_t row, size_t query) const {
    return {gradients + row, hessians + row, losses ? losses + query : nullptr};
  }
};

struct LambdaRows {
  const double* scores;  // padded
  const float* utilities;
};

struct LambdaScratch {
  OrderScratch order;
  SwapWeights swaps;
  std::vector<float> columns;
  std::vector<uint32_t> slots, by_size;
};

// Pairs each of a query's first `truncation` ranks with every later one.
// Throws std::domain_error if a score is NaN or past kScoreLimit.
template <simd::Level>
void query_lambdas(Queries queries, LambdaRows rows, Swap swap, size_t truncation, PairLoss loss,
                   LambdaScratch& scratch, Derivatives out);

// Adds the terms of (better row, worse row) pairs to `out`, whose losses go to the better row.
template <simd::Level>
void listed_lambdas(std::span<const int64_t> pairs, const float* weights, const double* scores,
                    PairLoss loss, Derivatives out);

}  // namespace shortlist::rank
