// Owners of quantised vectors: as records, and as panels for matrix products.
#pragma once

#include "index/store/buffer.hpp"
#include "kernels/panel.hpp"

namespace shortlist {

struct CodeRows {
  size_t dim = 0;
  Buffer<uint8_t> records;

  CodeRows() = default;
  CodeRows(size_t dim, Buffer<uint8_t> records) : dim(dim), records(std::move(records)) {}
  CodeRows(size_t dim, size_t count) : dim(dim), records(count * record_size(dim)) {}

  size_t size() const { return records.size() / record_size(dim); }
  Codes view() const { return {records.data(), dim}; }
  uint8_t* record(size_t slot) { return records.data() + slot * record_size(dim); }

  // The records of `values`, which are whole rows within the limits.
  static CodeRows quantized(size_t dim, std::span<const float> values);
};

class Panels {
 public:
  Panels() = default;
  // Room for `count` vectors, all zero.
  Panels(size_t dim, size_t count);
  explicit Panels(const CodeRows& vectors);

  void set(size_t lane, const uint8_t* record);

  size_t width() const { return scales_.size(); }
  Panel panel(size_t number) const {
    return {weights_.data() + number * panel_size(dim_), &weight_sums_[number * kPanelWidth],
            &scales_[number * kPanelWidth]};
  }

  // For each record, its width() products.
  void project(std::span<const uint8_t* const> records, float* products) const;

 private:
  size_t dim_ = 0;
  Buffer<int8_t> weights_;
  Buffer<int32_t> weight_sums_;
  Buffer<float> scales_;
};

// Hyperplanes through the origin. A file stores the normals, and searches use the panels.
struct Planes {
  CodeRows normals;
  Panels panels;

  Planes() = default;
  explicit Planes(CodeRows vectors) : normals(std::move(vectors)), panels(normals) {}
  size_t size() const { return panels.width(); }
};

}  // namespace shortlist
