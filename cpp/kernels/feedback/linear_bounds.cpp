#include "kernels/feedback/linear_bounds.hpp"

#include <algorithm>

#include "simd/vector.hpp"

namespace shortlist {

// Forward substitution, with one candidate in each lane of several independent vectors.
template <simd::Level>
void linear_bounds(const RidgeFactor& factor, const double* features, double exploration,
                   std::span<double> bounds, Scratch& scratch) {
  using Doubles = simd::Vector<double>;
  constexpr size_t kVectors = 4, kBlock = kVectors * Doubles::size;
  const size_t dimensions = factor.dimensions;
  double* const solved = scratch.room_for<double>(dimensions * kBlock);

  for (size_t first = 0; first < bounds.size(); first += kBlock) {
    const size_t count = std::min(kBlock, bounds.size() - first);
    if (count < kBlock) std::fill_n(solved, dimensions * kBlock, 0);
    for (size_t lane = 0; lane < count; ++lane) {
      const double* row = features + (first + lane) * dimensions;
      for (size_t i = 0; i < dimensions; ++i) solved[i * kBlock + lane] = row[i];
    }
    double estimates[kBlock]{}, variances[kBlock]{};
    for (size_t i = 0; i < dimensions; ++i) {
      const double* lower = factor.lower + i * dimensions;
      double* const z = solved + i * kBlock;
      Doubles rest[kVectors];
      for (size_t v = 0; v < kVectors; ++v) rest[v] = simd::load(z + v * Doubles::size);
      for (size_t j = 0; j < i; ++j) {
        for (size_t v = 0; v < kVectors; ++v) {
          rest[v] -= lower[j] * simd::load(solved + j * kBlock + v * Doubles::size);
        }
      }
      const double inverse = 1 / lower[i], moment = factor.whitened_moment[i];
      for (size_t v = 0; v < kVectors; ++v)
        (rest[v] * inverse).store_aligned(z + v * Doubles::size);
      for (size_t lane = 0; lane < kBlock; ++lane) {
        estimates[lane] += z[lane] * moment;
        variances[lane] += z[lane] * z[lane];
      }
    }
    for (size_t lane = 0; lane < count; ++lane) {
      bounds[first + lane] = estimates[lane] + exploration * std::sqrt(variances[lane]);
    }
  }
}

SHORTLIST_INSTANTIATE(linear_bounds);

}  // namespace shortlist
