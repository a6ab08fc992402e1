// A row's rank is the number of rows that beat it, which vectors count with no branch. Long lists
// are first dealt into buckets by value, so that each row is compared with its neighbours alone.
#include "kernels/ranking/order.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "rank/queries.hpp"
#include "simd/narrow.hpp"

namespace shortlist::rank {
namespace {

using Doubles = simd::Vector<double>;
using Counts = simd::Vector<int64_t>;
constexpr size_t kWidth = Doubles::size;

// The most rows for which comparing all with all is quicker than dealing them into buckets.
constexpr size_t kShortList = (simd::kLanes == 8 ? 24 : 14) * simd::kLanes;
// A bucket with more rows than this is split again.
constexpr size_t kMostCounted = 4 * kWidth + 16;

// Stores how many keys exceed each of kVectors vectors of them, and returns the sums by lane.
template <size_t kVectors>
simd::Ints count_greater(std::span<const float> keys, size_t at, uint32_t* ranks) {
  simd::Floats own[kVectors];
  simd::Ints counts[kVectors], sums(0);
  for (size_t v = 0; v < kVectors; ++v) {
    own[v] = simd::load(keys.data() + at + v * simd::kLanes);
    counts[v] = 0;
  }
  for (const float key : keys) {
    for (size_t v = 0; v < kVectors; ++v) {
      counts[v] = xsimd::incr_if(counts[v], xsimd::batch_bool_cast<int32_t>(key > own[v]));
    }
  }
  for (size_t v = 0; v < kVectors; ++v, at += simd::kLanes) {
    xsimd::bitwise_cast<uint32_t>(counts[v]).store_unaligned(ranks + at);
    const auto inside = simd::lane_numbers() < static_cast<int32_t>(keys.size() - at);
    sums += xsimd::select(inside, counts[v], simd::Ints(0));
  }
  return sums;
}

// Counts in float32, which keeps the order but may merge scores. Returns false if it did, or on
// NaN.
bool rank_short_list(std::span<const double> scores, uint32_t* ranks) {
  constexpr size_t kLanes = simd::kLanes;
  const size_t size = scores.size();
  alignas(64) float keys[kShortList];
  for (size_t at = 0; at < size; at += kLanes) {
    simd::narrowed(simd::load(&scores[at]), simd::load(&scores[at] + kWidth))
        .store_aligned(keys + at);
  }
  simd::Ints sums(0);
  size_t at = 0;
  for (; at + 3 * kLanes < size; at += 4 * kLanes)
    sums += count_greater<4>({keys, size}, at, ranks);
  for (; at + kLanes < size; at += 2 * kLanes) sums += count_greater<2>({keys, size}, at, ranks);
  if (at < size) sums += count_greater<1>({keys, size}, at, ranks);
  if (2 * static_cast<size_t>(xsimd::reduce_add(sums)) == size * (size - 1)) return true;

  // Some pair is unordered. Equal keys have one count, from which their rows now take turns.
  uint8_t taken[kShortList]{};
  double tied_score[kShortList];
  for (size_t row = 0; row < size; ++row) tied_score[ranks[row]] = scores[row];
  bool are_true_ties = true;
  for (size_t row = 0; row < size; ++row) {
    are_true_ties &= tied_score[ranks[row]] == scores[row];
    ranks[row] += taken[ranks[row]]++;
  }
  return are_true_ties;
}

// For keys[at] and the vector's worth after it: how many of keys[begin, end) precede each.
[[gnu::always_inline]] inline std::array<int64_t, kWidth> count_ahead(const double* keys,
                                                                      size_t begin, size_t at,
                                                                      size_t end) {
  static constexpr double kLaneNumbers[8]{0, 1, 2, 3, 4, 5, 6, 7};
  const Doubles own = simd::load(keys + at), lanes = simd::load(kLaneNumbers);
  const auto tally = [](Counts& counts, auto ahead) {
    counts = xsimd::incr_if(counts, xsimd::batch_bool_cast<int64_t>(ahead));
  };
  Counts before(0), among(0), after(0);
  for (size_t other = begin; other < at; ++other) tally(before, Doubles(keys[other]) >= own);
  for (size_t lane = 0; lane < std::min(kWidth, end - at); ++lane) {
    const Doubles key(keys[at + lane]);
    tally(among, (key > own) | ((key == own) & (lanes > Doubles(kLaneNumbers[lane]))));
  }
  for (size_t other = at + kWidth; other < end; ++other) tally(after, Doubles(keys[other]) > own);
  std::array<int64_t, kWidth> counts;
  (before + among + after).store_unaligned(counts.data());
  return counts;
}

bool has_nan(std::span<const double> keys) {
  uint64_t found = 0;
  for (size_t at = 0; at < keys.size(); at += kWidth) {
    const uint64_t inside = (uint64_t{1} << std::min(kWidth, keys.size() - at)) - 1;
    found |= xsimd::isnan(simd::load(&keys[at])).mask() & inside;
  }
  return found != 0;
}

// The least and greatest of at least kWidth keys.
std::pair<double, double> extremes(std::span<const double> keys) {
  Doubles low = simd::load(&keys[keys.size() - kWidth]), high = low;
  for (size_t at = 0; at + kWidth < keys.size(); at += kWidth) {
    low = xsimd::min(low, simd::load(&keys[at]));
    high = xsimd::max(high, simd::load(&keys[at]));
  }
  return {xsimd::reduce_min(low), xsimd::reduce_max(high)};
}

// Rows that take the ranks from `first_rank` on. No `rows` stands for 0, 1, 2, ...
struct Stretch {
  std::span<const double> keys;
  const uint32_t* rows;
  uint32_t first_rank;

