// The pair loop, which serves every metric and both pairwise losses.
//
// The logistic function of a pair needs exp(lower score - upper score). That is a product of values
// taken once for each row, unless the scores are too far apart for float32.
#pragma once

#include "rank/swaps.hpp"
#include "simd/vector.hpp"

namespace shortlist::rank {
inline namespace SHORTLIST_LEVEL {

using simd::Floats;
using simd::load;
inline constexpr ptrdiff_t kFloats = simd::kLanes;

// exp(-x) counts as zero past this, which keeps slow subnormal numbers out.
inline constexpr float kVanishing = 60;

// A vector of pairs, each of an upper row and a lower row that scores no more.
struct Pairs {
  Floats distance;  // sigma * (upper score - lower score)
  Floats odds;      // exp(-distance)
  Floats weight;    // negative when the lower row is the better
  Floats divisor;   // of the weight
};

// `push` is the lower row's gradient, and the negative of the upper row's. Sigma is left out.
struct Terms {
  Floats push, curvature;
};

inline Floats odds_at(Floats distance) {
  const Floats limit(kVanishing);
  return xsimd::select(distance < limit, xsimd::exp(-xsimd::min(distance, limit)), Floats(0));
}

// With t the odds, the pair is misordered with probability t / (1 + t) if the upper row is the
// better, and 1 / (1 + t) if not. As t <= 1, a signed minimum picks the right numerator.
inline Terms logistic_terms(const Pairs& pairs) {
  const Floats sum = pairs.odds + 1;
  const Floats base = pairs.weight / (sum * sum * pairs.divisor);
  const Floats damped = base * pairs.odds;
  return {xsimd::min(base, damped) * sum, xsimd::abs(damped)};
}

inline Floats hinge_shortfall(const Pairs& pairs) {
  return 1 + xsimd::select(pairs.weight > 0, -pairs.distance, pairs.distance);
}

// The hinge has no curvature. Its slope stands in, so that a Newton step is at most one margin.
inline Terms hinge_terms(const Pairs& pairs) {
  const Floats push =
      xsimd::select(hinge_shortfall(pairs) > 0, pairs.weight / pairs.divisor, Floats(0));
  return {push, xsimd::abs(push)};
}

inline Floats loss_of(const Pairs& pairs, bool hinge) {
  const Floats loss =
      hinge ? xsimd::max(hinge_shortfall(pairs), Floats(0))
            : xsimd::log1p(pairs.odds) + xsimd::select(pairs.weight < 0, pairs.distance, Floats(0));
  return loss * xsimd::abs(pairs.weight) / pairs.divisor;
}

// Rows in ranked order. Scores are times sigma; `growth` and `decay` are exp(score) and its
// inverse.
struct Columns {
  float *score, *score_error, *growth, *decay, *utility, *gradient, *hessian;
};

struct Ranking : Columns {
  SwapTables swaps;
  Floats divisor_base, divisor_slope;
  bool is_wide, is_unweighted_swap, is_hinge, wants_loss;

  bool is_plain() const { return !(is_wide || is_unweighted_swap || is_hinge || wants_loss); }
};

// What the upper rows and the whole query have gathered, lane by lane.
struct Sums {
  Floats *push, *curvature;  // by upper rank
  Floats total_push = 0, total_loss = 0;
};

// What the lanes of a vector of lower rows are.
enum class Lanes {
  later_ranks,  // consecutive ranks of one query, all below the upper ranks
  same_ranks,   // consecutive ranks of one query, among which are the upper ranks
  queries,      // one rank of several queries, whose columns are interleaved
};

// Pairs the upper ranks [begin, end) with the vector of lower rows at rank `lower`. With
// Lanes::queries, `present` marks the queries that have that rank. kPlain compiles the options out.
template <Lanes kLanes, bool kPlain>
[[gnu::always_inline]] inline void meet(const Ranking& r, ptrdiff_t begin, ptrdiff_t end,
                                        ptrdiff_t lower, Sums& sums,
                                        Floats::batch_bool_type present = {}) {
  constexpr bool kInterleaved = kLanes == Lanes::queries;
  const ptrdiff_t at = kInterleaved ? lower * kFloats : lower;
  const Floats score = load(r.score + at), growth = load(r.growth + at);
  const Floats utility = load(r.utility + at);
  const Floats swap = kInterleaved ? Floats(r.swaps.lower[lower]) : load(r.swaps.lower + lower);
  Floats gradient = load(r.gradient + at), hessian = load(r.hessian + at);
  for (ptrdiff_t upper = begin; upper < end; ++upper) {
    const auto of_upper = [upper](const float* column) {
      return kInterleaved ? load(column + upper * kFloats) : Floats(column[upper]);
    };
    Pairs pairs;
    pairs.distance = of_upper(r.score) - score;
    pairs.odds = growth * of_upper(r.decay);
    Floats gap = of_upper(r.utility) - utility;
    if constexpr (!kPlain) {
      if (r.is_wide) {
        pairs.distance += of_upper(r.score_error) - load(r.score_error + at);
        pairs.odds = odds_at(xsimd::abs(pairs.distance));
      }
      if (r.is_unweighted_swap) gap = xsimd::clip(gap, Floats(-1), Floats(1));
    }
    pairs.weight =
        gap * xsimd::fnma(Floats(r.swaps.slope[upper]), swap, Floats(r.swaps.upper[upper]));
    if constexpr (kLanes == Lanes::same_ranks) {
      const auto below = simd::lane_numbers() > static_cast<int32_t>(upper - lower);
      present = xsimd::batch_bool_cast<float>(below);
    }
    if constexpr (kLanes != Lanes::later_ranks) {
      pairs.weight = xsimd::select(present, pairs.weight, Floats(0));
      pairs.distance = xsimd::abs(pairs.distance);  // or an absent pair might divide by zero
    }
    pairs.divisor = xsimd::fma(pairs.distance, r.divisor_slope, r.divisor_base);

    const Terms terms = !kPlain && r.is_hinge ? hinge_terms(pairs) : logistic_terms(pairs);
    sums.total_push += xsimd::abs(terms.push);
    if (!kPlain && r.wants_loss) sums.total_loss += loss_of(pairs, r.is_hinge);
    gradient += terms.push;
    hessian += terms.curvature;
    constexpr bool kIsFirstMeeting = kLanes == Lanes::same_ranks;
    Floats &push = sums.push[upper - begin], &curvature = sums.curvature[upper - begin];
    push = kIsFirstMeeting ? terms.push : push + terms.push;
    curvature = kIsFirstMeeting ? terms.curvature : curvature + terms.curvature;
  }
  gradient.store_aligned(r.gradient + at);
  hessian.store_aligned(r.hessian + at);
}

}  // namespace SHORTLIST_LEVEL
}  // namespace shortlist::rank
