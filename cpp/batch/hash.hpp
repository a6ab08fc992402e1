// hash_rows on threads, with the planes packed when there are enough rows to repay it.
#pragma once

#include "kernels/hash.hpp"

namespace shortlist {

// `by_column` is for rows in Fortran's order, as a table's often are.
bool hyperplane_hash(Hyperplanes planes, const float* rows, size_t count, bool by_column,
                     size_t threads, uint8_t* codes);

}  // namespace shortlist