  uint32_t row(size_t at) const { return rows ? rows[at] : at; }
};

// For what buckets cannot split: NaN, infinities, and keys crowded at many scales.
void rank_by_comparison(Stretch stretch, OrderScratch& scratch) {
  const std::span sorted(room(scratch.sorted, stretch.keys.size()), stretch.keys.size());
  std::iota(sorted.begin(), sorted.end(), 0);
  std::ranges::stable_sort(sorted, [keys = stretch.keys](uint32_t a, uint32_t b) {
    return keys[a] > keys[b] || (std::isnan(keys[b]) && !std::isnan(keys[a]));
  });
  for (size_t at = 0; at < sorted.size(); ++at) {
    scratch.ranks[stretch.row(sorted[at])] = stretch.first_rank + at;
  }
}

void rank_by_buckets(Stretch stretch, size_t level, OrderScratch& scratch) {
  const size_t size = stretch.keys.size(), buckets = size / 2;
  uint32_t* const ranks = scratch.ranks.data();
  const auto [low, high] = extremes(stretch.keys);
  if (low == high) {
    for (size_t at = 0; at < size; ++at) ranks[stretch.row(at)] = stretch.first_rank + at;
    return;
  }
  const double scale = (buckets - 0.5) / (high - low);
  if (level == scratch.levels.size() || !std::isnormal(scale)) {
    return rank_by_comparison(stretch, scratch);
  }
  const auto bucket_of = [scale, top = high](double key) {
    return static_cast<int32_t>((top - key) * scale);
  };

  // A stable counting sort, after which bucket b lies from bounds[b] up to bounds[b + 1].
  OrderScratch::Buckets& space = scratch.levels[level];
  double* const keys = room(space.keys, size);
  uint32_t* const rows = room(space.rows, size);
  uint32_t* const of_row = room(space.of_row, size);
  uint32_t* const bounds = room(space.bounds, buckets + 2);
  std::fill_n(bounds, buckets + 2, 0);
  std::ranges::transform(stretch.keys, of_row, bucket_of);
  for (size_t at = 0; at < size; ++at) ++bounds[of_row[at] + 2];
  std::partial_sum(bounds, bounds + buckets + 2, bounds);
  for (size_t at = 0; at < size; ++at) {
    const uint32_t slot = bounds[of_row[at] + 1]++;
    keys[slot] = stretch.keys[at];
    rows[slot] = stretch.row(at);
  }

  for (size_t at = 0; at < size;) {
    const uint32_t* const first = bounds + bucket_of(keys[at]);
    if (const size_t crowd = first[1] - first[0]; crowd > kMostCounted) {
      const uint32_t first_rank = stretch.first_rank + at;
      rank_by_buckets({{keys + at, crowd}, rows + at, first_rank}, level + 1, scratch);
      at += crowd;
      continue;
    }
    const uint32_t* const last = bounds + bucket_of(keys[std::min(at + kWidth, size) - 1]);
    const size_t end = last[1] - last[0] > kMostCounted ? last[0] : last[1];
    const auto counts = count_ahead(keys, first[0], at, end);
    const uint32_t first_rank = stretch.first_rank + first[0];
    const auto assign = [&](size_t lanes) {
      for (size_t lane = 0; lane < lanes; ++lane)
        ranks[rows[at + lane]] = first_rank + counts[lane];
      at += lanes;
    };
    // With a branch here, the next step need not wait for `end`.
    if (at + kWidth <= end) [[likely]] {
      assign(kWidth);
    } else {
      assign(end - at);
    }
  }
}

}  // namespace

template <simd::Level>
const uint32_t* rank_rows(std::span<const double> scores, OrderScratch& scratch) {
  uint32_t* const ranks = room(scratch.ranks, scores.size());
  if (scores.size() <= kShortList && rank_short_list(scores, ranks)) return ranks;
  if (scores.size() < kWidth || has_nan(scores)) {
    rank_by_comparison({scores, nullptr, 0}, scratch);
  } else {
    rank_by_buckets({scores, nullptr, 0}, 0, scratch);
  }
  return ranks;
}

SHORTLIST_INSTANTIATE(rank_rows);

}  // namespace shortlist::rank
