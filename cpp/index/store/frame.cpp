#include "index/store/frame.hpp"

#include <numeric>

namespace shortlist {
namespace {

constexpr float kMostEmphasis = 4;

double product(std::span<const float> one, const float* other) {
  return std::transform_reduce(one.begin(), one.end(), other, 0.0, std::plus(),
                               [](double a, double b) { return a * b; });
}

}  // namespace

Frame::Frame(std::span<const float> origin, float emphasis)
    : origin_(Buffer<float>::copy_of(origin)),
      emphasis_(emphasis),
      square_(product(origin, origin.data())) {}

float Frame::emphasis_for(std::span<const float> mean, float spread) {
  constexpr double kLeastWorthwhile = 0.4;
  const double offset = product(mean, mean.data()) / spread / spread;
  return spread > 0 && offset > kLeastWorthwhile ? std::min<double>(1 + offset, kMostEmphasis) : 1;
}

double Frame::along(const float* vector) const { return product(origin(), vector) / square_; }

const float* Frame::times(double factor, float* multiple) const {
  std::ranges::transform(origin(), multiple, [=](float value) { return factor * value; });
  return multiple;
}

void Frame::save(Archive& archive) const {
  archive.arrays["origin"] = origin_;
  if (emphasis_ != 1) archive.arrays["emphasis"] = Buffer<float>(1, emphasis_);
}

Frame Frame::load(const Archive& archive, size_t dim, bool may_emphasise) {
  const bool emphasised = archive.has("emphasis");
  const Frame frame(archive.borrow<float>("origin", dim).view(),
                    emphasised ? archive.borrow<float>("emphasis", 1)[0] : 1);
  require_stored(!emphasised || (may_emphasise && frame.emphasis_ > 1 &&
                                 frame.emphasis_ <= kMostEmphasis && frame.square_ > 0),
                 "emphasis");
  return frame;
}

}  // namespace shortlist
