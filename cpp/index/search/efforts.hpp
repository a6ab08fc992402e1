// How hard to search for a given k and recall, as measured on this index (see learn/calibrate.hpp).
#pragma once

#include <optional>

#include "index/store/archive.hpp"

namespace shortlist {

struct Effort {
  float budget;    // of probes, before it is scaled to the query: see ProbeSearch
  float optimism;  // how many standard errors a row may seem too far, and still be checked
  float probes;    // that a query takes on average
};

// One measurement. Those for one k form a ladder, in order of rising effort and recall.
struct Rung {
  float k, recall;
  Effort effort;
};

class Efforts {
 public:
  Efforts() = default;
  explicit Efforts(Buffer<Rung> rungs) : rungs_(std::move(rungs)) {}

  // Nothing if no measured effort came near that recall.
  std::optional<Effort> for_recall(float k, float recall) const;
  Effort for_probes(float k, float probes) const;
  float largest_k() const { return rungs_.view().back().k; }

  void save(Archive& archive) const { archive.put_records<float>("efforts", rungs_); }
  static Efforts load(const Archive& archive);

  bool same_as(const Efforts& other) const { return rungs_.data() == other.rungs_.data(); }

 private:
  // The ladder of the lowest k that is at least `k`, or else the last.
  std::span<const Rung> ladder_from(float k) const;

  Buffer<Rung> rungs_;
};

// Remembers the last answer of for_recall, whose logarithms a short search would notice.
class EffortMemo {
 public:
  const std::optional<Effort>& for_recall(const Efforts& efforts, float k, float recall) {
    if (k != k_ || recall != recall_ || !efforts.same_as(efforts_)) {
      answer_ = efforts.for_recall(k_ = k, recall_ = recall);
      efforts_ = efforts;
    }
    return answer_;
  }

 private:
  Efforts efforts_;  // held, so that its address is not reused
  float k_ = 0, recall_ = 0;
  std::optional<Effort> answer_;
};

}  // namespace shortlist
