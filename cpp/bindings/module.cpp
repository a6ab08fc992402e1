#include <pthread.h>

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

// Only this thread runs signal handlers, so no other need ask for the GIL.
unsigned long main_thread;

void raise_pending_signal() {
  if (PyThread_get_thread_ident() != main_thread) return;
  py::gil_scoped_acquire gil;
  if (PyErr_CheckSignals() != 0) throw py::error_already_set();
}

}  // namespace

Registration::Registration(void (*define)(py::module_&)) { definitions().push_back(define); }

PYBIND11_MODULE(_native, module) {
  main_thread =
      py::module_::import("threading").attr("main_thread")().attr("ident").cast<unsigned long>();
  pthread_atfork(nullptr, nullptr, [] { main_thread = PyThread_get_thread_ident(); });
  set_interrupt_check(raise_pending_signal);
  module.def("set_default_threads", set_default_threads, "count"_a);
  module.def("simd_level", simd::active_level_name);
  module.def("simd_levels", simd::supported_levels);
  module.def("limit_simd_level", simd::limit_level, "name"_a);
  module.def(
      "checksum",
      [](const std::vector<Array<uint8_t>>& arrays) {
        std::vector<Bytes> pieces;
        for (const auto& array : arrays) pieces.push_back(view(array));
        Release released;
        return checksum(pieces);
      },
      "pieces"_a);
  for (const auto define : definitions()) define(module);
}

}  // namespace shortlist::bindings
