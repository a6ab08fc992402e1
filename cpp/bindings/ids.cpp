// The hash table under shortlist/_ids.py. Its keys may be Python's strings, so it keeps the GIL.
#include <algorithm>
#include <bit>
#include <cstring>
#include <numeric>
#include <random>
#include <utility>

#include "bindings/arrays.hpp"

namespace shortlist::bindings {
namespace {

constexpr int32_t kUnknown = -1;
const uint64_t kSecret = std::random_device()();  // so that no choice of ids can crowd a table

bool holds_objects(const py::array& array) { return array.dtype().kind() == 'O'; }

std::span<PyObject* const> objects_of(const py::array& array) {
  return {static_cast<PyObject* const*>(array.data()), static_cast<size_t>(array.size())};
}

// Integers, or the addresses of objects.
const uint64_t* bits_of(const py::array& ids) { return static_cast<const uint64_t*>(ids.data()); }

bool is_string(PyObject* object) { return object && PyUnicode_Check(object); }

bool same_text(PyObject* a, PyObject* b) {
  const size_t length = PyUnicode_GET_LENGTH(a), width = PyUnicode_KIND(a);
  return length == size_t(PyUnicode_GET_LENGTH(b)) && width == PyUnicode_KIND(b) &&
         !std::memcmp(PyUnicode_DATA(a), PyUnicode_DATA(b), length * width);
}

// From int64 ids, or from strings in arrays of objects, to rows.
class IdTable {
 public:
  explicit IdTable(bool strings) : strings_(strings) {}

  // Gives `ids` the next rows. An id that comes again has the later row.
  void extend(const py::array& ids) {
    require(ids);
    if (!strings_ && slots_are_unused() && ids.size() > 0) {
      const std::span values(bits_of(ids), ids.size());
      if (rows_ == 0) run_start_ = values[0];
      const auto is_next = [next = run_start_ + rows_](uint64_t id) mutable {
        return id == next++;
      };
      if (std::ranges::all_of(values, is_next)) return count_rows(values.size());
      Array<int64_t> run(std::exchange(rows_, 0));
      std::iota(run.mutable_data(), run.mutable_data() + run.size(), run_start_);
      put_all(run);
    }
    put_all(ids);
  }

  // Gives each new id a spare row, or else the next. Returns each id's row, and where each new one
  // first occurs. `expected` is a guess at how many are new. Not for a table that was extended.
  std::pair<Array<int32_t>, Array<int64_t>> number(const py::array& ids, size_t expected) {
    require(ids);
    auto rows = new_array<int32_t>(ids.shape(), ids.ndim());
    int32_t* const out = rows.mutable_data();
    std::vector<int64_t> firsts;
    firsts.reserve(expected);
    reserve(used_ + expected);
    require(visit(ids, [&](size_t i, Slot& slot, Slot key) {
      if (slot.row == kUnknown) put(slot, key), firsts.push_back(i);
      out[i] = slot.row;
    }));
    return {rows, wrap(std::move(firsts))};
  }

  // Forgets those of `ids` that `number` has seen. Their rows are the next to be used.
  void remove(const py::array& ids) {
    require(ids);
    std::vector<py::object> released;  // only once the table is whole, since that may run code
    const size_t before = spare_.size();
    require(visit(ids, [&](size_t, Slot& slot, Slot) {
      if (slot.row == kUnknown) return;
      spare_.push_back(slot.row);
      if (strings_) released.push_back(std::move(texts_[slot.row]));
      vacate(&slot - slots_.data());
    }));
    std::reverse(spare_.begin() + before, spare_.end());
  }

  // Makes a new table give out its first rows in this order.
  void offer(const Array<int64_t>& rows) {
    const auto order = view(rows);
    std::vector<bool> is_taken(order.size());
    for (const size_t row : order) {
      if (rows_ > 0 || row >= order.size() || is_taken[row]) {
        throw std::invalid_argument("each row must be offered once");
      }
      is_taken[row] = true;
    }
    count_rows(order.size());
    spare_.assign(order.rbegin(), order.rend());
  }

  size_t rows() const { return rows_; }
  size_t size() const { return rows_ - spare_.size(); }

  // Each id's row, or -1. Returns None unless `given` is a plain array of this table's kind of id.
  py::object find(py::handle given) {
    if (!takes(given)) return py::none();
    const auto ids = py::reinterpret_borrow<py::array>(given);
    auto rows = new_array<int32_t>(ids.shape(), ids.ndim());
    const auto out = mutable_view(rows);
    if (!strings_ && slots_are_unused()) {
      const uint64_t* const values = bits_of(ids);
      for (size_t i = 0; i < out.size(); ++i) out[i] = row_in_run(values[i]);
    } else if (!visit(ids, [&](size_t i, const Slot& slot, Slot) { out[i] = slot.row; })) {
      return py::none();
    }
    return rows;
  }

