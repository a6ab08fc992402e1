#include "kernels/ranking/forest.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "bindings/arrays.hpp"

namespace shortlist::bindings {
namespace {

using namespace forest;
using Integers = Array<int64_t>;

void require(bool fits) {
  if (!fits) throw std::invalid_argument("the trees are malformed, or not for these rows");
}

// The arrays are those of Trees. `children` has a line for each split.
class Forest {
 public:
  Forest(const Integers& columns, const Integers& sizes, const Integers& split_columns,
         const Array<double>& thresholds, const Integers& children, const Array<double>& leaves) {
    const py::ssize_t count = thresholds.size();
    require(split_columns.size() == count && children.size() == 2 * count &&
            leaves.size() == count + sizes.size());
    auto& [narrow, wide] = trees_;
    py::ssize_t at = 0;
    for (const int64_t size : view(sizes)) {
      require(0 <= size && size <= count - at && size < 1 << 20);  // floats hold the nodes exactly
      for (int64_t node = 0; node < size; ++node, ++at) {
        const int64_t column = split_columns.data()[at];
        const auto [left, right] = std::pair(children.data()[2 * at], children.data()[2 * at + 1]);
        require(0 <= column && column < columns.size() && node < std::min(left, right) &&
                std::max(left, right) <= 2 * size);
        const double threshold = thresholds.data()[at];
        wide.splits.push_back({uint32_t(column), threshold, double(left), double(right)});
        narrow.splits.push_back({uint32_t(column), floor_of(threshold), float(left), float(right)});
      }
    }
    require(at == count);
    narrow.columns = wide.columns = {view(columns).begin(), view(columns).end()};
    narrow.sizes = wide.sizes = {view(sizes).begin(), view(sizes).end()};
    narrow.leaves = wide.leaves = {view(leaves).begin(), view(leaves).end()};
  }

  template <class T>
  Array<double> score(const Array<T>& rows, Threads threads) const {
    const auto& trees = std::get<Trees<T>>(trees_);
    require(rows.ndim() == 2);
    const size_t count = rows.shape(0), width = rows.shape(1);
    require(std::ranges::all_of(trees.columns, [&](size_t column) { return column / 2 < width; }));
    auto scores = new_array_of<double>(count);
    const auto out = mutable_view(scores);
    const auto kernel = std::get<ScoreBlock<T>*>(SHORTLIST_DISPATCH(scorers)());
    const size_t team = team_size(requested(threads), 0.05 * count * trees.leaves.size());
    Release released;
    parallel_for(count, 16 * kBlock, team, [&](size_t begin, size_t end, size_t) {
      std::vector<T> scratch(trees.columns.size() * kBlock);
      for (; begin < end; begin += kBlock) {
        const auto block = out.subspan(begin, std::min(kBlock, end - begin));
        kernel(trees, rows.data() + begin * width, width, block, scratch.data());
      }
    });
    return scores;
  }

 private:
  // The greatest float that is at most `value`.
  static float floor_of(double value) {
    constexpr double kMost = std::numeric_limits<float>::max();
    const float near = std::isinf(value) ? value : std::clamp(value, -kMost, kMost);
    return near > value ? std::nextafter(near, -INFINITY) : near;
  }

  std::pair<Trees<float>, Trees<double>> trees_;
};

const Registration registration([](py::module_& module) {
  py::class_<Forest>(module, "Forest")
      .def(py::init<Integers, Integers, Integers, Array<double>, Integers, Array<double>>())
      .def("score_float32", &Forest::score<float>)
      .def("score_float64", &Forest::score<double>);
});

}  // namespace
}  // namespace shortlist::bindings
