#include <cmath>

#include "kernels/ranking/gains.hpp"

namespace shortlist::rank {

Discounts::Discounts(size_t ranks) : logarithmic(ranks), sums(ranks + 1), reciprocal(ranks) {
  for (size_t rank = 0; rank < ranks; ++rank) {
    logarithmic[rank] = 1 / std::log2(rank + 2.0);
    sums[rank + 1] = sums[rank] + logarithmic[rank];
    reciprocal[rank] = 1 / (rank + 1.0);
  }
}

}  // namespace shortlist::rank
