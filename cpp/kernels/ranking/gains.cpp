#include "kernels/ranking/gains.hpp"

#include <bit>
#include <optional>

#include "simd/vector.hpp"

namespace shortlist::rank {
namespace {

using Doubles = simd::Vector<double>;
constexpr size_t kWidth = Doubles::size;
constexpr int kUsualGrades = 4, kMostGrades = 10;

// The last vector is filled up with zeros.
[[gnu::always_inline]] inline void for_each_vector(std::span<const double> values, auto visit) {
  size_t at = 0;
  for (; at + kWidth < values.size(); at += kWidth) visit(simd::load(&values[at]));
  const auto inside = Doubles::batch_bool_type::from_mask((1 << (values.size() - at)) - 1);
  visit(xsimd::select(inside, simd::load(values.data() + at), Doubles(0)));
}

// Writes how many of the labels reach each grade from 1 to kGrades.
template <int kGrades>
void count_grades(std::span<const double> labels, size_t* counts) {
  size_t reached[kGrades]{};
  const auto tally = [&](Doubles some) {
#pragma GCC unroll 16
    for (int grade = 0; grade < kGrades; ++grade) {
      reached[grade] += std::popcount((some > Doubles(grade)).mask());
    }
  };
  for_each_vector(labels, tally);
  std::ranges::copy(reached, counts);
}

// The highest label, if all are small whole numbers.
std::optional<int> top_grade(std::span<const double> labels) {
  Doubles top(0), fraction(0);
  for_each_vector(labels, [&](Doubles some) {
    top = xsimd::max(top, some);
    fraction = xsimd::max(fraction, some - xsimd::floor(some));
  });
  if (xsimd::any((fraction > 0) | (top > kMostGrades))) return std::nullopt;
  return xsimd::reduce_max(top);
}

}  // namespace

template <simd::Level>
const double* gains_of(std::span<const double> labels, Gain gain, std::vector<double>& buffer) {
  if (gain == Gain::linear) return labels.data();
  double* const gains = room(buffer, labels.size());
  for (size_t at = 0; at < labels.size(); at += kWidth) {
    // A whole label goes straight into an exponent, from the low bits of this sum.
    constexpr double kShift = 0x1p52 + 1023;
    const Doubles some = simd::load(&labels[at]), shifted = some + kShift;
    const Doubles powers =
        xsimd::all(shifted - kShift == some)
            ? xsimd::bitwise_cast<double>(xsimd::bitwise_cast<uint64_t>(shifted) << 52)
            : xsimd::exp2(some);
    (powers - 1).store_unaligned(gains + at);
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
      size_t counts[kMostGrades];
      *top <= kUsualGrades ? count_grades<kUsualGrades>(own, counts)
                           : count_grades<kMostGrades>(own, counts);
      for (int grade = 0; grade < *top; ++grade) {
        const double step = gain == Gain::linear ? 1 : 1 << grade;
        ideal += step * discounts.sums[std::min(counts[grade], depth)];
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
