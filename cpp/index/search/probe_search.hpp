// Approximate search: route, scan sketches, refine with byte codes, in rounds of growing size.
//
// A query stops when its next bucket is unlikely to repay the scan. That chance falls with the
// bucket's rank, and with how far its centre lies beyond the k-th result so far. Every decision
// depends on costs alone, never on their order, so the result is the same however it was asked for.
#pragma once

#include "index/layout/probe_queue.hpp"
#include "index/search/exact_search.hpp"

namespace shortlist {

// What the caller asked for: a recall, or a fixed number of probes, or in calibration an effort.
struct Dial {
  float recall = 0;
  size_t probes = 0;
  std::optional<Effort> effort = {};
  // The classic LSH query: stop at the first bucket that has a row within the radius.
  bool first_found = false;
};

class ProbeSearch {
 public:
  // Leaves the best rows found among the errand's candidates, and returns the number of probes.
  // Returns 0 instead where an exact search would be quicker, or is the only way to the recall.
  size_t run(const Contents& contents, Errand& errand, Goal goal, const Dial& dial,
             Finisher& finisher);

  size_t capacity() const { return pool_.costs.capacity(); }

 private:
  bool choose_effort(float rank);
  bool worth_probing(const Probe& probe) const;
  bool plan_round();
  void scan_round();
  void set_aside_ineligible(size_t first);
  void refine(size_t count);
  float rank_of_last_result();

  const Contents* contents_;
  const Layout* layout_;
  Errand* errand_;
  const Dial* dial_;
  Finisher* finisher_;
  Goal goal_;
  Effort effort_;
  float rank_;
  size_t probes_;

  ProbeQueue queue_;
  Scanner scanner_;
  Pool pool_;
  SeenSet seen_;
  WorkList<float> filtered_out_;
};

}  // namespace shortlist
