// Top-k in three steps, whose cost hardly depends on the order of the scores:
//
// 1. One pass takes each lane's maximum over each block of the row.
// 2. A bar that k of those maxima reach is one that k scores reach. Only the blocks that reach it
//    are read again, and they yield little more than k candidates.
// 3. The candidates are sorted.
#include "kernels/topk.hpp"

#include <cmath>

#include "kernels/key_sort.hpp"

namespace shortlist {
namespace {

// Reads scores of type T as integer keys, of which the highest is the best.
template <class T>
class KeyReader {
 public:
  using Key = std::conditional_t<sizeof(T) == 8, int64_t, int32_t>;
  using Keys = simd::Vector<Key>;

  KeyReader(const Scores& row, bool largest) : scores_(static_cast<const T*>(row.data)) {
    if constexpr (kReal) {
      flip_ = largest ? 0 : kLowest;
    } else {
      const bool is_unsigned = row.kind == Scores::Kind::unsigned_integer;
      flip_ = (is_unsigned ? std::numeric_limits<T>::min() : 0) ^ (largest ? 0 : -1);
    }
  }

  Keys keys(size_t at) const { return to_keys(values(scores_ + at), /*with_infinity=*/true); }

  Keys first_keys(size_t count) const {
    T padded[Keys::size]{};
    std::copy_n(scores_, count, padded);
    return to_keys(values(padded), /*with_infinity=*/true);
  }

  // Lanes that hold only NaN and the worst infinity give the lowest key.
  Keys maxima(size_t at, size_t vectors) const {
    Values best(kWorst);
    for (size_t i = 0; i < vectors; ++i) {
      best = simd::max_skipping_nan(best, values(scores_ + at + i * Keys::size));
    }
    return to_keys(best, /*with_infinity=*/false);
  }

 private:
  static constexpr bool kReal = std::is_floating_point_v<T>;
  using Value = std::conditional_t<kReal, T, Key>;
  using Values = simd::Vector<Value>;
  static constexpr Key kLowest = std::numeric_limits<Key>::min();
  static constexpr Value kWorst = kReal ? -std::numeric_limits<Value>::infinity() : kLowest;

  Values values(const T* from) const {
    if constexpr (sizeof(T) < 4) {
      return simd::load_widened(from) ^ flip_;
    } else {
      return xsimd::bitwise_cast<Value>(xsimd::bitwise_cast<Key>(simd::load(from)) ^ flip_);
    }
  }

  static Keys to_keys(Values values, [[maybe_unused]] bool with_infinity) {
    if constexpr (kReal) {
      // From sign and magnitude to two's complement, where both zeros are one key.
      const Keys bits = xsimd::bitwise_cast<Key>(values);
      const Keys keys = xsimd::select(bits < Key{0}, kLowest - bits, bits);
      const auto ranked = with_infinity ? values >= kWorst : values > kWorst;
      return xsimd::select(xsimd::batch_bool_cast<Key>(ranked), keys, Keys(kLowest));
    } else {
      return values;
    }
  }

