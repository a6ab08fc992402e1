// k-means on byte codes, assigning through the same router that queries use.
#pragma once

#include "index/layout/placement.hpp"

namespace shortlist {

// In many dimensions a bucket's mean is much shorter than its rows, and the shortest means, those
// of loose buckets, are near to every query and of use to none. Where the rows lie on a sphere,
// centres are therefore stretched back to their rows' length.
enum class Stretch { none, to_rows };

struct Centres {
  CodeRows codes;
  Buffer<float> reach;  // see Router
};

// The centres of buckets whose rows are `slots[member]`. Rows whose slot is kNoSlot do not count.
// A bucket with no row keeps its centre from `previous`, if there is one.
Centres find_centres(Codes codes, std::span<const uint32_t> slots, const Membership& membership,
                     Stretch stretch, const Centres* previous, size_t threads);

// A router over `count` centres, learned from the rows in `shuffled`, of which there are no fewer.
Router learn_centres(Planes planes, Codes codes, std::span<const uint32_t> shuffled, size_t count,
                     Stretch stretch, size_t threads, const Progress& progress = {});

}  // namespace shortlist
