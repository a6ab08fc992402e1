// Exact search in a few dimensions, where a byte cannot tell neighbours apart and a tree can.
//
// A tree never changes. Later rows go in a newer tree, which takes in the older ones that are less
// than twice its size. So there are few trees, and each row is sorted into one a few times.
#pragma once

#include <array>

#include "index/store/rows.hpp"
#include "kernels/leaf.hpp"

namespace shortlist {

class KdTree {
 public:
  using Shared = std::shared_ptr<const KdTree>;

  static constexpr size_t kMostDimensions = 6;
  // Under cosine, a row is its direction. A zero row stands one unit along a further axis.
  using Point = std::array<float, kMostDimensions + 1>;

  static bool suits(const Rows& rows) {
    return rows.dim() <= kMostDimensions && rows.metric() != Metric::ip && !rows.small();
  }
  // Trees over all but the last few of `rows`, given those over an earlier version, or null.
  static Shared grown(Shared newest, const Rows& rows);

  KdTree(Shared older, const Rows& rows);

  // This tree and the older ones hold the slots below this.
  size_t end() const { return end_; }
  size_t bytes() const {
    return splits_.bytes() + values_.bytes() + slots_.bytes() + (older_ ? older_->bytes() : 0);
  }

  // Calls `visit(leaf)` for each leaf that may hold a row within a squared distance of `limit()`.
  void search(const Point& query, auto limit, auto visit) const {
    if (older_) older_->search(query, limit, visit);
    Point squares;
    float square = 0;
    for (size_t axis = 0; axis < squares.size(); ++axis) {
      const float gap = query[axis] - std::clamp(query[axis], lows_[axis], highs_[axis]);
      square += squares[axis] = gap * gap;
    }
    descend(0, splits_.size(), query, squares, square, limit, visit);
  }

 private:
  struct Item {
    Point point;
    uint32_t slot;
  };

  // Split i lies before leaf i. Rows at its value may be on either side.
  struct Split {
    uint32_t axis;
    float value;
  };

  // `values` has room for one of each item.
  void divide(std::span<Item> items, size_t first_leaf, float* values);

  // `squares` are the query's squared gaps from these leaves' box along each axis.
  void descend(size_t first, size_t end, const Point& query, Point& squares, float square,
               auto& limit, auto& visit) const {
    if (square * (1 - kLeafRounding) - kLeafUnderflow > limit()) return;
    if (end - first == 1) {
      return visit(Leaf{&values_[first * axes_ * kLeafRows], &slots_[first * kLeafRows], axes_});
    }
    const size_t middle = (first + end) / 2;
    const auto [axis, value] = splits_[middle];
    const bool low = query[axis] < value;
    descend(low ? first : middle, low ? middle : end, query, squares, square, limit, visit);
    const float gap = query[axis] - value, before = squares[axis];
    squares[axis] = gap * gap;
    descend(low ? middle : first, low ? end : middle, query, squares,
            square + (squares[axis] - before), limit, visit);
    squares[axis] = before;
  }

  Shared older_;
  size_t first_, end_, axes_;
  Point lows_, highs_;
  Buffer<Split> splits_;
  Buffer<float> values_;
  Buffer<uint32_t> slots_;
};

}  // namespace shortlist
