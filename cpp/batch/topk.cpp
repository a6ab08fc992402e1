#include "batch/topk.hpp"

#include <algorithm>
#include <cstring>
#include <vector>

#include "runtime/parallel.hpp"

namespace shortlist {
namespace {

constexpr double kNanosecondsPerByte = 0.02;
constexpr double kNanosecondsPerWinner = 5;
constexpr double kNanosecondsPerTask = 50e3;
constexpr size_t kLeastScoresPerWinner = 64;  // below this, merging costs what threads save

// The winners of the pieces are in order among ties, so a second round keeps the result stable.
void topk_in_pieces(const Scores& row, bool largest, size_t pieces, std::span<int64_t> best) {
  const auto select = SHORTLIST_DISPATCH(topk_row);
  const size_t k = best.size();
  std::vector<int64_t> positions(pieces * k);
  Scratch memory;
  std::byte* const winners = memory.room_for<std::byte>(pieces * k * row.width);
  parallel_for(pieces, 1, pieces, [&](size_t piece, size_t, size_t) {
    const size_t begin = row.size * piece / pieces, end = row.size * (piece + 1) / pieces;
    TopkScratch scratch;
    select(row.part(begin, end - begin), largest, {&positions[piece * k], k}, scratch);
    for (size_t i = piece * k; i < (piece + 1) * k; ++i) {
      positions[i] += begin;
      std::memcpy(winners + i * row.width, row.part(positions[i], 1).data, row.width);
    }
  });
  TopkScratch scratch;
  select({winners, pieces * k, row.width, row.kind}, largest, best, scratch);
  for (int64_t& winner : best) winner = positions[winner];
}

}  // namespace

void topk(const Scores& scores, size_t length, size_t k, bool largest, size_t threads,
          int64_t* best) {
  if (k == 0) return;
  const size_t rows = scores.size / length;
  const double row_cost = kNanosecondsPerByte * length * scores.width + kNanosecondsPerWinner * k;
  const size_t pieces = std::min(team_size(threads, row_cost), length / k / kLeastScoresPerWinner);
  if (pieces > rows) {
    for (size_t row = 0; row < rows; ++row) {
      topk_in_pieces(scores.part(row * length, length), largest, pieces, {best + row * k, k});
    }
    return;
  }
  threads = team_size(threads, row_cost * rows);
  std::vector<TopkScratch> scratch(threads);
  const auto select_rows = [&](size_t begin, size_t end, size_t worker) {
    SHORTLIST_DISPATCH(topk_rows)(scores.part(begin * length, (end - begin) * length), length, k,
                                  largest, best + begin * k, scratch[worker]);
  };
  parallel_for(rows, kNanosecondsPerTask / row_cost, threads, std::ref(select_rows));
}

}  // namespace shortlist