 private:
  struct Slot {
    uint64_t id = 0;  // or a string's address
    uint32_t hash = 0;
    int32_t row = kUnknown;
  };
  static constexpr size_t kBlock = 64;

  bool takes(py::handle ids) const {
    if (!is_plain_array(ids)) return false;
    return strings_ ? holds_objects(py::reinterpret_borrow<py::array>(ids))
                    : Array<int64_t>::check_(ids);
  }
  void require(const py::array& ids) const { require(takes(ids)); }
  static void require(bool fits) {
    if (!fits) throw py::type_error("the ids are not of the table's kind");
  }

  bool slots_are_unused() const { return used_ == 0 && spare_.empty(); }

  int32_t row_in_run(uint64_t id) const {
    return id - run_start_ < rows_ ? id - run_start_ : kUnknown;
  }

  void count_rows(size_t added) {
    if (rows_ + added > INT32_MAX) throw std::length_error("there are over 2**31 - 1 ids");
    rows_ += added;
    if (strings_) texts_.resize(rows_);
  }

  void put_all(const py::array& ids) {
    reserve(used_ + ids.size());
    require(visit(ids, [&](size_t, Slot& slot, Slot key) { put(slot, key); }));
  }

  void put(Slot& slot, Slot key) {
    if (spare_.empty()) {
      count_rows(1);
      key.row = rows_ - 1;
    } else {
      key.row = spare_.back();
      spare_.pop_back();
    }
    if (strings_) texts_[key.row] = py::reinterpret_borrow<py::object>(text_of(key));
    used_ += slot.row == kUnknown;
    slot = key;
  }

  // Moves back each later id whose way from its home passes through the gap.
  void vacate(size_t gap) {
    const size_t mask = slots_.size() - 1;
    for (size_t at = (gap + 1) & mask; slots_[at].row != kUnknown; at = (at + 1) & mask) {
      if (((at - home(slots_[at].hash)) & mask) < ((at - gap) & mask)) continue;
      slots_[gap] = slots_[at];
      gap = at;
    }
    slots_[gap] = {};
    --used_;
  }

  static PyObject* text_of(const Slot& slot) { return reinterpret_cast<PyObject*>(slot.id); }
  size_t home(uint32_t hash) const { return uint64_t{hash} * slots_.size() >> 32; }

  // The slot that has `key`, or else the empty one where it would go.
  Slot& slot_of(Slot key) {
    for (size_t at = home(key.hash);; at = (at + 1) & (slots_.size() - 1)) {
      Slot& slot = slots_[at];
      if ((slot.id == key.id) | (slot.row == kUnknown)) return slot;  // one branch, seldom missed
      if (strings_ && slot.hash == key.hash && same_text(text_of(slot), text_of(key))) return slot;
    }
  }

  // Keeps the table half empty, but for the block of ids that may arrive before the next call.
  // A small one is kept emptier: while it is in cache, mispredicted collisions are its main cost.
  void reserve(size_t count) {
    const size_t wanted = std::max(2 * count, std::min<size_t>(8 * count, 1 << 15));
    if (wanted <= slots_.size()) return;
    for (const Slot& slot : std::exchange(slots_, std::vector<Slot>(std::bit_ceil(wanted)))) {
      if (slot.row != kUnknown) slot_of(slot) = slot;
    }
  }

  // Calls `use(position, slot, key)` for each id. Stops at one that is no string.
  bool visit(const py::array& ids, auto use) {
    const uint64_t* const values = bits_of(ids);
    for (size_t first = 0, size = ids.size(); first < size; first += kBlock) {
      reserve(used_);
      // A block's slots are all fetched before any is read, so that their cache misses overlap.
      const size_t count = std::min(kBlock, size - first);
      uint32_t hashes[kBlock];
      for (size_t i = 0; i < count; ++i) {
        uint64_t bits = values[first + i];
        if (strings_) {
          PyObject* const text = text_of({bits});
          if (!is_string(text)) return false;
          bits = PyUnicode_Type.tp_hash(text);  // cached, and not a subclass's own
        }
        hashes[i] = (bits ^ kSecret) * 0x9E3779B97F4A7C15 >> 32;
        __builtin_prefetch(&slots_[home(hashes[i])]);
      }
      for (size_t i = 0; i < count; ++i) {
        const Slot key{values[first + i], hashes[i]};
        use(first + i, slot_of(key), key);
      }
    }
    return true;
  }

