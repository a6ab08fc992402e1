// The half-step of alternating least squares, for implicit feedback and for ratings alike.
#pragma once

#include "kernels/factors/matrices.hpp"
#include "simd/level.hpp"

namespace shortlist::factors {

// Each row x, whose n entries point at rows y of `fixed`, solves
//   (gram + diag(penalty + n * penalty_per_entry) + sum of weight * y y') x = sum of target * y.
struct LeastSquares {
  Factors fixed;
  Pattern pattern;
  const float* weights;  // for each entry; null for all ones
  const float* targets;  // for each entry
  const float* gram;     // width x width; null for zeros
  const float* penalty;
  const float* penalty_per_entry;
  // The preconditioner, for each column. One with 0 keeps its value, as a bias's constant 1 must.
  const float* mobility;
  size_t steps;
};

inline constexpr size_t kTeam = 4;  // rows that are solved together
inline constexpr size_t kScratchRows = 4 * kTeam;

// Improves rows [begin, end) of `solved` by at most `steps` of conjugate gradients.
// `scratch` has kScratchRows rows.
template <simd::Level>
void solve_rows(const LeastSquares& problem, Factors solved, size_t begin, size_t end,
                Factors scratch);

}  // namespace shortlist::factors
