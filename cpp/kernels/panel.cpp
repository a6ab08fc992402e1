#include "kernels/panel_tile.hpp"

namespace shortlist {
namespace {

template <size_t Rows>
void project_rows(const Panel panel, size_t dim, const uint8_t* const* records, float* products,
                  size_t stride) {
  float scales[Rows];
  for (size_t row = 0; row < Rows; ++row) scales[row] = info_of(records[row], dim).scale;
  for (size_t first = 0; first < kPanelWidth; first += kTileWidth) {
    multiply_tile<Rows>(panel, first, dim, records, [&](size_t row, size_t lane, simd::Floats sum) {
      (sum * scales[row]).store_unaligned(products + row * stride + lane);
    });
  }
}

}  // namespace

template <simd::Level>
void project(Panel panels, size_t count, size_t dim, std::span<const uint8_t* const> records,
             float* products) {
  const size_t stride = count * kPanelWidth;
  for (size_t i = 0; i < count; ++i) {
    const size_t lane = i * kPanelWidth;
    const Panel panel{panels.weights + i * panel_size(dim), panels.weight_sums + lane,
                      panels.scales + lane};
    size_t row = 0;
    for (; row + kTileRows <= records.size(); row += kTileRows) {
      project_rows<kTileRows>(panel, dim, &records[row], products + row * stride + lane, stride);
    }
    for (; row < records.size(); ++row) {
      project_rows<1>(panel, dim, &records[row], products + row * stride + lane, stride);
    }
  }
}

SHORTLIST_INSTANTIATE(project);

}  // namespace shortlist
