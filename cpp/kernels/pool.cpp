#include "kernels/pool.hpp"

#include <bit>
#include <limits>
#include <numeric>

#include "simd/lanes.hpp"

namespace shortlist {
namespace {

using simd::Floats;
using simd::Ints;
using simd::kLanes;

constexpr float kInfinity = std::numeric_limits<float>::infinity();

uint32_t lanes_left(size_t count, size_t at) { return (1u << std::min(kLanes, count - at)) - 1; }

Floats load_padded(std::span<const float> costs, size_t at, float padding) {
  const Ints left(std::min(kLanes, costs.size() - at));
  return xsimd::select(xsimd::batch_bool_cast<float>(simd::lane_numbers() < left),
                       simd::load(costs.data() + at), Floats(padding));
}

// The k-th lowest cost is the highest that fewer than k costs are below.
float kth_by_counting(std::span<const float> costs, size_t k) {
  Floats highest(-kInfinity);
  for (size_t at = 0; at < costs.size(); at += kLanes) {
    const Floats mine = load_padded(costs, at, -kInfinity);
    Ints below(0), other(0);
    for (const float cost : costs) {
      below = xsimd::incr_if(below, xsimd::batch_bool_cast<int32_t>(cost < mine));
      std::swap(below, other);
    }
    const auto within = xsimd::batch_bool_cast<float>(below + other < static_cast<int32_t>(k));
    highest = xsimd::max(highest, xsimd::select(within, mine, highest));
  }
  return xsimd::reduce_max(highest);
}

// The lowest and the highest of the costs that lie above `low` and not above `high`.
std::pair<float, float> extremes_between(std::span<const float> costs, float low, float high) {
  Floats lows(kInfinity), highs(-kInfinity);
  for (size_t at = 0; at < costs.size(); at += kLanes) {
    const Floats cost = simd::load(&costs[std::min(at, costs.size() - kLanes)]);
    lows = xsimd::select(cost > low, xsimd::min(lows, cost), lows);
    highs = xsimd::select(cost <= high, xsimd::max(highs, cost), highs);
  }
  return {xsimd::reduce_min(lows), xsimd::reduce_max(highs)};
}

// Halfway by the count of floats between the two, rather than by value.
float middle_float(float low, float high) {
  const auto order = [](int32_t bits) { return bits < 0 ? bits ^ INT32_MAX : bits; };
  return std::bit_cast<float>(order(
      std::midpoint(order(std::bit_cast<int32_t>(low)), order(std::bit_cast<int32_t>(high)))));
}

}  // namespace

template <simd::Level>
size_t count_at_most(std::span<const float> costs, float limit) {
  size_t count = 0, at = 0;
  for (; at + kLanes <= costs.size(); at += kLanes) {
    count += std::popcount((simd::load(costs.data() + at) <= limit).mask());
  }
  if (at == costs.size()) return count;
  return count + std::popcount((simd::load(costs.data() + at) <= limit).mask() &
                               lanes_left(costs.size(), at));
}

template <simd::Level Level>
float find_bar(std::span<const float> costs, size_t k, size_t slack) {
  if (costs.size() <= 3 * kLanes) return kth_by_counting(costs, k);
  Floats lows = load_padded(costs, costs.size() - kLanes, 0), highs = lows;
  for (size_t at = 0; at + kLanes < costs.size(); at += kLanes) {
    lows = xsimd::min(lows, simd::load(costs.data() + at));
    highs = xsimd::max(highs, simd::load(costs.data() + at));
  }
  float low = xsimd::reduce_min(lows), high = xsimd::reduce_max(highs);
  // Halving by value is quicker, but could take hundreds of steps among outliers.
  constexpr int kStepsByValue = 16;
  for (int step = 0; step < kStepsByValue + 33; ++step) {
    const float bar = step < kStepsByValue ? 0.5f * (low + high) : middle_float(low, high);
    const size_t count = count_at_most<Level>(costs, bar);
    if (count - k <= slack) return bar;
    low = count < k ? bar : low;
    high = count < k ? high : bar;
    // Where many costs tie there may be no such bar, and all that lie between the ends are equal.
    if (step % 8 == 7) {
      if (count_at_most<Level>(costs, low) >= k) return low;
      const auto [lowest, highest] = extremes_between(costs, low, high);
      if (lowest == highest) return highest;
    }
  }
  return high;
}

template <simd::Level>
Split split_at(std::span<float> costs, uint32_t* items, float bar, float limit, uint32_t* taken) {
  Split split{0, 0};
  for (size_t at = 0; at < costs.size(); at += kLanes) {
    const Floats cost = simd::load(costs.data() + at);
    const auto item = simd::load(items + at);
    const uint32_t possible = (cost <= limit).mask() & lanes_left(costs.size(), at);
    const uint32_t take = (cost <= bar).mask() & possible, keep = possible ^ take;
    simd::store_compressed(taken + split.taken, item, take);
    simd::store_compressed(costs.data() + split.kept, cost, keep);
    simd::store_compressed(items + split.kept, item, keep);
    split.taken += std::popcount(take);
    split.kept += std::popcount(keep);
  }
  return split;
}

template <simd::Level>
size_t keep_possible(Bounds rows, size_t count, float limit) {
  size_t kept = 0;
  for (size_t at = 0; at < count; at += kLanes) {
    const Floats lower = simd::load(rows.lower + at);
    const uint32_t mask = (lower <= limit).mask() & lanes_left(count, at);
    simd::store_compressed(rows.lower + kept, lower, mask);
    simd::store_compressed(rows.upper + kept, simd::load(rows.upper + at), mask);
    simd::store_compressed(rows.slots + kept, simd::load(rows.slots + at), mask);
    kept += std::popcount(mask);
  }
  return kept;
}

SHORTLIST_INSTANTIATE(count_at_most);
SHORTLIST_INSTANTIATE(find_bar);
SHORTLIST_INSTANTIATE(split_at);
SHORTLIST_INSTANTIATE(keep_possible);

}  // namespace shortlist
