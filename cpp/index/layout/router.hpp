// What decides which buckets a vector belongs in, or a query should look in. It is fixed when the
// index learns, and changes only when it learns again.
#pragma once

#include <optional>

#include "index/layout/buckets.hpp"
#include "index/layout/hash_tables.hpp"
#include "index/store/code_rows.hpp"

namespace shortlist {

// A centre's record is its bucket's mean, the anchor of its sketches, times `inverse_norm`: see
// `Stretch` in kmeans.hpp.
struct Anchor {
  float product;  // with the query
  float square;

  Anchor() = default;
  Anchor(CodeInfo centre, float centre_product) {
    const float shrink = 1 / centre.inverse_norm;
    product = centre_product * shrink;
    square = centre.square * shrink * shrink;
  }
};

// The centres themselves, indexed under a few groups as rows are under the centres.
struct CentreGroups {
  CodeRows centres;
  Buckets buckets;
};

struct Router {
  Planes planes;  // of the sketches
  CodeRows centres;
  // By inner product, a bucket ranks by the query's product with its centre times this.
  Buffer<float> reach;
  // Where candidate buckets come from. With neither, every centre is compared with the query.
  std::optional<CentreGroups> groups;
  std::optional<HashTables> tables;

  void save(Archive& archive) const;
  static Router load(const Archive& archive, size_t dim);
};

}  // namespace shortlist
