#include <array>

#include "bindings/arrays.hpp"
#include "index/engine.hpp"
#include "index/inspection.hpp"

namespace shortlist::bindings {
namespace {

using Ids = Array<int64_t>;

constexpr int64_t kMostNeighbours = 100'000'000;

// Ids for each query: all of them, and where each query's begin.
using IdLists = std::pair<Ids, Ids>;

auto without_gil(auto work) {
  const Release released;
  return work();
}

class Index {
 public:
  Index(size_t dim, Metric metric, bool small, Engine::Kind kind, std::optional<Hashing> hashing)
      : engine(dim, metric, small, kind, std::move(hashing)) {}

  // Takes a (rows, dim) array, and counts its rows.
  size_t rows_of(const Array<float>& vectors) const {
    if (vectors.ndim() != 2 || static_cast<size_t>(vectors.shape(1)) != engine.dim()) {
      throw std::invalid_argument("the vectors do not have the index's dimension");
    }
    return vectors.shape(0);
  }

  // `learner_type` makes an object with the methods choose_planes, advance and close. Most changes
  // never learn, and make none.
  template <class Work>
  void change(py::handle learner_type, Threads threads, Work work) {
    py::object made;
    const auto learner = [&] { return made ? made : made = learner_type(); };
    const LearningAids aids{[&](Buffer<float> sample) {
                              py::gil_scoped_acquire gil;
                              const py::object rows =
                                  wrap(sample.view(), sample).attr("reshape")(-1, engine.dim());
                              const Array<float> normals = learner().attr("choose_planes")(rows);
                              return std::vector(normals.data(), normals.data() + normals.size());
                            },
                            [&](double done) {
                              py::gil_scoped_acquire gil;
                              learner().attr("advance")(done);
                            },
                            requested(threads)};
    std::exception_ptr failure;
    try {
      without_gil([&] { work(aids); });
    } catch (const std::exception&) {
      failure = std::current_exception();
    }
    if (made) made.attr("close")();
    if (failure) std::rethrow_exception(failure);
    // Unmapping a file lets other threads run, so the list is put in order first.
    const auto loans = lent_;
    std::erase_if(lent_, [](const auto& loan) { return loan.first.expired(); });
  }

  py::dict save() const {
    const auto loans = lent_;  // a change on another thread may end them meanwhile
    py::list lenders;
    for (const auto& loan : loans) lenders.append(loan.second);
    const Archive archive = without_gil([&] { return engine.save(); });
    py::dict arrays;
    for (const auto& [name, array] : archive.arrays) {
      arrays[name.c_str()] = std::visit(
          [&](const auto& buffer) -> py::array {
            return wrap(buffer.view(), std::pair(buffer.owner(), lenders));
          },
          array);
    }
    return arrays;
  }

  void load(const std::map<std::string, py::array>& arrays) {
    Archive archive;
    const auto borrow = [&]<class T>(const std::string& name, const py::array& array, T) {
      if (!Array<T>::check_(array)) return;
      const std::span values(static_cast<const T*>(array.data()), array.size());
      // Aligned as our own files are, or else copied.
      if (reinterpret_cast<uintptr_t>(values.data()) % kCacheLine != 0) {
        Buffer<T> copy(values.size());
        if (!values.empty()) std::memcpy(copy.data(), array.data(), copy.bytes());
        archive.arrays[name] = copy;
        return;
      }
      // The engine may drop its loan without the GIL, so it holds only a token.
      const auto token = std::make_shared<char>();
      lent_.emplace_back(token, array);
      archive.arrays[name] = Buffer<T>::borrow(values, token);
    };
    for (const auto& [name, array] : arrays) {
      std::apply([&](auto... types) { (borrow(name, array, types), ...); },
                 std::tuple<uint8_t, uint32_t, int64_t, float>());
    }
    Release released;
    engine.load(archive);
  }

  Engine engine;

