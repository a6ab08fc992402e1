#include "feedback/click_model.hpp"

#include <vector>

namespace shortlist::feedback {
namespace {

// Goes down the page. `clicked(i, chance)` is told the chance of a click given those above.
template <class Clicked>
void read_page(const ClickModel& model, Page page, Clicked&& clicked) {
  double reached = 1;
  size_t after = 0;
  for (size_t i = 0; i < page.size(); ++i) {
    const double attractive = model.attractiveness[page.pairs[i]];
    const size_t rank = page.ranks[i];
    if (model.reading == Reading::position) {
      clicked(i, attractive * model.examination[rank]);
    } else if (model.reading == Reading::browsing) {
      if (clicked(i, attractive * model.examination[browsing_slot(rank, after)])) after = rank + 1;
    } else if (const double chance = reached * attractive; clicked(i, chance)) {
      reached = model.continuation * (1 - model.satisfies(page.pairs[i]));
    } else {
      reached = model.continuation * (chance < 1 ? (reached - chance) / (1 - chance) : 1);
    }
  }
}

// Sums over where the previous click was: nowhere (entry 0), or at impression `last` - 1.
void predict_browsing(const ClickModel& model, Page page, double* chances) {
  thread_local std::vector<double> is_last_click;
  is_last_click.assign(page.size() + 1, 0);
  is_last_click[0] = 1;
  for (size_t i = 0; i < page.size(); ++i) {
    for (size_t last = 0; last <= i; ++last) {
      const size_t slot = browsing_slot(page.ranks[i], last ? page.ranks[last - 1] + 1 : 0);
      const double moved =
          is_last_click[last] * model.attractiveness[page.pairs[i]] * model.examination[slot];
      is_last_click[last] -= moved;
      is_last_click[i + 1] += moved;
    }
    chances[i] = is_last_click[i + 1];
  }
}

}  // namespace

void ClickModel::predict(Page page, double* chances) const {
  if (reading == Reading::browsing) return predict_browsing(*this, page, chances);
  double reached = 1;
  for (size_t i = 0; i < page.size(); ++i) {
    const double attractive = attractiveness[page.pairs[i]];
    if (reading == Reading::position) {
      chances[i] = attractive * examination[page.ranks[i]];
    } else {
      chances[i] = attractive * reached;
      reached *= continuation * (1 - attractive * satisfies(page.pairs[i]));
    }
  }
}

void ClickModel::predict_given(Page page, const uint8_t* clicks, double* chances) const {
  read_page(*this, page, [&](size_t i, double chance) {
    chances[i] = chance;
    return clicks[i] != 0;
  });
}

void ClickModel::simulate(Page page, Random& random, uint8_t* clicks) const {
  read_page(*this, page, [&](size_t i, double chance) {
    clicks[i] = random.uniform() < chance;
    return clicks[i] != 0;
  });
}

}  // namespace shortlist::feedback
