#include "index/layout/buckets.hpp"

#include "index/store/directory.hpp"
#include "runtime/parallel.hpp"

namespace shortlist {
namespace {

size_t blocks_for(size_t entries) { return (entries + kBlockEntries - 1) / kBlockEntries; }

void check_block_count(size_t blocks) {
  if (blocks > INT32_MAX / kBlockEntries) {
    throw std::length_error("an index holds at most 2^31 entries: rows times tables");
  }
}

}  // namespace

size_t Buckets::lay_out(std::span<const uint32_t> sizes) {
  size_t blocks = 0;
  for (const uint32_t size : sizes) {
    buckets_.push_back(
        {static_cast<uint32_t>(blocks), static_cast<uint32_t>(blocks_for(size)), 0, kNoBlock});
    check_block_count(blocks += blocks_for(size));
  }
  return first_chained_ = blocks;
}

Buckets::Buckets(size_t bits, std::span<const uint32_t> sizes) : bits_(bits) {
  const size_t blocks = lay_out(sizes);
  blocks_.extend(blocks * block_size(bits));
  slots_.extend(blocks * kBlockEntries);
}

void Buckets::clear_block(size_t block) {
  uint8_t* const signs = &blocks_[block * block_size(bits_)];
  auto* const words = reinterpret_cast<uint32_t*>(std::fill_n(signs, bits_ / 8 * kBlockEntries, 0));
  std::fill_n(words, kBlockEntries, kUnusedWord);
  std::fill_n(&slots_[block * kBlockEntries], kBlockEntries, 0);
}

void Buckets::reserve(std::span<const uint32_t> buckets) {
  if (buckets.empty()) return;
  const size_t most_new = std::min(buckets.size(), count() + buckets.size() / kBlockEntries);
  const size_t blocks = slots_.size() / kBlockEntries + most_new;
  check_block_count(blocks);
  blocks_.reserve(blocks * block_size(bits_));
  slots_.reserve(blocks * kBlockEntries);
  older_.reserve(older_.size() + most_new);
}

void Buckets::add(size_t number, const Entry& entry) noexcept {
  Bucket& bucket = buckets_[number];
  const size_t lane = bucket.size % kBlockEntries, place = bucket.size / kBlockEntries;
  ++bucket.size;
  if (lane == 0 && place >= bucket.run_blocks) {
    *older_.extend(1) = bucket.newest;
    bucket.newest = slots_.size() / kBlockEntries;
    blocks_.extend(block_size(bits_));
    slots_.extend(kBlockEntries);
  }
  const size_t block = place < bucket.run_blocks ? bucket.first_block + place : bucket.newest;
  if (lane == 0) clear_block(block);
  uint8_t* const signs = &blocks_[block * block_size(bits_)];
  const size_t bytes = bits_ / 8;
  for (size_t i = 0; i < bytes; ++i) signs[i * kBlockEntries + lane] = entry.signs[i];
  std::memcpy(signs + bytes * kBlockEntries + lane * sizeof entry.word, &entry.word,
              sizeof entry.word);
  slots_[block * kBlockEntries + lane] = entry.slot;
}

template <class Visit>
void Buckets::for_each_entry(size_t number, Visit visit) const {
  // Only the newest block, which is the first one chained or else the last, can be part full.
  const Bucket& bucket = buckets_[number];
  const size_t unused = -size_t{bucket.size} % kBlockEntries;
  for_each_run(number, [&](size_t first, size_t blocks) {
    const bool newest = bucket.newest == kNoBlock || bucket.newest == first;
    const size_t end = (first + blocks) * kBlockEntries - (newest ? unused : 0);
    for (size_t entry = first * kBlockEntries; entry < end; ++entry) visit(entry);
  });
}

Buckets Buckets::renumbered(std::span<const uint32_t> new_slots, size_t threads) const {
  const auto for_each_kept = [&](auto visit) {
    parallel_for(count(), 64, team_size(threads, slots_.size() * 5.0),
                 [&](size_t begin, size_t end, size_t) {
                   for (size_t bucket = begin; bucket < end; ++bucket) {
                     for_each_entry(bucket, [&](size_t entry) {
                       const uint32_t slot = new_slots[slots_[entry]];
                       if (slot != kNoSlot) visit(bucket, entry, slot);
                     });
                   }
                 });
  };
  std::vector<uint32_t> sizes(count());
  for_each_kept([&](size_t bucket, size_t, uint32_t) { ++sizes[bucket]; });

  Buckets kept(bits_, sizes);
  for_each_kept([&](size_t bucket, size_t entry, uint32_t slot) {
    const uint8_t* const block = &blocks_[entry / kBlockEntries * block_size(bits_)];
    const size_t lane = entry % kBlockEntries, bytes = bits_ / 8;
    uint8_t signs[kMostSketchBits / 8];
    for (size_t i = 0; i < bytes; ++i) signs[i] = block[i * kBlockEntries + lane];
    uint32_t word;
    std::memcpy(&word, block + bytes * kBlockEntries + lane * sizeof word, sizeof word);
    kept.add(bucket, {slot, word, signs});
  });
  return kept;
}

void Buckets::save(Archive& archive, const std::string& name) const {
  Buffer<uint32_t> sizes(count());
  for (size_t bucket = 0; bucket < count(); ++bucket) sizes[bucket] = size(bucket);
  archive.arrays[name + "_sizes"] = sizes;
  archive.arrays[name + "_blocks"] = blocks_;
  archive.arrays[name + "_slots"] = slots_;
}

Buckets Buckets::load(const Archive& archive, const std::string& name, size_t bits, size_t count,
                      size_t slot_count) {
  Buckets loaded;
  loaded.bits_ = bits;
  const auto sizes = archive.get_exactly<uint32_t>(name + "_sizes", count);
  const size_t blocks = loaded.lay_out(sizes.view());
  for (size_t bucket = 0; bucket < count; ++bucket) loaded.buckets_[bucket].size = sizes[bucket];
  loaded.blocks_ = archive.borrow<uint8_t>(name + "_blocks", blocks * block_size(bits));
  loaded.slots_ = archive.borrow<uint32_t>(name + "_slots", blocks * kBlockEntries);
  uint32_t highest = 0;
  for (const uint32_t slot : loaded.slots_.view()) highest = std::max(highest, slot);
  require_stored(highest < slot_count, "bucket entries");
  return loaded;
}

}  // namespace shortlist
