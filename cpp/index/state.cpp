#include "index/state.hpp"

#include <cmath>

namespace shortlist {

Change State::prepare(std::span<const float> vectors, std::span<const int64_t> ids,
                      std::vector<uint32_t> removed_slots, size_t threads) const {
  Change change{contents.rows, std::move(removed_slots), {}, {}, contents.copies};
  const size_t first = change.rows.size();
  change.rows.append(vectors, ids, threads);
  change.copies.extend(ids.size());
  change.tree = KdTree::grown(contents.tree, change.rows);
  if (contents.layout && !ids.empty()) {
    const Router& router = contents.layout->router;
    const Codes codes = change.rows.codes();
    const size_t tables = contents.layout->tables();
    change.entries = {{router.planes, router.centres, codes, change.rows.metric() == Metric::ip},
                      first,
                      place(router, codes, {nullptr, first, ids.size()}, tables, threads),
                      tables,
                      threads};
  }
  return change;
}

void State::apply(const Change& change) {
  const auto ids = change.rows.ids(), new_ids = ids.subspan(contents.rows.size());
  contents.directory.reserve(ids);
  if (contents.layout) contents.layout->buckets.reserve(change.entries.buckets());

  contents.rows = change.rows;
  contents.tree = change.tree;
  contents.copies = change.copies;
  for (const uint32_t slot : change.removed) contents.directory.remove(slot);
  contents.directory.extend(ids);
  if (auto& layout = contents.layout) {
    change.entries.add_to(layout->buckets);
    for (const uint32_t bucket : change.entries.buckets()) ++layout->gains[bucket];
    layout->total_gain += change.entries.buckets().size();
  }
  for (const uint64_t id : new_ids) next_id = std::max(next_id, id + 1);
  added += new_ids.size();
  removed += change.removed.size();
}

State State::compacted(std::span<const uint32_t> also_removed, bool keep_layout,
                       size_t threads) const {
  const Rows& rows = contents.rows;
  Buffer<uint32_t> new_slots(rows.size(), 0), kept;
  for (const uint32_t slot : also_removed) new_slots[slot] = kNoSlot;
  kept.reserve(contents.directory.live());
  for (uint32_t slot = 0; slot < rows.size(); ++slot) {
    const bool gone = new_slots[slot] == kNoSlot || contents.directory.removed(slot);
    new_slots[slot] = gone ? kNoSlot : kept.size();
    if (!gone) *kept.extend(1) = slot;
  }

  State next{{kept.size() == rows.size() ? rows : rows.only(kept.view(), threads), {}, {}},
             next_id,
             learned,
             added,
             removed + also_removed.size(),
             sample_queries};
  next.contents.directory.reserve(next.contents.rows.ids());
  next.contents.directory.extend(next.contents.rows.ids());
  if (!keep_layout) return next;
  next.contents.copies = contents.copies.renumbered({new_slots.data(), rows.size()}, kept.size());
  if (const auto& layout = contents.layout) {
    next.contents.layout = layout;
    next.contents.layout->buckets = layout->buckets.renumbered(new_slots.view(), threads);
  }
  return next;
}

void State::save(Archive& archive) const {
  contents.rows.save(archive);
  contents.copies.save(archive);
  // The last automatic id, since the next may be one past the largest int64.
  const int64_t counts[]{static_cast<int64_t>(next_id - 1), static_cast<int64_t>(learned),
                         static_cast<int64_t>(added), static_cast<int64_t>(removed)};
  archive.arrays["counts"] = Buffer<int64_t>::copy_of(counts);
  archive.arrays["sample_queries"] = sample_queries;
  if (contents.layout) contents.layout->save(archive);
}

void State::load(const Archive& archive) {
  Rows& rows = contents.rows;
  rows.load(archive);
  const auto counts = archive.get_exactly<int64_t>("counts", 4);
  require_stored(counts[0] >= -1 && std::ranges::min(counts.view().subspan(1)) >= 0, "counts");
  next_id = static_cast<uint64_t>(counts[0]) + 1;
  learned = counts[1], added = counts[2], removed = counts[3];
  sample_queries = archive.get<float>("sample_queries", rows.dim());

  const auto issued = [this](uint64_t id) { return id < next_id; };
  require_stored(rows.size() <= kMostRows && std::ranges::all_of(rows.ids(), issued), "ids");
  contents.directory.reserve(rows.ids());
  require_stored(contents.directory.extend(rows.ids()), "ids");

  if (!KdTree::suits(rows)) contents.copies = Copies::load(archive, rows.ids());
  if (archive.has("centres")) contents.layout = Layout::load(archive, rows.dim(), rows.size());
  contents.tree = KdTree::grown(nullptr, rows);
}

}  // namespace shortlist
