#include "index/learn/calibrate.hpp"

#include <cmath>
#include <numeric>
#include <utility>

namespace shortlist {
namespace {

// A query's recall varies less at larger k, so fewer queries measure it as well.
struct Plan {
  size_t k, queries;
};
constexpr Plan kPlans[]{{1, kMostTrials}, {3, 1500}, {10, 1500}, {100, 400}, {1000, 64}};

// These queries are searched at every rung, to count the probes that it takes.
constexpr size_t kAlwaysSearched = 48;
constexpr float kLowestBudget = 0.02f;
constexpr size_t kMostRungs = 40;
constexpr double kHighEnough = 0.996;
// Recall is stated this many standard errors below what was measured.
constexpr double kConfidence = 1.5;

// Scattered bytes come slower than an exact search's, which a batch also shares. So past this share
// of what that reads, probing gains too little.
constexpr double kMostRead = 0.3;

double assured_recall(const auto& records, size_t k) {
  const double count = records.size();
  double mean = 0, squares = 0;
  for (const auto& record : records) mean += record.recall / count;
  for (const auto& record : records) squares += std::pow(record.recall - mean, 2);
  // One more miss than was seen is always possible.
  return std::max(mean - kConfidence * std::sqrt(squares) / count - 1 / (count * k), 0.0);
}

size_t count_distinct(const Contents& contents) {
  const Eligibility live{contents, nullptr, nullptr};
  const Slots leaders = live.walk();
  size_t count = 0;
  for (size_t i = 0; i < leaders.count; ++i) {
    uint32_t slot = leaders[i];
    count += live.admits_walked(slot);
  }
  return count;
}

}  // namespace

Trials::Trials(const Contents& contents, Buffer<float> queries, std::span<const uint32_t> own_slots,
               size_t threads)
    : queries_(std::move(queries)), own_rows_(!own_slots.empty()), own_slots_(own_slots) {
  const size_t dim = contents.rows.dim(), count = queries_.size() / dim;
  const size_t distinct = count_distinct(contents);
  if (distinct < 16) return;
  for (const Plan plan : kPlans) {
    if (8 * plan.k > distinct) break;
    const size_t used =
        own_rows_ ? std::max(plan.queries * count / kMostTrials, kAlwaysSearched) : plan.queries;
    levels_.push_back({plan.k, std::vector<float>(std::min(used, count))});
  }
  neighbours_.resize(levels_[0].bars.size());
  // Each query is searched once, at the largest k that it is used for.
  size_t first = 0;
  for (size_t top = levels_.size(); top-- > 0; first = levels_[top].bars.size()) {
    const auto part =
        queries_.view().subspan(first * dim, (levels_[top].bars.size() - first) * dim);
    const size_t k = std::max<size_t>(levels_[top].k, 10) + own_rows_;
    search(contents, {part, {k}, {.recall = 1, .distinct = true}, {}, {}, threads},
           [&](size_t query, std::span<const Neighbour> found, Toil) {
             require_stored(found.size() == k, "values");
             for (Level& level : std::span(levels_).first(top + 1)) {
               level.bars[first + query] = found[level.k + own_rows_ - 1].distance;
             }
             for (const Neighbour& row : found) neighbours_[first + query].push_back(row.id);
           });
  }
}

Efforts Trials::calibrate(const Contents& contents, size_t threads) const {
  Buffer<Rung> rungs;
  for (const Level& level : levels_) climb(contents, level, rungs, threads);
  std::vector<float> angles(std::min<size_t>(levels_[0].bars.size(), 1000));
  search(contents,
         {queries_.view().first(angles.size() * contents.rows.dim()),
          {1},
          {.effort = rungs[0].effort, .distinct = true},
          {},
          {},
          threads},
         [&](size_t query, std::span<const Neighbour>, Toil toil) { angles[query] = toil.angle; });
  return Efforts(rungs, Familiarity::of(angles));
}

// By inner product a row can be its own best match, and yet lie far from its other neighbours.
bool Trials::missed_itself(const Contents& contents, const Level& level, size_t query,
                           std::span<const Neighbour> found) const {
  const int64_t id = contents.rows.id(own_slots_[query]);
  const auto wanted = std::span(neighbours_[query]).first(level.k + 1);
  return std::ranges::find(found, id, &Neighbour::id) == found.end() &&
         std::ranges::find(wanted, id) != wanted.end();
}

Trials::Outcome Trials::attempt(const Contents& contents, const Level& level, Effort effort,
                                size_t turn, std::span<Record> records, size_t threads) const {
  const size_t dim = contents.rows.dim(), counted = std::min(records.size(), kAlwaysSearched);
  // A query that has found all its neighbours nearly always does so with more effort too. Such
  // queries take turns to be searched again, and what they lose is charged to them all.
  constexpr size_t kTurns = 6;
  std::vector<size_t> open, rechecked;
  Buffer<float> queries;
  queries.reserve(records.size() * dim);
  for (size_t query = 0; query < records.size(); ++query) {
    if (records[query].recall == 1) {
      if (records[query].toil.probes == 0) continue;  // it would be searched exactly again
      if (query >= counted && query % kTurns != turn % kTurns) continue;
      rechecked.push_back(query);
    }
    open.push_back(query);
    std::copy_n(&queries_[query * dim], dim, queries.extend(dim));
  }
  search(contents,
         {queries.view(),
          {level.k + own_rows_},
          {.effort = effort, .distinct = true},
          {},
          {},
          threads},
         [&](size_t i, std::span<const Neighbour> found, Toil toil) {
           const size_t query = open[i];
           // A tie is no hit: among rows on a lattice, it would make the trials easier than other
           // queries.
           const auto last =
               std::pair(level.bars[query], neighbours_[query][level.k + own_rows_ - 1]);
           const size_t hits = std::ranges::count_if(
               found, [&](Neighbour row) { return std::pair(row.distance, row.id) <= last; });
           const size_t own = own_rows_ && !missed_itself(contents, level, query, found);
           const size_t others = std::min(hits - std::min(hits, own), level.k);
           records[query] = {static_cast<float>(others) / level.k, toil};
         });
  double lost = 0;
  for (const size_t query : rechecked) lost += (1 - records[query].recall) / rechecked.size();
  const double unchecked = 1 - static_cast<double>(open.size()) / records.size();

  float probes = 0;
  std::vector<size_t> bytes;
  for (const auto& [recall, toil] : records.first(counted)) {
    probes += static_cast<float>(toil.probes) / counted;
    bytes.push_back(toil.probes > 0 ? toil.bytes : SIZE_MAX);
  }
  std::ranges::sort(bytes);
  return {assured_recall(records, level.k) - lost * unchecked, std::max(probes, 1.0f),
          bytes[counted / 4]};
}

// A budget that hardly binds costs the usual query nothing, and is there for one unlike the rows.
Effort Trials::least_effort(const Contents& contents, const Level& level, size_t threads) const {
  constexpr float kStep = 1.5f, kHighestFree = 1;
  Effort effort{kLowestBudget, optimism_for(0.5, level.k), 1};
  const auto probes_with = [&](float budget) {
    std::vector<Record> records(std::min(level.bars.size(), kAlwaysSearched));
    return attempt(contents, level, {budget, effort.optimism, effort.probes}, 0, records, threads)
        .probes;
  };
  effort.probes = probes_with(effort.budget);
  while (effort.budget < kHighestFree &&
         probes_with(effort.budget * kStep) < 1.1f * effort.probes) {
    effort.budget *= kStep;
  }
  return effort;
}

void Trials::climb(const Contents& contents, const Level& level, Buffer<Rung>& rungs,
                   size_t threads) const {
  Effort effort = least_effort(contents, level, threads);
  std::vector<Record> records(level.bars.size());
  const double most_bytes = kMostRead * contents.distinct() * record_size(contents.rows.dim());

  // Real queries are never quite like the trials, least of all those against rows by inner product.
  const double allowance = own_rows_ && contents.rows.metric() == Metric::ip ? 1.55 : 1.08;
  double recall = 0;
  float probes_before = kInfinity;
  for (size_t rung = 0; rung < kMostRungs; ++rung) {
    const auto [measured, probes, bytes] = attempt(contents, level, effort, rung, records, threads);
    // A rung that is far too dear is credited with nothing, and so is never chosen.
    if (bytes <= 2 * most_bytes) recall = std::max(1 - allowance * (1 - measured), 0.0);
    // Where more effort has found less, the rungs below cannot be relied on for more than this one.
    for (size_t i = rungs.size() - rung; i < rungs.size(); ++i)
      rungs[i].recall = std::min<float>(rungs[i].recall, recall);
    *rungs.extend(1) = {static_cast<float>(level.k), static_cast<float>(recall), effort};

    const bool perfect = std::ranges::min(records, {}, &Record::recall).recall == 1;
    const bool exhaustive = 2 * probes > contents.layout->buckets.count() || bytes > most_bytes;
    if (recall >= kHighEnough || perfect || exhaustive) break;

    // Until the budget binds, raising it changes nothing, and says nothing about the sketches.
    const bool bound = probes > 1.05f * std::exchange(probes_before, probes);
    const float growth = recall < 0.7 ? 3 : rung == 0 ? 1.2f : 2;
    const float optimism = optimism_for(bound ? std::lerp(recall, 1.0, 0.35) : recall, level.k);
    effort = {effort.budget * growth, std::max(optimism, effort.optimism + (bound ? 0.08f : 0)),
              std::max(effort.probes, probes * (bound ? std::sqrt(growth) : 1))};
  }
}

}  // namespace shortlist
