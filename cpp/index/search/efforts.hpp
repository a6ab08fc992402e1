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

// Sketches should cause a small, steady share of the misses. Of a long list, fewer lie near its
// end.
float optimism_for(double recall, float k);

// A ladder holds for queries like its trials. One that points away from every centre, as noise or
// an average of rows does, needs what rows with no clusters would, however easy the trials were.
struct Familiarity {
  // The angles (see `Toil`) that three trials in four are within, and at which a query is like
  // none.
  float usual = 2, strange = 3;

  static Familiarity of(std::span<float> angles);
  // From 0 to 1.
  float strangeness(float angle) const {
    return angle > usual ? std::min((angle - usual) / (strange - usual), 1.0f) : 0;
  }
};

Effort for_stranger(Effort usual, float strangeness, float k, float recall, float budget_scale);

class Efforts {
 public:
  Efforts() = default;
  Efforts(Buffer<Rung> rungs, Familiarity familiarity)
      : rungs_(std::move(rungs)), familiarity_(familiarity) {}

  // Nothing if no measured effort came near that recall.
  std::optional<Effort> for_recall(float k, float recall) const;
  Effort for_probes(float k, float probes) const;
  const Familiarity& familiarity() const { return familiarity_; }
  float largest_k() const { return rungs_.view().back().k; }

  void save(Archive& archive) const;
  static Efforts load(const Archive& archive);

  bool same_as(const Efforts& other) const { return rungs_.data() == other.rungs_.data(); }

 private:
  // The ladder of the lowest k that is at least `k`, or else the last.
  std::span<const Rung> ladder_from(float k) const;

  Buffer<Rung> rungs_;
  Familiarity familiarity_;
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
