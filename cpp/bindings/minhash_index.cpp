#include "bindings/common.hpp"
#include "minhash/banded.hpp"

namespace shortlist::bindings {
namespace {

using Ids = Array<int64_t>;
using Signatures = Array<uint32_t>;

size_t rows_of(const BandedIndex& index, const Signatures& signatures) {
  const size_t size = index.signature_size();
  if (signatures.ndim() != 2 || static_cast<size_t>(signatures.shape(1)) != size) {
    throw std::invalid_argument("signatures must have " + std::to_string(size) + " values each");
  }
  return signatures.shape(0);
}

Ids add(BandedIndex& index, const Signatures& signatures, const std::optional<Ids>& given) {
  const size_t count = rows_of(index, signatures);
  if (given && static_cast<size_t>(given->size()) != count) {
    throw std::invalid_argument("there are " + std::to_string(count) + " items but " +
                                std::to_string(given->size()) + " ids");
  }
  Ids ids(count, given ? given->data() : nullptr);
  const auto all = mutable_view(ids);
  Release(), index.add(signatures.data(), all, !given);
  return ids;
}

std::tuple<Ids, Array<float>, Ids> search(const BandedIndex& index, const Signatures& queries,
                                          uint32_t least, size_t most, Threads threads) {
  Ids offsets(rows_of(index, queries) + 1);
  const auto results = (Release(), index.search(view(queries), least, most, requested(threads)));
  int64_t* end = offsets.mutable_data();
  for (*end = 0; const auto& matches : results) end[1] = *end + matches.size(), ++end;
  Ids ids(*end);
  Array<float> similarities(*end);
  int64_t* id = ids.mutable_data();
  float* similarity = similarities.mutable_data();
  for (const auto& matches : results) {
    for (const auto& match : matches) {
      *id++ = match.id;
      *similarity++ = static_cast<float>(match.agreements) / index.signature_size();
    }
  }
  return {ids, similarities, offsets};
}

std::tuple<Ids, Signatures, uint64_t> to_arrays(const BandedIndex::Snapshot& rows) {
  return {Ids(rows.ids.size(), rows.ids.data()), Signatures(rows.values.size(), rows.values.data()),
          rows.next_id};
}

const Registration registration([](py::module_& module) {
  py::class_<BandedIndex>(module, "BandedIndex")
      .def(py::init<size_t, size_t, size_t, uint64_t>(), "size"_a, "bands"_a, "band_size"_a,
           "next_id"_a)
      .def("count", &BandedIndex::count, py::call_guard<Release>())
      .def("bytes", &BandedIndex::bytes, py::call_guard<Release>())
      .def("contains", &BandedIndex::contains, py::call_guard<Release>())
      .def("add", add)
      .def("search", search)
      .def("remove", [](BandedIndex& index, const Ids& ids) { Release(), index.remove(view(ids)); })
      .def("get",
           [](const BandedIndex& index, const Ids& ids) {
             Signatures signatures(ids.size() * index.signature_size());
             uint32_t* const out = signatures.mutable_data();
             Release(), index.get(view(ids), out);
             return signatures;
           })
      .def("snapshot",
           [](const BandedIndex& index, bool with_signatures) {
             const auto rows = (Release(), index.snapshot(with_signatures));
             return to_arrays(rows);
           })
      .def("clusters", [](const BandedIndex& index, uint32_t least) {
        const auto rows = (Release(), index.clusters(least));
        return to_arrays(rows);
      });
});

}  // namespace
}  // namespace shortlist::bindings
