#include "recommend/features.hpp"

#include <algorithm>
#include <cmath>

#include "kernels/factors/products.hpp"
#include "runtime/parallel.hpp"

namespace shortlist::features {
namespace {

using factors::Factors;

constexpr size_t kScore = kOfScores - 1;
constexpr size_t kQueriesPerTask = 16;

double log_count(size_t count) {
  static const auto kTable = [] {
    std::array<double, 1024> table;
    for (size_t i = 0; i < table.size(); ++i) table[i] = std::log1p(i);
    return table;
  }();
  return count < kTable.size() ? kTable[count] : std::log1p(count);
}

// The mean of the user's latest item vectors, for each of kRecent.
void average_tastes(std::span<const int32_t> latest, Factors directions, Factors tastes) {
  size_t done = 0;
  std::array<float, kRecent.size()> counts;
  std::fill_n(tastes[0], tastes.width, 0.0f);
  for (size_t part = 0; part < kRecent.size(); ++part) {
    if (part > 0) std::copy_n(tastes[part - 1], tastes.width, tastes[part]);
    for (; done < kRecent[part] && latest[done] >= 0; ++done) {
      for (size_t at = 0; at < tastes.width; ++at) tastes[part][at] += directions[latest[done]][at];
    }
    counts[part] = std::max<size_t>(done, 1);
  }
  for (size_t part = 0; part < kRecent.size(); ++part) {
    for (size_t at = 0; at < tastes.width; ++at) tastes[part][at] /= counts[part];
  }
}

// How many of the sorted `events` are at most each of `limits`. The searches go in step and have no
// branch on the data, so that their cache misses overlap.
template <size_t kCount>
std::array<size_t, kCount> count_until(std::span<const int64_t> events,
                                       const std::array<int64_t, kCount>& limits) {
  std::array<size_t, kCount> counts{};
  for (size_t left = events.size(); left > 0;) {
    const size_t step = (left + 1) / 2;
    for (size_t i = 0; i < kCount; ++i) {
      counts[i] += step * (events[counts[i] + step - 1] <= limits[i]);
    }
    left -= step;
  }
  return counts;
}

class Freshness {
 public:
  Freshness(const Times& times, int64_t moment) : times_(times), moment_(moment) {
    for (size_t at = 0; const int64_t end : {moment, length() - 1}) {
      ends_[at++] = end;
      for (const double share : kWindows) ends_[at++] = end - std::llrint(share * length());
    }
  }

  // The user's absence, the item's age, and its popularity of late: then, and at the log's end.
  void describe(int64_t item, double log_popularity, float* out) const {
    const int64_t first = times_.event_starts[item], base = item * length();
    const auto own = times_.events.subspan(first, times_.event_starts[item + 1] - first);
    // An item that the model knows only by its features is as new as can be.
    const int64_t born = own.empty() ? length() - 1 : own[0] - base;
    *out++ = 1 - static_cast<double>(moment_) / length();
    *out++ = static_cast<double>(moment_ - born) / length();
    auto limits = ends_;
    for (int64_t& limit : limits) limit += base;
    const auto counts = count_until(own, limits);
    for (size_t end = 0; end < counts.size(); end += kWindows.size() + 1) {
      for (size_t window = 1; window <= kWindows.size(); ++window, ++out) {
        const double lately = log_count(counts[end] - counts[end + window]);
        out[0] = lately, out[2 * kWindows.size()] = lately - log_popularity;
      }
    }
  }

 private:
  int64_t length() const { return times_.events.size(); }

  const Times& times_;
  int64_t moment_;
  std::array<int64_t, 2 * (kWindows.size() + 1)> ends_;
};

void describe_user(size_t query, Lists lists, const Items& items, Factors table) {
  const auto liked = items.liked[query];
  double usual = 0;
  for (const int32_t item : liked) usual += items.log_popularity[item];
  usual /= std::max<size_t>(liked.size(), 1);
  for (int64_t line = lists.starts[query]; line < lists.starts[query + 1]; ++line) {
    const int64_t item = items.candidates[line];
    if (liked.empty()) table[line][kScore] = 0;  // it was a count of users
    float* const out = table[line] + kOfScores;
    out[0] = log_count(liked.size());
    out[1] = items.log_popularity[item];
    out[2] = items.log_popularity[item] - usual;
    out[3] = items.mean_values[item];
  }
}

void describe_times(size_t query, Lists lists, const Items& items, const Times& times,
                    Factors tastes, Factors table) {
  const auto multiply = SHORTLIST_DISPATCH(factors::inner_product);
  average_tastes(times.latest_items.subspan(query * kRecent.back()), times.directions, tastes);
  const Freshness freshness(times, times.moments[query]);
  for (int64_t line = lists.starts[query]; line < lists.starts[query + 1]; ++line) {
    const int64_t item = items.candidates[line];
    float* out = table[line] + kOfScores + kOfItems;
    for (size_t part = 0; part < tastes.rows; ++part) {
      *out++ = multiply(tastes[part], times.directions[item], tastes.width);
    }
    freshness.describe(item, items.log_popularity[item], out);
  }
}

}  // namespace

void describe_scores(Lists lists, Factors table) {
  for (size_t query = 0; query + 1 < lists.starts.size(); ++query) {
    const size_t first = lists.starts[query];
    const auto scores = lists.scores.subspan(first, lists.starts[query + 1] - first);
    double mean = 0, squares = 0;
    for (const float score : scores) mean += score;
    mean /= scores.size();
    for (const float score : scores) squares += (score - mean) * (score - mean);
    const double spread = squares > 0 ? std::sqrt(squares / scores.size()) : 1;
    for (size_t rank = 0; rank < scores.size(); ++rank) {
      float* const out = table[first + rank];
      out[0] = log_count(rank), out[1] = (scores[rank] - mean) / spread, out[kScore] = scores[rank];
    }
  }
}

void describe_items(Lists lists, const Items& items, const std::optional<Times>& times,
                    Factors table, size_t threads) {
  const size_t width = times ? times->directions.width : 0;
  threads = team_size(threads, table.rows * (times ? 50.0 + width / 4 : 5.0));
  parallel_for(items.liked.rows(), kQueriesPerTask, threads, [&](size_t begin, size_t end, size_t) {
    std::vector<float> space(kRecent.size() * width);
    const Factors tastes{space.data(), kRecent.size(), width};
    for (size_t query = begin; query < end; ++query) {
      describe_user(query, lists, items, table);
      if (times) describe_times(query, lists, items, *times, tastes, table);
    }
  });
}

}  // namespace shortlist::features
