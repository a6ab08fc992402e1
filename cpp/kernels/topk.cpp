// Top-k in three steps, whose cost hardly depends on the order of the scores:
//
// 1. One pass takes the maximum of each short block of the row.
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
  static constexpr size_t kLine = 64 / sizeof(Key);  // the values of the shortest block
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

  // The scores before the first aligned vector. A load that spans two cache lines is slower.
  size_t unaligned() const { return -reinterpret_cast<uintptr_t>(scores) / sizeof(T) % kLanes; }

  // Each lane's maximum over `count` scores, a multiple of kLine.
  [[gnu::always_inline]] Values maxima(size_t first, size_t count) const {
    Values best(kWorst);
    for (size_t at = 0; at < count; at += kLine) {
      for (size_t i = 0; i < kLine; i += kLanes)
        best = simd::max_skipping_nan(best, values(first + at + i));
    }
    return best;
  }

  // Bit i is for the score at `first + i`, where i is below `count`, at most kWordBits.
  [[gnu::always_inline]] uint64_t reaching(Values bar, size_t first, size_t count) const {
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
    return ~simd::highest_lane(~lowest).first();
  }
  for (size_t at = 0; at < count; at += Keys::size) {
    lowest = xsimd::min(lowest, simd::load(keys + at));
    highest = xsimd::max(highest, simd::load(keys + at));
  }
  Key low = ~simd::highest_lane(~lowest).first(), high = simd::highest_lane(highest).first();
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
[[gnu::always_inline]] inline Key find_bar(const Row<T> row, size_t k, Key* folded) {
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

// One winner of a row that holds at least a vector. Each lane notes the word in which its maximum
// last rose, so that only one word is read again. Returns false if no score there beats NaN.
template <class T>
[[gnu::always_inline]] inline bool best_of_many(const Row<T> row, int64_t& winner) {
  using Key = typename Row<T>::Key;
  using Keys = typename Row<T>::Keys;
  constexpr size_t kLanes = Row<T>::kLanes;
  uint64_t found;
  size_t first = 0;
  if (row.size < kWordBits) {
    auto best = simd::max_skipping_nan<typename Row<T>::Value>(Row<T>::kWorst,
                                                               row.values(row.size - kLanes));
    for (size_t at = 0; at + kLanes < row.size; at += kLanes) {
      best = simd::max_skipping_nan(best, row.values(at));
    }
    found = row.reaching(simd::highest_lane(best), 0, row.size);
  } else {
    auto best = row.maxima(0, kWordBits);
    Keys where(0);
    for (size_t next = kWordBits; next < row.size; next += kWordBits) {
      const size_t at = std::min(next, row.size - kWordBits);
      const auto maxima = row.maxima(at, kWordBits);
      where = xsimd::select(xsimd::batch_bool_cast<Key>(maxima > best), Keys(at), where);
      best = simd::max_skipping_nan(best, maxima);
    }
    alignas(Keys) Key words[kLanes];
    where.store_aligned(words);
    const auto highest = simd::highest_lane(best);
    uint64_t lanes = (best == highest).mask();
    first = words[std::countr_zero(lanes)];
    while (lanes &= lanes - 1) first = std::min<size_t>(first, words[std::countr_zero(lanes)]);
    found = row.reaching(highest, first, kWordBits);
  }
  winner = first + std::countr_zero(found);
  return found != 0;
}

template <class T>
class Selection {
  using Key = typename Row<T>::Key;
  using Value = typename Row<T>::Value;
  using Values = typename Row<T>::Values;
  using Sort = KeySort<Key>;
  static constexpr size_t kLanes = Sort::kLanes, kLine = Row<T>::kLine;

 public:
  static void run(const Scores& rows, size_t length, size_t k, bool largest, int64_t* best,
                  TopkScratch& scratch) {
    Row<T> row = Row<T>::from(rows.part(0, length), largest);
    const T* const end = row.scores + rows.size;
    for (Selection selection(k, scratch); row.scores < end; row.scores += length, best += k) {
      if (k == 1 && length < 32) {
        *best = best_of_few(row);
      } else if (k > 1 || !best_of_many(row, *best)) {
        selection.select(row.scores, length, row.flip, {best, k});
      }
    }
  }

 private:
  struct Marks {
    uint64_t* words;
    size_t size, count;  // of the words, and of their set bits
  };

  Selection(size_t k, TopkScratch& scratch)
      : k_(k), folded_size_(fold_count(k, kLanes) * kLanes), scratch_(scratch) {}

  [[gnu::noinline]] void select(const T* scores, size_t size, Key flip, std::span<int64_t> best) {
    const Row<T> row{scores, size, flip};  // in registers: a Row would be passed in memory
    // Longer blocks leave fewer maxima to search, and more scores to read again.
    const int shift =
        std::max<int>(std::countr_zero(kLine), (std::bit_width(row.size) - std::bit_width(k_)) / 2);
    const size_t blocks = ((size - std::min(size, row.unaligned())) >> shift) / kLanes * kLanes;
    Key* const folded = scratch_.maxima.room_for<Key>(folded_size_ + blocks);
    if (blocks >= 2 * folded_size_ + kLanes) {
      const Row<Value> maxima = block_maxima(row, blocks, shift, folded + folded_size_);
      if (raise_bar(maxima, folded)) return select_in_blocks(row, maxima, shift, folded, best);
    } else if (row.size >= folded_size_ + kLanes && raise_bar(row, folded)) {
      return sort_marked(row, mark(row), best);
    }
    collect_all(row);
    Sort::sort(found_, spare_, row.size, Sort::kLowest, best);
  }

  // Returns false where the bar rules out too little.
  template <class Source>
  [[gnu::always_inline]] bool raise_bar(const Row<Source> row, Key* folded) {
    bar_ = find_bar(row, k_, folded);
    // A lane of NaN has the maximum -inf, which its scores do not reach.
    return !Row<T>::kReal || Row<T>::to_value(bar_) > Row<T>::kWorst;
  }

  static Row<Value> block_maxima(const Row<T> row, size_t blocks, int shift, void* memory) {
    Value* const maxima = static_cast<Value*>(memory);
    const size_t head = row.unaligned(), size = size_t{1} << shift;
    const auto fill = [&](size_t length) __attribute__((always_inline)) {
      for (size_t block = 0; block < blocks; block += kLanes) {
        Values each[kLanes];
        for (size_t i = 0; i < kLanes; ++i)
          each[i] = row.maxima(head + (block + i) * length, length);
        simd::max_each<Value>([&](size_t i) { return each[i]; }).store_aligned(maxima + block);
      }
    };
    // Short blocks are unrolled. Long ones must not be: the CPU would prefetch none of their loops.
    size == kLine ? fill(kLine) : size == 2 * kLine ? fill(2 * kLine) : fill(size);
    return {maxima, blocks, 0};
  }

  // Copies the blocks that reach the bar into a shorter row, with the scores outside all blocks.
  void select_in_blocks(const Row<T> row, const Row<Value> maxima, int shift, Key* folded,
                        std::span<int64_t> best) {
    const Marks reached = mark(maxima);
    const size_t size = size_t{1} << shift, head = row.unaligned();
    const size_t rest = row.size - head - (maxima.size << shift);
    // First comes the number of each block of the shorter row, where the head's is -1.
    const size_t room = (reached.count / kLanes + 4) * kLanes + Sort::kPadding;
    Key* const memory = scratch_.blocks.room_for<Key>(room + (reached.count << shift) + rest);
    Key* const numbers = memory + 1;
    numbers[-1] = -1;
    list(reached, numbers);
    std::iota(numbers + reached.count, numbers + reached.count + kLanes, maxima.size);
    T *const kept = reinterpret_cast<T*>(memory + room) - head, *next = kept + head;
    std::memcpy(kept, row.scores, kLanes * sizeof(T));
    for (const Key number : std::span(numbers, reached.count)) {
      const T* const block = row.scores + head + (static_cast<size_t>(number) << shift);
      for (size_t i = 0; i < size; i += kLine, next += kLine) {
        std::memcpy(next, block + i, kLine * sizeof(T));
      }
    }
    next = std::copy_n(row.scores + row.size - rest, rest, next);

    const Row<T> shorter{kept, static_cast<size_t>(next - kept), row.flip};
    Marks marks = mark(shorter);
    // In sorted scores the best blocks are full of candidates, which a second bar thins out.
    if (const Key first_bar = bar_; marks.count > 2 * folded_size_ + kWordBits) {
      raise_bar(shorter, folded);
      bar_ = std::max(bar_, first_bar);
      marks = mark(shorter);
    }
    sort_marked(shorter, marks, best);
    for (int64_t& at : best) {
      const int64_t block = (at - static_cast<int64_t>(head)) >> shift;
      at += (numbers[block] - block) << shift;
    }
  }

  void make_room(size_t count) {
    const size_t room = (count / Sort::kPadding + 2) * Sort::kPadding;
    Key* const memory = scratch_.candidates.room_for<Key>(4 * room);
    found_ = {memory, memory + room};
    spare_ = found_.from(2 * room);
  }

  void collect_all(const Row<T> row) {
    make_room(row.size);
    size_t at = 0;
    for (; at + kLanes <= row.size; at += kLanes) {
      Row<T>::to_keys(row.values(at)).store_aligned(found_.keys + at);
    }
    for (size_t i = 0; i < row.size; i += kLanes) {
      (simd::load(simd::kCounting<Key>.data()) + static_cast<Key>(i))
          .store_aligned(found_.positions + i);
    }
    fetch_keys(row, at, row.size);
  }

  // Sets a bit for each score that reaches the bar. Listing them in the same loop is slower: its
  // loads would wait for stores whose addresses depend on earlier loads.
  template <class Source>
  [[gnu::always_inline]] Marks mark(const Row<Source> row) {
    uint64_t* const words = scratch_.marks.room_for<uint64_t>(row.size / kWordBits + 1);
    Values bar = Row<T>::to_value(bar_);
    // Once k are marked, a score that only ties with the bar loses.
    const Values higher = Row<T>::to_value(bar_ + (bar_ < Sort::kHighest));
    size_t size = 0, count = 0, at = 0;
    for (; at + kWordBits <= row.size; at += kWordBits) {
      count += std::popcount(words[size++] = row.reaching(bar, at, kWordBits));
      if (count >= k_) [[unlikely]] {
        bar = higher;
        asm("");  // keeps it a branch, so that the next word need not wait for this count
      }
    }
    if (at < row.size) count += std::popcount(words[size++] = row.reaching(bar, at, row.size - at));
    return {words, size, count};
  }

  [[gnu::always_inline]] static void list(const Marks marks, Key* positions) {
    for (size_t word = 0; word < marks.size; ++word) {
      const uint64_t bits = marks.words[word];
      simd::store_set_bits(positions, bits, static_cast<Key>(word * kWordBits));
      positions += std::popcount(bits);
    }
  }

  [[gnu::always_inline]] void sort_marked(const Row<T> row, const Marks marks,
                                          std::span<int64_t> best) {
    make_room(marks.count);
    list(marks, found_.positions);
    fetch_keys(row, 0, marks.count);
    Sort::sort(found_, spare_, marks.count, bar_, best);
  }

  // Fills in the keys of the entries from `first` up to `count`.
  [[gnu::always_inline]] void fetch_keys(const Row<T> row, size_t first, size_t count) {
    const auto [keys, positions] = found_;
    for (size_t i = first; i < count; ++i) keys[i] = row.value_bits(positions[i]);
    for (size_t i = first; Row<T>::kReal && i < count; i += kLanes) {
      Row<T>::to_keys(xsimd::bitwise_cast<Value>(simd::load(keys + i))).store_aligned(keys + i);
    }
  }

  const size_t k_, folded_size_;
  TopkScratch& scratch_;
  typename Sort::Entries found_, spare_;
  Key bar_;
};

}  // namespace

template <simd::Level>
void topk_rows(const Scores& rows, size_t length, size_t k, bool largest, int64_t* best,
               TopkScratch& scratch) {
  const bool real = rows.kind == Scores::Kind::real;
  const auto select = rows.width == 8   ? (real ? Selection<double>::run : Selection<int64_t>::run)
                      : rows.width == 4 ? (real ? Selection<float>::run : Selection<int32_t>::run)
                      : rows.width == 2 ? Selection<int16_t>::run
                                        : Selection<int8_t>::run;
  select(rows, length, k, largest, best, scratch);
}

template <simd::Level kLevel>
void topk_row(const Scores& row, bool largest, std::span<int64_t> best, TopkScratch& scratch) {
  if (!best.empty()) topk_rows<kLevel>(row, row.size, best.size(), largest, best.data(), scratch);
}

SHORTLIST_INSTANTIATE(topk_rows);
SHORTLIST_INSTANTIATE(topk_row);

}  // namespace shortlist
