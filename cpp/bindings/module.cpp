#include <vector>

#include "bindings/common.hpp"
#include "runtime/checksum.hpp"
#include "simd/level.hpp"

namespace shortlist::bindings {
namespace {

std::vector<void (*)(py::module_&)>& definitions() {
  static std::vector<void (*)(py::module_&)> all;
  return all;
}

void raise_pending_signal() {
  py::gil_scoped_acquire gil;
  if (PyErr_CheckSignals() != 0) throw py::error_already_set();
}

}  // namespace

Registration::Registration(void (*define)(py::module_&)) { definitions().push_back(define); }

PYBIND11_MODULE(_native, module) {
  set_interrupt_check(raise_pending_signal);
  module.def("set_default_threads", set_default_threads, "count"_a);
  module.def("simd_level", simd::active_level_name);
  module.def("simd_levels", simd::supported_levels);
  module.def("limit_simd_level", simd::limit_level, "name"_a);
  module.def(
      "checksum",
      [](const Array<uint8_t>& data) {
        py::gil_scoped_release released;
        return checksum(view(data));
      },
      "data"_a);
  for (const auto define : definitions()) define(module);
}

}  // namespace shortlist::bindings
