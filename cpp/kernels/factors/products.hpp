// Products of factors with each other and with sparse matrices, over rows [begin, end).
#pragma once

#include "kernels/factors/matrices.hpp"
#include "simd/level.hpp"

namespace shortlist::factors {

// For each entry (row, column) of the pattern: out[entry] = left[row] . right[column].
template <simd::Level>
void sampled_product(Pattern pattern, Factors left, Factors right, float* out, size_t begin,
                     size_t end);

// The inner product of rows of any length, padded or not.
template <simd::Level>
float inner_product(const float* left, const float* right, size_t length);

// Scales each of the consecutive rows in `values` to length 1. Zero rows stay as they are.
template <simd::Level>
void normalize_rows(std::span<float> values, size_t length);

// out += (the sparse matrix) dense.
template <simd::Level>
void add_sparse_product(Pattern pattern, const float* values, Factors dense, Factors out,
                        size_t begin, size_t end);

// gram += matrix' matrix, in the lower triangle at least.
template <simd::Level>
void add_gram(Factors matrix, float* gram, size_t begin, size_t end);

}  // namespace shortlist::factors
