// Arrays for results: made with little overhead, or over native memory with no copy.
#pragma once

#include <memory>
#include <vector>

#include "bindings/common.hpp"

namespace shortlist::bindings {

// An ndarray, and no subclass, which may have a mask.
inline bool is_bare_array(py::handle object) {
  return Py_IS_TYPE(object.ptr(), py::detail::npy_api::get().PyArray_Type_);
}

// pybind11's constructor allocates two vectors, which a call of a microsecond would notice.
template <class T>
Array<T> new_array(const py::ssize_t* shape, size_t ndim) {
  auto& api = py::detail::npy_api::get();
  PyObject* const array =
      api.PyArray_NewFromDescr_(api.PyArray_Type_, py::dtype::of<T>().release().ptr(), ndim,
                                const_cast<py::ssize_t*>(shape), nullptr, nullptr, 0, nullptr);
  if (!array) throw py::error_already_set();
  return py::reinterpret_steal<Array<T>>(array);
}

template <class T>
Array<T> new_array_of(std::integral auto... lengths) {
  const py::ssize_t shape[]{static_cast<py::ssize_t>(lengths)...};
  return new_array<T>(shape, sizeof...(lengths));
}

// An instance of `type`, a NamedTuple, without the cost of its constructor.
py::object named_tuple(py::handle type, auto... arrays) {
  const py::tuple arguments = py::make_tuple(py::make_tuple(std::move(arrays)...));
  PyObject* const result =
      PyTuple_Type.tp_new(reinterpret_cast<PyTypeObject*>(type.ptr()), arguments.ptr(), nullptr);
  if (!result) throw py::error_already_set();
  PyObject_GC_UnTrack(result);  // arrays of numbers form no cycle
  return py::reinterpret_steal<py::object>(result);
}

// An array that keeps `owner` alive.
template <class T, class Owner>
Array<T> wrap(std::span<const T> values, Owner owner) {
  auto held = std::make_unique<Owner>(std::move(owner));
  py::capsule base(held.get(), [](void* pointer) { delete static_cast<Owner*>(pointer); });
  held.release();
  return Array<T>(values.size(), values.data(), base);
}

template <class T>
Array<T> wrap(std::vector<T> values) {
  const std::span<const T> kept(values);
  return wrap(kept, std::move(values));
}

}  // namespace shortlist::bindings
