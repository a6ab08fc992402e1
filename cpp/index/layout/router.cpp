#include "index/layout/router.hpp"

namespace shortlist {

void Router::save(Archive& archive) const {
  archive.arrays["sketch_planes"] = planes.normals.records;
  archive.arrays["centres"] = centres.records;
  archive.arrays["reach"] = reach;
  if (groups) {
    archive.arrays["group_centres"] = groups->centres.records;
    groups->buckets.save(archive, "group");
  }
  if (tables) tables->save(archive);
}

Router Router::load(const Archive& archive, size_t dim) {
  const auto records = [&](const char* name, size_t step) {
    const CodeRows rows(dim, archive.get<uint8_t>(name, step * record_size(dim)));
    require_stored(rows.size() > 0 && rows.size() <= INT32_MAX, name);
    return rows;
  };
  Router router;
  router.planes = Planes(records("sketch_planes", kSketchBitsStep));
  require_stored(router.planes.size() <= kMostSketchBits, "sketch_planes");
  router.centres = records("centres", 1);
  const size_t count = router.centres.size();
  router.reach = archive.get_exactly<float>("reach", count);
  if (archive.has("group_centres")) {
    const CodeRows centres = records("group_centres", 1);
    router.groups = {centres,
                     Buckets::load(archive, "group", router.planes.size(), centres.size(), count)};
    router.groups->buckets.own_memory();  // they never change, and would keep the file open
  }
  if (archive.has("table_roots")) {
    router.tables = HashTables::load(archive, records("table_planes", kPanelWidth), count);
  }
  return router;
}

}  // namespace shortlist
