// The coordinates that rows and queries are coded in.
//
// Rows are taken from an origin near their mean, which makes their codes finer. By inner product,
// where rows lie far out in one direction, a query like them ranks them mostly by how far out each
// is. So that direction is lengthened in the rows, for the buckets to follow it, and shortened as
// much in the queries, which leaves every product as it was.
#pragma once

#include <cmath>

#include "index/store/archive.hpp"

namespace shortlist {

class Frame {
 public:
  explicit Frame(size_t dim) : origin_(dim, 0) {}
  Frame(std::span<const float> origin, float emphasis);

  // For rows with this mean, at about this distance from it. It is 1 unless much is to be gained.
  static float emphasis_for(std::span<const float> mean, float spread);

  std::span<const float> origin() const { return origin_.view(); }
  float emphasis() const { return emphasis_; }

  // What to subtract from a row, or from a query by inner product. It may be put in `spare`.
  const float* shift_of_row(const float* row, float* spare) const {
    return emphasis_ == 1 ? origin_.data() : times(1 - (emphasis_ - 1) * (along(row) - 1), spare);
  }
  const float* shift_of_query(const float* query, float* spare) const {
    return emphasis_ == 1 ? nullptr : times((1 - 1.0 / emphasis_) * along(query), spare);
  }

  // 1 - |cosine| between the origin and a query whose coded square is `square`; 0 with no emphasis.
  float angle_to(const float* query, float square) const {
    return emphasis_ == 1 ? 0
                          : 1 - std::abs(along(query)) / emphasis_ * std::sqrt(square_ / square);
  }

  void save(Archive& archive) const;
  static Frame load(const Archive& archive, size_t dim, bool may_emphasise);

 private:
  // In multiples of the origin.
  double along(const float* vector) const;
  const float* times(double factor, float* multiple) const;

  Buffer<float> origin_;
  float emphasis_ = 1;
  double square_ = 0;
};

}  // namespace shortlist
