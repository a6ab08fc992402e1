#include "recommend/algebra.hpp"

#include <algorithm>
#include <vector>

#include "kernels/factors/products.hpp"
#include "runtime/parallel.hpp"

namespace shortlist::factors {
namespace {

constexpr double kNanosecondsPerProduct = 0.05;
constexpr double kNanosecondsPerTask = 100e3;
constexpr size_t kMostPartialGrams = 16;

// Shares out the rows of a job of `products` multiplications.
void for_rows(size_t rows, double products, size_t threads, const RangeTask& task) {
  const double nanoseconds = products * kNanosecondsPerProduct + 1;
  const double grain = std::clamp<double>(rows * kNanosecondsPerTask / nanoseconds, kTeam, 1024);
  parallel_for(rows, static_cast<size_t>(grain), team_size(threads, nanoseconds), task);
}

}  // namespace

void solve(const LeastSquares& problem, Factors solved, size_t threads) {
  const size_t width = solved.width;
  const double terms =
      2.0 * problem.pattern.columns.size() + solved.rows * (problem.gram ? width : 8);
  for_rows(solved.rows, terms * width * (problem.steps + 2), threads,
           [&](size_t begin, size_t end, size_t) {
             OwnedFactors scratch;
             SHORTLIST_DISPATCH(solve_rows)(problem, solved, begin, end,
                                            scratch.resize(kScratchRows, width));
           });
}

void multiply_at(Pattern pattern, Factors left, Factors right, float* out, size_t threads) {
  for_rows(pattern.rows(), 2.0 * pattern.columns.size() * left.width, threads,
           [&](size_t begin, size_t end, size_t) {
             SHORTLIST_DISPATCH(sampled_product)(pattern, left, right, out, begin, end);
           });
}

void add_product(Pattern pattern, const float* values, Factors dense, Factors out, size_t threads) {
  for_rows(pattern.rows(), 2.0 * pattern.columns.size() * dense.width, threads,
           [&](size_t begin, size_t end, size_t) {
             SHORTLIST_DISPATCH(add_sparse_product)(pattern, values, dense, out, begin, end);
           });
}

void gram(Factors matrix, Factors out, size_t threads) {
  // The parts are fixed by the matrix and summed in order, so threads do not change the rounding.
  const size_t width = matrix.width, size = width * width;
  const size_t grain = std::max(matrix.rows / kMostPartialGrams + 1, 4 * width);
  OwnedFactors storage;
  const Factors parts = storage.resize(matrix.rows / grain + 1, size);
  parallel_for(matrix.rows, grain,
               team_size(threads, matrix.rows * size * kNanosecondsPerProduct / 4),
               [&](size_t begin, size_t end, size_t) {
                 SHORTLIST_DISPATCH(add_gram)(matrix, parts[begin / grain], begin, end);
               });
  for (size_t row = 0; row < width; ++row) {
    for (size_t column = 0; column <= row; ++column) {
      double sum = 0;
      for (size_t part = 0; part < parts.rows; ++part) sum += parts[part][row * width + column];
      out[row][column] = out[column][row] = static_cast<float>(sum);
    }
  }
}

}  // namespace shortlist::factors
