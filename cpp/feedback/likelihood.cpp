#include "feedback/likelihood.hpp"

#include <cmath>
#include <limits>
#include <utility>

#include "kernels/ranking/listwise.hpp"

namespace shortlist::feedback {
namespace {

// Below this share of a list's mass, subtracting the shown rows would lose too many digits.
constexpr double kLeastShare = 1e-6;
constexpr size_t kFilterSlots = 256;
constexpr double kNothing = -std::numeric_limits<double>::infinity();

// Writes the softmax, and returns the logarithm of its denominator.
double softmax(std::span<const double> scores, double* shares) {
  const double highest = *std::ranges::max_element(scores);
  double sum = 0;
  for (size_t i = 0; i < scores.size(); ++i) sum += shares[i] = std::exp(scores[i] - highest);
  for (size_t i = 0; i < scores.size(); ++i) shares[i] /= sum;
  return highest + std::log(sum);
}

// A page whose first picks leave next to none of the list's mass. The rows that it did not show
// act as one candidate, so ListMLE's kernel, which is safe at any spread, sees k + 1 scores.
class SteepPage {
 public:
  // `rows` count from `first`, where `scores` and `gradient` start. Returns the log-probability.
  double solve(std::span<const double> scores, std::span<const int64_t> rows, size_t first,
               double weight, double* gradient) {
    const size_t shown = rows.size(), count = shown + (shown < scores.size());
    double* const picked = rank::room(picked_, count);
    unshown_.assign(scores.begin(), scores.end());
    for (size_t i = 0; i < shown; ++i)
      picked[i] = std::exchange(unshown_[rows[i] - first], kNothing);
    if (count > shown) picked[shown] = softmax(unshown_, unshown_.data());
    while (ends_.size() < count) ends_.push_back(ends_.size() + 1);
    const double loss = SHORTLIST_DISPATCH(rank::picking_loss)(
        {{picked, count}, {ends_.data(), count}}, work_, rank::room(slopes_, count),
        rank::room(curvatures_, count));
    for (size_t i = 0; gradient && i < shown; ++i) gradient[rows[i] - first] -= weight * slopes_[i];
    for (size_t i = 0; gradient && count > shown && i < scores.size(); ++i) {
      gradient[i] -= weight * slopes_[shown] * unshown_[i];
    }
    return -loss;
  }

 private:
  std::vector<double> picked_, unshown_, slopes_, curvatures_, work_;
  std::vector<uint32_t> ends_;
};

}  // namespace

// A pick's chance is its share of the list's mass over what earlier picks have left. Every row that
// a page did not show has one factor in its gradient, so that is shared out once for each list.
void plackett_luce(const LoggedRankings& log, std::span<const double> scores,
                   std::span<const double> weights, std::span<double> log_probabilities,
                   std::span<double> gradient) {
  const auto& lists = log.lists;
  std::vector<double> shares(scores.size()), totals(lists.count()), to_share(lists.count());
  for (size_t list = 0; list < lists.count(); ++list) {
    const size_t start = lists.start(list), size = lists.size(list);
    if (size > 0) totals[list] = softmax(scores.subspan(start, size), &shares[start]);
  }

  std::vector<double> lefts(log.k);
  SteepPage steep;
  const bool wants_logs = !log_probabilities.empty();
  for (size_t page = 0; page < log.list_of_page.size(); ++page) {
    if (page % 1024 == 1023) poll_interrupt();
    const size_t list = log.list_of_page[page], start = lists.start(list), size = lists.size(list);
    const int64_t* const rows = &log.rankings[page * log.k];
    const double weight = gradient.empty() ? 0 : weights[page];
    size_t shown = 0;
    while (shown < log.k && rows[shown] >= 0) ++shown;
    const size_t picks = std::min(shown, size - 1);  // the last of all is no choice

    double left = 1, product = 1, sum = 0;
    size_t pick = 0;
    for (; pick < picks && left >= kLeastShare; ++pick) {
      product *= lefts[pick] = left;
      if (product < 1e-200) sum -= std::log(std::exchange(product, 1));
      sum += scores[rows[pick]] - totals[list];
      left -= shares[rows[pick]];
    }
    if (pick < picks) {
      sum = steep.solve(scores.subspan(start, size), {rows, shown}, start, weight,
                        gradient.empty() ? nullptr : &gradient[start]);
      if (wants_logs) log_probabilities[page] = sum;
      continue;
    }
    if (wants_logs) log_probabilities[page] = std::min(sum - std::log(product), 0.0);
    if (gradient.empty()) continue;
    double later = 0;  // a picked row is given back its part in the picks that follow
    while (pick-- > 0) {
      gradient[rows[pick]] += weight + later * shares[rows[pick]];
      later += weight / lefts[pick];
    }
    to_share[list] -= later;
  }

  for (size_t list = 0; list < lists.count() && !gradient.empty(); ++list) {
    const size_t start = lists.start(list), end = start + lists.size(list);
    for (size_t row = start; row < end; ++row) gradient[row] += to_share[list] * shares[row];
  }
}

std::optional<size_t> first_repeat(std::span<const int64_t> rankings, size_t k) {
  std::vector<int64_t> sorted;
  for (size_t at = 0; at < rankings.size(); at += k) {
    const auto page = rankings.subspan(at, k);
    // Most short pages are cleared by a flag for each item.
    uint8_t seen[kFilterSlots]{}, may_repeat = 0;
    for (const uint64_t item : page) may_repeat |= std::exchange(seen[item % kFilterSlots], 1);
    if (!may_repeat) continue;
    sorted.assign(page.begin(), page.end());
    std::ranges::sort(sorted);
    const auto repeats = [](int64_t a, int64_t b) { return a == b && a >= 0; };
    if (std::ranges::adjacent_find(sorted, repeats) != sorted.end()) return at / k;
  }
  return {};
}

}  // namespace shortlist::feedback
