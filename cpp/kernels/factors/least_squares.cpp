#include "kernels/factors/least_squares.hpp"

#include <utility>

#include "kernels/factors/rows.hpp"

namespace shortlist::factors {
namespace {

// About so much of the fixed rows can wait in L2 from one step to the next.
constexpr size_t kCachedBytes = 256 << 10;
// Of the squared residual: below this, float32 rounding is all that is left.
constexpr float kConverged = 1e-12f;

// One row's conjugate gradients. `product` is to become the system's matrix times `direction`.
struct Descent {
  float *x, *ridge, *residual, *direction, *product;
  size_t first, last;  // its entries
  float size, enough;
  bool active;
};

// Adds gram * direction to each product, in columns from `at` on, while kVectors vectors fit.
template <size_t kVectors>
size_t add_gram_columns(const float* gram, size_t at, size_t width, const Descent* team) {
  for (; at + kVectors * kLanes <= width; at += kVectors * kLanes) {
    Floats sums[kTeam][kVectors];
    for (size_t t = 0; t < kTeam; ++t) {
      for (size_t v = 0; v < kVectors; ++v) sums[t][v] = load(team[t].product + at + v * kLanes);
    }
    for (size_t i = 0; i < width; ++i) {
      for (size_t v = 0; v < kVectors; ++v) {
        const Floats part = load(gram + i * width + at + v * kLanes);
        for (size_t t = 0; t < kTeam; ++t) {
          sums[t][v] = fma(Floats(team[t].direction[i]), part, sums[t][v]);
        }
      }
    }
    for (size_t t = 0; t < kTeam; ++t) {
      for (size_t v = 0; v < kVectors; ++v) {
        sums[t][v].store_unaligned(team[t].product + at + v * kLanes);
      }
    }
  }
  return at;
}

// Solves kTeam rows in step, so that each reading of the Gram matrix serves them all.
class TeamSolver {
 public:
  TeamSolver(const LeastSquares& problem, Factors scratch)
      : problem_(problem), width_(scratch.width), cached_(kCachedBytes / sizeof(float) / width_) {
    for (size_t t = 0; t < kTeam; ++t) {
      team_[t] = {};
      team_[t].ridge = scratch[4 * t], team_[t].residual = scratch[4 * t + 1];
      team_[t].direction = scratch[4 * t + 2], team_[t].product = scratch[4 * t + 3];
    }
  }

  void solve(Factors solved, size_t begin, size_t end) {
    const auto starts = problem_.pattern.starts;
    const std::span members(team_, end - begin);
    for (size_t row = begin; row < end; ++row) {
      start(members[row - begin], solved[row], starts[row], starts[row + 1]);
    }
    const size_t entries = starts[end] - starts[begin];
    fits_cache_ = entries <= cached_;
    fetched_ = std::max<size_t>(fetched_, starts[begin]);
    // The next team's rows are fetched a few at a time, while the arithmetic of this one goes on.
    fetch_limit_ =
        std::min<size_t>(starts[std::min(end + kTeam, starts.size() - 1)], starts[end] + cached_);
    pace_ = (fetch_limit_ - starts[end]) / ((entries / kChunk + kTeam) * kUsualPasses) + 1;

    multiply(members, problem_.targets);
    for (Descent& row : members) {
      std::copy_n(row.product, width_, row.residual);  // it is kept negated
      row.size = residual_size(row);
      row.enough = row.size * kConverged;
      turn(row, 0);
    }
    for (size_t step = 0; step < problem_.steps; ++step) {
      if (std::ranges::none_of(members, &Descent::active)) break;
      multiply(members, nullptr);
      for (Descent& row : members) {
        if (row.active) advance(row);
      }
    }
  }

 private:
  static constexpr size_t kUsualPasses = 4;

