#include "index/layout/probe_queue.hpp"

#include <cmath>

#include "index/tmp_knob.hpp"

namespace shortlist {

std::span<const Run> Scanner::scan_into(Pool& pool, const Query& query, const Buckets& buckets, float limit) {
  const size_t found =
      SHORTLIST_DISPATCH(scan)(query.tables, buckets.blocks(), runs_.view(), limit,
                               pool.costs.room_for(entries_), pool.items.room_for(entries_));
  pool.resize(pool.size() + found);
  const std::span<const Run> scanned = runs_.view();
runs_.size = entries_ = 0;
return scanned;
}

void ProbeQueue::reset(const Router& router, const Query& query) {
  router_ = &router, query_ = &query;
  width_ = taken_ = next_ = found_ = groups_scanned_ = ready_.size = 0;
  closed_ = false;
  pool_.resize(0);
  if (router.tables) {
    const Planes& planes = router.tables->planes;
    planes.panels.project({&query.record, 1}, margins_.room_for(planes.size()));
    for (const uint32_t root : router.tables->roots.view()) pool_.push(0, root);
  } else if (router.groups) {
    const CodeRows& centres = router.groups->centres;
    const size_t count = centres.size();
    float* const costs = costs_.room_for(count);
    SHORTLIST_DISPATCH(code_products)(query.coded, centres.view(), {nullptr, 0, count},
                                      group_products_.room_for(count), costs);
    SHORTLIST_DISPATCH(topk_row)(Scores::of(costs, count), false,
                                 {group_order_.room_for(count), count}, sorting_);
    seen_.clear();
  }
}

void ProbeQueue::start(const Router& router, const Query& query, size_t width) {
  reset(router, query);
  widen(std::max<size_t>(width, 1));
}

void ProbeQueue::start_own_buckets(const Router& router, const Query& query) {
  reset(router, query);
  find_by_hashing(router.tables->size());
  closed_ = true;
}

void ProbeQueue::widen(size_t width) {
  const size_t buckets = router_->centres.size();
  width_ = std::min(width, buckets);
  if (router_->tables) {
    find_by_hashing(KNOB(HOVER, 4) * width_ + 16);
  } else if (router_->groups && 4 * width_ < buckets) {
    find_by_groups((query_->coded.inner_product ? KNOB(IPOVER, 1.4) : KNOB(OVER, 1.2)) * width_ +
                   KNOB(EXTRA, 5));
  } else {
    // All the rest: so many that sketches would save nothing.
    uint32_t* const rest = candidates_.room_for(buckets);
    for (uint32_t bucket = 0; bucket < buckets; ++bucket) rest[bucket] = bucket;
    rank(Slots::of(found_ ? seen_.keep_new({rest, buckets}) : std::span(rest, buckets)));
    closed_ = true;
  }
}

void ProbeQueue::find_by_groups(size_t wanted) {
  const auto& [centres, buckets] = *router_->groups;
  const size_t groups = std::min<size_t>(
      centres.size(),
      std::ceil(KNOB(GROUPS, 0.23) * std::sqrt(centres.size()) * (1 + std::sqrt(width_))));
  for (; groups_scanned_ < groups; ++groups_scanned_) {
    const size_t group = group_order_[groups_scanned_];
    const Anchor anchor(centres.view().info(group), group_products_[group]);
    scanner_.add(buckets, group, query_->run_for(anchor, KNOB(GZ, 0), false));
  }
  scanner_.scan_into(pool_, *query_, buckets, kInfinity);

  candidates_.size = 0;
  while (found_ + candidates_.size < wanted && pool_.size() > 0) {
    const size_t missing = wanted - found_ - candidates_.size;
    const std::span<uint32_t> drawn = pool_.draw(missing * KNOB(GDUP, 1) + 2);
    for (uint32_t& entry : drawn) entry = buckets.slots()[entry];
    for (const uint32_t bucket : seen_.keep_new(drawn)) candidates_.push(bucket);
    if (5 * candidates_.size >= 4 * (wanted - found_)) break;
  }
  rank(Slots::of(candidates_.view()));
  candidates_.size = 0;
}

// A branch not taken costs its flipped bits' squared margins, and leads to one bucket at that cost.
void ProbeQueue::find_by_hashing(size_t wanted) {
  const HashTables& tables = *router_->tables;
  const float* const margins = margins_.data();
  while (found_ + candidates_.size < wanted && pool_.size() > 0) {
    const size_t count = std::min(wanted - found_ - candidates_.size, pool_.size() / 6 + 1);
    const size_t waiting = pool_.size();
    const float bar = SHORTLIST_DISPATCH(find_bar)(pool_.costs.view(), count, count / 4);
    size_t kept = 0;
    float* const costs = costs_.room_for(waiting);
    uint32_t* const links = candidates_.room_for(waiting);
    for (size_t i = 0; i < waiting; ++i) {
      const float cost = pool_.costs[i];
      const uint32_t link = pool_.items[i];
      pool_.costs[kept] = costs[i - kept] = cost;
      pool_.items[kept] = links[i - kept] = link;
      kept += cost > bar;
    }
    pool_.resize(kept);
    if (kept == waiting) break;
    for (size_t i = 0; i < waiting - kept; ++i) {
      links[i] = tables.descend(links[i], margins, [&](uint32_t other, float margin) {
        pool_.push(costs[i] + margin * margin, other);
      });
    }
    candidates_.size += waiting - kept;
  }
  rank(Slots::of(candidates_.view()));
  candidates_.size = 0;
}

void ProbeQueue::rank(Slots found) {
  const Codes centres = router_->centres.view();
  const size_t waiting = ready_.size - next_, count = waiting + found.count;
  float* const keys = costs_.room_for(count);
  float* const products = products_.room_for(found.count);
  Probe* const probes = unsorted_.room_for(count);
  SHORTLIST_DISPATCH(code_products)(query_->coded, centres, found, products, keys);
  for (size_t i = 0; i < found.count; ++i) {
    const uint32_t bucket = found[i];
    if (query_->coded.inner_product) keys[i] *= router_->reach[bucket];
    probes[i] = {bucket, keys[i], Anchor(centres.info(bucket), products[i])};
  }
  for (size_t i = 0; i < waiting; ++i) {
    probes[found.count + i] = ready_[next_ + i];
    keys[found.count + i] = ready_[next_ + i].key;
  }

  int64_t* const order = order_.room_for(count);
  SHORTLIST_DISPATCH(topk_row)(Scores::of(keys, count), false, {order, count}, sorting_);
  ready_.size = next_ = 0;
  Probe* const sorted = ready_.room_for(count);
  for (size_t i = 0; i < count; ++i) sorted[i] = probes[order[i]];
  ready_.size = count;
  found_ += found.count;
}

}  // namespace shortlist
