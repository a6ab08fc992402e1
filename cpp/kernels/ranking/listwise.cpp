#include "kernels/ranking/listwise.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "rank/queries.hpp"
#include "simd/vector.hpp"

namespace shortlist::rank {
namespace {

using Doubles = simd::Vector<double>;

// In place, on values that are at most 0.
void exponentiate(double* values, size_t count) {
  constexpr double kVanishing = -150;  // products stay clear of slow subnormal numbers
  for (size_t at = 0; at < count; at += Doubles::size) {
    const Doubles clipped = xsimd::clip(simd::load(values + at), Doubles(kVanishing), Doubles(0));
    xsimd::exp(clipped).store_unaligned(values + at);
  }
}

}  // namespace

// Each stage's sums are kept relative to the highest score from that stage on, so no spread of
// scores can overflow or empty them, and every exponential can be taken ahead of the scans.
template <simd::Level>
double picking_loss(Picks picks, std::vector<double>& scratch, double* gradients,
                    double* hessians) {
  const std::span<const double> scores = picks.scores;
  const size_t size = scores.size(), stride = size + kPadding, stages = picks.ends.size();
  if (size == 0) return 0;
  const auto start_of = [&](size_t stage) -> size_t { return stage ? picks.ends[stage - 1] : 0; };
  double* const mass = room(scratch, 5 * stride);  // by row: exp(score - its stage's highest)
  double* const apart = mass + stride;      // by row: exp(-|score - the next stage's highest|)
  double* const highest = apart + stride;   // by stage, as are the rest
  double* const shrink = highest + stride;  // exp(the next stage's highest - this one's)
  double* const totals = shrink + stride;   // the mass of this stage and all later ones
  double top = scores.back();
  for (size_t stage = stages; stage-- > 0;) {
    const double later = top;
    for (size_t row = start_of(stage); row < picks.ends[stage]; ++row) {
      top = std::max(top, scores[row]);
    }
    for (size_t row = start_of(stage); row < picks.ends[stage]; ++row) {
      mass[row] = scores[row] - top;
      apart[row] = -std::abs(scores[row] - later);
    }
    highest[stage] = top;
    shrink[stage] = later - top;
  }
  exponentiate(mass, size);
  exponentiate(apart, start_of(stages - 1));
  exponentiate(shrink, stages);
  double total = 0;
  for (size_t stage = stages; stage-- > 0;) {
    total *= shrink[stage];
    for (size_t row = start_of(stage); row < picks.ends[stage]; ++row) total += mass[row];
    totals[stage] = total;
  }

  // A row's mass times `exposure` is the sum of its chances in the picks of earlier stages.
  double loss = 0, exposure = 0, squares = 0, denominators = 1;
  for (size_t stage = 0; stage < stages; ++stage) {
    double next_exposure = exposure * shrink[stage];
    double next_squares = squares * shrink[stage] * shrink[stage];
    for (size_t row = start_of(stage); row < picks.ends[stage]; ++row) {
      gradients[row] = mass[row] * exposure;
      hessians[row] = gradients[row] - mass[row] * mass[row] * squares;
      if (stage + 1 == stages) continue;
      const double behind = highest[stage + 1] - scores[row];
      const double own = behind > 0 ? apart[row] : 1, rival = behind > 0 ? 1 : apart[row];
      const double denominator = own + rival * totals[stage + 1], share = rival / denominator;
      const double miss = share * totals[stage + 1];
      gradients[row] -= miss;
      hessians[row] += miss * own / denominator;
      next_exposure += share;
      next_squares += share * share;
      loss += std::max(behind, 0.0);
      denominators *= denominator;  // one logarithm serves many rows
      if (denominators > 1e200) loss += std::log(std::exchange(denominators, 1));
    }
    exposure = next_exposure;
    squares = next_squares;
  }
  return loss + std::log(denominators);
}

SHORTLIST_INSTANTIATE(picking_loss);

}  // namespace shortlist::rank
