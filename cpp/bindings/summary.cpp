#include "kernels/summary.hpp"

#include "bindings/common.hpp"

namespace shortlist::bindings {
namespace {

// Returns None for an array that the kernel cannot read.
std::optional<std::pair<double, double>> extremes_of(const py::array& array) {
  const py::dtype type = array.dtype();
  const size_t width = type.itemsize(), size = array.size();
  const bool is_known = (type.kind() == 'f' || type.kind() == 'i') && (width == 4 || width == 8);
  if (!is_known || type.byteorder() == '>' || size == 0 || !is_plain_array(array)) return {};
  const auto kind = type.kind() == 'f' ? Scores::Kind::real : Scores::Kind::signed_integer;
  const Scores values{array.data(), size, width, kind};
  Release released;
  return SHORTLIST_DISPATCH(extremes)(values);
}

std::pair<double, double> power_sums_of(const Array<double>& values, double origin) {
  Release released;
  return SHORTLIST_DISPATCH(power_sums)(view(values), origin);
}

const Registration registration([](py::module_& module) {
  module.def("extremes", extremes_of, "array"_a);
  module.def("power_sums", power_sums_of, "values"_a, "origin"_a);
});

}  // namespace
}  // namespace shortlist::bindings
