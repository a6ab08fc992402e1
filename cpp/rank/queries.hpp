// Rows grouped into queries, and the threaded loop over them that every ranking job uses.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <type_traits>
#include <vector>

#include "runtime/parallel.hpp"

namespace shortlist::rank {

// The ranking kernels read whole vectors, so this many values past their input must be readable.
inline constexpr size_t kPadding = 16;

// Scratch space for `count` values and their padding. It only ever grows.
template <class T>
T* room(std::vector<T>& buffer, size_t count) {
  if (buffer.size() < count + kPadding) buffer.resize(count + kPadding);
  return buffer.data();
}

// Consecutive queries: query q holds the rows from offsets[q] up to offsets[q + 1].
struct Queries {
  std::span<const int64_t> offsets;

  size_t count() const { return offsets.size() - 1; }
  size_t rows() const { return offsets.back() - offsets.front(); }
  size_t first_row() const { return offsets.front(); }
  size_t start(size_t query) const { return offsets[query] - offsets.front(); }
  size_t size(size_t query) const { return offsets[query + 1] - offsets[query]; }
  Queries slice(size_t begin, size_t end) const {
    return {offsets.subspan(begin, end - begin + 1)};
  }

  size_t longest() const {
    size_t most = 0;
    for (size_t query = 0; query < count(); ++query) most = std::max(most, size(query));
    return most;
  }
};

// A number for each row, in the caller's type. Converting a slice at a time keeps the work in
// cache.
class Column {
 public:
  template <class T>
  explicit Column(std::span<const T> values)
      : data_(values.data()),
        size_(values.size()),
        is_double_(std::is_same_v<T, double>),
        convert_([](const void* data, size_t first, size_t count, double* to) {
          std::copy_n(static_cast<const T*>(data) + first, count, to);
        }) {}

  size_t size() const { return size_; }

  // The values of the queries' rows, padded.
  const double* read(Queries queries, std::vector<double>& buffer) const {
    if (is_double_ && queries.first_row() + queries.rows() + kPadding <= size_) {
      return static_cast<const double*>(data_) + queries.first_row();
    }
    convert_(data_, queries.first_row(), queries.rows(), room(buffer, queries.rows()));
    return buffer.data();
  }

 private:
  const void* data_;
  size_t size_;
  bool is_double_;
  void (*convert_)(const void*, size_t, size_t, double*);
};

// Calls task(slice, number of its first query, scratch) on slices of a few thousand rows.
template <class Scratch, class Task>
void for_each_slice(Queries queries, size_t threads, double nanoseconds_per_row, const Task& task) {
  constexpr double kNanosecondsPerSlice = 60e3;
  const double nanoseconds = (queries.rows() + queries.count()) * nanoseconds_per_row;
  const auto grain =
      static_cast<size_t>(queries.count() * kNanosecondsPerSlice / (nanoseconds + 1));
  std::vector<Scratch> scratch(team_size(threads, nanoseconds));
  parallel_for(queries.count(), grain, scratch.size(),
               [&](size_t begin, size_t end, size_t worker) {
                 task(queries.slice(begin, end), begin, scratch[worker]);
               });
}

}  // namespace shortlist::rank
