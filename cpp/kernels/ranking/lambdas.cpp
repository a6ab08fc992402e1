// Lays rows out in ranked order for the pair loop. A long query fills the lanes with its own ranks.
// That would leave many idle on short queries, so those of like size take a lane each.
#include "kernels/ranking/lambdas.hpp"

#include <cmath>
#include <numbers>
#include <numeric>
#include <stdexcept>
#include <utility>

#include "kernels/ranking/pair_loop.hpp"
#include "simd/lanes.hpp"

namespace shortlist::rank {
namespace {

// The widest range of sigma * score for which the square of its exponential fits float32.
constexpr float kNarrowSpread = 40;
constexpr size_t kShortQuery = 4 * kFloats;
constexpr ptrdiff_t kQueryWorthPolling = 4096;

// Sigma * score, as a sum of two floats.
std::pair<float, float> split(double score, float sigma) {
  require_in_range(score);
  const float rounded = sigma * score;
  return {rounded, sigma * score - rounded};
}

// Columns of `length` floats, a multiple of kFloats, that start at index `first`.
Columns allocate(size_t length, ptrdiff_t first, std::vector<float>& buffer) {
  float* space = room(buffer, sizeof(Columns) / sizeof(float*) * length);
  space += -reinterpret_cast<uintptr_t>(space) / sizeof(float) % kFloats;
  const auto take = [&] { return std::exchange(space, space + length) - first; };
  return {take(), take(), take(), take(), take(), take(), take()};
}

// Gives the vector at `at` harmless values, for the lanes that no row will fill.
void clear(const Columns& columns, ptrdiff_t at) {
  for (float* column : {columns.score, columns.score_error, columns.utility}) {
    Floats(0).store_aligned(column + at);
  }
}

void prepare_sums(const Ranking ranking, ptrdiff_t begin, ptrdiff_t end) {
  for (ptrdiff_t at = begin; at < end; at += kFloats) {
    const Floats growth = ranking.is_wide ? Floats(1) : xsimd::exp(load(ranking.score + at));
    growth.store_aligned(ranking.growth + at);
    (1 / growth).store_aligned(ranking.decay + at);
    Floats(0).store_aligned(ranking.gradient + at);
    Floats(0).store_aligned(ranking.hessian + at);
  }
}

template <bool kPlain>
std::pair<Floats, Floats> meet_along(const Ranking ranking, ptrdiff_t first, ptrdiff_t size,
                                     ptrdiff_t heads, Floats* push, Floats* curvature) {
  double total_push = 0, total_loss = 0;
  for (ptrdiff_t tile = first; tile < heads; tile += kFloats) {
    const ptrdiff_t begin = std::max<ptrdiff_t>(tile, 0), end = std::min(tile + kFloats, heads);
    Sums sums{push + (begin - tile), curvature + (begin - tile)};
    meet<Lanes::same_ranks, kPlain>(ranking, begin, end, tile, sums);
    for (ptrdiff_t lower = tile + kFloats; lower < size; lower += kFloats) {
      meet<Lanes::later_ranks, kPlain>(ranking, begin, end, lower, sums);
    }
    const simd::Ints ranks = simd::lane_numbers() + static_cast<int32_t>(tile);
    const auto met = xsimd::batch_bool_cast<float>((ranks >= static_cast<int32_t>(begin)) &
                                                   (ranks < static_cast<int32_t>(end)));
    const auto gathered = [met](const Floats* lanes) {
      Floats copies[kFloats];
#pragma GCC unroll 16
      for (ptrdiff_t upper = 0; upper < kFloats; ++upper) copies[upper] = lanes[upper];
      return xsimd::select(met, simd::sum_each(copies), Floats(0));
    };
    (load(ranking.gradient + tile) - gathered(push)).store_aligned(ranking.gradient + tile);
    (load(ranking.hessian + tile) + gathered(curvature)).store_aligned(ranking.hessian + tile);
    total_push += xsimd::reduce_add(sums.total_push);
    if constexpr (!kPlain) total_loss += xsimd::reduce_add(sums.total_loss);
    if (size > kQueryWorthPolling) poll_interrupt();
  }
  return {Floats(total_push), Floats(total_loss)};
}

template <bool kPlain>
std::pair<Floats, Floats> meet_across(const Ranking ranking, Floats sizes, ptrdiff_t longest,
                                      ptrdiff_t heads, Floats* push, Floats* curvature) {
  std::fill_n(push, heads, Floats(0));
  std::fill_n(curvature, heads, Floats(0));
  Sums sums{push, curvature};
  for (ptrdiff_t lower = 1; lower < longest; ++lower) {
    meet<Lanes::queries, kPlain>(ranking, 0, std::min(lower, heads), lower, sums, sizes > lower);
  }
  for (ptrdiff_t upper = 0, at = 0; upper < heads; ++upper, at += kFloats) {
    (load(ranking.gradient + at) - push[upper]).store_aligned(ranking.gradient + at);
    (load(ranking.hessian + at) + curvature[upper]).store_aligned(ranking.hessian + at);
  }
  return {sums.total_push, sums.total_loss};
}

class Solver {
 public:
  Solver(Queries queries, LambdaRows rows, Swap swap, size_t truncation, PairLoss loss,
         LambdaScratch& scratch, Derivatives out)
      : queries_(queries),
        rows_(rows),
        truncation_(truncation),
        loss_(loss),
        scratch_(scratch),
        out_(out) {
    options_.is_unweighted_swap = swap == Swap::unweighted;
    options_.is_hinge = loss.hinge;
    options_.wants_loss = out.losses != nullptr;
  }

