#include "batch/topk.hpp"

#include <algorithm>
#include <utility>

#include "bindings/arrays.hpp"

namespace shortlist::bindings {
namespace {

constexpr py::ssize_t kMostAxes = 64;  // NumPy's own limit

std::optional<Scores> readable_scores(const py::array& array) {
  const py::dtype type = array.dtype();
  const size_t width = type.itemsize(), size = array.size();
  if (array.ndim() == 0 || array.ndim() > kMostAxes || type.byteorder() == '>' || width > 8)
    return {};
  if (width < 8 && static_cast<size_t>(array.shape(array.ndim() - 1)) > kLongestNarrowRow)
    return {};
  const char kind = type.kind();
  using enum Scores::Kind;
  if (kind == 'f' && width >= 4) return Scores{array.data(), size, width, real};
  if (kind == 'i') return Scores{array.data(), size, width, signed_integer};
  if (kind == 'u' || kind == 'b') return Scores{array.data(), size, width, unsigned_integer};
  return {};
}

// Returns None where Python has to convert, or refuse, the scores or k.
std::optional<Array<int64_t>> select_top(py::handle values, py::handle count, bool largest,
                                         Threads threads) {
  if (!is_bare_array(values) || !PyLong_CheckExact(count.ptr())) return {};
  auto array = py::reinterpret_borrow<py::array>(values);
  if (readable_scores(array) && !is_plain_array(array)) array = array.attr("copy")();
  const auto scores = readable_scores(array);
  int overflow;  // gives -1
  const long long k = PyLong_AsLongLongAndOverflow(count.ptr(), &overflow);
  if (!scores || k < 0 || k > array.shape(array.ndim() - 1)) return {};

  py::ssize_t shape[kMostAxes];
  py::ssize_t* const end = std::copy_n(array.shape(), array.ndim(), shape);
  const size_t length = std::exchange(end[-1], k);
  auto best = new_array<int64_t>(shape, array.ndim());
  int64_t* const positions = best.mutable_data();
  {
    Release released;
    topk(*scores, length, k, largest, requested(threads), positions);
  }
  return best;
}

const Registration registration([](py::module_& module) {
  module.attr("LONGEST_NARROW_ROW") = kLongestNarrowRow;
  module.def("topk", select_top, "scores"_a, "k"_a, "largest"_a, "threads"_a);
});

}  // namespace
}  // namespace shortlist::bindings