  const bool strings_;
  std::vector<Slot> slots_ = std::vector<Slot>(4 * kBlock);
  std::vector<py::object> texts_;  // by row
  std::vector<int32_t> spare_;     // the last is the next to be used
  size_t rows_ = 0, used_ = 0;
  uint64_t run_start_ = 0;  // while the ids count up from here, they take no slots
};

// An int, a list of them or a plain int64 array, as an int64 array. Otherwise None.
py::object plain_integers(py::handle values) {
  PyObject* const object = values.ptr();
  if (is_bare_array(values)) {
    const bool plain = is_plain_array(values) && Array<int64_t>::check_(values);
    return plain ? py::reinterpret_borrow<py::object>(values) : py::none();
  }
  const bool is_list = PyList_CheckExact(object);
  const py::ssize_t count = is_list ? PyList_GET_SIZE(object) : 1;
  if (count == 0 || !PyLong_CheckExact(is_list ? PyList_GET_ITEM(object, 0) : object)) {
    return py::none();
  }
  auto integers = new_array<int64_t>(&count, is_list);
  int64_t* const out = integers.mutable_data();
  for (py::ssize_t i = 0; i < count; ++i) {
    PyObject* const value = is_list ? PyList_GET_ITEM(object, i) : object;
    int overflow = 1;
    if (PyLong_CheckExact(value)) out[i] = PyLong_AsLongLongAndOverflow(value, &overflow);
    if (overflow) return py::none();
  }
  return integers;
}

bool all_strings(const py::array& array) {
  return is_plain_array(array) && holds_objects(array) &&
         std::ranges::all_of(objects_of(array), is_string);
}

// Eight characters from `first` on, as a number whose order never contradicts the strings'.
uint64_t sort_key(PyObject* text, size_t first) {
  const size_t length = PyUnicode_GET_LENGTH(text);
  uint64_t key = 0;
  Py_UCS4 byte = 0;
  for (size_t at = first; at < first + 8; ++at) {
    if (byte < 255) byte = at < length ? std::min<Py_UCS4>(PyUnicode_READ_CHAR(text, at), 255) : 0;
    key = key << 8 | byte;
  }
  return key;
}

// The strings in order, as plain `str`, and the place that each went to. Python's own sort would
// fetch two scattered objects for each comparison.
std::pair<py::array, Array<int32_t>> sort_strings(const py::array& array) {
  if (!all_strings(array)) throw py::type_error("only strings can be sorted");
  const auto texts = objects_of(array);
  py::ssize_t shared = texts.empty() ? 0 : PyUnicode_GET_LENGTH(texts[0]);
  for (PyObject* const text : texts) {
    const py::ssize_t most = std::min(shared, PyUnicode_GET_LENGTH(text));
    for (shared = 0; shared < most; ++shared) {
      if (PyUnicode_READ_CHAR(text, shared) != PyUnicode_READ_CHAR(texts[0], shared)) break;
    }
  }
  using Entry = std::pair<uint64_t, size_t>;
  std::vector<Entry> order(texts.size());
  for (size_t i = 0; i < texts.size(); ++i) order[i] = {sort_key(texts[i], shared), i};
  std::ranges::sort(order, [&](Entry a, Entry b) {
    if (a.first != b.first) return a.first < b.first;
    return PyUnicode_Compare(texts[a.second], texts[b.second]) < 0;
  });
  const auto sorted = new_array_of<PyObject*>(texts.size());
  auto places = new_array_of<int32_t>(texts.size());
  auto* const out = static_cast<PyObject**>(py::array(sorted).mutable_data());
  for (int32_t place = 0; const auto& [key, from] : order) {
    if (!(out[place] = PyUnicode_FromObject(texts[from]))) throw py::error_already_set();
    places.mutable_data()[from] = place++;
  }
  return {sorted, places};
}

const Registration registration([](py::module_& module) {
  module.def("plain_integers", plain_integers);
  module.def("all_strings", all_strings);
  module.def("sort_strings", sort_strings);
  py::class_<IdTable>(module, "IdTable")
      .def(py::init<bool>(), "strings"_a)
      .def("extend", &IdTable::extend)
      .def("number", &IdTable::number)
      .def("remove", &IdTable::remove)
      .def("offer", &IdTable::offer)
      .def("__len__", &IdTable::size)
      .def_property_readonly("rows", &IdTable::rows)
      .def("find", &IdTable::find);
});

}  // namespace
}  // namespace shortlist::bindings
