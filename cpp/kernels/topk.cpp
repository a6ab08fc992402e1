// Top-k in three steps, whose cost hardly depends on the order of the scores:
//
// 1. One pass takes each lane's maximum over each block of the row.
// 2. A bar that k of those maxima reach is one that k scores reach. Only the blocks that reach it
//    are read again, and they yield little more than k candidates.
// 3. The candidates are sorted.
#include "kernels/topk.hpp"

#include "kernels/key_sort.hpp"

namespace shortlist {
namespace {

constexpr size_t kWordBits = 64;

// Scores of type T, seen as values of which the highest is the best. Each value has an integer key
// in the same order, and NaN has the lowest key.
template <class T>
struct Row {
  static constexpr bool kReal = std::is_floating_point_v<T>;
  using Key = std::conditional_t<sizeof(T) == 8, int64_t, int32_t>;
  using Value = std::conditional_t<kReal, T, Key>;
  using Keys = simd::Vector<Key>;
  using Values = simd::Vector<Value>;
  static constexpr size_t kLanes = Keys::size;
  static constexpr Key kLowest = std::numeric_limits<Key>::min();
  static constexpr Value kWorst = kReal ? -std::numeric_limits<Value>::infinity() : kLowest;

  const T* scores;
  size_t size;
  Key flip;  // the bits that turn a score into its value

  static Row from(const Scores& row, bool largest) {
    Key flip = largest ? 0 : kReal ? kLowest : -1;
    if constexpr (!kReal) {
      if (row.kind == Scores::Kind::unsigned_integer) flip ^= std::numeric_limits<T>::min();
    }
    return {static_cast<const T*>(row.data), row.size, flip};
  }

  Key value_bits(size_t at) const { return std::bit_cast<Key>(Value{scores[at]}) ^ flip; }

  Values values(size_t at) const {
    if constexpr (sizeof(T) < 4) {
      return simd::load_widened(scores + at) ^ flip;
    } else {
      return xsimd::bitwise_cast<Value>(xsimd::bitwise_cast<Key>(simd::load(scores + at)) ^ flip);
    }
  }

  // Bit i is for the score at `first + i`, where i is below `count`, at most kWordBits.
  uint64_t reaching(Value bar, size_t first, size_t count) const {
    uint64_t bits = 0;
    size_t done = 0;
    for (; done + kLanes <= count; done += kLanes) {
      bits |= (values(first + done) >= bar).mask() << done;
    }
    if (done < count) {
      bits |= (values(first + count - kLanes) >= bar).mask() >> (done + kLanes - count) << done;
    }
    return bits;
  }

  // Floats go from sign and magnitude to two's complement, where both zeros are one key.
  static Keys to_keys(Values values) {
    if constexpr (kReal) {
      const Keys bits = xsimd::bitwise_cast<Key>(values);
      const Keys keys = xsimd::select(bits < Key{0}, kLowest - bits, bits);
      return xsimd::select(xsimd::batch_bool_cast<Key>(values >= kWorst), keys, Keys(kLowest));
    } else {
      return values;
    }
  }