  // Vectors are aligned to the query's end, so the first may start below rank 0.
  void solve_alone(size_t query) {
    const ptrdiff_t size = queries_.size(query), first = -(-size & (kFloats - 1));
    if (size == 0) return write_back(query, {}, nullptr, 0, 0);
    Ranking ranking = ranking_of(size - first, first);
    clear(ranking, first);
    uint32_t* const slots = room(scratch_.slots, size);
    const float spread = place<1>(query, ranking, 0, slots);
    ranking.is_wide = !(spread <= kNarrowSpread);
    const double* const scores = rows_.scores + queries_.start(query);
    for (ptrdiff_t row = 0; ranking.is_wide && row < size; ++row) {
      std::tie(ranking.score[slots[row]], ranking.score_error[slots[row]]) =
          split(scores[row], loss_.sigma);
    }
    set_divisor(ranking, Floats(spread));
    prepare_sums(ranking, first, size);
    ranking.swaps = scratch_.swaps.tabulate({ranking.utility, static_cast<size_t>(size)});
    const size_t heads = std::min<size_t>(std::min(truncation_, ranking.swaps.heads), size - 1);
    const auto meet_all = ranking.is_plain() ? meet_along<true> : meet_along<false>;
    const auto [push, loss] = meet_all(ranking, first, size, heads, push_, curvature_);
    write_back(query, ranking, slots, scale_for(push).first(), loss.first());
  }

  // Solves the first kFloats of `waiting`: short queries by rising size, with the same swap tables.
  void solve_together(std::span<const uint32_t> waiting) {
    const auto members = waiting.first(kFloats), upcoming = waiting.subspan(kFloats);
    const ptrdiff_t longest = queries_.size(members.back());
    Ranking ranking = ranking_of(longest * kFloats, 0);
    for (ptrdiff_t rank = queries_.size(members.front()); rank < longest; ++rank) {
      clear(ranking, rank * kFloats);
    }
    uint32_t slots[kFloats][kShortQuery];
    float sizes[kFloats], spreads[kFloats];
    for (ptrdiff_t lane = 0; lane < kFloats; ++lane) {
      if (!upcoming.empty()) prefetch(upcoming[lane]);
      sizes[lane] = queries_.size(members[lane]);
      spreads[lane] = place<kFloats>(members[lane], ranking, lane, slots[lane]);
    }
    if (!xsimd::all(load(spreads) <= kNarrowSpread)) {
      for (const uint32_t query : members) solve_alone(query);
      return;
    }
    set_divisor(ranking, load(spreads));
    prepare_sums(ranking, 0, longest * kFloats);
    ranking.swaps = scratch_.swaps.tabulate({});
    const size_t heads = std::min<size_t>(truncation_, longest - 1);
    const auto meet_all = ranking.is_plain() ? meet_across<true> : meet_across<false>;
    const auto [push, loss] = meet_all(ranking, load(sizes), longest, heads, push_, curvature_);
    float scales[kFloats], losses[kFloats];
    scale_for(push).store_unaligned(scales);
    loss.store_unaligned(losses);
    for (ptrdiff_t lane = 0; lane < kFloats; ++lane) {
      write_back(members[lane], ranking, slots[lane], scales[lane], losses[lane]);
    }
  }

 private:
  Ranking ranking_of(size_t length, ptrdiff_t first) {
    Ranking ranking = options_;
    static_cast<Columns&>(ranking) = allocate(length, first, scratch_.columns);
    return ranking;
  }

  // Taking queries out of order defeats the hardware's own prefetching.
  [[gnu::always_inline]] void prefetch(size_t query) const {
    constexpr size_t kFloatsPerLine = 16;
    const size_t start = queries_.start(query), end = start + queries_.size(query);
    for (size_t row = start; row < end + kFloatsPerLine - 1; row += kFloatsPerLine) {
      const size_t at = std::min(row, end - 1);
      __builtin_prefetch(rows_.scores + at);
      __builtin_prefetch(rows_.scores + at + kFloatsPerLine / 2);
      __builtin_prefetch(rows_.utilities + at);
      __builtin_prefetch(out_.gradients + at, 1);
      __builtin_prefetch(out_.hessians + at, 1);
    }
  }

