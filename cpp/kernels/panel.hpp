// Integer matrix products between records and panels of byte weights.
#pragma once

#include <span>

#include "kernels/codes.hpp"

namespace shortlist {

inline constexpr size_t kPanelWidth = 64;

// The weights of kPanelWidth vectors, interleaved four coordinates at a time.
struct Panel {
  const int8_t* weights;
  const int32_t* weight_sums;
  const float* scales;
};

constexpr size_t panel_size(size_t dim) { return round_up(dim, 4) * kPanelWidth; }

// The inner product of each row with each vector of `count` consecutive panels, row by row.
template <simd::Level>
void project(Panel panels, size_t count, size_t dim, std::span<const uint8_t* const> records,
             float* products);

}  // namespace shortlist
