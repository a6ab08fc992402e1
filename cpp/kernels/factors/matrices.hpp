// The two kinds of matrix that factor models are trained on.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace shortlist::factors {

// Rows are padded with zeros to a multiple of this, so no loop has a remainder at any SIMD level.
inline constexpr size_t kPadding = 16;

// One vector for each user, or for each item.
struct Factors {
  float* data;
  size_t rows;
  size_t width;

  float* operator[](size_t row) const { return data + row * width; }
};

// Storage for Factors whose rows start on cache lines. It begins as zeros.
class OwnedFactors {
 public:
  Factors resize(size_t rows, size_t width) {
    lines_.resize(rows * width / kPadding);
    return {reinterpret_cast<float*>(lines_.data()), rows, width};
  }

 private:
  struct alignas(64) Line {
    float values[kPadding];
  };
  std::vector<Line> lines_;
};

// Where a CSR matrix has entries. Their values are passed beside it.
struct Pattern {
  std::span<const int64_t> starts;
  std::span<const int32_t> columns;

  size_t rows() const { return starts.size() - 1; }
  std::span<const int32_t> operator[](size_t row) const {
    return columns.subspan(starts[row], starts[row + 1] - starts[row]);
  }
};

}  // namespace shortlist::factors