  static Value to_value(Key key) {
    return std::bit_cast<Value>(kReal && key < 0 ? kLowest - key : key);
  }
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

size_t fold_count(size_t k, size_t lanes) { return (3 * k + lanes - 1) / lanes; }

// Folds the row into about 3k maxima, each of different scores, and finds a bar that k reach.
template <class T, class Key>
Key find_bar(const Row<T> row, size_t k, Key* folded) {
  constexpr size_t kLanes = Row<T>::kLanes;
  const size_t width = fold_count(k, kLanes) * kLanes;
  for (size_t fold = 0; fold < width; fold += kLanes) {
    typename Row<T>::Values best(Row<T>::kWorst);
    for (size_t at = fold; at + kLanes <= row.size; at += width) {
      best = simd::max_skipping_nan(best, row.values(at));
    }
    Row<T>::to_keys(best).store_aligned(folded + fold);
  }
  return bar_reached_by(k, folded, width);
}

// Quicker than filling vectors, for one winner among a few scores.
template <class T>
size_t best_of_few(const Row<T> row) {
  using Value = typename Row<T>::Value;
  const auto value = [&](size_t at) { return std::bit_cast<Value>(row.value_bits(at)); };
  Value highest = Row<T>::kWorst;
  for (size_t at = 0; at < row.size; ++at) highest = value(at) > highest ? value(at) : highest;
  size_t best = 0;
  for (size_t at = row.size; at-- > 0;) best = value(at) == highest ? at : best;
  return best;
}

// One winner of a row that stays in the L1 cache, and holds at least one vector.
template <class T>
size_t best_of_some(const Row<T> row) {
  constexpr size_t kLanes = Row<T>::kLanes;
  const size_t last = row.size - kLanes;
  typename Row<T>::Values best[4];
  for (auto& each : best) each = Row<T>::kWorst;
  for (size_t at = 0; at < row.size; at += 4 * kLanes) {
    for (size_t i = 0; i < 4; ++i) {
      best[i] = simd::max_skipping_nan(best[i], row.values(std::min(at + i * kLanes, last)));
    }
  }
  const auto highest =
      xsimd::reduce_max(xsimd::max(xsimd::max(best[0], best[1]), xsimd::max(best[2], best[3])));
  // All of it is read again, backwards: stopping at the winner would be a mispredicted branch.
  size_t first = 0;
  uint64_t found = 1;
  for (size_t end = row.size, count; end > 0; end -= count) {
    count = (end - 1) % kWordBits + 1;
    const uint64_t bits = count == kWordBits ? row.reaching(highest, end - count, kWordBits)
                                             : row.reaching(highest, end - count, count);
    first = bits ? end - count : first;
    found = bits ? bits : found;
  }
  return first + std::countr_zero(found);
}

template <class T>
class Selection {
  using Key = typename Row<T>::Key;
  using Value = typename Row<T>::Value;
  using Sort = KeySort<Key>;
  static constexpr size_t kLanes = Sort::kLanes;

 public:
  static void run(const Scores& scores, bool largest, std::span<int64_t> best,
                  TopkScratch& scratch) {
    const auto row = Row<T>::from(scores, largest);
    if (best.size() == 1 && row.size <= 1024) {
      best[0] = row.size < 32 ? best_of_few(row) : best_of_some(row);
      return;
    }
    Selection selection(row, best.size(), scratch);
    if (!selection.collect_best()) selection.collect_all();
    Sort::sort(selection.found_, selection.spare_, selection.count_, selection.bar_, best);
  }

 private:
  Selection(Row<T> row, size_t k, TopkScratch& scratch) : row_(row), k_(k), scratch_(scratch) {}

  void make_room(size_t count) {
    const size_t room = (count / Sort::kPadding + 2) * Sort::kPadding;
    Key* const memory = scratch_.candidates.room_for<Key>(4 * room);
    found_ = {memory, memory + room};
    spare_ = found_.from(2 * room);
  }

  void collect_all() {
    const Row<T> row = row_;
    make_room(row.size);
    count_ = row.size;
    bar_ = Sort::kLowest;
    size_t at = 0;
    for (; at + kLanes <= row.size; at += kLanes) {
      Row<T>::to_keys(row.values(at)).store_aligned(found_.keys + at);
    }
    for (size_t i = 0; i < row.size; i += kLanes) {
      (simd::load(simd::kCounting<Key>.data()) + static_cast<Key>(i))
          .store_aligned(found_.positions + i);
    }
    fetch_keys(at);
  }

  // Collects the scores that reach a bar. Returns false where no bar would rule out enough.
  bool collect_best() {
    const Row<T> row = row_;
    const size_t folded_size = fold_count(k_, kLanes) * kLanes;
    if (row.size < folded_size + kLanes) return false;

    // Longer blocks leave fewer maxima to search, and more scores to read again. With few scores
    // for each winner, most blocks would be read again, and none are formed.
    const int balance = (std::bit_width(row.size * kLanes) - std::bit_width(k_)) / 2;
    const size_t block_size = std::max(kWordBits, size_t{1} << balance);
    const size_t blocks = row.size >= 96 * k_ + 256 ? row.size >> std::countr_zero(block_size) : 0;
    Key* const folded = scratch_.maxima.room_for<Key>(folded_size + blocks * kLanes);
    const Row<Value> maxima = block_maxima(blocks, block_size, folded + folded_size);
    bar_ = blocks ? find_bar(maxima, k_, folded) : find_bar(row, k_, folded);
    // A lane of NaN has the maximum -inf, which its scores do not reach.
    if (Row<T>::kReal && !(Row<T>::to_value(bar_) > Row<T>::kWorst)) return false;

    mark_and_list(maxima, block_size);
    fetch_keys(0);
    return true;
  }

