// Scores rows by a sum of small decision trees, a row in each lane.
//
// Every split of a tree is applied to every row. That is more comparisons than following one path,
// but none is a branch, and they are made a whole vector at a time.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "simd/level.hpp"

namespace shortlist::forest {

inline constexpr size_t kBlock = 64;  // rows

// A tree of n splits has the nodes 0 to 2n: first the splits, each before its children.
template <class T>
struct Split {
  uint32_t column;
  T threshold;  // a value of at most this goes left
  T left, right;
};

template <class T>
struct Trees {
  // Twice the feature that each column holds, plus 1 if a NaN is to go left.
  std::vector<uint32_t> columns;
  std::vector<uint32_t> sizes;  // each tree's number of splits
  std::vector<Split<T>> splits;
  std::vector<double> leaves;
};

// Scores at most kBlock `rows` of `width` values. `scratch` has kBlock values for each column.
template <class T>
using ScoreBlock = void(const Trees<T>& trees, const T* rows, size_t width,
                        std::span<double> scores, T* scratch);

template <simd::Level>
std::pair<ScoreBlock<float>*, ScoreBlock<double>*> scorers();

}  // namespace shortlist::forest
