#include "index/layout/probe_queue.hpp"

#include <cmath>
#include <numeric>

namespace shortlist {

std::span<const Run> Scanner::scan_into(Pool& pool, const Query& query, const Buckets& buckets,
                                        float limit) {
  const size_t found =
      SHORTLIST_DISPATCH(scan)(query.tables, buckets.blocks(), runs_.view(), limit,
                               pool.costs.room_for(entries_), pool.items.room_for(entries_));
  pool.resize(pool.size() + found);
  const std::span<const Run> scanned = runs_.view();
  clear();
  return scanned;
}

void ProbeQueue::reset(const Router& router, const Query& query) {
  router_ = &router, query_ = &query;
  width_ = taken_ = next_ = found_ = groups_scanned_ = ready_.size = 0;
  closed_ = false;
  pool_.resize(0);
  seen_.clear(0, router.centres.size());
  if (router.tables) {
    find_own_buckets();
  } else if (router.groups) {
    const CodeRows& centres = router.groups->centres;
    const size_t count = centres.size();
    float* const costs = costs_.room_for(count);
    SHORTLIST_DISPATCH(code_products)(query.coded, centres.view(), {nullptr, 0, count},
                                      group_products_.room_for(count), costs);
    SHORTLIST_DISPATCH(topk_row)(Scores::of(costs, count), false,
                                 {group_order_.room_for(count), count}, sorting_);
  }
}

void ProbeQueue::start(const Router& router, const Query& query, size_t width) {
  reset(router, query);
  expected_ = std::max<size_t>(width, 1);
  // Hashing finds the best few buckets, even where a whole table will be ranked afterwards.
  widen(router.tables ? std::min(expected_, router.tables->buckets_in_first() / 6 + 1) : expected_);
}

void ProbeQueue::start_own_buckets(const Router& router, const Query& query) {
  reset(router, query);

  closed_ = true;
}

void ProbeQueue::widen(size_t width) {
  const auto& tables = router_->tables;
  const size_t all = tables ? tables->buckets_in_first() : router_->centres.size();
  width_ = std::min(width, router_->centres.size());
  // More candidates are found than are wanted, the more so the rougher their order.
  const size_t wanted = tables ? 3 * width_ + tables->size()
                               : width_ + width_ / (query_->coded.inner_product ? 2 : 5) + 5;
  if (tables && wanted < all) return find_by_hashing(wanted);
  if (router_->groups && 3 * wanted < all) return find_by_groups(wanted);
  if (!tables && found_ == 0 && 3 * wanted < all) return find_nearest(wanted);

  // With so many wanted, it is quicker to rank a whole table's buckets than to pick among them.
  uint32_t* const rest = candidates_.room_for(all);
  std::iota(rest, rest + all, 0);
  rank(found_ ? seen_.keep_new({rest, all}) : std::span(rest, all));
  closed_ = true;
}

// Sorting every centre would take longer than comparing them all with the query.
void ProbeQueue::find_nearest(size_t wanted) {
  const size_t count = router_->centres.size();
  uint32_t* const all = pool_.items.room_for(count);
  std::iota(all, all + count, 0);
  measure({nullptr, 0, count}, pool_.costs.room_for(count));
  pool_.resize(count);
  rank(seen_.keep_new(pool_.draw(wanted)));
}

void ProbeQueue::find_by_groups(size_t wanted) {
  constexpr float kBreadth = 0.23f;
  const auto& [centres, buckets] = *router_->groups;
  const float enough = kBreadth * std::sqrt(centres.size()) * (1 + std::sqrt(width_));
  for (; groups_scanned_ < std::min<float>(enough, centres.size()); ++groups_scanned_) {
    const size_t group = group_order_[groups_scanned_];
    const Anchor anchor(centres.view().info(group), group_products_[group]);
    scanner_.add(buckets, group, query_->run_for(anchor, 0, false));
  }
  scanner_.scan_into(pool_, *query_, buckets, kInfinity);

  const std::span<uint32_t> drawn = pool_.draw(wanted - std::min(found_, wanted) + 2);
  for (uint32_t& entry : drawn) entry = buckets.slots()[entry];
  rank(seen_.keep_new(drawn));
}

// A branch not taken costs its flipped bits' squared margins, and leads to one bucket at that cost.
uint32_t ProbeQueue::descend(uint32_t link, float cost) {
  return router_->tables->descend(link, margins_.data(), [&](uint32_t other, float margin) {
    pool_.push(cost + margin * margin, other);
  });
}

void ProbeQueue::find_own_buckets() {
  const HashTables& tables = *router_->tables;
  tables.planes.panels.project({&query_->record, 1}, margins_.room_for(tables.planes.size()));
  uint32_t* const own = candidates_.room_for(tables.size());
  for (size_t table = 0; table < tables.size(); ++table)
    own[table] = descend(tables.roots[table], 0);
  rank(seen_.keep_new({own, tables.size()}), true);
}

void ProbeQueue::find_by_hashing(size_t wanted) {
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
    for (size_t i = 0; i < waiting - kept; ++i) links[i] = descend(links[i], costs[i]);
    candidates_.size += waiting - kept;
  }
  rank(seen_.keep_new(candidates_.view()));
  candidates_.size = 0;
}

const float* ProbeQueue::measure(Slots buckets, float* keys) {
  float* const products = products_.room_for(buckets.count);
  SHORTLIST_DISPATCH(code_products)(query_->coded, router_->centres.view(), buckets, products,
                                    keys);
  if (query_->coded.inner_product) {
    for (size_t i = 0; i < buckets.count; ++i) keys[i] *= router_->reach[buckets[i]];
  }
  return products;
}

void ProbeQueue::rank(std::span<const uint32_t> buckets, bool own) {
  const Slots found = Slots::of(buckets);
  const Codes centres = router_->centres.view();
  const size_t waiting = ready_.size - next_, count = waiting + found.count;
  float* const keys = costs_.room_for(count);
  const float* const products = measure(found, keys);
  Probe* const probes = unsorted_.room_for(count);
  for (size_t i = 0; i < found.count; ++i) {
    const uint32_t bucket = found[i];
    if (own) keys[i] = -kInfinity;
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
