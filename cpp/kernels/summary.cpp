#include "kernels/summary.hpp"

#include <algorithm>
#include <cmath>

#include "simd/vector.hpp"

namespace shortlist {
namespace {

template <class T>
std::pair<double, double> extremes_of(const Scores& scores) {
  using Values = simd::Vector<T>;
  constexpr size_t kWidth = Values::size;
  const T* values = static_cast<const T*>(scores.data);
  T few[2 * kWidth];
  const size_t size = std::max(scores.size, std::size(few));
  if (scores.size < size) {
    std::fill(std::copy_n(values, scores.size, few), std::end(few), values[0]);
    values = few;
  }
  Values low(values[0]), high = low;
  typename Values::batch_bool_type has_nan(false);
  for (size_t at = 0; at < size; at += 2 * kWidth) {
    const T* const from = values + std::min(at, size - 2 * kWidth);
    const Values one = simd::load(from), other = simd::load(from + kWidth);
    low = xsimd::min(low, xsimd::min(one, other));
    high = xsimd::max(high, xsimd::max(one, other));
    if constexpr (std::is_floating_point_v<T>) has_nan |= xsimd::isnan(one) | xsimd::isnan(other);
  }
  if (xsimd::any(has_nan)) return {NAN, NAN};
  return {xsimd::reduce_min(low), xsimd::reduce_max(high)};
}

}  // namespace

template <simd::Level>
std::pair<double, double> extremes(const Scores& values) {
  if (values.kind == Scores::Kind::real) {
    return values.width == 4 ? extremes_of<float>(values) : extremes_of<double>(values);
  }
  return values.width == 4 ? extremes_of<int32_t>(values) : extremes_of<int64_t>(values);
}

template <simd::Level>
std::pair<double, double> power_sums(std::span<const double> values, double origin) {
  using Doubles = simd::Vector<double>;
  Doubles second(0), third(0);
  const auto add = [&](const double* from) {
    const Doubles distance = simd::load(from) - origin, square = distance * distance;
    second += square;
    third += square * distance;
  };
  size_t at = 0;
  for (; at + Doubles::size <= values.size(); at += Doubles::size) add(&values[at]);
  double rest[Doubles::size];
  std::fill(std::copy(values.begin() + at, values.end(), rest), std::end(rest), origin);
  add(rest);
  return {xsimd::reduce_add(second), xsimd::reduce_add(third)};
}

SHORTLIST_INSTANTIATE(extremes);
SHORTLIST_INSTANTIATE(power_sums);

}  // namespace shortlist
