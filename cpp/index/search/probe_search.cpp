#include "index/search/probe_search.hpp"

#include <cmath>

#include "runtime/parallel.hpp"

namespace shortlist {

constexpr size_t kFewestProbes = 3;

std::optional<Toil> ProbeSearch::run(const Contents& contents, Errand& errand, Goal goal,
                                     const Dial& dial, Finisher& finisher) {
  contents_ = &contents, errand_ = &errand, dial_ = &dial, goal_ = goal;
  const Router& router = contents.layout->router;
  Query& query = errand.query;
  Candidates& candidates = errand.candidates;
  const size_t live = contents.directory.live();
  eligible_ = errand.allow ? errand.allow->slots().size()
                           : live - (errand.exclude ? errand.exclude->slots().size() : 0);
  if (eligible_ == 0 || query.ties_with_all()) return {};
  strangeness_ = 0;
  if (!choose_effort((by_radius() ? 1.0 : goal.k) / eligible_share())) return {};

  query.hash(router.planes);
  if (dial.first_found) {
    queue_.start_own_buckets(router, query);
  } else {
    constexpr float kHeadroom = 1.5f;  // routing again costs more than routing a little wider
    queue_.start(router, query, std::min(effort_.probes * (dial.probes ? 1 : kHeadroom) + 1, 1e9f));
  }
  const float angle = angle_to_buckets();
  strangeness_ = contents.layout->efforts.familiarity().strangeness(angle);
  if (strangeness_ > 0 && !choose_effort(rank_)) return {};
  scanner_.clear();
  pool_.resize(met_.size = met_ends_.size = filtered_out_.size = 0);
  const size_t refined = 4 * effort_.probes + (by_radius() ? 0 : 8 * goal.k);
  seen_.clear(128 + std::min(refined, eligible_), contents.rows.size());
  strain_ = 1, bytes_ = 0;

  // Each batch waits for memory twice, which is worth a few kilobytes of rows refined in vain.
  const size_t batch = goal.k + 5 * goal.k / 8 + 2 + 2000 / record_size(contents.rows.dim());
  const size_t most_pooled = dial.first_found ? SIZE_MAX : eligible_ / 2 + 4096;
  while (plan_round()) {
    // Among copies of one row, or where all rows are about as far, sketches rule too little out.
    if (candidates.limit() == kInfinity && !errand.allow && scanner_.entries() > most_pooled)
      return {};
    scan_round();
    refine(batch);
    if (dial.first_found) {
      if (!finisher.order(contents.rows, query, goal, candidates.finalists()).empty()) break;
      continue;
    }
    if (pool_.size() > most_pooled) return {};
    if (by_radius() || filtered_out_.size > 0) {
      const float rank = rank_of_last_result();
      if (rank > 1.25f * rank_ && !choose_effort(rank)) return {};
    }
    if (probes() > 1024) poll_interrupt();
  }
  for (size_t count = batch; pool_.size() > 0; count *= 2) refine(count);
  if (!by_radius() && candidates.size() < goal.k) return {};
  return Toil{std::max<size_t>(probes(), 1), bytes_, angle};
}

// Of the distinct rows, which are what the efforts were measured on.
double ProbeSearch::eligible_share() const {
  constexpr size_t kSampled = 128;
  const Eligibility eligibility = errand_->eligibility(*contents_);
  if (!eligibility.filtered() || !contents_->copies.any()) {
    return static_cast<double>(eligible_) / contents_->directory.live();
  }
  const Slots leaders = contents_->leaders();
  double found = 0;
  for (size_t i = 0; i < kSampled; ++i) {
    found += eligibility.first_copy(leaders[Random(i).below(leaders.count)]) != kNoSlot;
  }
  return std::min(std::max(found, 0.5) / kSampled, static_cast<double>(eligible_) / leaders.count);
}

// The highest estimate that a result could have. A row very close to the query shares nearly all of
// the query's part outside the planes, which its sketch cannot show.
float ProbeSearch::sketch_limit() const {
  const Query& query = errand_->query;
  const float limit = errand_->candidates.limit();
  if (query.coded.inner_product) return limit;
  const float outside = query.coded.info.square - query.tables.square;
  return std::max(limit, 2 * outside - limit);
}

size_t ProbeSearch::count_possible(std::span<const float> costs) const {
  return SHORTLIST_DISPATCH(count_at_most)(costs, errand_->candidates.limit());
}

// `rank` is where the last result stands among all rows, filtered out or not.
bool ProbeSearch::choose_effort(float rank) {
  const Layout& layout = *contents_->layout;
  rank_ = rank;
  if (dial_->first_found) {
    effort_ = {kInfinity, 1e6, 1};  // every row of a bucket is checked
    return true;
  }
  if (dial_->effort) {
    effort_ = *dial_->effort;
  } else if (dial_->probes) {
    effort_ = layout.efforts.for_probes(rank, dial_->probes);
  } else {
    // Where nearer rows are filtered out, the results are all from the hard end of the ranking.
    const bool displaced = !by_radius() && rank > goal_.k;
    if (displaced && rank > 4 * layout.efforts.largest_k()) return false;
    // Within a radius, most results belong to the queries that have the most, and those are harder.
    const float recall = by_radius() ? std::lerp(dial_->recall, 1.0f, 0.4f) : dial_->recall;
    const auto effort = memo_.for_recall(layout.efforts, rank, recall);
    if (!effort) return false;
    effort_ = *effort;
    if (strangeness_ > 0) {
      effort_ = for_stranger(effort_, strangeness_, rank, recall, budget_scale());
    }
    if (displaced) {
      // The yield counts eligible rows only, and all of them now lie close to the limit.
      effort_.budget *= std::sqrt(rank / goal_.k);
      effort_.optimism += 0.5f * (1 - goal_.k / rank);
      // The rank is a guess, and a filter may well admit all the rows round this query.
      if (const auto plain = plain_memo_.for_recall(layout.efforts, goal_.k, recall)) {
        effort_.budget = std::max(effort_.budget, plain->budget);
      }
    }
  }
  const size_t dim = contents_->rows.dim();
  errand_->query.coded.caution =
      std::min(effort_.optimism / std::sqrt(static_cast<float>(dim)), 1.0f);
  if (dial_->effort) return true;

  // Both ways are bound by memory, so their costs are compared in bytes.
  const float record = record_size(dim), distinct = contents_->distinct();
  const float entries = effort_.probes * distinct * layout.tables() / layout.buckets.count();
  const float sketches = entries * block_size(layout.router.planes.size()) / kBlockEntries;
  const float records = (4 * rank + 2 * effort_.probes + 100) * (record + kCacheLine);
  return sketches + records < record * (errand_->allow ? eligible_ : distinct);
}

float ProbeSearch::rank_of_last_result() {
  // Sketches are optimistic, and rows have more than one, so even this errs on the high side.
  constexpr float kRowsPerEntry = 0.5f;
  return std::min(goal_.k, errand_->candidates.size()) +
         kRowsPerEntry * count_possible(filtered_out_.view());
}

size_t ProbeSearch::round_end() const {
  constexpr size_t kGrowth = 6;
  if (dial_->first_found) return probes() + 1;
  if (probes() > 0) return kGrowth * probes();
  // The first round is just enough for a fair limit. If its size followed the effort, recall would
  // jump between the efforts that were measured.
  const Layout& layout = *contents_->layout;
  const size_t usual_size = contents_->distinct() * layout.tables() / layout.buckets.count();
  const size_t most = dial_->probes ? dial_->probes : SIZE_MAX;
  return std::min(kFewestProbes + (by_radius() ? 0 : 4 * goal_.k / (usual_size + 1)), most);
}

float ProbeSearch::angle_to_buckets() {
  const std::span<const Probe> ready = queue_.ready();
  float along = 0;
  for (const Probe& probe : ready.first(std::min(ready.size(), contents_->layout->tables()))) {
    along = std::max(along, probe.anchor.product / std::sqrt(probe.anchor.square));
  }
  const Query& query = errand_->query;
  const float square = query.coded.info.square;
  return std::max(
      1 - std::min(1.0f, along / std::sqrt(square)),
      std::min(2.0f, contents_->rows.frame().angle_to(query.exact.values.data(), square)));
}

// Budgets by inner product run higher. Emphasis makes the trials easy, and all other queries hard.
float ProbeSearch::budget_scale() const {
  return errand_->query.coded.inner_product ? 50 * contents_->rows.frame().emphasis() : 1;
}

// A query that is nearer to the rows' mean than to its results, as an average of rows is, has those
// results all round it, in many buckets.
float ProbeSearch::vagueness() const {
  constexpr float kMost = 100;
  const CodedQuery& query = errand_->query.coded;
  const float reach = 2 * errand_->candidates.limit();
  if (query.inner_product || reach <= query.info.square) return 1;
  return reach < kMost * query.info.square ? reach / query.info.square : kMost;
}

float ProbeSearch::budget() {
  if (probes() == 0 || dial_->probes) return effort_.budget;
  // A bucket in the middle counts half to each side, or recall would swing with k.
  const size_t first = probes() < 2 ? 0 : met_ends_[probes() / 2 - 1];
  const size_t end = probes() < 2 ? 0 : met_ends_[(probes() - 1) / 2];
  const float middle = count_possible(met_.view().subspan(first, end - first)) / 2.0f;
  const float early = count_possible(met_.view().first(first)) + middle;
  const float late = count_possible(met_.view().subspan(end)) + middle;
  const float late_share = probes() < 2 ? 0.35f : (late + 1) / (early + late + 10);
  return effort_.budget * std::sqrt(late + 3) * std::exp(5 * late_share) * strain_ * strain_ *
         vagueness();
}

bool ProbeSearch::worth_probing(const Probe& probe, float budget) const {
  const float limit = errand_->candidates.limit();
  if (limit == kInfinity || probes() == 0 || dial_->first_found) return true;
  if (dial_->probes) return probes() < dial_->probes;
  if (probe.key == -kInfinity || probes() < kFewestProbes) return true;
  const CodedQuery& query = errand_->query.coded;
  if (query.inner_product) {
    const float shortfall = (-2 * probe.anchor.product - limit) /
                            (2 * std::sqrt(query.info.square * contents_->layout->spread));
    return probes() * std::exp(11 * shortfall) < budget;
  }
  const float ratio = probe.key / limit, square = ratio * ratio;
  return probes() * square * square * ratio < budget;
}

// Returns false if no bucket was worth scanning.
bool ProbeSearch::plan_round() {
  const Buckets& buckets = contents_->layout->buckets;
  const size_t end = round_end();
  const float allowed = budget();
  round_start_ = probes();
  while (probes() < end) {
    const Probe* const probe = queue_.peek();
    if (!probe || !worth_probing(*probe, allowed)) break;
    scanner_.add(buckets, probe->bucket, errand_->query.run_for(probe->anchor, effort_.optimism));
    if (round_start_ == 0) strain_ = std::max(strain_, contents_->layout->strain(probe->bucket));
    met_ends_.push(scanner_.runs());
    queue_.take();
  }
  return probes() > round_start_;
}

void ProbeSearch::scan_round() {
  const Buckets& buckets = contents_->layout->buckets;
  const float limit = sketch_limit();

  bytes_ += scanner_.entries() / kBlockEntries * block_size(errand_->query.tables.bits);
  const size_t first = pool_.size();
  const std::span<const Run> runs = scanner_.scan_into(pool_, errand_->query, buckets, limit);
  const size_t found = pool_.size() - first;
  const size_t step = limit == kInfinity ? kBlockEntries : 1;
  for (size_t i = 0; i < found; i += step) prefetch(buckets.slots() + pool_.items[first + i]);

  float* const met = met_.room_for(found);
  std::copy_n(pool_.costs.data() + first, found, met);
  for (size_t probe = round_start_, run = 0; probe < probes(); ++probe) {
    for (; run < met_ends_[probe]; ++run) met_.size += runs[run].found;
    met_ends_[probe] = met_.size;
  }
  set_aside_ineligible(first, met);
}

void ProbeSearch::set_aside_ineligible(size_t first, float* met) {
  const Eligibility eligibility = errand_->eligibility(*contents_);
  if (!eligibility.filtered() && !eligibility.removals()) return;
  const uint32_t* const slots = contents_->layout->buckets.slots();
  const size_t count = pool_.size() - first;
  float* const filtered_out = filtered_out_.room_for(count);
  float* const costs = pool_.costs.data() + first;
  uint32_t* const entries = pool_.items.data() + first;
  const bool chained = contents_->copies.any();
  size_t kept = 0, set_aside = 0;
  for (size_t i = 0; i < count; ++i) {
    uint32_t slot = slots[entries[kept] = entries[i]];
    if (chained) {
      const uint32_t copy = eligibility.first_copy(slot);
      slot = copy == kNoSlot ? slot : copy;
    }
    const bool live = !contents_->directory.removed(slot),
               passes = eligibility.passes_filters(slot);
    const float shown[2]{std::numeric_limits<float>::quiet_NaN(), costs[i]};
    filtered_out[set_aside] = costs[kept] = costs[i];
    met[i] = shown[live & passes];
    kept += live & passes;
    set_aside += live & !passes;
  }
  pool_.resize(first + kept);
  filtered_out_.size += set_aside;
}

void ProbeSearch::refine(size_t count) {
  Candidates& candidates = errand_->candidates;
  const uint32_t* const slots = contents_->layout->buckets.slots();
  // A row is drawn once for each of its buckets, so one batch may not reach k rows.
  do {
    const std::span<uint32_t> drawn = pool_.draw(count, sketch_limit());
    if (drawn.empty()) return pool_.resize(0);
    for (uint32_t& entry : drawn) entry = slots[entry];
    const auto fresh = seen_.keep_new(drawn);
    if (contents_->copies.any()) {
      for (uint32_t& slot : fresh) slot = errand_->eligibility(*contents_).first_copy(slot);
    }
    bytes_ += fresh.size() * (record_size(contents_->rows.dim()) + kCacheLine);
    candidates.refine(fresh);
    candidates.tighten();
    count = std::min(count, 2 * (goal_.k - std::min(goal_.k, candidates.size())) + 8);
  } while (candidates.limit() == kInfinity);
}

}  // namespace shortlist
