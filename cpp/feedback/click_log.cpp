#include "feedback/click_log.hpp"

namespace shortlist::feedback {

std::vector<int64_t> number_pairs(std::span<const int32_t> queries, std::span<const int32_t> items,
                                  std::span<int32_t> pairs) {
  constexpr int32_t kFree = -1;
  constexpr size_t kLookAhead = 16;
  std::vector<int64_t> keys;
  int bits = 10;
  std::vector<int32_t> table(size_t{1} << bits, kFree);  // open addressing, at most half full

  const auto key_at = [&](size_t i) { return int64_t{queries[i]} << 32 | items[i]; };
  const auto home = [&](uint64_t key) {
    key *= 0x9E3779B97F4A7C15;
    return (key ^ key >> 32) * 0x9E3779B97F4A7C15 >> (64 - bits);
  };
  const auto entry = [&](int64_t key) -> int32_t& {
    size_t at = home(key);
    while (table[at] != kFree && keys[table[at]] != key) at = (at + 1) & (table.size() - 1);
    return table[at];
  };

  for (size_t i = 0; i < pairs.size(); ++i) {
    if (i + 2 * kLookAhead < pairs.size()) {
      __builtin_prefetch(&table[home(key_at(i + 2 * kLookAhead))]);
      const int32_t likely = table[home(key_at(i + kLookAhead))];
      if (likely != kFree) __builtin_prefetch(&keys[likely]);
    }
    int32_t& number = entry(key_at(i));
    if (number == kFree) {
      number = keys.size();
      keys.push_back(key_at(i));
    }
    pairs[i] = number;
    if (2 * keys.size() > table.size()) {
      table.assign(size_t{1} << ++bits, kFree);
      for (size_t known = 0; known < keys.size(); ++known) entry(keys[known]) = known;
    }
    if (i % (1 << 16) == 0) poll_interrupt();
  }
  return keys;
}

}  // namespace shortlist::feedback
