#include "runtime/checksum.hpp"

#include <deque>

#include "bindings/common.hpp"

namespace shortlist::bindings {
namespace {

// The bytes of any contiguous buffer, which stay in place while this lives.
class Borrowed {
 public:
  explicit Borrowed(py::handle object) {
    if (PyObject_GetBuffer(object.ptr(), &view_, PyBUF_SIMPLE) != 0) throw py::error_already_set();
  }
  Borrowed(const Borrowed&) = delete;
  ~Borrowed() { PyBuffer_Release(&view_); }

  Bytes bytes() const { return {static_cast<const uint8_t*>(view_.buf), size_t(view_.len)}; }

 private:
  Py_buffer view_;
};

uint32_t checksum_of(const py::list& buffers) {
  std::deque<Borrowed> borrowed;
  std::vector<Bytes> pieces;
  for (py::handle buffer : buffers) pieces.push_back(borrowed.emplace_back(buffer).bytes());
  Release released;
  return checksum(pieces);
}

py::bytes shortened(py::handle buffer, uint32_t crc) {
  const Borrowed borrowed(buffer);
  return [&] {
    Release released;
    return shorten_for_crc32(borrowed.bytes(), crc);
  }();
}

const Registration registration([](py::module_& module) {
  module.def("checksum", checksum_of, "pieces"_a);
  module.def("shorten_for_crc32", shortened, "data"_a, "crc"_a);
});

}  // namespace
}  // namespace shortlist::bindings
