#include "batch/hash.hpp"

#include <algorithm>
#include <atomic>

#include "runtime/parallel.hpp"

namespace shortlist {
namespace {

constexpr double kNanosecondsPerProduct = 0.01;
constexpr double kNanosecondsPerTask = 100e3;

}  // namespace

bool hyperplane_hash(Hyperplanes planes, const float* rows, size_t count, size_t threads,
                     uint8_t* codes) {
  const auto hash = SHORTLIST_DISPATCH(hash_rows);
  // The longer the rows, the less it costs to sum across lanes, which packing saves.
  if (count <= std::min<size_t>(4 + planes.dim / 32, 32)) return hash(planes, rows, count, codes);
  Scratch panels;
  SHORTLIST_DISPATCH(pack_planes)(planes, panels);
  const double row_cost = kNanosecondsPerProduct * planes.count * planes.dim + 1;
  const size_t blocks_per_task = kNanosecondsPerTask / (row_cost * kHashBlockRows) + 1;
  std::atomic<bool> finite = true;
  parallel_for(count, blocks_per_task * kHashBlockRows, team_size(threads, row_cost * count),
               [&](size_t begin, size_t end, size_t) {
                 uint8_t* const code = codes + begin * planes.code_bytes();
                 if (!hash(planes, rows + begin * planes.dim, end - begin, code)) finite = false;
               });
  return finite;
}

}  // namespace shortlist
