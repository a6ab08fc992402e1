// Python's sets and texts, read in place. Elements are hashed here, since that needs the GIL.
#include "bindings/minhash.hpp"
#include "runtime/lease.hpp"

namespace shortlist::bindings {
namespace {

// Elements read between releases of the GIL: enough to be worth threads, and still in the cache.
constexpr size_t kBatchWeight = 1 << 18;
// Less work than this takes some microseconds, and is not worth the release.
constexpr size_t kLeastWeightReleased = 256;
constexpr size_t kElementsAhead = 32, kBytesAhead = 8192;

py::object owned(PyObject* result) {
  if (!result) throw py::error_already_set();
  return py::reinterpret_steal<py::object>(result);
}

std::string_view utf8(PyObject* text) {
  Py_ssize_t size;
  const char* const data = PyUnicode_AsUTF8AndSize(text, &size);
  if (!data) throw py::error_already_set();
  return {data, static_cast<size_t>(size)};
}

[[noreturn]] void refuse(size_t item, const char* rule, py::handle found) {
  throw py::type_error("item " + std::to_string(item) + rule + Py_TYPE(found.ptr())->tp_name);
}

[[gnu::noinline]] uint64_t hash_other(const TokenHash& hash, PyObject* element, size_t item) {
  if (PyUnicode_Check(element)) return hash.of_bytes(utf8(element));
  if (PyBytes_Check(element)) {  // its header is the padding
    return hash.of_padded(PyBytes_AS_STRING(element), PyBytes_GET_SIZE(element));
  }
  // A mask would read as the set {0, 1}. NumPy 1 lets its booleans pass for integers too.
  if (!PyIndex_Check(element) || PyBool_Check(element) ||
      (!PyLong_Check(element) && !std::strcmp(Py_TYPE(element)->tp_name, "numpy.bool_"))) {
    refuse(item, " must hold integers, strings or bytes, not ", element);
  }
  const auto held = py::reinterpret_borrow<py::object>(element);
  const py::object number = PyLong_Check(element) ? held : owned(PyNumber_Index(element));
  int overflow;
  uint64_t value = PyLong_AsLongLongAndOverflow(number.ptr(), &overflow);
  if (overflow) value = PyLong_AsUnsignedLongLong(number.ptr());
  if (overflow && PyErr_Occurred()) {
    PyErr_Clear();
    throw py::value_error("item " + std::to_string(item) + " has an integer of over 64 bits");
  }
  return hash.of_integer(value);
}

bool is_ascii_string(PyObject* element) {
  return PyUnicode_CheckExact(element) && PyUnicode_IS_COMPACT_ASCII(element);
}

// Its characters follow its header, which serves as the padding.
uint64_t hash_ascii(const TokenHash& hash, PyObject* string) {
  const auto* const header = reinterpret_cast<PyASCIIObject*>(string);
  return hash.of_padded(reinterpret_cast<const char*>(header + 1), header->length);
}

// Reads a set's table, since its iterator waits for each element's memory in turn. Gives up at an
// element whose conversion could run Python code, and so change the set.
bool hash_plain_set(const TokenHash hash, PyObject* object, size_t item,
                    WorkList<uint64_t>& hashes) {
  const auto* const set = reinterpret_cast<PySetObject*>(object);
  uint64_t* const out = hashes.room_for(set->used + 1);
  size_t count = 0;
  for (const setentry& entry : std::span(set->table, set->mask + 1)) {
    out[count] = reinterpret_cast<uintptr_t>(entry.key);
    count += (entry.key != nullptr) & (entry.hash != -1);  // -1 marks a deleted entry
  }
  for (size_t i = 0; i < count; ++i) {
    __builtin_prefetch(reinterpret_cast<char*>(out[i]));
    __builtin_prefetch(reinterpret_cast<char*>(out[i]) + sizeof(PyASCIIObject));
  }
  for (size_t i = 0; i < count; ++i) {
    auto* const element = reinterpret_cast<PyObject*>(out[i]);
    if (is_ascii_string(element)) {
      out[i] = hash_ascii(hash, element);
    } else if (PyUnicode_Check(element) || PyBytes_Check(element) || PyLong_Check(element)) {
      out[i] = hash_other(hash, element, item);
    } else {
      return false;
    }
  }
  hashes.size += count;
  return true;
}

// `elements` is a list or a tuple.
void hash_sequence(const TokenHash hash, PyObject* elements, size_t item,
                   WorkList<uint64_t>& hashes) {
  const size_t count = PySequence_Fast_GET_SIZE(elements);
  uint64_t* const out = hashes.room_for(count);
  PyObject** objects = PySequence_Fast_ITEMS(elements);
  for (size_t i = 0; i < count; ++i) {
    PyObject* const element = objects[i];
    // Strings made one after another lie in order, so the later ones, of later sets too, are some
    // pages on: further than the hardware looks.
    __builtin_prefetch(reinterpret_cast<char*>(element) + kBytesAhead);
    __builtin_prefetch(objects[std::min(i + kElementsAhead, count - 1)]);
    if (is_ascii_string(element)) [[likely]] {
      out[i] = hash_ascii(hash, element);
      continue;
    }
    out[i] = hash_other(hash, element, item);
    // An element's __index__ may have run any code.
    if (static_cast<size_t>(PySequence_Fast_GET_SIZE(elements)) != count) {
      throw std::runtime_error("a set changed size while it was read");
    }
    objects = PySequence_Fast_ITEMS(elements);
  }
  hashes.size += count;
}

void hash_integers(const TokenHash hash, std::span<const int64_t> values,
                   WorkList<uint64_t>& hashes) {
  uint64_t* out = hashes.room_for(values.size());
  for (const int64_t value : values) *out++ = hash.of_integer(value);
  hashes.size += values.size();
}

bool is_integer_vector(py::handle object) {
  if (!py::isinstance<py::array>(object)) return false;
  const auto array = py::reinterpret_borrow<py::array>(object);
  return array.ndim() == 1 && (array.dtype().kind() == 'i' || array.dtype().kind() == 'u');
}

void read_set(const TokenHash& hash, py::handle set, size_t item, WorkList<uint64_t>& hashes) {
  if (PyAnySet_CheckExact(set.ptr()) && hash_plain_set(hash, set.ptr(), item, hashes)) return;
  if (PyList_CheckExact(set.ptr()) || PyTuple_CheckExact(set.ptr())) {
    hash_sequence(hash, set.ptr(), item, hashes);
  } else if (is_integer_vector(set)) {
    constexpr int kFlags = int{py::array::c_style} | int{py::array::forcecast} |
                           py::detail::npy_api::NPY_ARRAY_ALIGNED_;
    const py::array_t<int64_t, kFlags> values(py::reinterpret_borrow<py::object>(set));
    hash_integers(hash, {values.data(), static_cast<size_t>(values.size())}, hashes);
  } else if (PyBytes_Check(set.ptr()) || PyByteArray_Check(set.ptr()) ||
             !py::isinstance<py::iterable>(set)) {
    refuse(item, " must be a str or a collection, not ", set);
  } else {
    hash_sequence(hash, owned(PySequence_List(set.ptr())).ptr(), item, hashes);
  }
}

// The signer knows only ASCII's white space, so Python tidies any other text.
py::object tidied(const py::object& text) {
  if (PyUnicode_IS_ASCII(text.ptr())) return text;
  return owned(PyUnicode_Join(nullptr, owned(PyUnicode_Split(text.ptr(), nullptr, -1)).ptr()));
}

// `read(i, hashes)` appends the hashes of item i, or returns its text.
template <class Read>
void sign_all(const Signer& signer, size_t count, Threads threads, uint32_t* out, Read read) {
  const size_t team = requested(threads);
  Lease<Signer::Batch> batch;
  for (size_t i = 0; i < count;) {
    const size_t first = i;
    std::vector<py::object> texts;
    for (batch->clear(); i < count && batch->weight() < kBatchWeight; ++i) {
      const size_t begin = batch->hashes.size;
      py::object text = read(i, batch->hashes);
      batch->items.push_back(
          {text ? utf8(text.ptr()) : std::string_view(), begin, batch->hashes.size});
      batch->text_bytes += batch->items.back().text.size();
      if (text) texts.push_back(std::move(text));
    }
    std::optional<Release> released;
    if (batch->weight() + (i - first) * signer.size() / 16 >= kLeastWeightReleased) {
      if (PyErr_CheckSignals()) throw py::error_already_set();
      released.emplace();
    }
    signer.sign(*batch, team, out + first * signer.size());
  }
  if (batch->hashes.capacity() > 4 * kBatchWeight) batch.discard();
}

Array<uint32_t> sign(const Signer& signer, const py::list& items, Threads threads) {
  const size_t count = items.size();
  auto signatures = new_array_of<uint32_t>(count, signer.size());
  sign_items(signer, items, count, threads, signatures.mutable_data());
  return signatures;
}

Array<uint32_t> sign_lists(const Signer& signer, const Array<int64_t>& values,
                           const Array<int64_t>& offsets, Threads threads) {
  const auto ends = view(offsets);
  if (ends.empty() || ends[0] < 0 || !std::ranges::is_sorted(ends) || ends.back() > values.size()) {
    throw std::invalid_argument("the sets' offsets do not fit their elements");
  }
  auto signatures = new_array_of<uint32_t>(ends.size() - 1, signer.size());
  const auto read = [&](size_t i, WorkList<uint64_t>& hashes) {
    hash_integers(signer.hash(), view(values).subspan(ends[i], ends[i + 1] - ends[i]), hashes);
    return py::object();
  };
  sign_all(signer, ends.size() - 1, threads, signatures.mutable_data(), read);
  return signatures;
}

const Registration registration([](py::module_& module) {
  py::class_<Signer>(module, "Signer")
      .def(py::init([](size_t size, size_t shingle, bool words, uint64_t seed) {
             return std::make_unique<Signer>(size, Shingling{shingle, words}, seed);
           }),
           "size"_a, "shingle"_a, "words"_a, "seed"_a)
      // A closure, since a method's look-up of its object's type would cost a short set a fifth.
      .def("list_signer",
           [](const py::object& self) {
             const Signer* const signer = self.cast<const Signer*>();
             return py::cpp_function([self, signer](const py::list& items, Threads threads) {
               return sign(*signer, items, threads);
             });
           })
      .def("sign_lists", sign_lists);
});

}  // namespace

void sign_items(const Signer& signer, const py::list& items, size_t count, Threads threads,
                uint32_t* signatures) {
  sign_all(signer, count, threads, signatures, [&](size_t i, WorkList<uint64_t>& hashes) {
    const py::object item = items[i];
    if (PyUnicode_Check(item.ptr())) return tidied(item);
    read_set(signer.hash(), item, i, hashes);
    return py::object();
  });
}

}  // namespace shortlist::bindings
