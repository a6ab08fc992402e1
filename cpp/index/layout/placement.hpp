// Putting rows into buckets: choosing which, and sketching them there.
#pragma once

#include <functional>
#include <vector>

#include "index/layout/router.hpp"
#include "kernels/bounds.hpp"

namespace shortlist {

// Told what share of some work is done, on the calling thread. May be empty.
using Progress = std::function<void(double)>;

// The buckets of each row, one for each of `tables`, row by row.
Buffer<uint32_t> place(const Router& router, Codes codes, Slots rows, size_t tables, size_t threads,
                       const Progress& progress = {});

// Row numbers by bucket: those of bucket b are members[starts[b]] up to members[starts[b + 1]].
struct Membership {
  std::vector<size_t> starts;
  Buffer<uint32_t> members;

  // `placed` is for the rows `numbers`, or by default for those from 0 on.
  Membership(std::span<const uint32_t> placed, size_t tables, size_t buckets, Slots numbers = {});
  size_t buckets() const { return starts.size() - 1; }
  std::span<const uint32_t> of(size_t bucket) const {
    return members.view().subspan(starts[bucket], starts[bucket + 1] - starts[bucket]);
  }
};

struct Sketching {
  const Planes& planes;
  const CodeRows& centres;
  Codes rows;
  bool inner_product;
};

// New buckets that hold their members' sketches.
Buckets fill_buckets(const Sketching& sketching, const Membership& membership, size_t threads);

// Entries for rows that are about to join buckets that exist.
class NewEntries {
 public:
  NewEntries() = default;
  NewEntries(const Sketching& sketching, size_t first_slot, Buffer<uint32_t> placed, size_t tables,
             size_t threads);

  std::span<const uint32_t> buckets() const { return placed_.view(); }
  // Needs buckets.reserve(this->buckets()) first.
  void add_to(Buckets& buckets) const noexcept;

 private:
  size_t first_slot_ = 0, tables_ = 1, sketch_bytes_ = 0;
  Buffer<uint32_t> placed_, words_;
  Buffer<uint8_t> signs_;
};

}  // namespace shortlist
