// The loops run over flat blocks of rows, with a sum for each cell of a block. So the compiler
// vectorises them at any number of ranks, and every level adds in the same order.
#include "kernels/feedback/weighing.hpp"

#include <algorithm>
#include <numeric>
#include <vector>

#include "simd/vector.hpp"

namespace shortlist {

template <simd::Level>
void weigh_rewards(const WeightedLog& log, bool normalise, double* rows, double* sums) {
  const size_t ranks = log.ranks, size = log.rewards.size();
  const size_t block = std::min((256 / ranks + 1) * ranks, size);
  std::vector<double> space(4 * block);
  double *const terms = space.data(), *const totals = terms + block;
  double *const weights = totals + block, *const squares = weights + block;
  const auto for_each_block = [&](auto term_of) {
    for (size_t first = 0; first < size; first += block) {
      const size_t count = std::min(block, size - first);
      const double *target = log.target + first, *logged = log.logged + first, cap = log.cap;
      const double* const rewards = &log.rewards[first];
      double* const out = ranks == 1 ? rows + first : terms;
#pragma GCC ivdep
      for (size_t i = 0; i < count; ++i) {
        const double ratio = target[i] / logged[i];
        out[i] = term_of(i, ratio < cap ? ratio : cap, rewards[i]);
      }
      for (size_t at = 0, row = first / ranks; ranks > 1 && at < count; at += ranks) {
        rows[row++] = std::reduce(terms + at, terms + at + ranks);
      }
    }
  };
  for_each_block([=](size_t i, double weight, double reward) {
    totals[i] += weight * reward;
    weights[i] += weight;
    squares[i] += weight * weight;
    return weight * reward;
  });

  double *const means = totals, *const scales = weights;  // each takes the place of its sums
  for (size_t rank = 0; rank < ranks; ++rank) {
    double total = 0, weight = 0, square = 0;
    for (size_t i = rank; i < block; i += ranks) {
      total += totals[i];
      weight += weights[i];
      square += squares[i];
    }
    const double scale = size / ranks / weight, mean = total / weight;
    sums[rank] = normalise ? total * scale : total;
    sums[ranks + rank] = square > 0 ? weight * weight / square : 0;
    for (size_t i = rank; normalise && i < block; i += ranks) means[i] = mean, scales[i] = scale;
  }
  if (!normalise) return;
  for_each_block([=](size_t i, double weight, double reward) {
    return means[i] + weight * scales[i] * (reward - means[i]);
  });
}

SHORTLIST_INSTANTIATE(weigh_rewards);

}  // namespace shortlist
