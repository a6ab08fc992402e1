#include "kernels/feedback/ridge.hpp"

#include <algorithm>
#include <cmath>

#include "simd/lanes.hpp"

namespace shortlist {
namespace {

using Doubles = simd::Vector<double>;
constexpr size_t kWidth = Doubles::size;
constexpr size_t kCandidates = 2 * kWidth, kStepRows = simd::kRegisters / 4;
constexpr size_t kMostAbsorbed = simd::kRegisters * 3 / 8;

// One Householder reflection for each column folds kRows observations into the triangle.
// `rest` holds them in rows of `stride`, and `upper` is room for one more. Both are padded.
template <size_t kRows>
void absorb(RidgeFactor factor, double* rest, size_t count, size_t stride, double* upper) {
  if constexpr (kRows > 1) {
    if (count <= kRows / 2) return absorb<kRows / 2>(factor, rest, count, stride, upper);
  }
  const size_t columns = factor.dimensions + 1;
  for (size_t j = 0; j < factor.dimensions; ++j) {
    double* const row = factor.row(j);
    double column[kRows], squares = 0;
    for (size_t r = 0; r < kRows; ++r) {
      column[r] = rest[r * stride + j];
      squares += column[r] * column[r];
    }
    if (squares == 0) continue;
    const double pivot = row[j], length = std::sqrt(pivot * pivot + squares);
    const double inverse = 1 / length, share = 1 / (pivot + length);
    std::copy(row + j, row + columns, upper + j);
    // Whole aligned vectors are taken, so lanes before column j + 1 get values that nobody reads.
    for (size_t at = (j + 1) / kWidth * kWidth; at < columns; at += kWidth) {
      const Doubles old = simd::load(upper + at);
      Doubles parts[kRows], sum = old * pivot;
      for (size_t r = 0; r < kRows; ++r) {
        parts[r] = simd::load(rest + r * stride + at);
        sum = xsimd::fma(Doubles(column[r]), parts[r], sum);
      }
      const Doubles updated = sum * inverse, step = (old + updated) * share;
      updated.store_aligned(upper + at);
      for (size_t r = 0; r < kRows; ++r) {
        xsimd::fnma(Doubles(column[r]), step, parts[r]).store_aligned(rest + r * stride + at);
      }
    }
    row[j] = length;
    std::copy(upper + j + 1, upper + columns, row + j + 1);
  }
}

// Forward substitution for kRows unknowns from `first` on, with a candidate in each lane. The last
// of `rest`, which lies under the column m, gathers minus the estimates.
template <size_t kRows>
void substitute(RidgeFactor factor, size_t first, Doubles (*rest)[2], Doubles* variances) {
  Doubles solved[kRows][2];
  const auto eliminate = [&](size_t i, size_t known, size_t half) {
    Doubles value = rest[i][half];
    for (size_t r = 0; r < known; ++r) {
      value = xsimd::fnma(Doubles(factor.row(first + r)[i]), solved[r][half], value);
    }
    return value;
  };
#pragma GCC unroll 8
  for (size_t r = 0; r < kRows; ++r) {
    const double inverse = 1 / factor.row(first + r)[first + r];
    for (size_t half = 0; half < 2; ++half) {
      solved[r][half] = eliminate(first + r, r, half) * inverse;
      variances[half] += solved[r][half] * solved[r][half];
    }
  }
  for (size_t i = first + kRows; i <= factor.dimensions; ++i) {
    const Doubles one = eliminate(i, kRows, 0), other = eliminate(i, kRows, 1);
    rest[i][0] = one;
    rest[i][1] = other;
  }
}

}  // namespace

template <simd::Level>
void ridge_absorb(RidgeFactor factor, std::span<const double> observations, Scratch& scratch) {
  const size_t columns = factor.dimensions + 1, stride = (columns + kWidth - 1) / kWidth * kWidth;
  double* const rest = scratch.room_for<double>((kMostAbsorbed + 1) * stride);
  for (size_t left = observations.size() / columns, count; left > 0; left -= count) {
    count = std::min(left, kMostAbsorbed);
    std::fill_n(rest, (kMostAbsorbed + 1) * stride, 0);
    for (size_t r = 0; r < count; ++r) {
      std::copy_n(&observations[(left - 1 - r) * columns], columns, rest + r * stride);
    }
    absorb<kMostAbsorbed>(factor, rest, count, stride, rest + kMostAbsorbed * stride);
  }
}

template <simd::Level>
void ridge_bounds(RidgeFactor factor, const double* features, double exploration,
                  std::span<double> bounds, Scratch& scratch) {
  const size_t dimensions = factor.dimensions;
  double* const lanes = scratch.room_for<double>((dimensions + 1) * kCandidates);
  const auto rest = reinterpret_cast<Doubles(*)[2]>(lanes);
  for (size_t first = 0; first < bounds.size(); first += kCandidates) {
    const size_t count = std::min(kCandidates, bounds.size() - first);
    for (size_t lane = 0; lane < kCandidates; ++lane) {
      const double* const x = features + (first + std::min(lane, count - 1)) * dimensions;
      for (size_t i = 0; i < dimensions; ++i) lanes[i * kCandidates + lane] = x[i];
      lanes[dimensions * kCandidates + lane] = 0;
    }
    Doubles variances[2]{0, 0};
    size_t row = 0;
    for (; row + kStepRows <= dimensions; row += kStepRows) {
      substitute<kStepRows>(factor, row, rest, variances);
    }
    for (; row < dimensions; ++row) substitute<1>(factor, row, rest, variances);
    double found[kCandidates];
    for (size_t half = 0; half < 2; ++half) {
      const Doubles bound = exploration * xsimd::sqrt(variances[half]) - rest[dimensions][half];
      bound.store_unaligned(found + half * kWidth);
    }
    std::copy_n(found, count, &bounds[first]);
  }
}

SHORTLIST_INSTANTIATE(ridge_absorb);
SHORTLIST_INSTANTIATE(ridge_bounds);

}  // namespace shortlist
