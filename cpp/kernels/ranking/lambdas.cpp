// A query's rows are laid out in ranked order, and each upper rank meets a vector of lower ranks at
// a time. The logistic function of a pair needs exp(lower - upper), which is a product of values
// taken once for each row, unless the scores are too far apart for float32.
#include "kernels/ranking/lambdas.hpp"

#include <cmath>
#include <stdexcept>
#include <utility>

#include "simd/lanes.hpp"

namespace shortlist::rank {
namespace {

using simd::Floats;
using simd::load;
constexpr ptrdiff_t kWidth = simd::kLanes;

// The widest range of sigma * score for which the square of its exponential fits float32.
constexpr float kNarrowSpread = 40;
// exp(-x) counts as zero past this, which keeps slow subnormal numbers out.
constexpr float kVanishing = 60;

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

Floats odds_at(Floats distance) {
  const Floats limit(kVanishing);
  return xsimd::select(distance < limit, xsimd::exp(-xsimd::min(distance, limit)), Floats(0));
}

// With t the odds, the pair is misordered with probability t / (1 + t) if the upper row is the
// better, and 1 / (1 + t) if not. As t <= 1, a signed minimum picks the right numerator.
Terms logistic_terms(const Pairs& pairs) {
  const Floats sum = pairs.odds + 1;
  const Floats base = pairs.weight / (sum * sum * pairs.divisor);
  const Floats damped = base * pairs.odds;
  return {xsimd::min(base, damped) * sum, xsimd::abs(damped)};
}

Floats hinge_shortfall(const Pairs& pairs) {
  return 1 + xsimd::select(pairs.weight > 0, -pairs.distance, pairs.distance);
}

// The hinge has no curvature. Its slope stands in, so that a Newton step is at most one margin.
Terms hinge_terms(const Pairs& pairs) {
  const Floats push =
      xsimd::select(hinge_shortfall(pairs) > 0, pairs.weight / pairs.divisor, Floats(0));
  return {push, xsimd::abs(push)};
}

Floats loss_of(const Pairs& pairs, bool hinge) {
  const Floats loss =
      hinge ? xsimd::max(hinge_shortfall(pairs), Floats(0))
            : xsimd::log1p(pairs.odds) + xsimd::select(pairs.weight < 0, pairs.distance, Floats(0));
  return loss * xsimd::abs(pairs.weight) / pairs.divisor;
}

// Sigma * score, as a sum of two floats.
std::pair<float, float> split(double score, float sigma) {
  require_in_range(score);
  const float rounded = sigma * score;
  return {rounded, sigma * score - rounded};
}

// One query, indexed by rank. Vectors are aligned to its end, so the first may start below rank 0.
struct Ranking {
  ptrdiff_t first, size;
  float *score, *score_error, *growth, *decay, *utility, *weight, *gradient, *hessian;
  uint32_t* of_row;
  SwapTables swaps;
  float divisor_base, divisor_slope;
  bool is_wide, is_weighted, is_unweighted_swap, is_hinge, wants_loss;
  double total_push, total_loss;
};

constexpr size_t kColumns = 8;

size_t stride_of(size_t size) { return (size + kWidth - 1) / kWidth * kWidth; }

// Takes kColumns * stride_of(size) floats from `space`, which is aligned.
void allocate(Ranking& ranking, size_t size, float*& space) {
  const size_t stride = stride_of(size);
  ranking.size = size;
  ranking.first = size - stride;
  const auto take = [&] { return std::exchange(space, space + stride) - ranking.first; };
  const auto take_padded = [&] {
    Floats(0).store_aligned(space);
    return take();
  };
  ranking.score = take_padded();
  ranking.score_error = take_padded();
  ranking.utility = take_padded();
  ranking.weight = take_padded();
  ranking.growth = take();
  ranking.decay = take();
  ranking.gradient = take();
  ranking.hessian = take();
}

void arrange(Ranking& ranking, LambdaRows rows, const uint32_t* ranks, float sigma) {
  const double origin = rows.scores[0];
  require_in_range(origin);
  for (ptrdiff_t row = 0; row < ranking.size; ++row) {
    const uint32_t rank = ranking.of_row[row] = ranks[row];
    ranking.score[rank] = sigma * (rows.scores[row] - origin);
    ranking.utility[rank] = rows.utilities[row];
  }
  ranking.is_wide = !(ranking.score[0] - ranking.score[ranking.size - 1] <= kNarrowSpread);
  for (ptrdiff_t row = 0; ranking.is_wide && row < ranking.size; ++row) {
    std::tie(ranking.score[ranks[row]], ranking.score_error[ranks[row]]) =
        split(rows.scores[row], sigma);
  }
  ranking.is_weighted = rows.weights != nullptr;
  for (ptrdiff_t row = 0; ranking.is_weighted && row < ranking.size; ++row) {
    ranking.weight[ranks[row]] = rows.weights[row];
  }
}

void exponentiate(const Ranking ranking) {
  for (ptrdiff_t rank = ranking.first; rank < ranking.size; rank += kWidth) {
    const Floats growth = ranking.is_wide ? Floats(1) : xsimd::exp(load(ranking.score + rank));
    growth.store_aligned(ranking.growth + rank);
    (1 / growth).store_aligned(ranking.decay + rank);
    Floats(0).store_aligned(ranking.gradient + rank);
    Floats(0).store_aligned(ranking.hessian + rank);
  }
}

// What a vector's worth of upper ranks has gathered, still spread over the lanes of the lower ones.
struct UpperSums {
  Floats push[kWidth], curvature[kWidth];
};

// The pair loop: the upper ranks [begin, end), which lie in the vector at `tile`, against the
// vector of lower ranks at `lower`. kPlain compiles the options out of the usual case.
template <bool kPlain, bool kDiagonal>
[[gnu::always_inline]] inline void meet(const Ranking& r, ptrdiff_t tile, ptrdiff_t begin,
                                        ptrdiff_t end, ptrdiff_t lower, UpperSums& uppers,
                                        Floats& total_push, Floats& total_loss) {
  const Floats score = load(r.score + lower), growth = load(r.growth + lower);
  const Floats utility = load(r.utility + lower), swap = load(r.swaps.lower + lower);
  const Floats divisor_slope(r.divisor_slope), divisor_base(r.divisor_base);
  Floats gradient = load(r.gradient + lower), hessian = load(r.hessian + lower);
  for (ptrdiff_t upper = begin; upper < end; ++upper) {
    Pairs pairs;
    pairs.distance = r.score[upper] - score;
    pairs.odds = growth * r.decay[upper];
    Floats gap = r.utility[upper] - utility;
    if constexpr (!kPlain) {
      if (r.is_wide) {
        pairs.distance += r.score_error[upper] - load(r.score_error + lower);
        pairs.odds = odds_at(xsimd::abs(pairs.distance));
      }
      if (r.is_unweighted_swap) gap = xsimd::clip(gap, Floats(-1), Floats(1));
    }
    pairs.weight =
        gap * xsimd::fnma(Floats(r.swaps.slope[upper]), swap, Floats(r.swaps.upper[upper]));
    if constexpr (kDiagonal) {
      const auto below = simd::lane_numbers() > static_cast<int32_t>(upper - tile);
      pairs.weight = xsimd::select(xsimd::batch_bool_cast<float>(below), pairs.weight, Floats(0));
      pairs.distance = xsimd::abs(pairs.distance);
    }
    pairs.divisor = xsimd::fma(pairs.distance, divisor_slope, divisor_base);

    Terms terms = !kPlain && r.is_hinge ? hinge_terms(pairs) : logistic_terms(pairs);
    total_push += xsimd::abs(terms.push);  // before row weights, or normalising would undo them
    if constexpr (!kPlain) {
      if (r.is_weighted) {
        const Floats weight =
            xsimd::select(gap > 0, Floats(r.weight[upper]), load(r.weight + lower));
        terms = {terms.push * weight, terms.curvature * weight};
        pairs.weight *= weight;
      }
      if (r.wants_loss) total_loss += loss_of(pairs, r.is_hinge);
    }
    gradient += terms.push;
    hessian += terms.curvature;
    Floats &push = uppers.push[upper - tile], &curvature = uppers.curvature[upper - tile];
    push = kDiagonal ? terms.push : push + terms.push;
    curvature = kDiagonal ? terms.curvature : curvature + terms.curvature;
  }
  gradient.store_aligned(r.gradient + lower);
  hessian.store_aligned(r.hessian + lower);
}

template <bool kPlain>
void meet_all(Ranking& result, ptrdiff_t heads, UpperSums& uppers) {
  const Ranking ranking = result;  // a copy, which no store to the columns can alias
  constexpr ptrdiff_t kLongQuery = 4096;
  result.total_push = result.total_loss = 0;
  for (ptrdiff_t tile = ranking.first; tile < heads; tile += kWidth) {
    const ptrdiff_t begin = std::max<ptrdiff_t>(tile, 0), end = std::min(tile + kWidth, heads);
    Floats push(0), loss(0);
    meet<kPlain, true>(ranking, tile, begin, end, tile, uppers, push, loss);
    for (ptrdiff_t lower = tile + kWidth; lower < ranking.size; lower += kWidth) {
      meet<kPlain, false>(ranking, tile, begin, end, lower, uppers, push, loss);
    }
    const simd::Ints ranks = simd::lane_numbers() + static_cast<int32_t>(tile);
    const auto met = xsimd::batch_bool_cast<float>((ranks >= static_cast<int32_t>(begin)) &
                                                   (ranks < static_cast<int32_t>(end)));
    const auto gathered = [met](const Floats* sums) {
      Floats copies[kWidth];
#pragma GCC unroll 16
      for (ptrdiff_t lane = 0; lane < kWidth; ++lane) copies[lane] = sums[lane];
      return xsimd::select(met, simd::sum_each(copies), Floats(0));
    };
    (load(ranking.gradient + tile) - gathered(uppers.push)).store_aligned(ranking.gradient + tile);
    (load(ranking.hessian + tile) + gathered(uppers.curvature))
        .store_aligned(ranking.hessian + tile);
    result.total_push += xsimd::reduce_add(push);
    if constexpr (!kPlain) result.total_loss += xsimd::reduce_add(loss);
    if (ranking.size > kLongQuery) poll_interrupt();
  }
}

void sum_pairs(Ranking& ranking, size_t truncation, PairLoss loss, UpperSums& uppers) {
  const size_t last = ranking.size - 1;
  const bool by_distance =
      loss.normalize && (ranking.is_wide || ranking.score[0] != ranking.score[last]);
  ranking.divisor_base = by_distance ? 0.01f : 1;
  ranking.divisor_slope = by_distance ? 1 / loss.sigma : 0;
  ranking.is_hinge = loss.hinge;
  const size_t heads = std::min({truncation, ranking.swaps.heads, last});
  const bool is_plain = !(ranking.is_wide || ranking.is_weighted || ranking.is_unweighted_swap ||
                          ranking.is_hinge || ranking.wants_loss);
  is_plain ? meet_all<true>(ranking, heads, uppers) : meet_all<false>(ranking, heads, uppers);
}

void write_back(const Ranking ranking, PairLoss loss, Derivatives out) {
  const double total = 2 * loss.sigma * ranking.total_push;
  if (!std::isfinite(total)) throw std::overflow_error("the lambdas overflow float32");
  const double scale = loss.normalize && total > 0 ? std::log2(1 + total) / total : 1;
  const float gradient_scale = scale * loss.sigma;
  const float hessian_scale = gradient_scale * loss.sigma * loss.hessian_scale;
  for (ptrdiff_t row = 0; row < ranking.size; ++row) {
    out.gradients[row] = gradient_scale * ranking.gradient[ranking.of_row[row]];
    out.hessians[row] = hessian_scale * ranking.hessian[ranking.of_row[row]];
  }
  if (out.losses) *out.losses = scale * ranking.total_loss;
}

}  // namespace

// On a short query each stage is one long chain of dependent instructions. Taking a few queries
// through a stage together lets the CPU overlap their chains.
template <simd::Level kLevel>
void query_lambdas(Queries queries, LambdaRows all, Swap swap, size_t truncation, PairLoss loss,
                   LambdaScratch& scratch, Derivatives results) {
  constexpr size_t kMostTogether = 8, kRowsTogether = 256;
  UpperSums uppers{};
  Ranking rankings[kMostTogether];
  size_t numbers[kMostTogether];
  for (size_t next = 0; next < queries.count();) {
    size_t count = 0, rows = 0;
    for (; next < queries.count() && count < kMostTogether && rows < kRowsTogether; ++next) {
      if (results.losses) results.losses[next] = 0;
      if (queries.size(next) > 0) numbers[count++] = next;
      rows += stride_of(queries.size(next));
    }
    float* space = room(scratch.columns, kColumns * rows);
    space += -reinterpret_cast<uintptr_t>(space) / sizeof(float) % kWidth;
    uint32_t* rank_space = room(scratch.ranks, rows);

    for (size_t at = 0; at < count; ++at) {
      const size_t start = queries.start(numbers[at]), size = queries.size(numbers[at]);
      const LambdaRows own{all.scores + start, all.utilities + start,
                           all.weights ? all.weights + start : nullptr};
      allocate(rankings[at], size, space);
      rankings[at].of_row = std::exchange(rank_space, rank_space + size);
      arrange(rankings[at], own, rank_rows<kLevel>({own.scores, size}, scratch.order), loss.sigma);
    }
    std::for_each_n(rankings, count, exponentiate);
    for (Ranking& ranking : std::span(rankings, count)) {
      ranking.swaps = scratch.swaps.tabulate({ranking.utility, static_cast<size_t>(ranking.size)});
      ranking.is_unweighted_swap = swap == Swap::unweighted;
      ranking.wants_loss = results.losses != nullptr;
      sum_pairs(ranking, truncation, loss, uppers);
    }
    for (size_t at = 0; at < count; ++at) {
      write_back(rankings[at], loss, results.from(queries.start(numbers[at]), numbers[at]));
    }
  }
}

template <simd::Level>
void listed_lambdas(std::span<const int64_t> rows, const float* weights, const double* scores,
                    PairLoss loss, Derivatives out) {
  constexpr size_t kPairsPerPoll = 1 << 16;
  const size_t count = rows.size() / 2;
  for (size_t first = 0; first < count; first += kWidth) {
    const size_t lanes = std::min<size_t>(kWidth, count - first);
    const int64_t* const pair = &rows[2 * first];
    float lead[kWidth]{}, weight[kWidth]{};
    for (size_t lane = 0; lane < lanes; ++lane) {
      const double better = scores[pair[2 * lane]], worse = scores[pair[2 * lane + 1]];
      require_in_range(better);
      require_in_range(worse);
      lead[lane] = loss.sigma * (better - worse);
      weight[lane] = weights ? weights[first + lane] : 1;
    }
    const Floats sign = xsimd::select(load(lead) < 0, Floats(-1), Floats(1));
    const Floats distance = xsimd::abs(load(lead));
    const Pairs pairs{distance, odds_at(distance), sign * load(weight), Floats(1)};
    const Terms terms = loss.hinge ? hinge_terms(pairs) : logistic_terms(pairs);
    float push[kWidth], curvature[kWidth], value[kWidth];
    (terms.push * sign * loss.sigma).store_unaligned(push);
    (terms.curvature * (loss.sigma * loss.sigma * loss.hessian_scale)).store_unaligned(curvature);
    if (out.losses) loss_of(pairs, loss.hinge).store_unaligned(value);
    for (size_t lane = 0; lane < lanes; ++lane) {
      const int64_t better = pair[2 * lane], worse = pair[2 * lane + 1];
      out.gradients[better] -= push[lane];
      out.gradients[worse] += push[lane];
      out.hessians[better] += curvature[lane];
      out.hessians[worse] += curvature[lane];
      if (out.losses) out.losses[better] += value[lane];
    }
    if (first % kPairsPerPoll == 0) poll_interrupt();
  }
}

SHORTLIST_INSTANTIATE(query_lambdas);
SHORTLIST_INSTANTIATE(listed_lambdas);

}  // namespace shortlist::rank
