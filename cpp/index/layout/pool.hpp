// Items with estimated costs, from which the cheapest are drawn a batch at a time.
#pragma once

#include <bit>
#include <cstring>
#include <limits>
#include <vector>

#include "kernels/pool.hpp"

namespace shortlist {

inline constexpr float kInfinity = std::numeric_limits<float>::infinity();

// A list that kernels append to in whole vectors. Its memory is kept when it is cleared.
template <class T>
class WorkList {
 public:
  // Where to write up to `count` more values. Add those written to `size` afterwards.
  T* room_for(size_t count) {
    if (size + count + kSpareLanes > values_.size()) [[unlikely]] {
      values_.resize(size + size / 2 + count + kSpareLanes);
    }
    return values_.data() + size;
  }
  void push(T value) {
    *room_for(1) = value;
    ++size;
  }
  T* data() { return values_.data(); }
  T& operator[](size_t i) { return values_[i]; }
  std::span<T> view() { return {values_.data(), size}; }
  size_t capacity() const { return values_.size(); }

  size_t size = 0;

 private:
  std::vector<T> values_;
};

class Pool {
 public:
  size_t size() const { return costs.size; }
  void resize(size_t size) { costs.size = items.size = size; }
  void push(float cost, uint32_t item) { costs.push(cost), items.push(item); }

  // Removes and returns the `count` cheapest items, and perhaps a few more. Items that cost more
  // than `limit` are dropped.
  std::span<uint32_t> draw(size_t count, float limit = kInfinity) {
    if (size() == 0) return {};
    const size_t slack = count / 4;
    const bool all = size() <= count + slack ||
                     (limit < kInfinity &&
                      SHORTLIST_DISPATCH(count_at_most)(costs.view(), limit) <= count + slack);
    const float bar = all ? limit : SHORTLIST_DISPATCH(find_bar)(costs.view(), count, slack);
    uint32_t* const drawn = drawn_.room_for(size());
    const Split split = SHORTLIST_DISPATCH(split_at)(costs.view(), items.data(), bar, limit, drawn);
    resize(split.kept);
    return {drawn, split.taken};
  }

  WorkList<float> costs;
  WorkList<uint32_t> items;

 private:
  WorkList<uint32_t> drawn_;
};

// The numbers that one search has met, so that it handles each only once.
class SeenSet {
 public:
  // About `expected` numbers will come, all below `end`.
  void clear(size_t expected = 0, size_t end = SIZE_MAX) {
    const size_t places = std::bit_ceil(kSparseness * std::max<size_t>(expected, 64));
    direct_ = end <= kMostBitsPerPlace * places;
    table_.resize(direct_ ? end / 32 + 1 : places);
    std::memset(table_.data(), direct_ ? 0 : kEmpty & 0xFF, table_.size() * sizeof kEmpty);
    count_ = 0;
  }

  // Drops those met before from `numbers`, and returns the rest.
  std::span<uint32_t> keep_new(std::span<uint32_t> numbers) {
    size_t kept = 0;
    if (direct_) {
      for (const uint32_t number : numbers) {
        const uint32_t word = table_[number / 32], bit = 1u << number % 32;
        numbers[kept] = number;
        kept += !(word & bit);
        table_[number / 32] = word | bit;
      }
      return numbers.first(kept);
    }
    if (kSparseness * (count_ + numbers.size()) > table_.size()) grow(count_ + numbers.size());
    for (const uint32_t number : numbers) {
      uint32_t& place = place_of(number);
      numbers[kept] = number;
      kept += place == kEmpty;
      place = number;
    }
    count_ += kept;
    return numbers.first(kept);
  }

 private:
  static constexpr uint32_t kEmpty = UINT32_MAX;
  static constexpr size_t kSparseness = 4;
  // A bit for each number is quicker than hashing, while clearing them all takes little longer.
  static constexpr size_t kMostBitsPerPlace = 128;

  uint32_t& place_of(uint32_t number) {
    size_t place = uint64_t{number * 0x9E3779B1u} * table_.size() >> 32;
    while ((table_[place] != kEmpty) & (table_[place] != number)) {
      place = (place + 1) & (table_.size() - 1);
    }
    return table_[place];
  }

  void grow(size_t count) {
    old_.resize(table_.size());
    size_t kept = 0;
    for (const uint32_t number : table_) old_[kept] = number, kept += number != kEmpty;
    table_.assign(std::bit_ceil(2 * kSparseness * count), kEmpty);
    for (size_t i = 0; i < kept; ++i) place_of(old_[i]) = old_[i];
  }

  std::vector<uint32_t> table_, old_;
  size_t count_ = 0;
  bool direct_ = false;
};

}  // namespace shortlist
