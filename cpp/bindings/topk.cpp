#include "batch/topk.hpp"

#include <vector>

#include "bindings/common.hpp"

namespace shortlist::bindings {
namespace {

Array<int64_t> select_top(const py::array& scores, size_t k, bool largest, Threads threads) {
  std::vector<py::ssize_t> shape(scores.shape(), scores.shape() + scores.ndim());
  const size_t length = shape.back();
  shape.back() = k;
  Array<int64_t> best(std::move(shape));
  const char kind = scores.dtype().kind();
  const Scores all{scores.data(), static_cast<size_t>(scores.size()),
                   static_cast<size_t>(scores.itemsize()),
                   kind == 'f'   ? Scores::Kind::real
                   : kind == 'i' ? Scores::Kind::signed_integer
                                 : Scores::Kind::unsigned_integer};
  int64_t* const positions = best.mutable_data();
  {
    py::gil_scoped_release released;
    topk(all, length, k, largest, requested(threads), positions);
  }
  return best;
}

const Registration registration([](py::module_& module) {
  module.attr("LONGEST_NARROW_ROW") = kLongestNarrowRow;
  module.def("topk", select_top, "scores"_a, "k"_a, "largest"_a, "threads"_a);
});

}  // namespace
}  // namespace shortlist::bindings
