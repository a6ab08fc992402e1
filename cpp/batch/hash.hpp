// hash_rows on threads, with the planes packed when there are enough rows to repay it.
#pragma once

#include "kernels/hash.hpp"

namespace shortlist {

bool hyperplane_hash(Hyperplanes planes, const float* rows, size_t count, size_t threads,
                     uint8_t* codes);

}  // namespace shortlist
