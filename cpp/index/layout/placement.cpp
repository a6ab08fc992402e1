#include "index/layout/placement.hpp"

#include <numeric>

#include "index/layout/probe_queue.hpp"
#include "runtime/lease.hpp"
#include "runtime/parallel.hpp"

namespace shortlist {
namespace {

class Placer {
 public:
  // At most kHashedTogether rows.
  void place(const Router& router, Codes codes, Slots rows, size_t tables, uint32_t* buckets) {
    for (size_t i = 0; i < rows.count; ++i) rows_[i].set(codes, rows[i]);
    if (router.groups) Query::hash_together({rows_, rows.count}, router.planes);
    for (size_t i = 0; i < rows.count; ++i) place(router, rows_[i], {buckets + i * tables, tables});
  }

 private:
  static constexpr size_t kNear = 16;

  void place(const Router& router, const Query& row, std::span<uint32_t> buckets) {
    if (router.tables) return place_by_hashing(*router.tables, row, buckets);
    queue_.start(router, row, buckets.size() == 1 ? 1 : kNear / 2 - 1);
    const auto found = queue_.ready();
    if (found.empty()) return std::ranges::fill(buckets, 0), void();
    buckets[0] = found[0].bucket;
    if (buckets.size() == 1) return;
    add_spares(router, row.coded.info.square, found.first(std::min(found.size(), kNear)), buckets);
  }

  void place_by_hashing(const HashTables& tables, const Query& row, std::span<uint32_t> buckets) {
    float* const margins = margins_.room_for(tables.planes.size());
    tables.planes.panels.project({&row.record, 1}, margins);
    for (size_t table = 0; table < buckets.size(); ++table) {
      buckets[table] = tables.descend(tables.roots[table], margins, [](uint32_t, float) {});
    }
  }

  // A query misses a row's bucket when it lies along the row's residual. So a further bucket should
  // be near, and leave a residual at a right angle to the one before.
  void add_spares(const Router& router, float square, std::span<const Probe> near,
                  std::span<uint32_t> buckets) {
    constexpr float kParallelPenalty = 1.5f;
    const Codes centres = router.centres.view();
    uint32_t numbers[kNear];
    float losses[kNear], products[kNear + kSpareLanes], unused[kNear + kSpareLanes];
    for (size_t i = 0; i < near.size(); ++i) numbers[i] = near[i].bucket, losses[i] = near[i].key;

    size_t last = 0;
    for (uint32_t& bucket : buckets.subspan(1)) {
      losses[last] = kInfinity;
      centre_.set(centres, numbers[last]);
      SHORTLIST_DISPATCH(code_products)(centre_.coded, centres, Slots::of({numbers, near.size()}),
                                        products, unused);
      const Anchor before = near[last].anchor;
      const float residual = std::max(square - 2 * before.product + before.square, 1e-30f);
      for (size_t i = 0; i < near.size(); ++i) {
        const float between =
            Anchor(centres.info(numbers[i]), products[i]).product / centre_.coded.info.inverse_norm;
        const float overlap = square - before.product - near[i].anchor.product + between;
        losses[i] += kParallelPenalty * overlap * (overlap / residual);
      }
      last = std::min_element(losses, losses + near.size()) - losses;
      bucket = numbers[last];
    }
  }

  Query rows_[kHashedTogether], centre_;
  ProbeQueue queue_;
  WorkList<float> margins_;
};

class Sketcher {
 public:
  // Calls `emit(entry)` for each of `slots`, as a member of `bucket`.
  template <class Emit>
  void sketch_all(const Sketching& job, size_t bucket, std::span<const uint32_t> slots, Emit emit) {
    const size_t bits = job.planes.size();
    centre_.set(job.centres.view(), bucket);
    float* const anchor_margins = margins_.room_for((kBatch + 1) * bits);
    float* const margins = anchor_margins + bits;
    job.planes.panels.project({&centre_.record, 1}, anchor_margins);
    const float shrink = 1 / centre_.coded.info.inverse_norm;
    for (size_t i = 0; i < bits; ++i) anchor_margins[i] *= shrink;

    for (size_t first = 0; first < slots.size(); first += kBatch) {
      const Slots batch = Slots::of(slots).part(first, kBatch);
      float products[kBatch + kSpareLanes], unused[kBatch + kSpareLanes];
      SHORTLIST_DISPATCH(code_products)(centre_.coded, job.rows, batch, products, unused);
      const uint8_t* records[kBatch];
      for (size_t i = 0; i < batch.count; ++i) records[i] = job.rows[batch[i]];
      job.planes.panels.project({records, batch.count}, margins);
      for (size_t i = 0; i < batch.count; ++i) {
        uint8_t signs[kMostSketchBits / 8];
        const SketchSums sums =
            SHORTLIST_DISPATCH(sketch)({margins + i * bits, bits}, anchor_margins, signs);
        const Anchor anchor(centre_.coded.info, products[i]);
        const float square = job.rows.info(batch[i]).square;
        emit(Entry{batch[i], word_for(sums, anchor, square, job.inner_product), signs});
      }
    }
  }

