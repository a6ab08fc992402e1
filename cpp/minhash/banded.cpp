#include "minhash/banded.hpp"

#include "index/layout/pool.hpp"
#include "index/store/id_checks.hpp"
#include "kernels/minhash.hpp"
#include "runtime/lease.hpp"
#include "runtime/parallel.hpp"

namespace shortlist {
namespace {

constexpr double kNanosecondsPerBand = 40;
constexpr size_t kQueriesPerTask = 64, kMostKeptCandidates = 1 << 18;

struct BandWalk {
  std::vector<uint32_t> keys, heads, slots;
  SeenSet seen;
  std::vector<BandedIndex::Match> found;
};

// The live rows that `keep(slot)` accepts, each followed by `values(slot)`.
template <class Keep, class Values>
BandedIndex::Snapshot collect(const BandedRows& rows, Keep keep, Values values) {
  BandedIndex::Snapshot kept{};
  for (uint32_t slot = 0; slot < rows.ids.size(); ++slot) {
    if (rows.directory.removed(slot) || !keep(slot)) continue;
    const std::span<const uint32_t> own = values(slot);
    if (kept.ids.empty()) kept.values.reserve(rows.directory.live() * own.size());
    kept.ids.push_back(rows.ids[slot]);
    std::ranges::copy(own, kept.values.extend(own.size()));
  }
  return kept;
}

bool any_slot(uint32_t) { return true; }

}  // namespace

void BandedRows::enter(std::span<BandTable> tables, size_t first) const noexcept {
  for (size_t slot = first; slot < ids.size(); ++slot) {
    for (size_t band = 0; band < tables.size(); ++band) {
      tables[band].append(key_of(signature(slot), band));
    }
  }
  for (BandTable& table : tables) table.link();  // one at a time, to stay in the cache
}

void BandedRows::append(const Buffer<uint32_t>& rows, std::span<const int64_t> new_ids) {
  const size_t first = ids.size();
  Buffer<int64_t> all_ids = ids;
  std::ranges::copy(new_ids, all_ids.extend(new_ids.size()));
  const bool adopted = first == 0 && rows.owner();
  if (!adopted) signatures.reserve(all_ids.size() * size);
  for (BandTable& table : tables) table.reserve(all_ids.size());
  directory.reserve(all_ids.view());

  ids = std::move(all_ids);
  directory.extend(ids.view());
  if (adopted) {
    signatures = rows;
  } else {
    std::ranges::copy(rows.view(), signatures.extend(rows.size()));
  }
  enter(tables, first);
}

BandedIndex::BandedIndex(size_t size, size_t bands, size_t band_size, uint64_t next_id)
    : size_(size), rows_{size, bands, band_size}, next_id_(next_id) {
  if (bands == 0 || band_size == 0 || band_size > size / bands) {
    throw std::invalid_argument("the bands do not fit in the signature");
  }
}

size_t BandedIndex::count() const {
  const Guard::Reading reading(guard_);
  return rows_.directory.live();
}

size_t BandedIndex::bytes() const {
  const Guard::Reading reading(guard_);
  return rows_.signatures.bytes() + rows_.ids.bytes() + rows_.directory.bytes() +
         (has_buckets_ ? rows_.bands * rows_.tables[0].bytes() : 0);
}

bool BandedIndex::contains(int64_t id) const {
  const Guard::Reading reading(guard_);
  return rows_.find(id) != kNoSlot;
}

void BandedIndex::add(const Buffer<uint32_t>& signatures, std::span<int64_t> ids, bool automatic) {
  if (ids.empty()) return;
  Guard::Writing writing(guard_);
  const IdChecks checks{rows_.directory, rows_.ids.view()};
  if (automatic) {
    checks.issue(ids, next_id_);
  } else if (const auto live = checks.admit(ids); !live.empty()) {
    throw checks.taken(live[0], "remove it first");
  }
  writing.commit([&] {
    rows_.append(signatures, ids);
    next_id_ = std::max(next_id_, static_cast<uint64_t>(std::ranges::max(ids)) + 1);
  });
}

void BandedIndex::remove(Ids ids) {
  Guard::Writing writing(guard_);
  Directory& directory = rows_.directory;
  const std::vector<uint32_t> slots = IdChecks{directory, rows_.ids.view()}.slots_of(ids);
  if (2 * (directory.removed_count() + slots.size()) <= rows_.ids.size()) {
    return writing.commit([&] {
      for (const uint32_t slot : slots) directory.remove(slot);
    });
  }
  // Half the rows are gone: build the rest anew, while searches go on.
  SlotBits going;
  going.cover(rows_.ids.size());
  for (const uint32_t slot : slots) going.set(slot);
  const Snapshot kept = collect(
      rows_, [&](uint32_t slot) { return !going.test(slot); },
      [&](uint32_t slot) { return std::span(rows_.signature(slot), size_); });
  BandedRows fresh{size_, rows_.bands, rows_.band_size,
                   std::vector<BandTable>(rows_.tables.size())};
  fresh.append(kept.values, kept.ids);
  writing.commit([&] { std::swap(rows_, fresh); });
}

void BandedIndex::get(Ids ids, uint32_t* signatures) const {
  const Guard::Reading reading(guard_);
  for (const int64_t id : ids) {
    const uint32_t slot = rows_.find(id);
    if (slot == kNoSlot) throw UnknownId(id);
    signatures = std::copy_n(rows_.signature(slot), size_, signatures);
  }
}

void BandedIndex::fill_buckets() {
  Guard::Writing writing(guard_);
  if (has_buckets_) return;
  std::vector<BandTable> tables(rows_.bands);
  for (BandTable& table : tables) table.reserve(rows_.ids.size());
  rows_.enter(tables, 0);
  writing.commit([&] { rows_.tables = std::move(tables), has_buckets_ = true; });
}

std::vector<std::vector<BandedIndex::Match>> BandedIndex::search(std::span<const uint32_t> queries,
                                                                 uint32_t least, size_t most,
                                                                 size_t threads) {
  if (!has_buckets_) fill_buckets();
  const Guard::Reading reading(guard_);
  const auto agreements = SHORTLIST_DISPATCH(count_agreements);
  const size_t count = queries.size() / size_, bands = rows_.bands;
  std::vector<std::vector<Match>> results(count);
  const auto search_range = [&](size_t begin, size_t end, size_t) {
    Lease<BandWalk> candidates;
    auto& [keys, heads, slots, seen, found] = *candidates;
    keys.resize(bands), heads.resize(bands);
    for (size_t i = begin; i < end; ++i) {
      const uint32_t* const query = &queries[i * size_];
      // All heads are loaded before any chain is walked, so that their cache misses overlap.
      for (size_t band = 0; band < bands; ++band) keys[band] = rows_.key_of(query, band);
      for (size_t band = 0; band < bands; ++band) heads[band] = rows_.tables[band].head(keys[band]);
      slots.clear(), found.clear();
      for (size_t band = 0; band < bands; ++band) {
        const BandTable& table = rows_.tables[band];
        for (uint32_t slot = table.seek(heads[band], keys[band]); slot != kNoSlot;
             slot = table.next(slot)) {
          slots.push_back(slot);
        }
      }
      seen.clear(slots.size(), rows_.ids.size());
      for (const uint32_t slot : seen.keep_new(slots)) {
        if (rows_.directory.removed(slot)) continue;
        const uint32_t agreed = agreements(query, rows_.signature(slot), size_);
        if (agreed >= least) found.push_back({rows_.ids[slot], agreed});
      }
      const auto last = found.begin() + std::min(most, found.size());
      std::partial_sort(found.begin(), last, found.end(), [](const Match& a, const Match& b) {
        return std::pair(b.agreements, a.id) < std::pair(a.agreements, b.id);
      });
      results[i].assign(found.begin(), last);
    }
    if (slots.capacity() > kMostKeptCandidates) candidates.discard();
  };
  parallel_for(count, kQueriesPerTask, team_size(threads, kNanosecondsPerBand * bands * count),
               std::ref(search_range));
  return results;
}

BandedIndex::Snapshot BandedIndex::snapshot(bool with_signatures) const {
  const Guard::Reading reading(guard_);
  const bool shared = with_signatures && rows_.directory.removed_count() == 0;
  Snapshot all = collect(rows_, any_slot, [&](uint32_t slot) {
    return std::span(rows_.signature(slot), with_signatures && !shared ? size_ : 0);
  });
  if (shared) all.values = rows_.signatures;  // rows are only ever appended to it
  all.next_id = next_id_;
  return all;
}

BandedIndex::Snapshot BandedIndex::clusters(uint32_t least) const {
  const Guard::Reading reading(guard_);
  const std::vector<uint32_t> firsts = connect_duplicates(rows_, least);
  return collect(rows_, any_slot, [&](uint32_t slot) { return std::span(&firsts[slot], 1); });
}

}  // namespace shortlist
