#include "recommend/bpr.hpp"

#include <algorithm>
#include <atomic>
#include <numeric>
#include <thread>

#include "runtime/parallel.hpp"

namespace shortlist::factors {
namespace {

constexpr size_t kGroupBytes = 512 << 10;
constexpr size_t kSmallestGroup = 512;  // items; fewer would be a poor sample of the negatives
constexpr size_t kFewestGroups = 8;     // if the catalogue allows: they bound the threads at work
constexpr size_t kPairsPerBand = 1024;
constexpr size_t kStepsPerPoll = 1 << 16;

double step_nanoseconds(size_t width, size_t candidates) {
  return 10 + width * (0.2 + 0.02 * candidates);
}

struct alignas(64) Progress {
  std::atomic<size_t> bands_left_behind{0};
};

// One group's items, copied side by side and renumbered from 0, and their pairs by band.
class Group {
 public:
  void gather(Factors all, std::span<const int32_t> members, Pattern users_of_item, size_t bands,
              int band_shift, bool by_popularity) {
    items = storage_.resize(members.size(), all.width);
    starts_.assign(bands + 2, 0);
    pool.clear();
    for (size_t local = 0; local < members.size(); ++local) {
      std::copy_n(all[members[local]], all.width, items[local]);
      const auto users = users_of_item[members[local]];
      for (const int32_t user : users) ++starts_[(user >> band_shift) + 2];
      if (by_popularity) pool.insert(pool.end(), users.size(), local);
    }
    std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
    pairs_.resize(starts_.back());
    for (size_t local = 0; local < members.size(); ++local) {
      for (const int32_t user : users_of_item[members[local]]) {
        pairs_[starts_[(user >> band_shift) + 1]++] = {user, static_cast<int32_t>(local)};
      }
    }
  }

  std::span<Pair> band(size_t number) {
    return std::span(pairs_).subspan(starts_[number], starts_[number + 1] - starts_[number]);
  }

  void put_back(Factors all, std::span<const int32_t> members) const {
    for (size_t local = 0; local < members.size(); ++local) {
      std::copy_n(items[local], all.width, all[members[local]]);
    }
  }

  Factors items{};
  std::vector<int32_t> pool;
  PairSet positives;

 private:
  OwnedFactors storage_;
  std::vector<size_t> starts_;
  std::vector<Pair> pairs_;
};

size_t group_count(Factors items) {
  const size_t to_fit = items.rows * items.width * sizeof(float) / kGroupBytes + 1;
  const size_t most = std::max<size_t>(items.rows / kSmallestGroup, 1);
  return std::min(std::max(to_fit + to_fit % 2, kFewestGroups), most);
}

}  // namespace

size_t bpr_epoch(Factors users, Factors items, Pattern users_of_item, Sampling sampling, Step step,
                 uint64_t seed, size_t epoch, size_t threads) {
  Random dealer(seed, epoch);
  std::vector<int32_t> order(items.rows);
  std::iota(order.begin(), order.end(), 0);
  dealer.shuffle(std::span(order));
  const uint64_t epoch_seed = dealer.next();

  const size_t pairs = users_of_item.columns.size(), groups = group_count(items);
  const int band_shift = std::bit_width(users.rows / (pairs / groups / kPairsPerBand + 1));
  const size_t bands = (users.rows >> band_shift) + 1;
  threads = std::min(
      groups, team_size(threads, pairs * step_nanoseconds(items.width, sampling.candidates)));
  std::vector<Group> scratch(threads);
  std::vector<Progress> progress(groups);
  std::atomic<size_t> steps{0};
  std::atomic<bool> failed{false};

  const auto train_group = [&](size_t number, Group& group) {
    const size_t first = items.rows * number / groups, last = items.rows * (number + 1) / groups;
    const auto members = std::span(order).subspan(first, last - first);
    group.gather(items, members, users_of_item, bands, band_shift, sampling.by_popularity);
    const Negatives negatives{group.positives, group.pool, sampling.candidates};
    Random random(epoch_seed, number);
    size_t taken = 0;
    for (size_t band = 0; band < bands; ++band) {
      const auto block = group.band(band);
      random.shuffle(block);
      group.positives.assign(block);
      // Tasks start in order, so the one waited for is running or done.
      while (number > 0 && progress[number - 1].bands_left_behind <= band) {
        if (failed) return;
        std::this_thread::yield();
      }
      taken +=
          SHORTLIST_DISPATCH(step_on_pairs)(users, group.items, block, negatives, step, random);
      progress[number].bands_left_behind = band + 1;
      poll_interrupt();
    }
    group.put_back(items, members);
    steps += taken;
  };
  parallel_for(groups, 1, threads, [&](size_t number, size_t, size_t worker) {
    try {
      train_group(number, scratch[worker]);
    } catch (...) {
      failed = true;
      throw;
    }
  });
  return steps;
}

void bpr_triples_epoch(Factors users, Factors items, std::span<Triple> triples, Step step,
                       uint64_t seed, size_t epoch) {
  Random(seed, epoch).shuffle(triples);
  parallel_for(triples.size(), kStepsPerPoll, 1, [&](size_t begin, size_t end, size_t) {
    SHORTLIST_DISPATCH(step_on_triples)(users, items, triples.subspan(begin, end - begin), step);
  });
}

void bpr_fold_in(Factors users, Factors items, Pattern histories, std::span<const int32_t> pool,
                 size_t candidates, std::span<const float> rates, float regularization,
                 uint64_t seed, size_t threads) {
  const double steps = static_cast<double>(histories.columns.size()) * rates.size();
  threads = team_size(threads, steps * step_nanoseconds(items.width, candidates));
  parallel_for(users.rows, 4, threads, [&](size_t begin, size_t end, size_t) {
    std::vector<Pair> pairs;
    PairSet positives;
    for (size_t row = begin; row < end; ++row) {
      pairs.clear();
      for (const int32_t item : histories[row]) pairs.push_back({0, item});
      positives.assign(pairs);
      Random random(seed);
      for (const float rate : rates) {
        random.shuffle(std::span(pairs));
        SHORTLIST_DISPATCH(step_on_pairs)({users[row], 1, users.width}, items, pairs,
                                          {positives, pool, candidates},
                                          {rate, regularization, false}, random);
      }
    }
  });
}

}  // namespace shortlist::factors
