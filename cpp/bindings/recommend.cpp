#include <algorithm>

#include "bindings/arrays.hpp"
#include "kernels/factors/products.hpp"
#include "recommend/algebra.hpp"
#include "recommend/bpr.hpp"

namespace shortlist::bindings {
namespace {

using namespace factors;
using Floats = Array<float>;

void require(bool condition, const char* message) {
  if (!condition) throw std::invalid_argument(message);
}

bool all_below(std::span<const int32_t> values, size_t bound) {
  uint32_t largest = 0;
  for (const uint32_t value : values) largest = std::max(largest, value);
  return values.empty() || largest < bound;
}

// A Pattern that was checked once, and keeps its arrays alive.
struct CheckedPattern {
  CheckedPattern(Array<int64_t> starts, Array<int32_t> columns, size_t column_count)
      : starts(starts), columns(columns), column_count(column_count) {
    const auto offsets = view(starts);
    require(!offsets.empty() && offsets.front() == 0 && offsets.back() == columns.size() &&
                std::ranges::is_sorted(offsets) && all_below(view(columns), column_count),
            "the sparse matrix is malformed");
  }

  Pattern between(Factors rows, Factors others) const {
    const Pattern pattern{view(starts), view(columns)};
    require(
        rows.rows == pattern.rows() && others.rows == column_count && rows.width == others.width,
        "the factors do not match the sparse matrix");
    return pattern;
  }

  Array<int64_t> starts;
  Array<int32_t> columns;
  size_t column_count;
};

Factors input(const Floats& array) {
  require(array.ndim() == 2 && array.shape(1) > 0 && array.shape(1) % kPadding == 0,
          "factors must be padded");
  return {const_cast<float*>(array.data()), static_cast<size_t>(array.shape(0)),
          static_cast<size_t>(array.shape(1))};
}

Factors output(const Floats& array) {
  require(array.writeable(), "factors must be writeable");
  return input(array);
}

const float* sized(const Floats& array, size_t size) {
  require(static_cast<size_t>(array.size()) == size, "an array has the wrong length");
  return array.data();
}

size_t checked_candidates(size_t count) {
  require(count >= 1 && count <= kMostCandidates, "too few or too many candidates");
  return count;
}

size_t run_bpr_epoch(Floats users, Floats items, const CheckedPattern& users_of_item,
                     bool by_popularity, size_t candidates, float rate, float regularization,
                     uint64_t seed, size_t epoch, Threads threads) {
  const Factors left = output(users), right = output(items);
  const Pattern pattern = users_of_item.between(right, left);
  Release released;
  return bpr_epoch(left, right, pattern, {by_popularity, checked_candidates(candidates)},
                   {rate, regularization}, seed, epoch, requested(threads));
}

void run_bpr_triples(Floats users, Floats items, Array<int32_t> triples, float rate,
                     float regularization, uint64_t seed, size_t epoch) {
  const Factors left = output(users), right = output(items);
  const std::span all(reinterpret_cast<Triple*>(triples.mutable_data()), triples.size() / 3);
  Release released;
  require(left.width == right.width, "the factors differ in width");
  for (const Triple& triple : all) {
    require(all_below({&triple.user, 1}, left.rows) &&
                all_below(std::array{triple.better, triple.worse}, right.rows),
            "a triple is out of range");
  }
  bpr_triples_epoch(left, right, all, {rate, regularization}, seed, epoch);
}

void run_bpr_fold_in(Floats users, Floats items, const CheckedPattern& histories,
                     const std::optional<CheckedPattern>& pool, size_t candidates, Floats rates,
                     float regularization, uint64_t seed, Threads threads) {
  const Factors left = output(users), right = input(items);
  const Pattern pattern = histories.between(left, right);
  require(!pool || pool->column_count == right.rows, "the pool does not match the items");
  const auto drawn_from = pool ? view(pool->columns) : std::span<const int32_t>();
  Release released;
  bpr_fold_in(left, right, pattern, drawn_from, checked_candidates(candidates), view(rates),
              regularization, seed, requested(threads));
}

void run_solve(Floats solved, Floats fixed, const CheckedPattern& entries,
               std::optional<Floats> weights, Floats targets, std::optional<Floats> gram,
               Floats penalty, Floats penalty_per_entry, Floats mobility, size_t steps,
               Threads threads) {
  const Factors left = output(solved), right = input(fixed);
  const size_t count = entries.columns.size(), width = left.width;
  const LeastSquares problem{right,
                             entries.between(left, right),
                             weights ? sized(*weights, count) : nullptr,
                             sized(targets, count),
                             gram ? sized(*gram, width * width) : nullptr,
                             sized(penalty, width),
                             sized(penalty_per_entry, width),
                             sized(mobility, width),
                             std::max<size_t>(steps, 1)};
  Release released;
  solve(problem, left, requested(threads));
}

Floats run_sampled_product(const CheckedPattern& entries, Floats left, Floats right,
                           Threads threads) {
  const Pattern pattern = entries.between(input(left), input(right));
  Floats out(entries.columns.size());
  {
    Release released;
    multiply_at(pattern, input(left), input(right), out.mutable_data(), requested(threads));
  }
  return out;
}

// Vectors at any stride, and the numbers of those wanted. Number -1 stands for `stranger`.
class Picked {
 public:
  Picked(const py::array_t<float>& vectors, const Array<int32_t>& numbers, const Floats& stranger)
      : numbers_(view(numbers)), first_(vectors.data()), stranger_(stranger.data()) {
    require(vectors.ndim() == 2 && vectors.shape(1) == stranger.size() &&
                (stranger.size() == 1 || vectors.strides(1) == sizeof(float)),
            "the vectors' values must be consecutive, and as many as the stranger's");
    stride_ = vectors.strides(0) / py::ssize_t{sizeof(float)};
    const auto in_range = [rows = vectors.shape(0)](int32_t row) {
      return row >= -1 && row < rows;
    };
    require(std::ranges::all_of(numbers_, in_range), "a row is out of range");
  }