 private:
  static constexpr size_t kBatch = 48;

  static uint32_t word_for(SketchSums sums, Anchor anchor, float square, bool inner_product) {
    const float gain = rounded_gain(sums.absolute > 0 ? sums.square / sums.absolute : 0);
    const float residual = square - 2 * anchor.product + anchor.square;
    // The planes span only the leading directions. Neighbours share part of what lies outside them.
    // A row that lies mostly outside, as one from a new topic may, gets the benefit of the doubt.
    const float outside = residual - sums.square;
    const float doubt = 0.4f * outside + 4 * std::max(outside - residual / 2, 0.0f);
    const float known = inner_product ? -2 * (anchor.product - anchor.square) : residual;
    return pack_word(known - doubt + 2 * gain * sums.anchor, gain);
  }

  Query centre_;
  WorkList<float> margins_;
};

// Roughly, on one core.
double sketch_nanoseconds(const Planes& planes) {
  return 100 + planes.size() * planes.normals.dim / 200.0;
}

}  // namespace

Buffer<uint32_t> place(const Router& router, Codes codes, Slots rows, size_t tables, size_t threads,
                       const Progress& progress) {
  Buffer<uint32_t> placed(rows.count * tables);
  parallel_for(rows.count, 20 * kHashedTogether, team_size(threads, rows.count * 2000.0),
               [&](size_t begin, size_t end, size_t worker) {
                 const Lease<Placer> placer;
                 for (size_t i = begin; i < end; i += kHashedTogether) {
                   const Slots part = rows.part(i, std::min(kHashedTogether, end - i));
                   for (size_t j = 0; j < part.count; ++j)
                     prefetch(codes[part[j]], record_size(codes.dim));
                   placer->place(router, codes, part, tables, &placed[i * tables]);
                 }
                 if (progress && worker == 0 && begin % 16384 < 512) {
                   progress(static_cast<double>(end) / rows.count);
                 }
               });
  return placed;
}

Membership::Membership(std::span<const uint32_t> placed, size_t tables, size_t buckets,
                       Slots numbers)
    : starts(buckets + 1), members(placed.size()) {
  for (const uint32_t bucket : placed) ++starts[bucket];
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  for (size_t row = placed.size() / tables; row-- > 0;) {
    for (const uint32_t bucket : placed.subspan(row * tables, tables)) {
      members[--starts[bucket]] = numbers[row];
    }
  }
}

Buckets fill_buckets(const Sketching& sketching, const Membership& membership, size_t threads) {
  std::vector<uint32_t> sizes(membership.buckets());
  for (size_t bucket = 0; bucket < sizes.size(); ++bucket) {
    sizes[bucket] = membership.of(bucket).size();
  }
  Buckets buckets(sketching.planes.size(), sizes);
  const double work = membership.members.size() * sketch_nanoseconds(sketching.planes);
  parallel_for(sizes.size(), 4, team_size(threads, work), [&](size_t begin, size_t end, size_t) {
    const Lease<Sketcher> sketcher;
    for (size_t bucket = begin; bucket < end; ++bucket) {
      sketcher->sketch_all(sketching, bucket, membership.of(bucket),
                           [&](const Entry& entry) { buckets.add(bucket, entry); });
    }
  });
  return buckets;
}

NewEntries::NewEntries(const Sketching& sketching, size_t first_slot, Buffer<uint32_t> placed,
                       size_t tables, size_t threads)
    : first_slot_(first_slot),
      tables_(tables),
      sketch_bytes_(sketching.planes.size() / 8),
      placed_(std::move(placed)),
      words_(placed_.size()),
      signs_(placed_.size() * sketch_bytes_) {
  const double work = placed_.size() * 2 * sketch_nanoseconds(sketching.planes);
  parallel_for(placed_.size(), 256, team_size(threads, work),
               [&](size_t begin, size_t end, size_t) {
                 const Lease<Sketcher> sketcher;
                 for (size_t i = begin; i < end; ++i) {
                   const uint32_t slot = first_slot + i / tables;
                   sketcher->sketch_all(sketching, placed_[i], {&slot, 1}, [&](const Entry& entry) {
                     words_[i] = entry.word;
                     std::copy_n(entry.signs, sketch_bytes_, &signs_[i * sketch_bytes_]);
                   });
                 }
               });
}

void NewEntries::add_to(Buckets& buckets) const noexcept {
  for (size_t i = 0; i < placed_.size(); ++i) {
    const uint32_t slot = first_slot_ + i / tables_;
    buckets.add(placed_[i], {slot, words_[i], &signs_[i * sketch_bytes_]});
  }
}

}  // namespace shortlist
