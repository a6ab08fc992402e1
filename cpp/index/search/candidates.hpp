// The rows that may yet be among a query's results, with bounds on their costs from byte codes.
#pragma once

#include "index/layout/pool.hpp"
#include "index/layout/query.hpp"
#include "index/search/filter.hpp"
#include "kernels/topk.hpp"

namespace shortlist {

struct Neighbour {
  int64_t id;
  float distance;
};

inline constexpr size_t kAllNeighbours = SIZE_MAX / 16;

// The k nearest rows among those within a radius.
struct Goal {
  size_t k = kAllNeighbours;
  float radius = kInfinity;
};

struct Finalists {
  std::span<const uint32_t> slots;
  const float* squares;  // of their distances, if those are known
};

// Turns candidates into results, by exact distances.
class Finisher {
 public:
  // The positions of the finalists that meet the goal, nearest first, then by id.
  std::span<const int64_t> order(const Rows& rows, const Query& query, Goal goal,
                                 Finalists finalists);
  std::span<const Neighbour> finish(const Rows& rows, const Query& query, Goal goal,
                                    Finalists finalists);
  // The same where each finalist is the first eligible row of its chain of copies.
  std::span<const Neighbour> finish_with_copies(const Eligibility& eligibility, const Query& query,
                                                Goal goal, Finalists finalists);
  float between(const Rows& rows, uint32_t one, uint32_t other);
  size_t capacity() const { return results_.capacity(); }
  // Of the finalist at a position, after `order`.
  float distance(size_t position) { return distances_[position]; }

 private:
  void measure(const Rows& rows, const Query& query, std::span<const uint32_t> slots, float* out);

  WorkList<float> distances_, decoded_;
  WorkList<int64_t> order_;
  WorkList<Neighbour> results_;
  TopkScratch sorting_;
  Query row_;
};

class Candidates {
 public:
  void start(const Rows& rows, const Query& query, Goal goal);

  // No row that costs more can be a result.
  float limit() const { return limit_; }
  size_t size() const { return slots_.size; }
  size_t capacity() const { return slots_.capacity(); }
  Finalists finalists() { return {slots_.view(), measured_ ? lower_.data() : nullptr}; }

  // Takes in those of `slots` that could be results, and that `eligibility`, if given, admits.
  void consider(Slots slots, const Eligibility* eligibility = nullptr);
  // The same for a tree's leaf, whose rows have not been checked against `allow`.
  void consider(const KdTree::Point& query, const Leaf& leaf, const Eligibility& eligibility);
  // The same for a few scattered rows. Where the rows themselves take no more bytes than their
  // codes, it reads those, which spares reading both.
  void refine(std::span<const uint32_t> slots);
  // Lowers the limit to the k-th lowest upper bound, and drops the rows that this rules out.
  void tighten();
  // Tightens only if enough has come in to repay it. Bounds the list even among equal rows.
  void tighten_lazily(Finisher& finisher);

 private:
  Bounds room_for(size_t count) {
    return {lower_.room_for(count), upper_.room_for(count), slots_.room_for(count)};
  }
  void admit(Bounds added, size_t count, const Eligibility* eligibility);
  Bounds bounds() { return {lower_.data(), upper_.data(), slots_.data()}; }
  void resize(size_t size) { lower_.size = upper_.size = slots_.size = size; }

  const Rows* rows_;
  const Query* query_;
  Goal goal_;
  float limit_;
  std::optional<int64_t> last_id_;  // once k rows are at distance zero, the highest of their ids
  bool measured_;                   // the bounds are exact
  size_t tightened_size_;
  WorkList<float> lower_, upper_;
  WorkList<uint32_t> slots_;
  WorkList<ScaledRow> addresses_;
};

}  // namespace shortlist
