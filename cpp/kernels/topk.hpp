// The best k of one row of scores.
#pragma once

#include <cstdint>
#include <span>
#include <type_traits>

#include "runtime/scratch.hpp"
#include "simd/level.hpp"

namespace shortlist {

// Floats, doubles or integers of any width.
struct Scores {
  enum class Kind { real, signed_integer, unsigned_integer };

  const void* data;
  size_t size;
  size_t width;  // of one score, in bytes
  Kind kind;

  template <class T>
  static Scores of(const T* data, size_t size) {
    const Kind integer = std::is_signed_v<T> ? Kind::signed_integer : Kind::unsigned_integer;
    return {data, size, sizeof(T), std::is_floating_point_v<T> ? Kind::real : integer};
  }

  Scores part(size_t first, size_t count) const {
    return {static_cast<const std::byte*>(data) + first * width, count, width, kind};
  }
};

// Positions are held in lanes as wide as the scores: longer rows need 64-bit scores.
inline constexpr size_t kLongestNarrowRow = INT32_MAX - 64;

struct TopkScratch {
  Scratch maxima, marks, blocks, candidates;
};

// For each row of `length`, writes to `best` the positions of its `k` largest or smallest scores,
// best first. Ties go to the lower position, and NaN ranks last either way. 0 < k <= length.
template <simd::Level>
void topk_rows(const Scores& rows, size_t length, size_t k, bool largest, int64_t* best,
               TopkScratch& scratch);

// The same for one row and a k, which may be 0, of the size of `best`.
//
//   SHORTLIST_DISPATCH(topk_row)(Scores::of(scores, n), true, {best, k}, scratch);
template <simd::Level>
void topk_row(const Scores& row, bool largest, std::span<int64_t> best, TopkScratch& scratch);

}  // namespace shortlist
