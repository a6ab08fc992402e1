// Each pair's clicks and examinations, where no EM is needed to tell them.
#pragma once

#include "feedback/click_log.hpp"

namespace shortlist::feedback {

// Adds to `clicks` and `trials`, which are by pair. `examined` has each impression's chance of
// that, or is empty for certainty. A `cascade` reads a page only down to its first click.
inline void count_clicks(const ClickLog& log, std::span<const double> examined, bool cascade,
                         double* clicks, double* trials) {
  log.for_each_page([=, clicked = log.clicks](Page page, size_t first) {
    size_t is_read = 1;  // a branch on clicks would be mispredicted
    for (size_t i = 0; i < page.size(); ++i) {
      const double chance = examined.empty() ? static_cast<int>(is_read) : examined[first + i];
      const size_t click = clicked[first + i];
      clicks[page.pairs[i]] += static_cast<int>(click & (chance > 0));
      trials[page.pairs[i]] += chance;
      is_read &= ~(click & cascade);
    }
  });
}

}  // namespace shortlist::feedback
