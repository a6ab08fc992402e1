#include "index/layout/hash_tables.hpp"

#include <vector>

#include "index/layout/partition.hpp"
#include "runtime/parallel.hpp"

namespace shortlist {
namespace {

constexpr size_t kFullBucket = 300, kFewestSplitOff = 24;

struct Hashed {
  uint64_t code;
  uint32_t number;
};

void hash_rows(Panel panel, Codes codes, Slots slots, std::span<Hashed> rows, size_t threads) {
  constexpr size_t kRows = 96;
  parallel_for(rows.size(), kRows, team_size(threads, rows.size() * (50 + codes.dim * 0.2)),
               [&](size_t begin, size_t end, size_t) {
                 const uint8_t* records[kRows];
                 float margins[kRows * kPanelWidth];
                 for (size_t i = begin; i < end; ++i) records[i - begin] = codes[slots[i]];
                 SHORTLIST_DISPATCH(project)(panel, 1, codes.dim, {records, end - begin}, margins);
                 for (size_t i = begin; i < end; ++i) {
                   const float* const own = margins + (i - begin) * kPanelWidth;
                   uint64_t code = 0;
                   for (size_t bit = kPanelWidth; bit-- > 0;) code = 2 * code + (own[bit] > 0);
                   rows[i] = {code, static_cast<uint32_t>(i)};
                 }
               });
}

}  // namespace

size_t HashTables::grow(Codes codes, Slots slots, size_t bits, uint32_t* placed, size_t threads) {
  const size_t tables = planes.size() / kPanelWidth, count = slots.count;

  Buffer<Hashed> rows(count);
  uint32_t buckets = 0;
  for (size_t table = 0; table < tables; ++table) {
    hash_rows(planes.panels.panel(table), codes, slots, {rows.data(), count}, threads);
    const auto branch = [&](auto& self, std::span<Hashed> part, size_t bit) -> uint32_t {
      for (; bit < bits && part.size() > kFullBucket; ++bit) {
        const size_t below =
            bring_forward(part, [bit](Hashed row) { return !(row.code >> bit & 1); });
        if (std::min(below, part.size() - below) < kFewestSplitOff) continue;
        poll_interrupt();
        const uint32_t number = nodes.size();
        nodes.extend(1);
        const Node node{
            static_cast<uint32_t>(table * kPanelWidth + bit),
            {self(self, part.first(below), bit + 1), self(self, part.subspan(below), bit + 1)}};
        nodes[number] = node;
        return number;
      }
      for (const Hashed& row : part) placed[row.number * tables + table] = buckets;
      return kBucket | buckets++;
    };
    const uint32_t root = branch(branch, {rows.data(), count}, 0);
    *roots.extend(1) = root;
  }
  return buckets;
}

void HashTables::save(Archive& archive) const {
  archive.arrays["table_planes"] = planes.normals.records;
  archive.arrays["table_roots"] = roots;
  archive.put_records<uint32_t>("table_nodes", nodes);
}

HashTables HashTables::load(const Archive& archive, CodeRows normals, size_t bucket_count) {
  HashTables tables;
  tables.roots = archive.get_exactly<uint32_t>("table_roots", normals.size() / kPanelWidth);
  tables.nodes = archive.get_records<uint32_t, Node>("table_nodes");
  tables.planes = Planes(std::move(normals));
  // If nothing is linked to twice, all that the roots reach is a forest.
  std::vector<bool> node_linked(tables.nodes.size()), bucket_linked(bucket_count);
  const auto check = [&](uint32_t link) {
    auto& linked = link & kBucket ? bucket_linked : node_linked;
    const size_t number = link & ~kBucket;
    require_stored(number < linked.size() && !linked[number], "hash table links");
    linked[number] = true;
  };
  for (const uint32_t root : tables.roots.view()) check(root);
  for (const Node& node : tables.nodes.view()) {
    require_stored(node.plane < tables.planes.size(), "hash table planes");
    for (const uint32_t link : node.links) check(link);
  }
  return tables;
}

}  // namespace shortlist
