// Steps of stochastic gradient descent on BPR-OPT: for a user u who prefers item i to item j,
// -log sigmoid(u . (i - j)) + regularization / 2 * (|u|^2 + |i|^2 + |j|^2).
#pragma once

#include <bit>
#include <vector>

#include "kernels/factors/matrices.hpp"
#include "runtime/random.hpp"
#include "simd/level.hpp"

namespace shortlist::factors {

inline constexpr size_t kMostCandidates = 256;

struct Pair {
  int32_t user, item;
};

struct Triple {
  int32_t user, better, worse;
};

struct Step {
  float rate;
  float regularization;
  bool moves_items = true;
};

// A hash set of pairs, kept at most a quarter full so that most look-ups end at their first slot.
class PairSet {
 public:
  void assign(std::span<const Pair> pairs) {
    slots_.assign(std::bit_ceil(4 * pairs.size() + 2), kEmpty);
    shift_ = 64 - std::countr_zero(slots_.size());
    for (const Pair pair : pairs) slots_[find(pair)] = std::bit_cast<uint64_t>(pair);
  }

  bool contains(Pair pair) const { return slots_[find(pair)] != kEmpty; }

 private:
  static constexpr uint64_t kEmpty = ~uint64_t{0};

  size_t find(Pair pair) const {
    const auto key = std::bit_cast<uint64_t>(pair);
    size_t slot = (key ^ key >> 23) * 0x9E3779B97F4A7C15 >> shift_;
    while (slots_[slot] != kEmpty && slots_[slot] != key) slot = (slot + 1) & (slots_.size() - 1);
    return slot;
  }

  std::vector<uint64_t> slots_;
  int shift_ = 0;
};

// The negative is the best-scored of `candidates` draws that is not among the user's `positives`.
struct Negatives {
  const PairSet& positives;
  std::span<const int32_t> pool;  // draws are uniform over it; over all items if it is empty
  size_t candidates;
};

// One step for each pair, in order. A pair for which no negative turns up is passed over.
// Returns the number of steps taken.
template <simd::Level>
size_t step_on_pairs(Factors users, Factors items, std::span<const Pair> pairs,
                     const Negatives& negatives, Step step, Random& random);

template <simd::Level>
void step_on_triples(Factors users, Factors items, std::span<const Triple> triples, Step step);

}  // namespace shortlist::factors
