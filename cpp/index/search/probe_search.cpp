#include "index/search/probe_search.hpp"

#include <cmath>

#include "index/tmp_knob.hpp"
#include "runtime/parallel.hpp"

namespace shortlist {

size_t ProbeSearch::run(const Contents& contents, Errand& errand, Goal goal, const Dial& dial,
                        Finisher& finisher) {
  contents_ = &contents, layout_ = &*contents.layout, errand_ = &errand, dial_ = &dial;
  finisher_ = &finisher, goal_ = goal;
  Query& query = errand.query;
  Candidates& candidates = errand.candidates;
  const bool by_radius = goal.k == kAllNeighbours;
  const size_t live = contents.directory.live();
  const size_t eligible = errand.allow
                              ? errand.allow->slots().size()
                              : live - (errand.exclude ? errand.exclude->slots().size() : 0);
  if (eligible == 0 || query.ties_with_all()) return 0;
  if (!choose_effort((by_radius ? 1.0 : goal.k) * live / eligible)) return 0;

LAP(6);  query.hash(layout_->router.planes); LAP(7);
  if (dial.first_found) {
    queue_.start_own_buckets(layout_->router, query);
  } else {
    queue_.start(layout_->router, query,
                 std::min(effort_.probes * (dial.probes ? 1 : KNOB(WIDTH, 1.3)) + 1, 1e9f));
  }
LAP(8);  pool_.resize(probes_ = filtered_out_.size = 0);
  seen_.clear();

  const size_t batch = by_radius ? kAllNeighbours : KNOB(BATCH, 1.3) * goal.k + KNOB(BATCH0, 3);
  while (plan_round()) {
LAP(9);    scan_round(); LAP(10);
    refine(batch); LAP(11);
    if (dial.first_found) {
      if (!finisher.order(contents.rows, query, goal, candidates.slots()).empty()) break;
    } else if (by_radius || filtered_out_.size > 0) {
      const float rank = rank_of_last_result();
      if (rank > 1.25f * rank_ && !choose_effort(rank)) return 0;
    }
    if (probes_ > 1024) poll_interrupt();
  }
  for (size_t count = batch; pool_.size() > 0; count += count * KNOB(DRAIN, 1)) refine(count);
LAP(12);  return by_radius || candidates.size() >= goal.k ? std::max<size_t>(probes_, 1) : 0;
}

// `rank` is where the last result stands among all rows, filtered out or not.
bool ProbeSearch::choose_effort(float rank) {
  const Efforts& efforts = layout_->efforts;
  const Rows& rows = contents_->rows;
  rank_ = rank;
  if (dial_->first_found) {
    effort_ = {kInfinity, 1e6, 1};  // every row of a bucket is checked
    return true;
  }
  if (dial_->effort) {
    effort_ = *dial_->effort;
  } else if (dial_->probes) {
    effort_ = efforts.for_probes(rank, dial_->probes);
  } else {
    // Where nearer rows are filtered out, the results are all from the hard end of the ranking.
    const bool displaced = goal_.k != kAllNeighbours && rank > 1.5f * goal_.k;
    if (displaced && rank > 4 * efforts.largest_k()) return false;
    const auto effort =
        efforts.for_recall(rank, displaced ? 0.3f + 0.7f * dial_->recall : dial_->recall);
    if (!effort) return false;
    effort_ = *effort;
  }
  errand_->query.coded.caution = std::min(
      (KNOB(C0, 0) + KNOB(C1, 1) * effort_.optimism) / std::sqrt(static_cast<float>(rows.dim())),
      1.0f);
  if (dial_->effort) return true;

  // Both ways are bound by memory, so their costs are compared in bytes.
  const Router& router = layout_->router;
  const float record = record_size(rows.dim()), live = contents_->directory.live();
  const float entries = effort_.probes * live * layout_->tables() / router.centres.size();
  const float probing = entries * block_size(router.planes.size()) / kBlockEntries +
                        (4 * rank + 2 * effort_.probes + 100) * (record + kCacheLine);
  return probing < record * (errand_->allow ? errand_->allow->slots().size() : live);
}

bool ProbeSearch::worth_probing(const Probe& probe) const {
  const float limit = errand_->candidates.limit();
  if (limit == kInfinity || probes_ == 0 || dial_->first_found) return true;
  if (dial_->probes) return probes_ < dial_->probes;
  const CodedQuery& query = errand_->query.coded;
  if (query.inner_product) {
    const float t =
        (-2 * probe.anchor.product - limit) / (2 * std::sqrt(query.info.square * layout_->spread));
    return probes_ * std::exp(KNOB(IPSTEEP, 9) * t) < effort_.budget;
  }
  return probes_ * std::pow(probe.key / limit, KNOB(STEEP, 4)) < effort_.budget;
}

bool ProbeSearch::plan_round() {
  const Buckets& buckets = layout_->buckets;
  // The first round is just enough for a fair limit. Sizes count live rows only on average, so that
  // saving, which drops removed rows, changes no result.
  const size_t usual = contents_->directory.live() * layout_->tables() / buckets.count() + 1;
  const size_t first = std::min(goal_.k, size_t{1} << 30) * KNOB(FIRSTK, 4) / usual +
                       std::min(effort_.probes / KNOB(FIRSTD, 4), KNOB(FIRST, 3)) + 1;
  const size_t end = dial_->first_found ? probes_ + 1
                     : probes_ == 0     ? (goal_.k == kAllNeighbours ? 1 : first)
                                        : probes_ * KNOB(GROW, 4);
  const size_t start = probes_;
  for (const Probe* probe; probes_ < end && (probe = queue_.peek()) && worth_probing(*probe);
       ++probes_) {
    scanner_.add(buckets, probe->bucket, errand_->query.run_for(probe->anchor, effort_.optimism));
    queue_.take();
  }
  return probes_ > start;
}

void ProbeSearch::scan_round() {
  const size_t first = pool_.size();
  const Buckets& buckets = layout_->buckets;
  STAT(0, scanner_.entries());
  scanner_.scan_into(pool_, errand_->query, buckets, errand_->candidates.limit());
  const size_t step = first == 0 && errand_->candidates.limit() == kInfinity ? kBlockEntries : 1;
  for (size_t i = first; i < pool_.size(); i += step)
    prefetch(buckets.slots() + pool_.items[i]);
  set_aside_ineligible(first);
}

void ProbeSearch::set_aside_ineligible(size_t first) {
  const Eligibility eligibility{*contents_, errand_->allow, errand_->exclude};
  if (!eligibility.filtered() && !eligibility.removals()) return;
  const uint32_t* const slots = layout_->buckets.slots();
  float* const filtered_out = filtered_out_.room_for(pool_.size() - first);
  size_t kept = first, set_aside = 0;
  for (size_t i = first; i < pool_.size(); ++i) {
    const uint32_t slot = slots[pool_.items[kept] = pool_.items[i]];
    filtered_out[set_aside] = pool_.costs[kept] = pool_.costs[i];
    const bool live = !contents_->directory.removed(slot),
               passes = eligibility.passes_filters(slot);
    kept += live & passes;
    set_aside += live & !passes;
  }
  pool_.resize(kept);
  filtered_out_.size += set_aside;
}

void ProbeSearch::refine(size_t count) {
  Candidates& candidates = errand_->candidates;
  const uint32_t* const slots = layout_->buckets.slots();
  do {
    // A row may be drawn once for each of its buckets.
    const std::span<uint32_t> drawn = pool_.draw(count, candidates.limit());
    if (drawn.empty()) return pool_.resize(0);
    for (uint32_t& entry : drawn) entry = slots[entry];
    const auto fresh = seen_.keep_new(drawn);
    STAT(1, fresh.size());
    STAT(2, 1);
    candidates.consider(Slots::of(fresh));
    candidates.tighten();
  } while (candidates.limit() == kInfinity);
}

float ProbeSearch::rank_of_last_result() {
  // Sketches are optimistic, and most rows have more than one: this errs on the high side.
  constexpr float kRowsPerEntry = 0.5f;
  Candidates& candidates = errand_->candidates;
  const size_t nearer = SHORTLIST_DISPATCH(count_at_most)(filtered_out_.view(), candidates.limit());
  return std::min(goal_.k, candidates.size()) + kRowsPerEntry * nearer;
}

}  // namespace shortlist
