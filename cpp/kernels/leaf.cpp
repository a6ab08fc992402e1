#include "kernels/leaf.hpp"

#include <bit>

#include "simd/compress.hpp"

namespace shortlist {

template <simd::Level>
size_t bound_leaf(const float* query, const Leaf& leaf, float limit, Bounds out) {
  using simd::Floats;
  size_t kept = 0;
  for (size_t at = 0; at < kLeafRows; at += simd::kLanes) {
    Floats squares(0);
    for (size_t axis = 0; axis < leaf.axes; ++axis) {
      const Floats gaps = simd::load(leaf.values + axis * kLeafRows + at) - query[axis];
      squares = xsimd::fma(gaps, gaps, squares);
    }
    const Floats reach = squares * kLeafRounding + kLeafUnderflow;
    const uint32_t mask = (squares - reach <= limit).mask();
    simd::store_compressed(out.lower + kept, squares - reach, mask);
    simd::store_compressed(out.upper + kept, squares + reach, mask);
    simd::store_compressed(out.slots + kept, simd::load(leaf.slots + at), mask);
    kept += std::popcount(mask);
  }
  return kept;
}

SHORTLIST_INSTANTIATE(bound_leaf);

}  // namespace shortlist
