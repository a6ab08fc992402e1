// How a user reads a page. A click needs the item to be examined, and to be attractive.
#pragma once

#include "feedback/click_log.hpp"
#include "runtime/random.hpp"

namespace shortlist::feedback {

// What the chance of examining a rank depends on.
enum class Reading {
  position,  // the rank alone
  browsing,  // the rank and that of the previous click (UBM)
  chain,     // whether the user went on from the rank above (cascade, DBN)
};

// The browsing table is a triangle. `after` is the previous click's rank plus one, or 0 for none.
inline size_t browsing_slot(size_t rank, size_t after) { return rank * (rank + 1) / 2 + after; }

// Callers often give one seed to the sampler of pages and to the clicks on them. Samplers number
// their streams from 0, so this one keeps the two independent.
inline constexpr uint64_t kClickStream = UINT64_MAX;

struct ClickModel {
  Reading reading;
  std::span<const double> attractiveness;  // by pair
  std::span<const double> examination;     // position: by rank; browsing: by slot
  std::span<const double> satisfaction;    // chain: by pair; empty if every click satisfies
  double continuation;                     // chain

  double satisfies(size_t pair) const { return satisfaction.empty() ? 1 : satisfaction[pair]; }

  // The chance of a click at each rank, before any is seen.
  void predict(Page page, double* chances) const;

  // The same, given the clicks above each rank.
  void predict_given(Page page, const uint8_t* clicks, double* chances) const;

  void simulate(Page page, Random& random, uint8_t* clicks) const;
};

}  // namespace shortlist::feedback