 private:
  std::vector<std::pair<std::weak_ptr<char>, py::object>> lent_;
};

// `given` is None, an IdSet, or IdLists.
const IdSet* read_filter(py::handle given, size_t queries, std::optional<IdLists>& lists,
                         IdFilter& filter) {
  if (given.is_none()) return nullptr;
  if (!py::isinstance<py::tuple>(given)) return &given.cast<const IdSet&>();
  lists = given.cast<IdLists>();
  filter.ids = view(lists->first), filter.offsets = view(lists->second);
  if (filter.offsets.size() != queries + 1 || filter.offsets[0] < 0 ||
      !std::ranges::is_sorted(filter.offsets) ||
      static_cast<size_t>(filter.offsets.back()) > filter.ids.size()) {
    throw std::invalid_argument("a filter's offsets do not fit its ids");
  }
  return nullptr;
}

void run(const Engine& engine, SearchRequest request, py::handle allow, py::handle exclude,
         const Deliver& deliver) {
  const size_t count = request.queries.size() / engine.dim();
  std::optional<IdLists> allow_lists, exclude_lists;
  const IdSet* const allowed = read_filter(allow, count, allow_lists, request.allow);
  const IdSet* const excluded = read_filter(exclude, count, exclude_lists, request.exclude);
  Release released;
  engine.search(request, allowed, excluded, deliver);
}

template <class T>
Array<T> new_results(bool flat, size_t count, size_t k) {
  return flat ? new_array_of<T>(k) : new_array_of<T>(count, k);
}

// The value of a Python int in [1, most], `absent` for None, and otherwise -1.
int64_t plain_count(py::handle value, int64_t most, int64_t absent) {
  if (value.is_none()) return absent;
  int overflow;
  const int64_t count =
      PyLong_CheckExact(value.ptr()) ? PyLong_AsLongLongAndOverflow(value.ptr(), &overflow) : -1;
  return count >= 1 && count <= most ? count : -1;
}

std::optional<Dial> plain_dial(py::handle recall, py::handle probes) {
  constexpr float kDefaultRecall = 0.95f;
  const int64_t count = plain_count(probes, INT64_MAX, 0);
  if (count < 0) return {};
  if (recall.is_none()) return Dial{kDefaultRecall, static_cast<size_t>(count)};
  const double share =
      PyFloat_Check(recall.ptr()) ? PyFloat_AS_DOUBLE(recall.ptr()) : plain_count(recall, 1, 0);
  if (count > 0 || !(share > 0 && share <= 1)) return {};
  return Dial{static_cast<float>(share)};
}

// `given` as a plain float32 array: itself, or a copy if it is one float64 or strided row.
template <class T>
std::optional<Array<float>> plain_queries(py::handle given, size_t dim) {
  if (!is_bare_array(given) || !py::array_t<T, 0>::check_(given)) return {};
  const auto array = py::reinterpret_borrow<py::array>(given);
  // The first query arrives while the results are being allocated.
  prefetch(array.data(), dim * sizeof(T));
  const size_t last = array.ndim() - 1;
  if (last > 1 || static_cast<size_t>(array.shape()[last]) != dim) return {};
  if (std::is_same_v<T, float> && is_plain_array(given))
    return py::reinterpret_borrow<Array<float>>(given);
  if (last == 1 && array.shape()[0] != 1) return {};
  auto copy = new_array<float>(array.shape(), array.ndim());
  const char* from = static_cast<const char*>(array.data());
  for (const py::ssize_t stride = array.strides()[last];
       float& value : std::span(copy.mutable_data(), dim)) {
    T read;
    std::memcpy(&read, from, sizeof read);
    value = read, from += stride;
  }
  return copy;
}

// The same for one row as a list of Python floats.
std::optional<Array<float>> listed_query(py::handle given, size_t dim) {
  PyObject* const list = given.ptr();
  if (!PyList_CheckExact(list) || static_cast<size_t>(PyList_GET_SIZE(list)) != dim) return {};
  auto copy = new_array_of<float>(dim);
  for (PyObject** item = PySequence_Fast_ITEMS(list); float& value : mutable_view(copy)) {
    if (!PyFloat_CheckExact(*item)) return {};
    value = PyFloat_AS_DOUBLE(*item++);
  }
  return copy;
}

// Returns None where Python has to convert, or refuse, an argument.
py::object search(const Index& index, py::handle given, py::handle given_k, py::handle recall,
                  py::handle probes, py::handle allow, py::handle exclude, py::handle given_threads,
                  py::handle result_type) {
  const int64_t signed_k = plain_count(given_k, kMostNeighbours, -1);
  const int64_t threads = plain_count(given_threads, INT64_MAX, kAllThreads);
  const std::optional<Dial> dial = plain_dial(recall, probes);
  if (signed_k < 0 || threads < 0 || !dial) return py::none();
  auto plain = plain_queries<float>(given, index.engine.dim());
  if (!plain) plain = plain_queries<double>(given, index.engine.dim());
  if (!plain) plain = listed_query(given, index.engine.dim());
  if (!plain) return py::none();
  const Array<float>& queries = *plain;
  const bool flat = queries.ndim() == 1;
  const size_t k = signed_k, count = flat ? 1 : queries.shape(0);
  auto ids = new_results<int64_t>(flat, count, k);
  auto distances = new_results<float>(flat, count, k);
  const struct {
    int64_t* ids;
    float* distances;
    size_t k;
  } out{ids.mutable_data(), distances.mutable_data(), k};
  run(index.engine, {view(queries), {k}, *dial, {}, {}, static_cast<size_t>(threads)}, allow,
      exclude, [&out](size_t query, std::span<const Neighbour> found, Toil) {
        for (size_t i = 0, at = query * out.k; i < out.k; ++i, ++at) {
          out.ids[at] = i < found.size() ? found[i].id : -1;
          out.distances[at] = i < found.size() ? found[i].distance : kInfinity;
        }
      });
  return named_tuple(result_type, std::move(ids), std::move(distances));
}

std::tuple<Ids, Array<float>, Ids> search_radius(const Index& index, const Array<float>& queries,
                                                 float radius, py::handle recall, py::handle probes,
                                                 bool first_found, py::handle allow,
                                                 py::handle exclude, Threads threads) {
  std::vector<std::vector<Neighbour>> results(index.rows_of(queries));
  Dial dial = plain_dial(recall, probes).value();
  dial.first_found = dial.distinct = first_found;
  run(index.engine, {view(queries), {.radius = radius}, dial, {}, {}, requested(threads)}, allow,
      exclude, [&](size_t query, std::span<const Neighbour> found, Toil) {
        if (first_found && !found.empty()) found = found.first(1);
        results[query].assign(found.begin(), found.end());
      });
  std::vector<int64_t> offsets{0}, ids;
  std::vector<float> distances;
  for (auto& result : results) {
    for (const Neighbour& row : result) ids.push_back(row.id), distances.push_back(row.distance);
    offsets.push_back(ids.size());
    result = std::vector<Neighbour>();
  }
  return {wrap(std::move(ids)), wrap(std::move(distances)), wrap(std::move(offsets))};
}

// A row for each id, in the ids' shape.
Array<float> get(const Index& index, const Ids& ids, bool* found) {
  if (ids.ndim() > 2) throw std::invalid_argument("the ids have over two dimensions");
  py::ssize_t shape[3];
  *std::copy_n(ids.shape(), ids.ndim(), shape) = index.engine.dim();
  auto rows = new_array<float>(shape, ids.ndim() + 1);
  without_gil([&, all = rows.mutable_data()] { index.engine.get(view(ids), all, found); });
  return rows;
}

std::unique_ptr<Index> create(size_t dim, Metric metric, bool small, bool exact,
                              const std::optional<Array<float>>& normals, size_t bits) {
  using Kind = Engine::Kind;
  if (!normals) {
    return std::make_unique<Index>(dim, metric, small, exact ? Kind::exact : Kind::learned,
                                   std::nullopt);
  }
  const CodeRows planes = CodeRows::quantized(dim, view(*normals));
  require_stored(
      planes.size() > 0 && planes.size() % kPanelWidth == 0 && bits <= HashTables::kMostBits,
      "hyperplanes");
  return std::make_unique<Index>(dim, metric, small, Kind::hashed, Hashing{planes, bits});
}

const Registration registration([](py::module_& module) {
  py::register_exception_translator([](std::exception_ptr thrown) {
    try {
      if (thrown) std::rethrow_exception(thrown);
    } catch (const UnknownId& error) {
      py::set_error(PyExc_KeyError, error.what());
    }
  });
  module.attr("MOST_NEIGHBORS") = kMostNeighbours;
  py::enum_<Metric>(module, "Distance")
      .value("l2", Metric::l2)
      .value("cosine", Metric::cosine)
      .value("ip", Metric::ip);
  py::class_<IdSet>(module, "IdSet")
      .def(py::init([](const Ids& ids) { return std::make_unique<IdSet>(view(ids)); }), "ids"_a)
      .def("ids", [](const IdSet& set) { return Ids(set.ids().size(), set.ids().data()); });

  py::class_<Index>(module, "Engine")
      .def(py::init(&create), "dim"_a, "metric"_a, "small"_a, "exact"_a, "normals"_a, "bits"_a)
      .def("size", [](const Index& index) { return index.engine.size(); })
      .def("search", search)
      .def("search_radius", search_radius, "queries"_a, "radius"_a, "recall"_a, "probes"_a,
           "first_found"_a, "allow"_a, "exclude"_a, "threads"_a)
      .def("add",
           [](Index& index, const Array<float>& vectors, const std::optional<Ids>& given,
              bool replace, py::handle learner, Threads threads) {
             const size_t count = index.rows_of(vectors);
             if (given && static_cast<size_t>(given->size()) != count) {
               throw std::invalid_argument("there are " + std::to_string(count) + " vectors but " +
                                           std::to_string(given->size()) + " ids");
             }
             auto ids = new_array_of<int64_t>(count);
             if (given) std::ranges::copy(view(*given), ids.mutable_data());
             index.change(learner, threads, [&, all = mutable_view(ids)](const LearningAids& aids) {
               index.engine.add(view(vectors), all, !given, replace, aids);
             });
             return ids;
           })
      .def("remove",
           [](Index& index, const Ids& ids, py::handle learner, Threads threads) {
             index.change(learner, threads,
                          [&](const LearningAids& aids) { index.engine.remove(view(ids), aids); });
           })
      .def("tune",
           [](Index& index, const Array<float>& queries, Threads threads) {
             if (index.rows_of(queries) == 0) throw std::invalid_argument("there are no queries");
             Release released;
             index.engine.tune(view(queries), requested(threads));
           })
      .def("ids",
           [](const Index& index) { return wrap(without_gil([&] { return index.engine.ids(); })); })
      .def("contains",
           [](const Index& index, int64_t id) {
             return without_gil([&] { return index.engine.contains(id); });
           })
      .def("get", [](const Index& index, const Ids& ids) { return get(index, ids, nullptr); })
      .def("get_present",
           [](const Index& index, const Ids& ids) {
             auto found = new_array_of<bool>(ids.size());
             return std::pair(get(index, ids, found.mutable_data()), found);
           })
      .def("distance",
           [](const Index& index, int64_t one, int64_t other) {
             return without_gil([&] { return index.engine.distance(one, other); });
           })
      .def("probes_for",
           [](const Index& index, size_t k, float recall) {
             const Release released;
             return index.engine.inspect(
                 [&](const State& state) { return probes_for(state, k, recall); });
           })
      .def("statistics",
           [](const Index& index) {
             Statistics found = without_gil([&] { return index.engine.inspect(statistics); });
             return py::dict("rows"_a = found.rows, "removed"_a = found.removed,
                             "bytes"_a = found.bytes, "sketch_bits"_a = found.sketch_bits,
                             "tables"_a = found.tables, "hash_bits"_a = found.hash_bits,
                             "sample_queries"_a = found.sample_queries,
                             "bucket_sizes"_a = wrap(std::move(found.bucket_sizes)));
           })
      .def("estimates",
           [](const Index& index, const Array<float>& query, size_t bucket) {
             if (index.rows_of(query) != 1) throw std::invalid_argument("give one query");
             const Release released;
             return index.engine.inspect(
                 [&](const State& state) { return estimates(state, query.data(), bucket); });
           })
      .def("save", &Index::save)
      .def("load", &Index::load);
});

}  // namespace
}  // namespace shortlist::bindings
