// The vector arithmetic of the listwise losses. Inputs and outputs are padded.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "simd/level.hpp"

namespace shortlist::rank {

// Rows in the order of their picking, split into stages: stage t ends before row ends[t].
struct Picks {
  std::span<const double> scores;
  std::span<const uint32_t> ends;
};

// Each row of every stage but the last is picked by a softmax over itself and all later stages.
// With one row to a stage, that is the Plackett-Luce model. Writes the first and second derivatives
// of minus the log-likelihood, and returns it.
template <simd::Level>
double picking_loss(Picks picks, std::vector<double>& scratch, double* gradients, double* hessians);

}  // namespace shortlist::rank
