// Signatures under ids, found again by any band of consecutive places that they share.
//
// The buckets are filled by the first search, and kept from then on. Clusters need them only one
// band at a time, so an index that is never searched is little more than its signatures.
#pragma once

#include <vector>

#include "minhash/band_table.hpp"
#include "runtime/guard.hpp"

namespace shortlist {

struct BandedRows {
  size_t size, bands, band_size;
  std::vector<BandTable> tables{};  // one for each band, or none
  Buffer<uint32_t> signatures{};
  Buffer<int64_t> ids{};
  Directory directory{};

  const uint32_t* signature(uint32_t slot) const { return &signatures[slot * size]; }
  uint32_t find(int64_t id) const { return directory.find(ids.view(), id); }
  uint32_t key_of(const uint32_t* signature, size_t band) const {
    return BandTable::key_of(signature + band * band_size, band_size);
  }
  // Brings `tables` up to date from slot `first` on. They must have room.
  void enter(std::span<BandTable> tables, size_t first) const noexcept;
  // Adds all the rows, or throws and adds none. The first rows are kept, if they have an owner.
  void append(const Buffer<uint32_t>& rows, std::span<const int64_t> new_ids);
};

// For each slot, the first slot that it is joined to by pairs which share a bucket and agree in at
// least `least` places.
std::vector<uint32_t> connect_duplicates(const BandedRows& rows, uint32_t least);

class BandedIndex {
 public:
  using Ids = std::span<const int64_t>;

  struct Match {
    int64_t id;
    uint32_t agreements;
  };

  struct Snapshot {
    std::vector<int64_t> ids;
    Buffer<uint32_t> values;  // may be shared with the index
    uint64_t next_id;
  };

  BandedIndex(size_t size, size_t bands, size_t band_size, uint64_t next_id);

  size_t signature_size() const { return size_; }
  size_t count() const;
  size_t bytes() const;
  bool contains(int64_t id) const;

  // Fills in `ids` if they are automatic.
  void add(const Buffer<uint32_t>& signatures, std::span<int64_t> ids, bool automatic);
  void remove(Ids ids);
  void get(Ids ids, uint32_t* signatures) const;

  // For each query, up to `most` rows that share a bucket with it and agree in at least `least`
  // places: the best first, and then the lowest id.
  std::vector<std::vector<Match>> search(std::span<const uint32_t> queries, uint32_t least,
                                         size_t most, size_t threads);

  // The live ids, with their signatures as the values if those are wanted.
  Snapshot snapshot(bool with_signatures) const;
  // The live ids, with a value for each that is the same throughout a cluster.
  Snapshot clusters(uint32_t least) const;

 private:
  void fill_buckets();

  const size_t size_;
  Guard guard_;
  BandedRows rows_;
  uint64_t next_id_;
  std::atomic<bool> has_buckets_{false};
};

}  // namespace shortlist
