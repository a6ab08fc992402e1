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

// Huffman's merges of `items`, whose `weights` rise. Parents are made in order of weight too, so
// the lightest node is always at the head of one of two queues.
Array<int64_t> huffman_merges(const Array<double>& weights, const Array<int64_t>& items) {
  const size_t count = weights.size();
  if (count == 0 || items.size() != weights.size()) throw std::invalid_argument("bad weights");
  Array<int64_t> tree({count - 1, size_t{2}});
  const auto leaves = view(weights);
  std::vector<double> parents(count - 1);
  for (size_t taken = 0, leaf = 0; int64_t& child : mutable_view(tree)) {
    const size_t made = taken / 2, parent = taken++ - leaf;
    const bool is_leaf = leaf < count && (parent == made || leaves[leaf] <= parents[parent]);
    parents[made] += is_leaf ? leaves[leaf] : parents[parent];
    child = is_leaf ? items.data()[leaf++] : count + parent;
  }
  return tree;
}

const Registration registration([](py::module_& module) {
  module.def("huffman_merges", huffman_merges);
  module.def("cluster_paths", paths_of, "vectors"_a, "levels"_a, "branches"_a, "seed"_a,
             "threads"_a);
});

}  // namespace
}  // namespace shortlist::bindings
