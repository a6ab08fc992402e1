// The least-squares and product kernels over whole matrices, on several threads.
#pragma once

#include "kernels/factors/least_squares.hpp"

namespace shortlist::factors {

void solve(const LeastSquares& problem, Factors solved, size_t threads);

void multiply_at(Pattern pattern, Factors left, Factors right, float* out, size_t threads);

void add_product(Pattern pattern, const float* values, Factors dense, Factors out, size_t threads);

// out = matrix' matrix.
void gram(Factors matrix, Factors out, size_t threads);

}  // namespace shortlist::factors
