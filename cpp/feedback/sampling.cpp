#include "feedback/sampling.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <vector>

#include "kernels/noise.hpp"
#include "runtime/parallel.hpp"

namespace shortlist::feedback {
namespace {

constexpr double kNanosecondsPerTask = 100e3;
constexpr size_t kShortPiece = 4096, kLongPiece = 16384;
constexpr size_t kShortRanking = 32;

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

  // How many remaining numbers are below this one.
  int64_t before(size_t number) const {
    int64_t count = 0;
    for (size_t node = number; node > 0; node &= node - 1) count += left_[node];
    return count;
  }

  void put_back(size_t number) {
    for (size_t node = number + 1; node + 1 < left_.size(); node += node & -node) ++left_[node];
  }

 private:
  std::vector<int64_t> left_;
};

// Turns each count of remaining items passed over into an item, in k^2 steps with no branch.
void resolve_short(std::span<int64_t> ranking) {
  for (size_t rank = ranking.size(); rank-- > 0;) {
    const int64_t taken = ranking[rank];
    for (int64_t& later : ranking.subspan(rank + 1)) later += later >= taken;
  }
}

// Noise is made a cache-sized piece at a time: of several short lists, or of part of a long one.
class GumbelSampler {
 public:
  // Draws one ranking of k from each of the lists that start at score `first`.
  void draw_short(const Scores& scores, size_t first, size_t length, size_t k, Random& random,
                  std::span<int64_t> rankings) {
    const size_t count = rankings.size() / k;
    double* const sums = sums_.room_for<double>(count * length);
    SHORTLIST_DISPATCH(add_gumbel_noise)(scores, first, random, {sums, count * length});
    for (size_t i = 0; i < count; ++i)
      select(sums + i * length, length, rankings.subspan(i * k, k));
  }

  // The best so far stand in front of each piece.
  void draw_long(const Scores& list, size_t piece, Random& random, std::span<int64_t> ranking) {
    const size_t k = ranking.size();
    double* const sums = sums_.room_for<double>(k + piece);
    for (size_t first = 0, kept = 0; first < list.size; first += piece, kept = k) {
      const size_t size = std::min(piece, list.size - first);
      SHORTLIST_DISPATCH(add_gumbel_noise)(list, first, random, {sums + kept, size});
      select(sums, kept + size, ranking);
      for (size_t i = 0; i < k; ++i) {
        const size_t at = ranking[i];
        ranking[i] = at < kept ? winners_[at].item : first + at - kept;
        next_.push_back({sums[at], ranking[i]});
      }
      winners_.swap(next_);
      next_.clear();
      for (size_t i = 0; i < k; ++i) sums[i] = winners_[i].sum;
    }
  }

 private:
  struct Winner {
    double sum;
    int64_t item;
  };

  void select(const double* sums, size_t count, std::span<int64_t> best) {
    SHORTLIST_DISPATCH(topk_row)(Scores::of(sums, count), true, best, selection_);
  }

  Scratch sums_;
  TopkScratch selection_;
  std::vector<Winner> winners_, next_;
};

}  // namespace

void sample_plackett_luce(const Scores& scores, size_t length, size_t k, uint64_t seed,
                          size_t threads, std::span<int64_t> rankings) {
  const size_t count = rankings.size() / k, piece = std::max(kLongPiece, 16 * k);
  std::vector<GumbelSampler> samplers(team_size(threads, (50.0 + length + 5 * k) * count));
  const auto draw = [&](size_t begin, size_t end, size_t worker) {
    Random random(seed, begin);
    const size_t first = begin * length % scores.size;
    const auto out = rankings.subspan(begin * k, (end - begin) * k);
    if (length <= piece) {
      samplers[worker].draw_short(scores, first, length, k, random, out);
    } else {
      samplers[worker].draw_long(scores.part(first, length), piece, random, out);
    }
  };
  parallel_for(count, kShortPiece / length, samplers.size(), draw);
}

// Kendall's distance is the sum, over ranks, of how many better items were passed over, and these
// counts are independent truncated geometric variables. This is repeated insertion seen from the
// ranks' side, which lets a draw stop after k.
void sample_mallows(double dispersion, size_t length, size_t k, uint64_t seed, size_t threads,
                    std::span<int64_t> rankings) {
  const size_t count = rankings.size() / k;
  const double cost = 15.0 * k;
  threads = team_size(threads, cost * count);
  std::vector<Remaining> remaining(threads, Remaining(k > kShortRanking ? length : 0));
  std::vector<double> mass(k);
  for (size_t rank = 0; rank < k; ++rank) mass[rank] = std::expm1(-dispersion * (length - rank));
  parallel_for(count, kNanosecondsPerTask / cost, threads, [&](size_t begin, size_t end, size_t w) {
    for (size_t draw = begin; draw < end; ++draw) {
      Random random(seed, draw);
      const auto ranking = rankings.subspan(draw * k, k);
      for (size_t rank = 0; rank < k; ++rank) {
        const double u = random.uniform(), left = length - rank, x = u * mass[rank];
        // log1p takes three times as long as log, and matters only where the mass is slight.
        const double logarithm = mass[rank] > -1e-3 ? std::log1p(x) : std::log(1 + x);
        ranking[rank] = std::min(dispersion > 0 ? -logarithm / dispersion : u * left, left - 1);
      }
      if (k <= kShortRanking) {
        resolve_short(ranking);
        continue;
      }
      for (int64_t& item : ranking) item = remaining[w].take(item);
      for (const int64_t item : ranking) remaining[w].put_back(item);
    }
  });
}

// An item passes over all the lower ones, but for those that are ranked already.
void items_passed_over(std::span<const int64_t> rankings, size_t k, std::span<double> distances) {
  const bool is_long = k > kShortRanking && !rankings.empty();
  Remaining remaining(is_long ? *std::ranges::max_element(rankings) + 1 : 0);
  for (size_t page = 0; page < distances.size(); ++page) {
    const auto ranking = rankings.subspan(page * k, k);
    int64_t passed = 0;
    for (size_t rank = 0; rank < k; ++rank) {
      const int64_t item = ranking[rank];
      if (is_long) {
        const int64_t skipped = remaining.before(item);
        remaining.take(skipped);
        passed += skipped;
      } else {
        passed += item;
        for (const int64_t earlier : ranking.first(rank)) passed -= earlier < item;
      }
    }
    for (size_t rank = 0; is_long && rank < k; ++rank) remaining.put_back(ranking[rank]);
    distances[page] = passed;
  }
}

}  // namespace shortlist::feedback
