#include "index/layout/kd_tree.hpp"

#include <limits>

#include "index/layout/partition.hpp"
#include "kernels/pool.hpp"
#include "runtime/parallel.hpp"

namespace shortlist {
namespace {

// The box round every `step`-th item.
std::pair<KdTree::Point, KdTree::Point> box_round(const auto& items, size_t step) {
  KdTree::Point lows = items[0].point, highs = lows;
  for (size_t i = step; i < items.size(); i += step) {
    for (size_t axis = 0; axis < lows.size(); ++axis) {
      lows[axis] = std::min(lows[axis], items[i].point[axis]);
      highs[axis] = std::max(highs[axis], items[i].point[axis]);
    }
  }
  return {lows, highs};
}

}  // namespace

KdTree::Shared KdTree::grown(Shared newest, const Rows& rows) {
  constexpr size_t kFewestRows = 4 * kLeafRows;
  if (!suits(rows) || rows.size() < (newest ? newest->end_ : 0) + kFewestRows) return newest;
  while (newest && newest->end_ - newest->first_ < 2 * (rows.size() - newest->end_)) {
    newest = newest->older_;
  }
  return std::make_shared<KdTree>(std::move(newest), rows);
}

KdTree::KdTree(Shared older, const Rows& rows)
    : older_(std::move(older)),
      first_(older_ ? older_->end_ : 0),
      end_(rows.size()),
      axes_(rows.dim()) {
  const size_t dim = rows.dim();
  Buffer<Item> buffer(end_ - first_, {});
  const std::span<Item> items(buffer.data(), buffer.size());
  for (size_t slot = first_; Item& item : items) {
    const float scale = rows.metric() == Metric::cosine ? rows.codes().info(slot).inverse_norm : 1;
    const float* const row = rows.row(slot, item.point.data());
    for (size_t axis = 0; axis < dim; ++axis) {
      item.point[axis] = row[axis] * scale;
      require_stored(std::abs(item.point[axis]) <= kLargestValue, "values");
    }
    if (scale == 0) item.point[dim] = 1, axes_ = dim + 1;
    item.slot = slot++;
  }
  std::tie(lows_, highs_) = box_round(items, 1);

  const size_t leaves = round_up(items.size(), kLeafRows) / kLeafRows;
  splits_ = Buffer<Split>(leaves);
  values_ = Buffer<float>(leaves * axes_ * kLeafRows, std::numeric_limits<float>::quiet_NaN());
  slots_ = Buffer<uint32_t>(leaves * kLeafRows, 0);
  divide(items, 0, Buffer<float>(items.size() + kSpareLanes).data());
}

void KdTree::divide(std::span<Item> items, size_t first_leaf, float* values) {
  if (items.size() <= kLeafRows) {
    float* const leaf = &values_[first_leaf * axes_ * kLeafRows];
    for (size_t i = 0; i < items.size(); ++i) {
      for (size_t axis = 0; axis < axes_; ++axis) leaf[axis * kLeafRows + i] = items[i].point[axis];
      slots_[first_leaf * kLeafRows + i] = items[i].slot;
    }
    return;
  }
  if (items.size() > 50'000) poll_interrupt();
  const auto [lows, highs] = box_round(items, items.size() / 64 + 1);
  uint32_t axis = 0;
  for (uint32_t other = 1; other < axes_; ++other) {
    if (highs[other] - lows[other] > highs[axis] - lows[axis]) axis = other;
  }

  const size_t low_leaves = round_up(items.size(), kLeafRows) / kLeafRows / 2;
  const auto low = items.first(low_leaves * kLeafRows), high = items.subspan(low.size());
  for (size_t i = 0; i < items.size(); ++i) values[i] = items[i].point[axis];
  const float middle = SHORTLIST_DISPATCH(find_bar)({values, items.size()}, low.size(), 0);
  const size_t at_most =
      bring_forward(items, [=](const Item& item) { return item.point[axis] <= middle; });
  if (at_most > low.size()) {
    bring_forward(items.first(at_most),
                  [=](const Item& item) { return item.point[axis] < middle; });
  }
  splits_[first_leaf + low_leaves] = {axis, middle};
  divide(low, first_leaf, values);
  divide(high, first_leaf + low_leaves, values);
}

}  // namespace shortlist
