#include "feedback/sampling.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <vector>

#include "kernels/feedback/gumbel.hpp"
#include "runtime/parallel.hpp"

namespace shortlist::feedback {
namespace {

constexpr double kNanosecondsPerTask = 100e3;

// The numbers 0, 1, 2, ..., as a Fenwick tree of how many are left.
class Remaining {
 public:
  explicit Remaining(size_t count) : left_(std::bit_ceil(count) + 1) {
    for (size_t node = 1; node < left_.size(); ++node) left_[node] = node & -node;
  }

  // Removes and returns the number that has `skipped` remaining ones before it.
  size_t take(int64_t skipped) {
    size_t number = 0;
    for (size_t step = (left_.size() - 1) / 2; step > 0; step /= 2) {
      int64_t& left = left_[number + step];
      const bool beyond = left <= skipped;
      skipped -= beyond * left;
      left -= !beyond;
      number += beyond * step;
    }
    return number;
  }

  void put_back(size_t number) {
    for (size_t node = number + 1; node + 1 < left_.size(); node += node & -node) ++left_[node];
  }

 private:
  std::vector<int64_t> left_;
};

}  // namespace

void sample_plackett_luce(const Scores& scores, size_t length, size_t k, uint64_t seed,
                          size_t threads, std::span<int64_t> rankings) {
  struct Memory {
    Scratch sums;
    TopkScratch selection;
  };
  const size_t count = rankings.size() / k, lists = scores.size / length;
  const double cost = 100 + length + 5 * k;
  threads = team_size(threads, cost * count);
  std::vector<Memory> memory(threads);
  const auto add_noise = SHORTLIST_DISPATCH(add_gumbel_noise);
  const auto select = SHORTLIST_DISPATCH(topk_row);
  parallel_for(count, kNanosecondsPerTask / cost, threads, [&](size_t begin, size_t end, size_t w) {
    double* const sums = memory[w].sums.room_for<double>(length);
    for (size_t draw = begin; draw < end; ++draw) {
      add_noise(scores.part(draw % lists * length, length), Random(seed, draw), sums);
      select(Scores::of(sums, length), true, rankings.subspan(draw * k, k), memory[w].selection);
    }
  });
}

// Kendall's distance is the sum, over ranks, of how many better items were passed over, and these
// counts are independent truncated geometric variables. This is repeated insertion seen from the
// ranks' side, which lets a draw stop after k.
void sample_mallows(double dispersion, size_t length, size_t k, uint64_t seed, size_t threads,
                    std::span<int64_t> rankings) {
  const size_t count = rankings.size() / k;
  const double cost = 50.0 * k;
  threads = team_size(threads, cost * count);
  std::vector<Remaining> remaining(threads, Remaining(length));
  std::vector<double> mass(k);
  for (size_t rank = 0; rank < k; ++rank) mass[rank] = std::expm1(-dispersion * (length - rank));
  parallel_for(count, kNanosecondsPerTask / cost, threads, [&](size_t begin, size_t end, size_t w) {
    for (size_t draw = begin; draw < end; ++draw) {
      Random random(seed, draw);
      const auto ranking = rankings.subspan(draw * k, k);
      for (size_t rank = 0; rank < k; ++rank) {
        const double u = random.uniform(), left = length - rank;
        const double skipped = dispersion > 0 ? -std::log1p(u * mass[rank]) / dispersion : u * left;
        ranking[rank] = remaining[w].take(std::min(skipped, left - 1));
      }
      for (const int64_t item : ranking) remaining[w].put_back(item);
    }
  });
}

}  // namespace shortlist::feedback
