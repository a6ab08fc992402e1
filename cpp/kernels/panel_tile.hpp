// The register tile of a product between records and a panel.
#pragma once

#include "kernels/panel.hpp"
#include "simd/bytes.hpp"

namespace shortlist {
inline namespace SHORTLIST_LEVEL {

// The tile's shape, to fill the registers.
inline constexpr size_t kTileVectors = 4;
inline constexpr size_t kTileRows = simd::kRegisters == 32 ? 6 : 2;
inline constexpr size_t kTileWidth = kTileVectors * simd::kLanes;

// Calls `take(row, lane, products)` with the codes' products with the panel's lanes from `lane` on,
// for the kTileWidth lanes from `first_lane`.
template <size_t Rows, class Take>
[[gnu::always_inline]] inline void multiply_tile(const Panel& panel, size_t first_lane, size_t dim,
                                                 const uint8_t* const* records, Take take) {
  using simd::kLanes;
  simd::Ints sums[Rows][kTileVectors];
#pragma GCC unroll 4
  for (size_t v = 0; v < kTileVectors; ++v) {
    const auto excess = simd::load(panel.weight_sums + first_lane + v * kLanes) * -simd::kDotExcess;
#pragma GCC unroll 8
    for (size_t row = 0; row < Rows; ++row) sums[row][v] = excess;
  }
  const uint8_t* weights = reinterpret_cast<const uint8_t*>(panel.weights) + 4 * first_lane;
  size_t at = 0;
  do {
    simd::Bytes columns[kTileVectors];
#pragma GCC unroll 4
    for (size_t v = 0; v < kTileVectors; ++v) columns[v] = simd::load(weights + 4 * kLanes * v);
#pragma GCC unroll 8
    for (size_t row = 0; row < Rows; ++row) {
      const simd::Bytes codes = simd::repeat_word(records[row] + at);
#pragma GCC unroll 4
      for (size_t v = 0; v < kTileVectors; ++v) {
        sums[row][v] = simd::dot_accumulate(sums[row][v], codes, columns[v]);
      }
    }
    weights += 4 * kPanelWidth;
  } while ((at += 4) < dim);
#pragma GCC unroll 8
  for (size_t row = 0; row < Rows; ++row) {
#pragma GCC unroll 4
    for (size_t v = 0; v < kTileVectors; ++v) {
      const size_t lane = first_lane + v * kLanes;
      take(row, lane, xsimd::to_float(sums[row][v]) * simd::load(panel.scales + lane));
    }
  }
}

}  // namespace SHORTLIST_LEVEL
}  // namespace shortlist
