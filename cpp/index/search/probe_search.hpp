// Approximate search: route, scan sketches, refine with byte codes, in rounds of growing size.
//
// A query stops when its next bucket is unlikely to repay the scan. That chance falls with the
// bucket's rank, and with how far its centre lies beyond the k-th result so far. It rises with what
// the later half of the buckets scanned has yielded, and the less the query is like those that
// efforts were measured on. Every decision depends on costs alone, never on the order of entries.
#pragma once

#include "index/layout/probe_queue.hpp"
#include "index/search/exact_search.hpp"

namespace shortlist {

// What the caller asked for: a recall, or a fixed number of probes, or in calibration an effort.
struct Dial {
  float recall = 0;
  size_t probes = 0;
  std::optional<Effort> effort = {};
  // The classic LSH query: stop at the first of the query's own buckets that has a row in range.
  bool first_found = false;
  // Return one row of each chain of copies.
  bool distinct = false;
};

// What probing took. An exact search takes no probes.
struct Toil {
  size_t probes = 0;
  size_t bytes = 0;  // of sketches and codes read
  float angle = 0;   // 1 - cosine between the query and its nearest buckets; see also Frame
};

class ProbeSearch {
 public:
  // Leaves the best rows found among the errand's candidates. Returns nothing instead where an
  // exact search would be quicker, or is the only way to the recall.
  std::optional<Toil> run(const Contents& contents, Errand& errand, Goal goal, const Dial& dial,
                          Finisher& finisher);

  size_t capacity() const { return met_.capacity(); }

 private:
  bool by_radius() const { return goal_.k == kAllNeighbours; }
  size_t probes() const { return met_ends_.size; }
  double eligible_share() const;
  float sketch_limit() const;
  size_t count_possible(std::span<const float> costs) const;

  bool choose_effort(float rank);
  float rank_of_last_result();
  size_t round_end() const;
  float angle_to_buckets();
  float budget_scale() const;
  float vagueness() const;
  float budget();
  bool worth_probing(const Probe& probe, float budget) const;
  bool plan_round();
  void scan_round();
  void set_aside_ineligible(size_t first, float* met);
  void refine(size_t count);

  const Contents* contents_;
  Errand* errand_;
  const Dial* dial_;
  Goal goal_;
  Effort effort_;
  float rank_, strain_, strangeness_;
  size_t eligible_, round_start_, bytes_;

  EffortMemo memo_, plain_memo_;
  ProbeQueue queue_;
  Scanner scanner_;
  Pool pool_;  // entries not yet refined
  SeenSet seen_;
  // The estimated costs of all that passed a scan: eligible entries, in the order of their probes,
  // with where each probe's end; and entries that a filter refused.
  WorkList<float> met_, filtered_out_;
  WorkList<size_t> met_ends_;
};

}  // namespace shortlist
