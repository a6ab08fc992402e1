#include "index/search/contents.hpp"

#include <numeric>

namespace shortlist {

void Layout::save(Archive& archive) const {
  router.save(archive);
  buckets.save(archive, "bucket");
  efforts.save(archive);
  archive.arrays["bucket_gains"] = Buffer<uint32_t>::copy_of(gains);
  archive.arrays["scales"] = Buffer<float>::copy_of(std::array{spread, learned_size});
}

Layout Layout::load(const Archive& archive, size_t dim, size_t rows) {
  Layout layout;
  layout.router = Router::load(archive, dim);
  const size_t count = layout.router.centres.size();
  layout.buckets = Buckets::load(archive, "bucket", layout.router.planes.size(), count, rows);
  layout.efforts = Efforts::load(archive);
  const auto gains = archive.get_exactly<uint32_t>("bucket_gains", count);
  layout.gains.assign(gains.data(), gains.data() + count);
  layout.total_gain = std::accumulate(layout.gains.begin(), layout.gains.end(), size_t{0});
  const auto scales = archive.get_exactly<float>("scales", 2);
  layout.spread = scales[0], layout.learned_size = scales[1];
  return layout;
}

}  // namespace shortlist
