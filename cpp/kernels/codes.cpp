#include "kernels/codes.hpp"

#include <algorithm>
#include <cmath>

#include "kernels/loops.hpp"
#include "simd/bytes.hpp"

namespace shortlist {
namespace {

using simd::Floats;
using simd::kLanes;

// The reciprocal of anything smaller could overflow.
constexpr float kSmallestLength = 1e-35f;

bool within_limits(std::span<const float> row) {
  Floats::batch_bool_type fine(true);
  for_each_vector(row.size(), [&](size_t at, auto load) {
    fine = fine & (xsimd::abs(load(row.data() + at)) <= kLargestValue);
  });
  return xsimd::all(fine);
}

float normalize(std::span<const float> row, float* unit) {
  Floats squares(0);
  for_each_vector(row.size(), [&](size_t at, auto load) {
    const Floats values = load(row.data() + at);
    squares = xsimd::fma(values, values, squares);
  });
  double square = xsimd::reduce_add(squares);
  if (square < kSmallestExactSquare) {
    square = 0;
    for (const double value : row) square += value * value;
  }
  const double norm = std::sqrt(square);
  const float inverse = norm < kSmallestLength ? 0 : 1 / norm;
  for (size_t i = 0; i < row.size(); ++i) unit[i] = row[i] * inverse;
  return inverse;
}

}  // namespace

template <simd::Level>
bool quantize(std::span<const float> row, const float* origin, float* unit, uint8_t* record) {
  if (!within_limits(row)) return false;
  const size_t dim = row.size();
  const float inverse_norm = unit ? normalize(row, unit) : 1;
  const float* const values = unit ? unit : row.data();
  const auto centred = [&](size_t at, auto load) {
    return origin ? load(values + at) - load(origin + at) : load(values + at);
  };

  Floats peaks(0);
  for_each_vector(
      dim, [&](size_t at, auto load) { peaks = xsimd::max(peaks, xsimd::abs(centred(at, load))); });
  const float scale = std::max(xsimd::reduce_max(peaks), kSmallestLength) / 127;

  std::memset(record + record_size(dim) - kCacheLine, 128, kCacheLine);
  Floats squares(0), errors(0);
  for_each_vector(dim, [&, per_step = 1 / scale](size_t at, auto load) {
    const Floats steps = centred(at, load) * per_step;
    const simd::Ints codes = xsimd::nearbyint_as_int(steps);
    simd::store_narrowed(record + at, codes + 128);
    const Floats rounded = xsimd::to_float(codes), error = steps - rounded;
    squares = xsimd::fma(rounded, rounded, squares);
    errors = xsimd::fma(error, error, errors);
  });
  const CodeInfo info{scale, xsimd::reduce_add(squares) * scale * scale + (inverse_norm == 0),
                      std::sqrt(xsimd::reduce_add(errors)) * scale, inverse_norm};
  std::memcpy(record + round_up(dim, 16), &info, sizeof info);
  return true;
}

template <simd::Level>
void add_decoded(const uint8_t* __restrict record, float weight, std::span<float> sum) {
  const float step = weight * info_of(record, sum.size()).scale;
  for (size_t i = 0; i < sum.size(); ++i) sum[i] += step * (record[i] - 128);
}

template <simd::Level>
int32_t to_weights(const uint8_t* record, size_t dim, int8_t* weights) {
  using simd::Bytes;
  const size_t padded = round_up(dim, kCacheLine);
  const Bytes places = simd::load(simd::kCounting<uint8_t>.data());
  simd::Ints sums(0);
  for (size_t at = 0; at < padded; at += Bytes::size) {
    const uint8_t left = std::min(dim - std::min(at, dim), Bytes::size);
    const Bytes values = xsimd::select(places < left, simd::load(record + at) ^ 0x80, Bytes(0));
    values.store_unaligned(reinterpret_cast<uint8_t*>(weights + at));
    sums = simd::dot_accumulate(sums, Bytes(129 - simd::kDotExcess), values);
  }
  return xsimd::reduce_add(sums);
}

SHORTLIST_INSTANTIATE(quantize);
SHORTLIST_INSTANTIATE(add_decoded);
SHORTLIST_INSTANTIATE(to_weights);

}  // namespace shortlist
