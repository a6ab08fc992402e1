#include "batch/hash.hpp"

#include "bindings/arrays.hpp"

namespace shortlist::bindings {
namespace {

// An array of reals as C-ordered float32, if it is so already or is quick to copy.
std::optional<Array<float>> plain_floats(py::handle object) {
  if (!is_bare_array(object)) return {};
  const auto array = py::reinterpret_borrow<py::array>(object);
  if (is_plain_array(array) && py::isinstance<Array<float>>(array)) {
    return py::reinterpret_borrow<Array<float>>(array);
  }
  if (array.dtype().kind() != 'f' || array.size() > 1 << 17) return {};
  const auto copy = py::array_t<float, py::array::c_style | py::array::forcecast>::ensure(array);
  if (!copy || !is_plain_array(copy)) return {};
  return py::reinterpret_borrow<Array<float>>(copy);
}

bool is_by_column(py::handle object) {
  return !is_plain_array(object) &&
         py::isinstance<py::array_t<float, py::array::f_style>>(object) &&
         py::reinterpret_borrow<py::array>(object).ndim() == 2;
}

// Returns None where Python has to convert the arrays, or say what is wrong with them.
std::optional<Array<uint8_t>> hash(py::handle given_vectors, py::handle given_planes,
                                   py::handle given_bias, Threads threads) {
  const bool by_column = is_by_column(given_vectors);
  const auto vectors = plain_floats(by_column ? py::object(given_vectors.attr("T"))
                                              : py::reinterpret_borrow<py::object>(given_vectors));
  const auto normals = plain_floats(given_planes);
  const auto bias = plain_floats(given_bias);
  if (!vectors || !normals || normals->ndim() != 2) return {};
  const bool batch = vectors->ndim() == 2;
  if ((!batch && vectors->ndim() != 1) || vectors->shape(batch && !by_column) != normals->shape(1))
    return {};
  if (!given_bias.is_none() && !(bias && bias->ndim() == 1 && bias->size() == normals->shape(0))) {
    return {};
  }
  const Hyperplanes planes{normals->data(), bias ? bias->data() : nullptr,
                           static_cast<size_t>(normals->shape(0)),
                           static_cast<size_t>(normals->shape(1))};
  const size_t rows = batch ? vectors->shape(by_column) : 1;
  auto codes = batch ? new_array_of<uint8_t>(rows, planes.code_bytes())
                     : new_array_of<uint8_t>(planes.code_bytes());
  uint8_t* const bytes = codes.mutable_data();
  bool finite;
  {
    Release released;
    finite = hyperplane_hash(planes, vectors->data(), rows, by_column, requested(threads), bytes);
  }
  if (!finite) return {};
  return codes;
}

const Registration registration([](py::module_& module) {
  module.def("hyperplane_hash", hash, "vectors"_a, "planes"_a, "bias"_a, "threads"_a);
});

}  // namespace
}  // namespace shortlist::bindings
