// All that a search reads.
#pragma once

#include <optional>

#include "index/layout/router.hpp"
#include "index/search/efforts.hpp"
#include "index/store/directory.hpp"
#include "index/store/rows.hpp"
#include "index/tmp_knob.hpp"

namespace shortlist {

struct Layout {
  Router router;
  Buckets buckets;
  Efforts efforts;
  float spread;  // the usual squared distance from a row to its neighbours

  // How many buckets each row is in.
  size_t tables() const {
    return router.tables ? router.tables->size() : static_cast<size_t>(KNOB(TABLES, 2));
  }
};

struct Contents {
  Rows rows;
  Directory directory;
  std::optional<Layout> layout;  // absent in an exact index, and in one too small to gain by it

  uint32_t find(int64_t id) const { return directory.find(rows.ids(), id); }
};

}  // namespace shortlist
