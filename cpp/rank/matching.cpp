#include "rank/matching.hpp"

#include "kernels/ranking/order.hpp"

namespace shortlist::rank {

void sort_by_score_and_id(Queries queries, const Column& all_scores, Strings ids, size_t threads,
                          double* labels) {
  struct Scratch : OrderScratch {
    std::vector<double> scores, labels;
    std::vector<int64_t> rows;
  };
  const auto order_slice = [&](Queries slice, size_t, Scratch& scratch) {
    const double* const scores = all_scores.read(slice, scratch.scores);
    const auto score_of = [&](int64_t row) { return scores[row - slice.first_row()]; };
    for (size_t query = 0; query < slice.count(); ++query) {
      const size_t size = slice.size(query), first = slice.offsets[query];
      const uint32_t* const ranks =
          SHORTLIST_DISPATCH(rank_rows)({scores + slice.start(query), size}, scratch);
      int64_t* const rows = room(scratch.rows, size);
      for (size_t at = 0; at < size; ++at) rows[ranks[at]] = first + at;
      for (size_t begin = 0, end; begin < size; begin = end) {
        end = begin + 1;
        while (end < size && are_tied(score_of(rows[begin]), score_of(rows[end]))) ++end;
        if (end == begin + 1) continue;
        std::sort(rows + begin, rows + end, [&](int64_t a, int64_t b) { return ids[a] > ids[b]; });
      }
      scratch.labels.assign(labels + first, labels + first + size);
      for (size_t at = 0; at < size; ++at) labels[first + at] = scratch.labels[rows[at] - first];
    }
  };
  for_each_slice<Scratch>(queries, threads, 6, order_slice);
}

}  // namespace shortlist::rank