  Row<Value> block_maxima(size_t blocks, size_t block_size, void* memory) const {
    const Row<T> row = row_;
    Value* const maxima = static_cast<Value*>(memory);
    for (size_t block = 0, at = 0; block < blocks; ++block) {
      typename Row<T>::Values best(Row<T>::kWorst), other = best;  // two chains of latency
      for (const size_t end = at + block_size; at < end; at += kWordBits) {
        for (size_t i = 0; i < kWordBits; i += 2 * kLanes) {
          best = simd::max_skipping_nan(best, row.values(at + i));
          other = simd::max_skipping_nan(other, row.values(at + i + kLanes));
        }
      }
      xsimd::max(best, other).store_aligned(maxima + block * kLanes);
    }
    return {maxima, blocks * kLanes, 0};
  }

  // Marks the candidates in words of bits, then lists their positions. Doing both in one loop is
  // slower: its loads wait for stores whose addresses depend on earlier loads.
  void mark_and_list(const Row<Value> maxima, size_t block_size) {
    struct Marks {
      uint64_t bits;
      size_t first;
    };
    const Row<T> row = row_;
    Marks* const marks = scratch_.marks.room_for<Marks>(row.size / kWordBits + 1);
    size_t words = 0, count = 0;
    Value bar = Row<T>::to_value(bar_);
    const auto mark = [&](size_t first, size_t length) {
      marks[words] = {row.reaching(bar, first, length), first};
      count += std::popcount(marks[words++].bits);
      // From here on, a score that only ties with the bar loses.
      if (count >= k_ && bar_ < Sort::kHighest) [[unlikely]] {
        bar = Row<T>::to_value(bar_ + 1);
      }
    };
    const size_t blocks = maxima.size / kLanes;
    for (size_t group = 0; group < blocks; group += kWordBits) {
      uint64_t reached = 0;
      for (size_t i = std::min(kWordBits, blocks - group); i-- > 0;) {
        reached = 2 * reached + xsimd::any(simd::load(maxima.scores + (group + i) * kLanes) >= bar);
      }
      for (; reached; reached &= reached - 1) {
        const size_t begin = (group + std::countr_zero(reached)) * block_size;
        for (size_t at = begin; at < begin + block_size; at += kWordBits) mark(at, kWordBits);
      }
    }
    size_t at = blocks * block_size;
    for (; at + kWordBits <= row.size; at += kWordBits) mark(at, kWordBits);
    if (at < row.size) mark(at, row.size - at);

    make_room(count);
    count_ = count;
    Key* positions = found_.positions;
    // Memory would be idle from here on, so each word asks for as many scores of the next row.
    const T* const next_row = static_cast<const T*>(scratch_.next_row);
    const size_t wanted = next_row ? row.size / kWordBits * kWordBits : 0;
    size_t asked = 0;
    for (const auto [bits, first] : std::span(marks, words)) {
      if (asked < wanted) {
        for (size_t i = 0; i < kWordBits; i += 64 / sizeof(T)) {
          __builtin_prefetch(next_row + asked + i, 0, 2);
        }
        asked += kWordBits;
      }
      simd::store_set_bits(positions, bits, static_cast<Key>(first));
      positions += std::popcount(bits);
    }
  }

  // Fills in the keys of the entries from `first` on.
  void fetch_keys(size_t first) {
    const Row<T> row = row_;
    const auto [keys, positions] = found_;
    const size_t count = count_;
    for (size_t i = first; i < count; ++i) keys[i] = row.value_bits(positions[i]);
    for (size_t i = first; Row<T>::kReal && i < count; i += kLanes) {
      Row<T>::to_keys(xsimd::bitwise_cast<Value>(simd::load(keys + i))).store_aligned(keys + i);
    }
  }

  const Row<T> row_;
  const size_t k_;
  TopkScratch& scratch_;
  typename Sort::Entries found_, spare_;
  size_t count_;
  Key bar_;
};

}  // namespace

template <simd::Level>
void topk_row(const Scores& row, bool largest, std::span<int64_t> best, TopkScratch& scratch) {
  if (best.empty()) return;
  const bool real = row.kind == Scores::Kind::real;
  const auto select = row.width == 8   ? (real ? Selection<double>::run : Selection<int64_t>::run)
                      : row.width == 4 ? (real ? Selection<float>::run : Selection<int32_t>::run)
                      : row.width == 2 ? Selection<int16_t>::run
                                       : Selection<int8_t>::run;
  select(row, largest, best, scratch);
}

SHORTLIST_INSTANTIATE(topk_row);

}  // namespace shortlist
