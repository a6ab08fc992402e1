// Measuring what effort gives what recall, by searching for queries whose answers are known.
#pragma once

#include "index/search/batch.hpp"

namespace shortlist {

// The queries that efforts are measured on.
inline constexpr size_t kMostTrials = 2000;

// How many of `rows` stand for queries. With fewer, recall is less certain and searches allow for
// that, which in a small index costs less than measuring it closely would.
inline size_t trials_among(size_t rows) {
  return std::min(std::clamp<size_t>(rows / 20, 600, kMostTrials), rows / 3);
}

class Trials {
 public:
  // Finds the true neighbours of `queries`. With `own_slots`, each query is that row, and is
  // left out of its own results. Copies of a row count once, as they would be found at no effort.
  Trials(const Contents& contents, Buffer<float> queries, std::span<const uint32_t> own_slots,
         size_t threads);

  // The ids of some queries' true neighbours, nearest first.
  std::span<const std::vector<int64_t>> neighbours() const { return neighbours_; }

  // `contents` has a layout, whose own efforts are not used.
  Efforts calibrate(const Contents& contents, size_t threads) const;

 private:
  // The first queries, and the distance of the k-th true neighbour of each.
  struct Level {
    size_t k;
    std::vector<float> bars;
  };

  // How a query fared when it was last searched for.
  struct Record {
    float recall = 0;
    Toil toil;
  };

  struct Outcome {
    double recall;
    float probes;
    size_t bytes;  // that all but the easiest quarter of the queries read
  };

  bool missed_itself(const Contents& contents, const Level& level, size_t query,
                     std::span<const Neighbour> found) const;
  // Searches for the first queries, and updates their `records`.
  Outcome attempt(const Contents& contents, const Level& level, Effort effort, size_t turn,
                  std::span<Record> records, size_t threads) const;
  Effort least_effort(const Contents& contents, const Level& level, size_t threads) const;
  void climb(const Contents& contents, const Level& level, Buffer<Rung>& rungs,
             size_t threads) const;

  Buffer<float> queries_;
  size_t own_rows_;
  std::span<const uint32_t> own_slots_;
  std::vector<Level> levels_;
  std::vector<std::vector<int64_t>> neighbours_;
};

}  // namespace shortlist
