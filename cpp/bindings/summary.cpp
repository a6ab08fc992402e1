#include "kernels/summary.hpp"

#include "bindings/arrays.hpp"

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

// What overflows becomes infinite, with no warning.
Array<float> to_float32(const py::array& given) {
  if (!py::isinstance<Array<double>>(given)) throw py::type_error("needs C-ordered float64");
  auto narrowed = new_array<float>(given.shape(), given.ndim());
  const auto out = mutable_view(narrowed);
  const auto* const values = static_cast<const double*>(given.data());
  std::copy_n(values, out.size(), out.begin());
  return narrowed;
}

const Registration registration([](py::module_& module) {
  module.def("extremes", extremes_of, "array"_a);
  module.def("to_float32", to_float32, "array"_a);
  module.def("power_sums", power_sums_of, "values"_a, "origin"_a);
});

}  // namespace
}  // namespace shortlist::bindings
