#include "kernels/ranking/gains.hpp"

#include <bit>
#include <optional>

#include "simd/vector.hpp"

namespace shortlist::rank {
namespace {

using Doubles = simd::Vector<double>;
constexpr size_t kWidth = Doubles::size;
constexpr int kMostGrades = 10;

// How many values pass `test`, which is given a vector of them.
size_t count_passing(std::span<const double> values, auto test) {
  size_t count = 0, at = 0;
  for (; at + kWidth <= values.size(); at += kWidth) {
    count += std::popcount(test(simd::load(&values[at])).mask());
  }
  const uint64_t inside = (uint64_t{1} << (values.size() - at)) - 1;
  return count + std::popcount(test(simd::load(values.data() + at)).mask() & inside);
}

size_t count_at_least(std::span<const double> labels, double grade) {
  return count_passing(labels, [grade](Doubles some) { return some >= Doubles(grade); });
}

// The highest label, if all are small whole numbers.
std::optional<int> top_grade(std::span<const double> labels) {
  const auto is_unusual = [](Doubles some) {
    return (some != xsimd::floor(some)) | (some > Doubles(kMostGrades));
  };
  if (count_passing(labels, is_unusual) > 0) return std::nullopt;
  int top = 0;
  while (count_at_least(labels, top + 1) > 0) ++top;
  return top;
}

}  // namespace

template <simd::Level>
const double* gains_of(std::span<const double> labels, Gain gain, std::vector<double>& buffer) {
  if (gain == Gain::linear) return labels.data();
  double* const gains = room(buffer, labels.size());
  for (size_t at = 0; at < labels.size(); at += kWidth) {
    (xsimd::exp2(simd::load(&labels[at])) - 1).store_unaligned(gains + at);
  }
  return gains;
}

template <simd::Level kLevel>
void ideal_dcgs(Queries queries, const double* labels, const double* gains, Gain gain, size_t depth,
                const Discounts& discounts, OrderScratch& scratch, double* ideals) {
  const std::optional<int> top = top_grade({labels, queries.rows()});
  for (size_t query = 0; query < queries.count(); ++query) {
    const std::span own(labels + queries.start(query), queries.size(query));
    double ideal = 0;
    if (top) {
      // No sort: each step up in gain is earned by the leading rows that reach that grade.
      for (int grade = 1; grade <= *top; ++grade) {
        const double step = gain == Gain::linear ? 1 : 1 << (grade - 1);
        ideal += step * discounts.sums[std::min(count_at_least(own, grade), depth)];
      }
    } else {
      const uint32_t* const ranks = rank_rows<kLevel>(own, scratch);
      for (size_t row = 0; row < own.size(); ++row) {
        if (ranks[row] >= depth) continue;
        ideal += gains[queries.start(query) + row] * discounts.logarithmic[ranks[row]];
      }
    }
    ideals[query] = ideal;
  }
}

SHORTLIST_INSTANTIATE(gains_of);
SHORTLIST_INSTANTIATE(ideal_dcgs);

}  // namespace shortlist::rank
