#include "index/inspection.hpp"

#include "index/layout/probe_queue.hpp"

namespace shortlist {

Statistics statistics(const State& state) {
  const auto& [rows, directory, layout, tree, copies] = state.contents;
  Statistics result{};
  result.rows = directory.live();
  result.removed = directory.removed_count();
  result.bytes = rows.bytes() + directory.bytes() + copies.bytes() + state.sample_queries.bytes();
  result.bytes += tree ? tree->bytes() : 0;
  result.sample_queries = state.sample_queries.size() / rows.dim();
  if (!layout) return result;
  const Router& router = layout->router;
  result.bytes += layout->buckets.bytes() + router.centres.records.bytes() +
                  2 * router.planes.normals.records.bytes();
  result.sketch_bits = router.planes.size();
  result.tables = layout->tables();
  for (size_t bucket = 0; bucket < layout->buckets.count(); ++bucket) {
    result.bucket_sizes.push_back(layout->buckets.size(bucket));
  }
  if (router.tables) {
    for (const HashTables::Node& node : router.tables->nodes.view()) {
      result.hash_bits = std::max(result.hash_bits, node.plane % kPanelWidth + 1);
    }
  }
  return result;
}

float probes_for(const State& state, size_t k, float recall) {
  const auto& layout = state.contents.layout;
  const auto effort = layout ? layout->efforts.for_recall(k, recall) : Effort{};
  return effort ? effort->probes : kMostRows;
}

std::vector<std::pair<int64_t, float>> estimates(const State& state, const float* values,
                                                 size_t bucket) {
  const auto& [rows, directory, layout, tree, copies] = state.contents;
  if (!layout || bucket >= layout->buckets.count()) throw std::out_of_range("no such bucket");
  Query query;
  query.set(rows, values, 0);
  query.hash(layout->router.planes);
  const Codes centres = layout->router.centres.view();
  float product[kSpareLanes], unused[kSpareLanes];
  SHORTLIST_DISPATCH(code_products)(query.coded, centres, {nullptr, bucket, 1}, product, unused);
  Scanner scanner;
  scanner.add(layout->buckets, bucket, query.run_for(Anchor(centres.info(bucket), product[0]), 0));
  Pool pool;
  scanner.scan_into(pool, query, layout->buckets, kInfinity);
  std::vector<std::pair<int64_t, float>> found;
  for (size_t i = 0; i < pool.size(); ++i) {
    found.emplace_back(rows.ids()[layout->buckets.slots()[pool.items[i]]], pool.costs[i]);
  }
  return found;
}

}  // namespace shortlist
