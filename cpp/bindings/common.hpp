// What every binding file shares.
#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>
#include <unistd.h>

#include <optional>
#include <span>
#include <stdexcept>
#include <string>

#include "runtime/parallel.hpp"

// pybind11's own caster first makes an empty array for each argument, which takes longer than the
// rest of a short call.
template <class T>
struct pybind11::detail::pyobject_caster<pybind11::array_t<T, pybind11::array::c_style>> {
  using type = array_t<T, array::c_style>;
  PYBIND11_TYPE_CASTER(type, handle_type_name<type>::name);

  pyobject_caster() : value(reinterpret_steal<type>(handle())) {}

  bool load(handle given, bool convert) {
    if (Py_IS_TYPE(given.ptr(), npy_api::get().PyArray_Type_) && type::check_(given)) {
      value = reinterpret_borrow<type>(given);
    } else if (convert || type::check_(given)) {
      value = type::ensure(given);
    }
    return static_cast<bool>(value);
  }

  static handle cast(const handle& array, return_value_policy, handle) { return array.inc_ref(); }
};

namespace shortlist::bindings {

namespace py = pybind11;
using namespace pybind11::literals;

// Releases the GIL. Once the interpreter is exiting, a daemon thread that asks for it back is made
// to unwind, which from a destructor would abort the process. Such a thread sleeps here instead.
class Release {
 public:
  Release() : state_(PyEval_SaveThread()) {}
  Release(const Release&) = delete;
  ~Release() {
    try {
      PyEval_RestoreThread(state_);
    } catch (...) {
      for (;;) pause();
    }
  }

 private:
  PyThreadState* state_;
};

// A C-ordered array. Python converts the user's input first; see shortlist/_arrays.py.
template <class T>
using Array = py::array_t<T, py::array::c_style>;

template <class T>
std::span<const T> view(const Array<T>& array) {
  return {array.data(), static_cast<size_t>(array.size())};
}

template <class T>
std::span<T> mutable_view(Array<T>& array) {
  return {array.mutable_data(), static_cast<size_t>(array.size())};
}

// Whether `object` is an aligned, C-ordered array, which a binding can take with no conversion.
inline bool is_plain_array(py::handle object) {
  constexpr int kPlain = int{py::array::c_style} | py::detail::npy_api::NPY_ARRAY_ALIGNED_;
  return py::isinstance<py::array>(object) &&
         (py::reinterpret_borrow<py::array>(object).flags() & kPlain) == kPlain;
}

// The public `threads=` argument, as team_size takes it.
using Threads = std::optional<int64_t>;
inline size_t requested(Threads threads) {
  if (threads && *threads < 1) {
    throw std::invalid_argument("threads must be at least 1, or None, not " +
                                std::to_string(*threads));
  }
  return threads.value_or(kAllThreads);
}

// Each binding file defines one of these, to add its functions to the module at import.
struct Registration {
  explicit Registration(void (*define)(py::module_&));
};

}  // namespace shortlist::bindings
