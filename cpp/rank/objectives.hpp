// Ranking losses over many queries.
#pragma once

#include <cstdint>
#include <span>

#include "kernels/ranking/lambdas.hpp"
#include "kernels/ranking/pointwise.hpp"
#include "rank/evaluate.hpp"

namespace shortlist::rank {

// Writes each row's utility: its factor in a generalized DCG, or what rank/swaps.hpp asks for.
void utilities(const Labelled& rows, Measure measure, const Conventions& conventions,
               size_t threads, float* out);

struct LambdaJob {
  Queries queries;
  const float* utilities;
  Swap swap;
  std::span<const float> discounts;
  size_t truncation;
  PairLoss loss;
};

void lambdas(const LambdaJob& job, const Column& scores, size_t threads, Derivatives out);

void regression(Queries queries, Targets targets, const Column& scores, size_t threads,
                Derivatives out);

// ListMLE: minus the Plackett-Luce log-likelihood of the first `depth` rows in order of label.
void listmle(const Labelled& rows, const Column& scores, size_t depth, size_t threads,
             Derivatives out);

struct Smoothing {
  bool gaussian;  // or Gumbel
  double bandwidth;
  size_t samples;  // at least 2
  uint64_t seed;
};

// Minus the mean of a metric when noise is added to the scores, and an unbiased gradient of that.
void smoothed_metric(const Labelled& rows, const Column& scores, Measure measure,
                     const Conventions& conventions, Smoothing smoothing, size_t threads,
                     Derivatives out);

}  // namespace shortlist::rank