  const T* scores_;
  Key flip_;
};

// A key that at least `k` of `keys` reach, and few more unless they tie.
template <class Key>
Key bar_reached_by(size_t k, const Key* keys, size_t count) {
  using Sort = KeySort<Key>;
  using Keys = simd::Vector<Key>;
  Keys lowest(Sort::kHighest), highest(Sort::kLowest);
  if (count <= 4 * Keys::size && count % 4 == 0) {
    for (size_t at = 0; at < count; at += Keys::size) {
      const Keys mine = simd::load(keys + at);
      const auto among_best = Sort::count_higher(mine, keys, count) < static_cast<Key>(k);
      lowest = xsimd::select(among_best, xsimd::min(lowest, mine), lowest);
    }
    return xsimd::reduce_min(lowest);
  }
  for (size_t at = 0; at < count; at += Keys::size) {
    lowest = xsimd::min(lowest, simd::load(keys + at));
    highest = xsimd::max(highest, simd::load(keys + at));
  }
  Key low = xsimd::reduce_min(lowest), high = xsimd::reduce_max(highest);
  while (low < high) {
    const Key middle = std::midpoint(low, high);
    size_t above = 0;
    for (size_t at = 0; at < count; at += Keys::size) {
      above += xsimd::count(simd::load(keys + at) > middle);
    }
    if (above - k <= k / 16) return middle + 1;
    low = above >= k ? middle + 1 : low;
    high = above >= k ? high : middle;
  }
  return low;
}

template <class Key>
struct Shortlisted {
  Key bar;
  size_t block_size;
  std::span<const Key> blocks;  // the whole blocks that reach the bar
  size_t rest;                  // where the whole blocks end
};

template <class Reader, class Key = typename Reader::Key>
Shortlisted<Key> shortlist_blocks(const Reader reader, size_t size, size_t k, Scratch& scratch) {
  constexpr size_t kLanes = simd::Vector<Key>::size;
  if (size < 3 * k + 2 * kLanes) return {KeySort<Key>::kLowest, 0, {}, 0};

  // Deeper blocks leave fewer maxima to search, and more scores to read again.
  const size_t depth = std::sqrt(static_cast<float>(size) / static_cast<float>(k * kLanes)) + 1;
  const size_t blocks = size / (depth * kLanes);
  // Maxima of maxima give nearly as high a bar, for a shorter search.
  const size_t folds = std::min(blocks, (3 * k + kLanes - 1) / kLanes);
  if (folds * kLanes < k) return {KeySort<Key>::kLowest, 0, {}, 0};
  Key* const maxima = scratch.room_for<Key>((blocks + folds) * kLanes + blocks);
  Key* const folded = maxima + blocks * kLanes;
  Key* const chosen = folded + folds * kLanes;

  for (size_t block = 0, fold = 0; block < blocks; ++block) {
    auto best = reader.maxima(block * depth * kLanes, depth);
    best.store_aligned(maxima + block * kLanes);
    if (block >= folds) best = xsimd::max(best, simd::load(folded + fold * kLanes));
    best.store_aligned(folded + fold * kLanes);
    fold = fold + 1 == folds ? 0 : fold + 1;
  }
  const Key bar = bar_reached_by(k, folded, folds * kLanes);
  size_t count = 0;
  for (size_t block = 0; block < blocks; ++block) {
    chosen[count] = block;
    count += xsimd::any(simd::load(maxima + block * kLanes) >= bar);
  }
  return {bar, depth * kLanes, {chosen, count}, blocks * depth * kLanes};
}

template <class T>
void select_best(const Scores& row, bool largest, std::span<int64_t> best, TopkScratch& scratch) {
  using Key = typename KeyReader<T>::Key;
  using Sort = KeySort<Key>;
  constexpr size_t kLanes = Sort::kLanes;
  static constexpr Key kLaneNumbers[16]{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
  const KeyReader<T> reader(row, largest);
  const size_t size = row.size, k = best.size();
  const Shortlisted<Key> listed = shortlist_blocks(reader, size, k, scratch.maxima);

  const size_t room =
      listed.blocks.size() * listed.block_size + size - listed.rest + Sort::kPadding;
  Key* const memory = scratch.candidates.room_for<Key>(4 * room);
  const typename Sort::Entries found{memory, memory + room};
  size_t count = 0;
  Key bar = listed.bar;
  const auto collect = [&](size_t at, simd::Vector<Key> keys, uint32_t lanes) {
    const auto positions = simd::load(kLaneNumbers) + static_cast<Key>(at);
    count = found.append(count, keys, positions, (keys >= bar).mask() & lanes);
  };
  for (const size_t block : listed.blocks) {
    const size_t begin = block * listed.block_size;
    for (size_t at = begin; at < begin + listed.block_size; at += kLanes) {
      collect(at, reader.keys(at), Sort::kAllLanes);
    }
    if (count >= k) {  // from here on, a score that only ties with the bar loses
      if (listed.bar == Sort::kHighest) break;
      bar = listed.bar + 1;
    }
  }
  size_t at = listed.rest;
  for (; at + kLanes <= size; at += kLanes) collect(at, reader.keys(at), Sort::kAllLanes);
  if (size < kLanes) {
    collect(0, reader.first_keys(size), (1u << size) - 1);
  } else if (at < size) {
    const size_t last = size - kLanes;
    collect(last, reader.keys(last), Sort::kAllLanes << (at - last));
  }
  Sort::sort(found, found.from(2 * room), count, listed.bar, best);
}

}  // namespace

template <simd::Level>
void topk_row(const Scores& row, bool largest, std::span<int64_t> best, TopkScratch& scratch) {
  if (best.empty()) return;
  const bool real = row.kind == Scores::Kind::real;
  const auto select = row.width == 8   ? (real ? select_best<double> : select_best<int64_t>)
                      : row.width == 4 ? (real ? select_best<float> : select_best<int32_t>)
                      : row.width == 2 ? select_best<int16_t>
                                       : select_best<int8_t>;
  select(row, largest, best, scratch);
}

SHORTLIST_INSTANTIATE(topk_row);

}  // namespace shortlist
