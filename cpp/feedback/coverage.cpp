#include "feedback/coverage.hpp"

#include <numeric>
#include <queue>
#include <vector>

#include "runtime/parallel.hpp"

namespace shortlist::feedback {

// An item's gain only falls, so it need be counted again only when its last count leads.
void cover(std::span<const int64_t> cells, size_t items, std::span<const double> weights,
           std::span<int64_t> ranking, std::span<double> gains) {
  std::vector<size_t> bounds(items + 2), users(cells.size());
  for (const size_t cell : cells) ++bounds[cell % items + 2];
  std::partial_sum(bounds.begin(), bounds.end(), bounds.begin());
  for (const size_t cell : cells) users[bounds[cell % items + 1]++] = cell / items;
  const auto users_of = [&](size_t item) {
    return std::span(users.data() + bounds[item], users.data() + bounds[item + 1]);
  };

  std::vector<double> waiting(weights.begin(), weights.end());
  const auto counted = [&](int64_t item) {
    double gain = 0;
    for (const size_t user : users_of(item)) gain += waiting[user];
    return std::pair(gain, -item);
  };
  std::priority_queue<std::pair<double, int64_t>> leaders;
  for (size_t item = 0; item < items; ++item) leaders.push(counted(item));
  for (size_t rank = 0; rank < ranking.size();) {
    const auto leader = counted(-leaders.top().second);
    leaders.pop();
    if (!leaders.empty() && leader < leaders.top()) {
      leaders.push(leader);
      continue;
    }
    gains[rank] = leader.first;
    ranking[rank++] = -leader.second;
    for (const size_t user : users_of(-leader.second)) waiting[user] = 0;
    poll_interrupt();
  }
}

}  // namespace shortlist::feedback
