#include "feedback/examination_fit.hpp"

#include <numeric>
#include <utility>

namespace shortlist::feedback {

Tally tally(const ClickLog& log, Reading reading, size_t pairs, size_t slots) {
  Tally result{
      {}, std::vector<uint32_t>(pairs), std::vector<double>(pairs), std::vector<double>(slots)};
  auto& ends = result.ends;

  // A counting sort by pair, of slot * 2 + click.
  for (const int32_t pair : log.pairs) ++ends[pair];
  std::exclusive_scan(ends.begin(), ends.end(), ends.begin(), uint32_t{0});
  std::vector<uint32_t> events(log.pairs.size());
  log.for_each_page([&](Page page, size_t first) {
    size_t after = 0;
    for (size_t i = 0; i < page.size(); ++i) {
      const size_t rank = page.ranks[i], click = log.clicks[first + i];
      const size_t slot = reading == Reading::browsing ? browsing_slot(rank, after) : rank;
      events[ends[page.pairs[i]]++] = slot * 2 + click;
      after = click ? rank + 1 : after;
    }
  });

  std::vector<size_t> cell_after(slots);  // one past the slot's latest cell
  for (size_t pair = 0, event = 0; pair < pairs; ++pair) {
    const size_t first_cell = result.cells.size();
    size_t clicks = 0;
    for (; event < ends[pair]; ++event) {
      const uint32_t slot = events[event] / 2, click = events[event] % 2;
      if (cell_after[slot] <= first_cell) {
        result.cells.push_back({slot, 0, 0});
        cell_after[slot] = result.cells.size();
      }
      Tally::Cell& cell = result.cells[cell_after[slot] - 1];
      cell.skips += 1 - click;
      cell.clicks += click;
      result.slot_clicks[slot] += click;
      clicks += click;
    }
    result.pair_clicks[pair] = clicks;
    ends[pair] = result.cells.size();
  }
  return result;
}

std::vector<uint8_t> identified_slots(const Tally& tally) {
  std::vector<uint32_t> parent(tally.slot_clicks.size());
  std::iota(parent.begin(), parent.end(), 0);
  const auto root = [&](uint32_t slot) {
    while (parent[slot] != slot) slot = parent[slot] = parent[parent[slot]];
    return slot;
  };
  for (size_t pair = 0, begin = 0; pair < tally.ends.size(); ++pair) {
    const size_t end = tally.ends[pair];
    for (size_t cell = begin + 1; cell < end && tally.pair_clicks[pair] > 0; ++cell) {
      const uint32_t a = root(tally.cells[cell - 1].slot), b = root(tally.cells[cell].slot);
      if (a != b) parent[std::max(a, b)] = std::min(a, b);
    }
    begin = end;
  }
  std::vector<uint8_t> identified(parent.size());
  for (size_t slot = 0; slot < parent.size(); ++slot) identified[slot] = root(slot) == 0;
  return identified;
}

ExaminationFit::ExaminationFit(Tally counts, double smoothing)
    : tally(std::move(counts)),
      attractiveness(tally.ends.size(), smoothing),
      examination(tally.slot_clicks.size(), 0.5) {}

// Each factor is updated with only the other one hidden: attractiveness is clicks over expected
// examinations, and examination is clicks over expected attractive impressions. That has the fixed
// points of textbook EM, which hides both and so crawls wherever either is small.
double ExaminationFit::step() {
  std::vector<double> attracted = tally.slot_clicks;
  const Tally::Cell* begin = tally.cells.data();
  for (size_t pair = 0; pair < tally.ends.size(); ++pair) {
    const std::span cells(begin, tally.cells.data() + tally.ends[pair]);
    begin += cells.size();

    double a = attractiveness.values[pair], examined = 0;
    for (const auto [slot, skips, _] : cells) {
      examined += skips * examination[slot] / (1 - a * examination[slot]);
    }
    const double clicks = tally.pair_clicks[pair];
    a = attractiveness.set(pair, clicks, clicks + (1 - a) * examined);
    for (const auto [slot, skips, _] : cells) {
      attracted[slot] += skips * a * (1 - examination[slot]) / (1 - a * examination[slot]);
    }
  }

  // Only the products matter, so the scale is pinned, or it would drift for ever.
  std::vector<double> next(examination.size());
  for (size_t slot = 0; slot < next.size(); ++slot) {
    next[slot] = (tally.slot_clicks[slot] + 1) / (attracted[slot] + 2);
  }
  const double largest = *std::max_element(next.begin(), next.end());
  double change = attractiveness.finish();
  for (size_t slot = 0; slot < next.size(); ++slot) {
    next[slot] /= largest;
    change = std::max(change, std::abs(next[slot] / examination[slot] - 1));
  }
  examination = std::move(next);
  return change;
}

// A pair's clicks should fall on its slots in proportion to views x bias, whatever its
// attractiveness. So each slot must win as many clicks from the others as it is expected to, which
// holds on average however rare the pairs are. One click's worth of EM's answer fills the gaps.
double ExaminationFit::step_bias() {
  if (bias.empty()) bias = examination;
  std::vector<double> won(bias.size()), lost(bias.size());
  for (size_t pair = 0, begin = 0; pair < tally.ends.size(); begin = tally.ends[pair++]) {
    const std::span cells(tally.cells.data() + begin, tally.ends[pair] - begin);
    if (cells.size() < 2 || tally.pair_clicks[pair] == 0) continue;
    double exposure = 0;
    for (const auto [slot, skips, clicks] : cells) exposure += (skips + clicks) * bias[slot];
    const double inverse = 1 / exposure;
    for (const auto [slot, skips, clicks] : cells) {
      const double share = (skips + clicks) * bias[slot] * inverse;
      won[slot] += clicks * (1 - share);
      lost[slot] += (tally.pair_clicks[pair] - clicks) * share;
    }
  }
  double change = 0, scale = 1;
  for (size_t slot = 0; slot < bias.size(); ++slot) {
    const double prior = examination[slot] / (examination[slot] + bias[slot]);
    // A full step would make two slots swap their errors for ever.
    const double factor = std::sqrt((won[slot] + prior) / (lost[slot] + 1 - prior));
    if (slot == 0) scale = 1 / factor;
    bias[slot] *= factor * scale;
    change = std::max(change, std::abs(factor * scale - 1));
  }
  return change;
}

}  // namespace shortlist::feedback
