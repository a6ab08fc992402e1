#include "feedback/likelihood.hpp"

#include <cmath>
#include <limits>
#include <numeric>

#include "kernels/ranking/listwise.hpp"

namespace shortlist::feedback {
namespace {

// Below this share of a list's mass, subtracting the shown rows would lose too many digits.
constexpr double kLeastShare = 1e-6;
constexpr double kNothing = -std::numeric_limits<double>::infinity();

// Writes the softmax, and returns the logarithm of its denominator.
double softmax(std::span<const double> scores, double* shares) {
  const double highest = *std::ranges::max_element(scores);
  double sum = 0;
  for (size_t i = 0; i < scores.size(); ++i) sum += shares[i] = std::exp(scores[i] - highest);
  for (size_t i = 0; i < scores.size(); ++i) shares[i] /= sum;
  return highest + std::log(sum);
}

}  // namespace

// The rows that a page did not show act as one candidate that holds all their mass. So ListMLE's
// kernel sees k + 1 scores, and that candidate's gradient is shared out once for each list.
void plackett_luce(const LoggedRankings& log, std::span<const double> scores,
                   std::span<const double> weights, std::span<double> log_probabilities,
                   std::span<double> gradient) {
  const auto& lists = log.lists;
  std::vector<double> shares(scores.size()), totals(lists.count()), to_share(lists.count());
  for (size_t list = 0; list < lists.count(); ++list) {
    const size_t start = lists.start(list), size = lists.size(list);
    if (size > 0) totals[list] = softmax(scores.subspan(start, size), &shares[start]);
  }

  const size_t room = log.k + 1 + rank::kPadding;
  std::vector<double> picked(room), slopes(room), curvatures(room), scratch, unshown;
  std::vector<uint32_t> ends(log.k + 1);
  std::iota(ends.begin(), ends.end(), 1);
  const auto picking_loss = SHORTLIST_DISPATCH(rank::picking_loss);

  for (size_t page = 0; page < log.list_of_page.size(); ++page) {
    if (page % 1024 == 0) poll_interrupt();
    const size_t list = log.list_of_page[page], start = lists.start(list), size = lists.size(list);
    const int64_t* const rows = &log.rankings[page * log.k];
    size_t shown = 0;
    double left = 1;
    for (; shown < log.k && rows[shown] >= 0; ++shown) {
      picked[shown] = scores[rows[shown]];
      left -= shares[rows[shown]];
    }
    const bool has_rest = shown < size, is_slight = has_rest && left < kLeastShare;
    if (is_slight) {
      unshown.assign(&scores[start], &scores[start] + size);
      for (size_t i = 0; i < shown; ++i) unshown[rows[i] - start] = kNothing;
      picked[shown] = softmax(unshown, unshown.data());
    } else if (has_rest) {
      picked[shown] = totals[list] + std::log(left);
    }

    const size_t count = shown + has_rest;
    log_probabilities[page] = -picking_loss({{picked.data(), count}, {ends.data(), count}}, scratch,
                                            slopes.data(), curvatures.data());
    if (gradient.empty()) continue;
    const double weight = -weights[page];
    const double spread = has_rest && !is_slight ? weight * slopes[shown] / left : 0;
    to_share[list] += spread;
    for (size_t i = 0; i < shown; ++i) {
      gradient[rows[i]] += weight * slopes[i] - spread * shares[rows[i]];
    }
    for (size_t i = 0; is_slight && i < size; ++i) {
      gradient[start + i] += weight * slopes[shown] * unshown[i];
    }
  }

  for (size_t list = 0; list < lists.count() && !gradient.empty(); ++list) {
    const size_t start = lists.start(list), end = start + lists.size(list);
    for (size_t row = start; row < end; ++row) gradient[row] += to_share[list] * shares[row];
  }
}

}  // namespace shortlist::feedback