  void start(Descent& row, float* x, size_t first, size_t last) const {
    row.x = x, row.first = first, row.last = last, row.active = true;
    const Floats count(static_cast<float>(last - first));
    for (size_t at = 0; at < width_; at += kLanes) {
      fma(count, load(problem_.penalty_per_entry + at), load(problem_.penalty + at))
          .store_unaligned(row.ridge + at);
      load(x + at).store_unaligned(row.direction + at);
    }
  }

  // Sets each product; less the right-hand side if `targets` is given.
  void multiply(std::span<Descent> members, const float* targets) {
    for (const Descent& row : members) {
      for (size_t at = 0; at < width_; at += kLanes) {
        (load(row.ridge + at) * load(row.direction + at)).store_unaligned(row.product + at);
      }
    }
    if (const float* gram = problem_.gram) {
      size_t at = add_gram_columns<simd::kRegisters / 8>(gram, 0, width_, team_);
      at = add_gram_columns<2>(gram, at, width_, team_);
      add_gram_columns<1>(gram, at, width_, team_);
    }
    for (const Descent& row : members) {
      for (size_t entry = row.first; row.active && entry < row.last; entry += kChunk) {
        const auto chunk =
            problem_.pattern.columns.subspan(entry, std::min(kChunk, row.last - entry));
        prefetch_beyond(entry);
        float shares[kChunk];
        dots(row.direction, problem_.fixed, chunk, shares);
        for (size_t i = 0; i < chunk.size(); ++i) {
          if (problem_.weights) shares[i] *= problem_.weights[entry + i];
          if (targets) shares[i] -= targets[entry + i];
        }
        add_rows(row.product, problem_.fixed, chunk, shares);
      }
    }
  }

  void prefetch_beyond(size_t entry) {
    // Rows too many to stay in the cache are fetched anew in every pass, just ahead of their use.
    if (!fits_cache_) fetched_ = entry + 2 * kChunk;
    const size_t wanted = std::max(fetched_ + (fits_cache_ ? pace_ : 0), entry + 3 * kChunk);
    for (; fetched_ < std::min(wanted, fetch_limit_); ++fetched_) {
      prefetch(problem_.fixed[problem_.pattern.columns[fetched_]], width_);
    }
  }

  void advance(Descent& row) const {
    const float curvature = dot(row.direction, row.product, width_);
    row.active = curvature > 0;
    if (!row.active) return;
    const Floats length(row.size / curvature);
    for (size_t at = 0; at < width_; at += kLanes) {
      fma(length, load(row.direction + at), load(row.x + at)).store_unaligned(row.x + at);
      fma(length, load(row.product + at), load(row.residual + at))
          .store_unaligned(row.residual + at);
    }
    const float before = std::exchange(row.size, residual_size(row));
    turn(row, row.size / before);
  }

  float residual_size(const Descent& row) const {
    Floats sum(0);
    for (size_t at = 0; at < width_; at += kLanes) {
      const Floats part = load(row.residual + at);
      sum = fma(part * load(problem_.mobility + at), part, sum);
    }
    return reduce_add(sum);
  }

  void turn(Descent& row, float momentum) const {
    row.active = row.size > row.enough;
    for (size_t at = 0; at < width_; at += kLanes) {
      const Floats carried = momentum * load(row.direction + at);
      fnma(load(problem_.mobility + at), load(row.residual + at), carried)
          .store_unaligned(row.direction + at);
    }
  }

  const LeastSquares& problem_;
  const size_t width_, cached_;
  Descent team_[kTeam];
  bool fits_cache_ = true;
  size_t fetched_ = 0, fetch_limit_ = 0, pace_ = 0;
};

}  // namespace

template <simd::Level>
void solve_rows(const LeastSquares& problem, Factors solved, size_t begin, size_t end,
                Factors scratch) {
  TeamSolver solver(problem, scratch);
  for (size_t row = begin; row < end; row += kTeam) {
    solver.solve(solved, row, std::min(row + kTeam, end));
  }
}

SHORTLIST_INSTANTIATE(solve_rows);

}  // namespace shortlist::factors
