// Spells columns as lines of text for the commands, where Python would take longer than the search.
#include <charconv>
#include <cmath>
#include <string_view>
#include <vector>

#include "bindings/common.hpp"

namespace shortlist::bindings {
namespace {

constexpr int kMostDecimals = 9;
constexpr const char* kKeep = "surrogatepass";  // a file's name may hold bytes that are not UTF-8
using Digits = char[64];                        // holds any float32 in fixed notation

std::string_view spell(int64_t value, Digits& digits) {
  return {digits, std::to_chars(digits, std::end(digits), value).ptr};
}

// With no `decimals`, the shortest text that reads back as `value`, in Python's notation.
std::string_view spell(float value, std::optional<int> decimals, Digits& digits) {
  constexpr auto fixed = std::chars_format::fixed, scientific = std::chars_format::scientific;
  if (decimals) {
    return {digits, std::to_chars(digits, std::end(digits), value, fixed, *decimals).ptr};
  }
  const bool is_plain = value == 0 || (std::abs(value) >= 1e-4f && std::abs(value) < 1e16f);
  char* end = std::to_chars(digits, std::end(digits), value, is_plain ? fixed : scientific).ptr;
  if (is_plain && value == std::floor(value)) *end++ = '.', *end++ = '0';
  return {digits, end};
}

// One of the three is given.
struct Column {
  const int64_t* integers = nullptr;
  const float* floats = nullptr;
  PyObject* texts = nullptr;
};

Column as_column(py::handle given) {
  if (py::isinstance<py::list>(given)) return {.texts = given.ptr()};
  if (is_plain_array(given)) {
    const auto array = py::reinterpret_borrow<py::array>(given);
    if (array.ndim() == 1 && py::isinstance<Array<int64_t>>(array)) {
      return {.integers = static_cast<const int64_t*>(array.data())};
    }
    if (array.ndim() == 1 && py::isinstance<Array<float>>(array)) {
      return {.floats = static_cast<const float*>(array.data())};
    }
  }
  throw std::invalid_argument("a column is a list of strings, or an array of int64 or float32");
}

// `between` goes before each cell and after the last. A cell is padded to its column's width: on
// the left, or if that is negative on the right.
py::str format_lines(const py::list& given, const std::vector<std::string>& between,
                     const std::vector<int64_t>& widths, std::optional<int> decimals) {
  if (given.empty() || between.size() != given.size() + 1 || widths.size() != given.size() ||
      decimals.value_or(0) < 0 || decimals.value_or(0) > kMostDecimals) {
    throw std::invalid_argument("the layout does not fit the columns");
  }
  const size_t rows = py::len(given[0]);
  std::vector<Column> columns;
  for (py::handle column : given) {
    if (py::len(column) != rows) throw std::invalid_argument("the columns differ in length");
    columns.push_back(as_column(column));
  }
  std::string lines;
  Digits digits;
  py::bytes encoded;
  for (size_t row = 0; row < rows; ++row) {
    for (size_t at = 0; at < columns.size(); ++at) {
      const auto [integers, floats, texts] = columns[at];
      std::string_view cell;
      int64_t length;
      if (texts) {
        PyObject* const text = PyList_GET_ITEM(texts, row);
        if (PyUnicode_Check(text) && PyUnicode_IS_ASCII(text)) {
          cell = {static_cast<const char*>(PyUnicode_DATA(text)),
                  size_t(PyUnicode_GET_LENGTH(text))};
        } else {
          encoded =
              py::reinterpret_steal<py::bytes>(PyUnicode_AsEncodedString(text, "utf-8", kKeep));
          if (!encoded) throw py::error_already_set();
          cell = encoded;
        }
        length = PyUnicode_GET_LENGTH(text);
      } else {
        cell = integers ? spell(integers[row], digits) : spell(floats[row], decimals, digits);
        length = cell.size();
      }
      lines += between[at];
      if (widths[at] > length) lines.append(widths[at] - length, ' ');
      lines += cell;
      if (-widths[at] > length) lines.append(-widths[at] - length, ' ');
    }
    lines += between.back();
  }
  PyObject* const text = PyUnicode_DecodeUTF8(lines.data(), lines.size(), kKeep);
  if (!text) throw py::error_already_set();
  return py::reinterpret_steal<py::str>(text);
}

const Registration registration([](py::module_& module) {
  module.def("format_lines", format_lines, "columns"_a, "between"_a, "widths"_a, "decimals"_a);
});

}  // namespace
}  // namespace shortlist::bindings
