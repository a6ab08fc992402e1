#include "bindings/minhash.hpp"
#include "minhash/banded.hpp"

namespace shortlist::bindings {
namespace {

using Ids = Array<int64_t>;
using Signatures = Array<uint32_t>;

struct Index : BandedIndex {
  Index(const Signer& signer, size_t bands, uint64_t next_id)
      : BandedIndex(signer.size(), bands, signer.size() / std::max<size_t>(bands, 1), next_id),
        signer(signer) {}

  const Signer& signer;
};

// `items` are signatures, which are only borrowed, or a list of items to sign.
Buffer<uint32_t> signatures_of(const Index& index, py::handle items, Threads threads) {
  const size_t size = index.signature_size();
  if (PyList_Check(items.ptr())) {
    const auto list = py::reinterpret_borrow<py::list>(items);
    Buffer<uint32_t> signatures(list.size() * size);
    sign_items(index.signer, list, list.size(), threads, signatures.data());
    return signatures;
  }
  const auto given = py::reinterpret_borrow<Signatures>(items);
  if (!Signatures::check_(items) || given.ndim() != 2 || size_t(given.shape(1)) != size) {
    throw std::invalid_argument("signatures must have " + std::to_string(size) + " values each");
  }
  return Buffer<uint32_t>::borrow(view(given), nullptr);
}

Ids add(Index& index, py::handle items, const std::optional<Ids>& given, Threads threads) {
  const auto signatures = signatures_of(index, items, threads);
  const size_t count = signatures.size() / index.signature_size();
  if (given && static_cast<size_t>(given->size()) != count) {
    throw std::invalid_argument("there are " + std::to_string(count) + " items but " +
                                std::to_string(given->size()) + " ids");
  }
  Ids ids = new_array_of<int64_t>(count);
  const auto all = mutable_view(ids);
  if (given) std::ranges::copy(view(*given), all.begin());
  Release(), index.add(signatures, all, !given);
  return ids;
}

py::object search(Index& index, py::handle items, uint32_t least, size_t most, Threads threads,
                  py::handle result_type) {
  const auto queries = signatures_of(index, items, threads);
  const auto results = (Release(), index.search(queries.view(), least, most, requested(threads)));
  Ids offsets = new_array_of<int64_t>(results.size() + 1);
  int64_t* end = offsets.mutable_data();
  for (*end = 0; const auto& matches : results) end[1] = *end + matches.size(), ++end;
  Ids ids = new_array_of<int64_t>(*end);
  auto similarities = new_array_of<float>(*end);
  int64_t* id = ids.mutable_data();
  float* similarity = similarities.mutable_data();
  for (const auto& matches : results) {
    for (const auto& match : matches) {
      *id++ = match.id;
      *similarity++ = static_cast<float>(match.agreements) / index.signature_size();
    }
  }
  return named_tuple(result_type, std::move(ids), std::move(similarities), std::move(offsets));
}

std::tuple<Ids, Signatures, uint64_t> to_arrays(BandedIndex::Snapshot rows) {
  return {wrap(std::move(rows.ids)), wrap(rows.values.view(), rows.values), rows.next_id};
}

// The share of places in which signatures agree, or None unless `left` and `right` are uint32
// arrays of one shape whose last axes are contiguous.
py::object jaccard(py::handle left, py::handle right) {
  using Strided = py::array_t<uint32_t>;
  if (!Strided::check_(left) || !Strided::check_(right)) return py::none();
  const auto a = py::reinterpret_borrow<Strided>(left), b = py::reinterpret_borrow<Strided>(right);
  const py::ssize_t last = a.ndim() - 1;
  if (last < 0 || !std::equal(a.shape(), a.shape() + a.ndim(), b.shape(), b.shape() + b.ndim()) ||
      !(a.flags() & b.flags() & py::detail::npy_api::NPY_ARRAY_ALIGNED_)) {
    return py::none();
  }
  const size_t size = a.shape(last);
  if (size == 0) throw std::invalid_argument("a signature cannot be empty");
  if (size > 1 && a.size() > 0 && (a.strides(last) != 4 || b.strides(last) != 4)) return py::none();
  const auto agreements = SHORTLIST_DISPATCH(count_agreements);
  if (last == 0) return py::float_(double(agreements(a.data(), b.data(), size)) / size);

  auto shares = new_array<double>(a.shape(), last);
  double* out = shares.mutable_data();
  const auto compare = [&](auto& deeper, py::ssize_t axis, const uint32_t* x,
                           const uint32_t* y) -> void {
    if (axis == last) return void(*out++ = double(agreements(x, y, size)) / size);
    for (py::ssize_t i = 0; i < a.shape()[axis]; ++i) {
      deeper(deeper, axis + 1, x + i * a.strides()[axis] / 4, y + i * b.strides()[axis] / 4);
    }
  };
  Release(), compare(compare, 0, a.data(), b.data());
  return shares;
}

const Registration registration([](py::module_& module) {
  module.def("jaccard", jaccard);
  py::class_<Index>(module, "BandedIndex")
      .def(py::init([](py::handle signer, size_t bands, uint64_t next_id) {
             return std::make_unique<Index>(signer.cast<const Signer&>(), bands, next_id);
           }),
           py::keep_alive<1, 2>())
      .def("count", &BandedIndex::count, py::call_guard<Release>())
      .def("bytes", &BandedIndex::bytes, py::call_guard<Release>())
      .def("contains", &BandedIndex::contains, py::call_guard<Release>())
      .def("add", add)
      .def("search", search)
      .def("remove", [](Index& index, const Ids& ids) { Release(), index.remove(view(ids)); })
      .def("get",
           [](const Index& index, const Ids& ids) {
             auto signatures = new_array_of<uint32_t>(ids.size() * index.signature_size());
             uint32_t* const out = signatures.mutable_data();
             Release(), index.get(view(ids), out);
             return signatures;
           })
      .def("snapshot",
           [](const Index& index, bool with_signatures) {
             auto rows = (Release(), index.snapshot(with_signatures));
             return to_arrays(std::move(rows));
           })
      .def("clusters", [](const Index& index, uint32_t least) {
        auto rows = (Release(), index.clusters(least));
        return to_arrays(std::move(rows));
      });
});

}  // namespace
}  // namespace shortlist::bindings
