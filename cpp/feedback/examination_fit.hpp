// EM for click = attractiveness[pair] x examination[slot], which is both PBM and UBM.
#pragma once

#include "feedback/click_model.hpp"
#include "feedback/rates.hpp"

namespace shortlist::feedback {

// All that the likelihood needs of a log. Repeats of a pair in a slot are merged, so a pass takes
// time in proportion to the distinct ones, and reads memory in order.
struct Tally {
  struct Cell {
    uint32_t slot, skips, clicks;
  };
  std::vector<Cell> cells;     // by pair
  std::vector<uint32_t> ends;  // of each pair's cells
  std::vector<double> pair_clicks, slot_clicks;
};

Tally tally(const ClickLog& log, Reading reading, size_t pairs, size_t slots);

// Whether each slot is tied to slot 0 by a chain of clicked pairs seen in two slots. Only then
// does the log tell its examination from the attractiveness of what it showed.
std::vector<uint8_t> identified_slots(const Tally& tally);

struct ExaminationFit {
  ExaminationFit(Tally counts, double smoothing);

  // One pass. Returns the relative change of the parameters.
  double step();

  // One pass for `bias`, once `step` has converged.
  double step_bias();

  Tally tally;
  Rates attractiveness;
  std::vector<double> examination;  // the largest is 1

  // Examination again, from nothing but comparisons of a pair with itself. A ranker puts better
  // items higher, and since EM draws rare pairs towards the average, it credits some of that to the
  // position. That predicts clicks well, but overstates the bias.
  std::vector<double> bias;
};

}  // namespace shortlist::feedback
