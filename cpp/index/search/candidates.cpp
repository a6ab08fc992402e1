#include "index/search/candidates.hpp"

#include <cmath>

namespace shortlist {
namespace {

// The highest cost of a row within `radius`.
float cost_limit(const Rows& rows, const Query& query, float radius) {
  constexpr double kRounding = 1e-5;
  if (radius == kInfinity) return kInfinity;
  if (rows.metric() == Metric::l2) return radius * radius;
  if (rows.metric() == Metric::cosine) return 2 * radius;
  double half = radius;
  for (size_t i = 0; i < rows.dim(); ++i) {
    const double shift = double{query.exact.values[i]} * rows.frame().origin()[i];
    half += shift + kRounding * std::abs(shift);
  }
  return 2 * half;
}

// Sorts at least the first `wanted`. A few are placed by counting, which has no branch to mistake.
void sort_by_id(std::span<int64_t> positions, size_t wanted, auto id_of) {
  constexpr size_t kMostCounted = 64;
  const size_t count = positions.size();
  if (count > kMostCounted) {
    const auto middle = positions.begin() + std::min(wanted, count);
    return std::ranges::partial_sort(positions, middle, {}, id_of), void();
  }
  int64_t ids[kMostCounted], unsorted[kMostCounted];
  for (size_t i = 0; i < count; ++i) ids[i] = id_of(unsorted[i] = positions[i]);
  for (size_t i = 0; i < count; ++i) {
    size_t lower = 0;
    for (size_t j = 0; j < count; ++j) lower += ids[j] < ids[i];
    positions[lower] = unsorted[i];
  }
}

size_t keep_if(Bounds rows, size_t count, auto wanted) {
  size_t kept = 0;
  for (size_t i = 0; i < count; ++i) {
    rows.lower[kept] = rows.lower[i], rows.upper[kept] = rows.upper[i];
    kept += wanted(rows.slots[kept] = rows.slots[i]);
  }
  return kept;
}

}  // namespace

void Finisher::measure(const Rows& rows, const Query& query, std::span<const uint32_t> slots,
                       float* out) {
  if (query.ties_with_all()) {
    std::fill_n(out, slots.size(), rows.metric() == Metric::cosine);
    return;
  }
  constexpr size_t kBatch = 256;
  const size_t decoded_size = rows.small() ? rows.dim() : 0;
  float* const decoded = decoded_.room_for(std::min(kBatch, slots.size()) * decoded_size);
  for (size_t first = 0; first < slots.size(); first += kBatch) {
    const size_t count = std::min(kBatch, slots.size() - first);
    ScaledRow batch[kBatch];
    for (size_t i = 0; i < count; ++i) {
      const uint32_t slot = slots[first + i];
      rows.prefetch_id(slot);
      batch[i] = {rows.small() ? rows.row(slot, decoded + i * decoded_size)
                               : rows.originals().address(slot),
                  rows.codes().inverse_norm(slot)};
    }
    SHORTLIST_DISPATCH(exact_distances)(rows.metric(), query.exact, {batch, count},
                                        rows.originals().format(), out + first);
  }
}

float Finisher::between(const Rows& rows, uint32_t one, uint32_t other) {
  row_.set(rows, rows.row(one, distances_.room_for(rows.dim())), 0);
  float distance;
  measure(rows, row_, {&other, 1}, &distance);
  return distance;
}

std::span<const int64_t> Finisher::order(const Rows& rows, const Query& query, Goal goal,
                                         Finalists finalists) {
  const auto slots = finalists.slots;
  const size_t count = slots.size();
  float* const distances = distances_.room_for(count);
  if (finalists.squares) {
    // The root of a float's rounded square is that float, unless the square has underflowed.
    for (size_t i = 0; i < count; ++i) {
      rows.prefetch_id(slots[i]);
      distances[i] = std::sqrt(finalists.squares[i]);
      if (distances[i] < 1e-18f) measure(rows, query, slots.subspan(i, 1), distances + i);
    }
  } else {
    measure(rows, query, slots, distances);
  }
  int64_t* const order = order_.room_for(count);
  size_t kept = std::min(goal.k, count), sorted = count;
  if (count > 2 * kept + 64) {  // only the best need sorting, with any that tie with the last
    const float bar = SHORTLIST_DISPATCH(find_bar)({distances, count}, kept, kept);
    sorted = std::max(SHORTLIST_DISPATCH(count_at_most)({distances, count}, bar), kept);
  }
  SHORTLIST_DISPATCH(topk_row)(Scores::of(distances, count), false, {order, sorted}, sorting_);

  while (kept > 0 && !(distances[order[kept - 1]] <= goal.radius)) --kept;
  for (size_t first = 0, end; first < kept; first = end) {
    for (end = first + 1; end < sorted && distances[order[end]] == distances[order[first]];) ++end;
    if (end - first == 1) continue;
    sort_by_id({order + first, end - first}, kept - first,
               [&](int64_t position) { return rows.id(slots[position]); });
  }
  return {order, kept};
}

std::span<const Neighbour> Finisher::finish(const Rows& rows, const Query& query, Goal goal,
                                            Finalists finalists) {
  const std::span<const int64_t> best = order(rows, query, goal, finalists);
  Neighbour* const results = results_.room_for(best.size());
  for (size_t i = 0; i < best.size(); ++i) {
    results[i] = {rows.id(finalists.slots[best[i]]), distances_[best[i]]};
  }
  return {results, best.size()};
}

std::span<const Neighbour> Finisher::finish_with_copies(const Eligibility& eligibility,
                                                        const Query& query, Goal goal,
                                                        Finalists finalists) {
  const Contents& contents = eligibility.contents;
  results_.size = 0;
  for (const int64_t position : order(contents.rows, query, goal, finalists)) {
    const float distance = distances_[position];
    if (results_.size >= goal.k && distance > results_.view().back().distance) break;
    uint32_t slot = finalists.slots[position];
    for (size_t taken = 0; slot != kNoSlot;) {
      results_.push({contents.rows.id(slot), distance});
      slot = ++taken < goal.k ? eligibility.first_copy(contents.copies.next(slot)) : kNoSlot;
    }
  }
  // Where distinct rows tie, their chains interleave.
  const auto rank = [](Neighbour row) { return std::pair(row.distance, row.id); };
  const std::span<Neighbour> results = results_.view();
  if (!std::ranges::is_sorted(results, {}, rank)) std::ranges::sort(results, {}, rank);
  return results.first(std::min(goal.k, results.size()));
}

void Candidates::start(const Rows& rows, const Query& query, Goal goal) {
  rows_ = &rows, query_ = &query, goal_ = goal;
  limit_ = cost_limit(rows, query, goal.radius);
  resize(tightened_size_ = 0);
  measured_ = false;
  last_id_.reset();
}

void Candidates::consider(Slots slots, const Eligibility* eligibility) {
  const Bounds added = room_for(slots.count);
  admit(added, SHORTLIST_DISPATCH(bound_costs)(query_->coded, rows_->codes(), slots, limit_, added),
        eligibility);
}

void Candidates::consider(const KdTree::Point& query, const Leaf& leaf,
                          const Eligibility& eligibility) {
  const Bounds added = room_for(kLeafRows);
  size_t count = SHORTLIST_DISPATCH(bound_leaf)(query.data(), leaf, limit_, added);
  if (const SlotSet* const allow = eligibility.allow) {
    count = keep_if(added, count, [=](uint32_t slot) { return allow->contains(slot); });
  }
  admit(added, count, &eligibility);
}

void Candidates::admit(Bounds added, size_t count, const Eligibility* eligibility) {
  if (eligibility && (eligibility->exclude || eligibility->removals())) {
    count = keep_if(added, count, [&](uint32_t& slot) { return eligibility->admits_walked(slot); });
  }
  if (last_id_) {
    count = keep_if(added, count, [rows = rows_, last = *last_id_](uint32_t slot) {
      return rows->id(slot) < last;
    });
  }
  resize(size() + count);
}

void Candidates::refine(std::span<const uint32_t> slots) {
  const Originals& originals = rows_->originals();
  if (!rows_->measured_in_bytes()) return consider(Slots::of(slots));
  measured_ = true;
  ScaledRow* const rows = addresses_.room_for(slots.size());
  for (size_t i = 0; i < slots.size(); ++i) rows[i] = {originals.address(slots[i]), nullptr};
  const Bounds added = room_for(slots.size());
  SHORTLIST_DISPATCH(exact_distances)(Metric::l2, query_->exact, {rows, slots.size()},
                                      originals.format(), added.lower);
  for (size_t i = 0; i < slots.size(); ++i) added.upper[i] = added.lower[i] *= added.lower[i];
  std::ranges::copy(slots, added.slots);
  resize(size() + SHORTLIST_DISPATCH(keep_possible)(added, slots.size(), limit_));
}

void Candidates::tighten() {
  if (size() < goal_.k || size() == tightened_size_) return;
  limit_ = std::min(limit_, SHORTLIST_DISPATCH(find_bar)(upper_.view(), goal_.k, goal_.k / 64));
  resize(tightened_size_ = SHORTLIST_DISPATCH(keep_possible)(bounds(), size(), limit_));
}

void Candidates::tighten_lazily(Finisher& finisher) {
  constexpr size_t kMostUndecided = 1024;
  if (2 * size() < 3 * tightened_size_) return;
  tighten();
  if (size() < 2 * goal_.k + kMostUndecided) return;
  const auto best = finisher.order(*rows_, *query_, goal_, finalists());
  if (rows_->metric() != Metric::ip && best.size() == goal_.k &&
      finisher.distance(best.back()) == 0) {
    last_id_ = rows_->id(slots_[best.back()]);
  }
  std::vector<int64_t> kept(best.begin(), best.end());
  std::ranges::sort(kept);
  for (size_t i = 0; i < kept.size(); ++i) {
    lower_[i] = lower_[kept[i]], upper_[i] = upper_[kept[i]], slots_[i] = slots_[kept[i]];
  }
  resize(tightened_size_ = kept.size());
}

}  // namespace shortlist