  const float* operator[](size_t i) const {
    return numbers_[i] < 0 ? stranger_ : first_ + numbers_[i] * stride_;
  }

 private:
  std::span<const int32_t> numbers_;
  const float *first_, *stranger_;
  py::ssize_t stride_;
};

Floats run_pair_products(const py::array_t<float>& left, const Array<int32_t>& rows,
                         const Floats& left_stranger, const py::array_t<float>& right,
                         const Array<int32_t>& columns, const Floats& right_stranger) {
  constexpr size_t kAhead = 8;
  const size_t count = rows.size(), length = left_stranger.size();
  require(columns.size() == rows.size() && right_stranger.size() == left_stranger.size(),
          "the two sides differ in shape");
  const Picked a(left, rows, left_stranger), b(right, columns, right_stranger);
  Floats products = new_array<float>(rows.shape(), rows.ndim());
  float* const out = products.mutable_data();
  const auto multiply = SHORTLIST_DISPATCH(inner_product);
  Release released;
  for (size_t i = 0; i < count; ++i) {
    for (size_t at = 0; i + kAhead < count && at < length; at += kPadding) {
      __builtin_prefetch(a[i + kAhead] + at), __builtin_prefetch(b[i + kAhead] + at);
    }
    out[i] = multiply(a[i], b[i], length);
  }
  return products;
}

void run_normalize(Floats rows) {
  require(rows.ndim() == 2, "rows must be 2-D");
  const auto values = mutable_view(rows);
  Release released;
  SHORTLIST_DISPATCH(normalize_rows)(values, rows.shape(1));
}

void run_add_product(Floats out, const CheckedPattern& entries, Floats values, Floats dense,
                     Threads threads) {
  const Factors left = output(out), right = input(dense);
  const Pattern pattern = entries.between(left, right);
  const float* scales = sized(values, pattern.columns.size());
  Release released;
  add_product(pattern, scales, right, left, requested(threads));
}

void run_gram(Floats out, Floats matrix, Threads threads) {
  const Factors square = output(out), rows = input(matrix);
  require(square.rows == rows.width && square.width == rows.width, "the output must be square");
  Release released;
  gram(rows, square, requested(threads));
}

// Arrays that are written to are `noconvert`: a converted copy would swallow the result.
const Registration registration([](py::module_& module) {
  module.attr("FACTOR_PADDING") = kPadding;
  module.attr("MOST_CANDIDATES") = kMostCandidates;
  py::class_<CheckedPattern>(module, "Pattern")
      .def(py::init<Array<int64_t>, Array<int32_t>, size_t>(), "starts"_a, "columns"_a,
           "column_count"_a)
      .def("__reduce__", [](const CheckedPattern& self) {
        return py::make_tuple(py::type::of<CheckedPattern>(),
                              py::make_tuple(self.starts, self.columns, self.column_count));
      });
  module.def("bpr_epoch", run_bpr_epoch, "users"_a.noconvert(), "items"_a.noconvert(),
             "users_of_item"_a, "by_popularity"_a, "candidates"_a, "rate"_a, "regularization"_a,
             "seed"_a, "epoch"_a, "threads"_a);
  module.def("bpr_triples_epoch", run_bpr_triples, "users"_a.noconvert(), "items"_a.noconvert(),
             "triples"_a.noconvert(), "rate"_a, "regularization"_a, "seed"_a, "epoch"_a);
  module.def("bpr_fold_in", run_bpr_fold_in, "users"_a.noconvert(), "items"_a, "histories"_a,
             "pool"_a, "candidates"_a, "rates"_a, "regularization"_a, "seed"_a, "threads"_a);
  module.def("solve_factors", run_solve, "solved"_a.noconvert(), "fixed"_a, "pattern"_a,
             "weights"_a, "targets"_a, "gram"_a, "penalty"_a, "penalty_per_entry"_a, "mobility"_a,
             "steps"_a, "threads"_a);
  module.def("sampled_product", run_sampled_product, "pattern"_a, "left"_a, "right"_a, "threads"_a);
  module.def("add_sparse_product", run_add_product, "out"_a.noconvert(), "pattern"_a, "values"_a,
             "dense"_a, "threads"_a);
  module.def("pair_products", run_pair_products);
  module.def("normalize_rows", run_normalize, "rows"_a.noconvert());
  module.def("factor_gram", run_gram, "out"_a.noconvert(), "matrix"_a, "threads"_a);
});

}  // namespace
}  // namespace shortlist::bindings
