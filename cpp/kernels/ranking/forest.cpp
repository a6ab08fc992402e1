#include "kernels/ranking/forest.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "simd/vector.hpp"

namespace shortlist::forest {
namespace {

constexpr size_t kVectors = 4;   // their chains of selections overlap
constexpr float kZero = 1e-35f;  // LightGBM reads what is no larger as 0

template <class T>
void transpose(const Trees<T>& trees, const T* rows, size_t count, size_t width, T* out) {
  using Values = simd::Vector<T>;
  for (const uint32_t column : trees.columns) {
    for (size_t row = 0; row < count; ++row) out[row] = rows[row * width + column / 2];
    for (size_t row = 0; row < count; row += Values::size) {
      Values values = simd::load(out + row);
      values = select(abs(values) <= Values(kZero), Values(0), values);
      if (column % 2) {
        values = select(isnan(values), Values(-std::numeric_limits<T>::infinity()), values);
      }
      values.store_unaligned(out + row);
    }
    out += kBlock;
  }
}

template <class T>
void score_block(const Trees<T>& trees, const T* rows, size_t width, std::span<double> scores,
                 T* scratch) {
  using Values = simd::Vector<T>;
  constexpr size_t kRows = kVectors * Values::size;
  transpose(trees, rows, scores.size(), width, scratch);
  for (size_t first = 0; first < scores.size(); first += kRows) {
    double sums[kRows]{};
    const Split<T>* split = trees.splits.data();
    const double* leaves = trees.leaves.data();
    for (const uint32_t size : trees.sizes) {
      Values nodes[kVectors]{0, 0, 0, 0}, here(0);
      for (const auto* const end = split + size; split < end; ++split, here += 1) {
        const T* const values = scratch + split->column * kBlock + first;
        const Values threshold(split->threshold), left(split->left), right(split->right);
        for (size_t v = 0; v < kVectors; ++v) {
          const auto goes_left = simd::load(values + v * Values::size) <= threshold;
          nodes[v] = select(nodes[v] == here, select(goes_left, left, right), nodes[v]);
        }
      }
      T reached[kRows];
      for (size_t v = 0; v < kVectors; ++v) {
        (nodes[v] - here).store_unaligned(reached + v * Values::size);
      }
      for (size_t row = 0; row < kRows; ++row) sums[row] += leaves[int32_t(reached[row])];
      leaves += size + 1;
    }
    std::copy_n(sums, std::min(kRows, scores.size() - first), &scores[first]);
  }
}

}  // namespace

template <simd::Level>
std::pair<ScoreBlock<float>*, ScoreBlock<double>*> scorers() {
  return {score_block<float>, score_block<double>};
}

SHORTLIST_INSTANTIATE(scorers);

}  // namespace shortlist::forest
