#include "batch/hash.hpp"

#include <algorithm>
#include <atomic>
#include <vector>

#include "kernels/bounds.hpp"
#include "runtime/parallel.hpp"

namespace shortlist {
namespace {

constexpr double kNanosecondsPerProduct = 0.01;
constexpr double kNanosecondsPerTask = 100e3;

}  // namespace

bool hyperplane_hash(Hyperplanes planes, const float* rows, size_t count, bool by_column,
                     size_t threads, uint8_t* codes) {
  const auto hash = SHORTLIST_DISPATCH(hash_rows);
  // The longer the rows, the less it costs to sum across lanes, which packing saves.
  const bool are_few = count <= std::min<size_t>(4 + planes.dim / 32, 32);
  if (are_few && !by_column) return hash(planes, rows, count, codes);
  Scratch panels;
  if (!are_few) SHORTLIST_DISPATCH(pack_planes)(planes, panels);
  const double row_cost = kNanosecondsPerProduct * planes.count * planes.dim + 1;
  const size_t blocks_per_task = kNanosecondsPerTask / (row_cost * kHashBlockRows) + 1;
  std::atomic<bool> finite = true;
  std::vector<Scratch> copies(team_size(threads, row_cost * count));
  const auto hash_blocks = [&](size_t begin, size_t end, size_t worker) {
    for (size_t first = begin; first < end; first += kHashBlockRows) {
      const size_t size = std::min(kHashBlockRows, end - first);
      const float* block = rows + first * planes.dim;
      if (by_column) {
        float* const copy = copies[worker].room_for<float>(size * planes.dim + kSpareLanes);
        SHORTLIST_DISPATCH(rows_from_columns)(rows + first, count, size, planes.dim, copy);
        block = copy;
      }
      if (!hash(planes, block, size, codes + first * planes.code_bytes())) finite = false;
    }
  };
  parallel_for(count, blocks_per_task * kHashBlockRows, copies.size(), hash_blocks);
  return finite;
}

}  // namespace shortlist
