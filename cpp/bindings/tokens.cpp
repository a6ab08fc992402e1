#include "bindings/common.hpp"
#include "tokens/cluster_paths.hpp"

namespace shortlist::bindings {
namespace {

Array<int64_t> paths_of(const Array<float>& vectors, size_t levels, size_t branches, uint64_t seed,
                        Threads threads) {
  if (vectors.ndim() != 2 || vectors.size() == 0 || vectors.shape(0) > INT32_MAX) {
    throw std::invalid_argument("vectors must be a matrix of 1 to 2**31 - 1 rows");
  }
  if (branches < 2 || branches > kMostBranches) throw std::invalid_argument("bad branch count");
  Array<int64_t> paths({static_cast<size_t>(vectors.shape(0)), levels});
  const size_t dim = vectors.shape(1);
  const auto written = mutable_view(paths);
  {
    Release released;
    cluster_paths(view(vectors), dim, {levels, branches}, seed, requested(threads), written);
  }
  return paths;
}

const Registration registration([](py::module_& module) {
  module.def("cluster_paths", paths_of, "vectors"_a, "levels"_a, "branches"_a, "seed"_a,
             "threads"_a);
});

}  // namespace
}  // namespace shortlist::bindings
