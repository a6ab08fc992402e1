#include "index/store/code_rows.hpp"

#include <stdexcept>

namespace shortlist {

CodeRows CodeRows::quantized(size_t dim, std::span<const float> values) {
  CodeRows rows(dim, values.size() / dim);
  for (size_t row = 0; row < rows.size(); ++row) {
    if (!SHORTLIST_DISPATCH(quantize)(values.subspan(row * dim, dim), nullptr, nullptr,
                                      rows.record(row))) {
      throw std::invalid_argument("a hyperplane is not finite");
    }
  }
  return rows;
}

Panels::Panels(size_t dim, size_t count)
    : dim_(dim),
      weights_(round_up(count, kPanelWidth) * round_up(dim, 4), 0),
      weight_sums_(round_up(count, kPanelWidth), 0),
      scales_(round_up(count, kPanelWidth), 0) {}

Panels::Panels(const CodeRows& vectors) : Panels(vectors.dim, vectors.size()) {
  for (size_t lane = 0; lane < vectors.size(); ++lane) set(lane, vectors.view()[lane]);
}

void Panels::set(size_t lane, const uint8_t* record) {
  int8_t* const column = &weights_[lane / kPanelWidth * panel_size(dim_) + lane % kPanelWidth * 4];
  const size_t padded = round_up(dim_, 4);
  for (size_t at = 0; at < padded; at += 4) {
    uint32_t four;
    std::memcpy(&four, record + at, sizeof four);
    four ^= 0x80808080;
    std::memcpy(column + at * kPanelWidth, &four, sizeof four);
  }
  int32_t sum = 0;
  for (size_t i = 0; i < padded; ++i) sum += record[i] - 128;
  weight_sums_[lane] = sum;
  scales_[lane] = info_of(record, dim_).scale;
}

void Panels::project(std::span<const uint8_t* const> records, float* products) const {
  SHORTLIST_DISPATCH(shortlist::project)(panel(0), width() / kPanelWidth, dim_, records, products);
}

}  // namespace shortlist