  // Puts each row at rank * kStep + lane, which goes in `slots`. Returns the spread of the scores.
  template <uint32_t kStep>
  float place(size_t query, const Columns columns, uint32_t lane, uint32_t* slots) {
    const size_t start = queries_.start(query), size = queries_.size(query);
    const double *const scores = rows_.scores + start, origin = scores[0], sigma = loss_.sigma;
    const float* const utilities = rows_.utilities + start;
    require_in_range(origin);
    const uint32_t* const ranks = rank_rows<simd::kLevel>({scores, size}, scratch_.order);
    for (size_t row = 0; row < size; ++row) {
      const uint32_t slot = slots[row] = ranks[row] * kStep + lane;
      columns.score[slot] = sigma * (scores[row] - origin);
      columns.utility[slot] = utilities[row];
    }
    return columns.score[lane] - columns.score[(size - 1) * kStep + lane];
  }

  void set_divisor(Ranking& ranking, Floats spreads) const {
    const auto by_distance = (loss_.normalize ? spreads : Floats(0)) != 0;
    ranking.divisor_base = xsimd::select(by_distance, Floats(0.01f), Floats(1));
    ranking.divisor_slope = xsimd::select(by_distance, Floats(1 / loss_.sigma), Floats(0));
  }

  Floats scale_for(Floats total_push) const {
    const Floats total = 2 * loss_.sigma * total_push;
    if (!xsimd::all(total < INFINITY)) throw std::overflow_error("the lambdas overflow float32");
    if (!loss_.normalize) return Floats(1);
    const Floats scale = xsimd::log1p(total) * std::numbers::log2e_v<float> / total;
    return xsimd::select(total > 1e-30f, scale, Floats(std::numbers::log2e_v<float>));
  }

  void write_back(size_t query, const Columns columns, const uint32_t* slots, float scale,
                  float loss) const {
    const Derivatives out = out_.from(queries_.start(query), query);
    const float gradient_scale = scale * loss_.sigma;
    const float hessian_scale = gradient_scale * loss_.sigma * loss_.hessian_scale;
    for (size_t row = 0, size = queries_.size(query); row < size; ++row) {
      out.gradients[row] = gradient_scale * columns.gradient[slots[row]];
      out.hessians[row] = hessian_scale * columns.hessian[slots[row]];
    }
    if (out.losses) *out.losses = scale * loss;
  }

  Queries queries_;
  LambdaRows rows_;
  size_t truncation_;
  PairLoss loss_;
  LambdaScratch& scratch_;
  Derivatives out_;
  Ranking options_{};
  Floats push_[kShortQuery]{}, curvature_[kShortQuery]{};
};

}  // namespace

template <simd::Level>
void query_lambdas(Queries queries, LambdaRows rows, Swap swap, size_t truncation, PairLoss loss,
                   LambdaScratch& scratch, Derivatives out) {
  Solver solver(queries, rows, swap, truncation, loss, scratch, out);
  const bool shares_tables = swap <= Swap::additive;
  const auto kind_of = [&](size_t query) {
    return shares_tables && queries.size(query) <= kShortQuery ? queries.size(query) : 0;
  };

  // A counting sort: first the queries that go alone, then the short ones by size.
  uint32_t starts[kShortQuery + 2]{};
  uint32_t* const sorted = room(scratch.by_size, queries.count());
  for (size_t query = 0; query < queries.count(); ++query) ++starts[kind_of(query) + 1];
  std::partial_sum(std::begin(starts), std::end(starts), starts);
  const size_t alone = starts[1] + (queries.count() - starts[1]) % kFloats;
  for (size_t query = 0; query < queries.count(); ++query) sorted[starts[kind_of(query)]++] = query;

  for (size_t at = 0; at < alone; ++at) solver.solve_alone(sorted[at]);
  for (size_t at = alone; at < queries.count(); at += kFloats) {
    solver.solve_together({sorted + at, queries.count() - at});
  }
}

template <simd::Level>
void listed_lambdas(std::span<const int64_t> rows, const float* weights, const double* scores,
                    PairLoss loss, Derivatives out) {
  constexpr size_t kPairsPerPoll = 1 << 16;
  const size_t count = rows.size() / 2;
  for (size_t first = 0; first < count; first += kFloats) {
    const size_t lanes = std::min<size_t>(kFloats, count - first);
    const int64_t* const pair = &rows[2 * first];
    float lead[kFloats]{}, weight[kFloats]{};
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
    float push[kFloats], curvature[kFloats], value[kFloats];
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
