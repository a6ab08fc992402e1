// Bounds on how far rows are from a query, from the byte codes of both.
//
// The bounds are on a row's cost: its squared distance, or -2 x its inner product. With e the sum
// of the two quantisation errors, the triangle inequality puts a distance within e of the codes'
// distance. Cauchy-Schwarz puts an inner product within |q| e_x + e_q |x| of the codes' product.
#pragma once

#include <span>

#include "kernels/codes.hpp"
#include "kernels/panel.hpp"

namespace shortlist {

struct CodedQuery {
  const int8_t* weights;  // from to_weights
  int32_t weight_sum;
  CodeInfo info;
  bool inner_product;
  // 1 gives proven bounds. An error that points any way is about 1 / sqrt(dim) of the proven one.
  float caution;
};

// Some rows: those listed, or without a list those from `first` on.
struct Slots {
  const uint32_t* list;
  size_t first, count;

  static Slots of(std::span<const uint32_t> listed) { return {listed.data(), 0, listed.size()}; }
  uint32_t operator[](size_t i) const { return list ? list[first + i] : first + i; }
  Slots part(size_t from, size_t most) const {
    return {list, first + from, count - from < most ? count - from : most};
  }
};

// Kernels write whole vectors: an output needs this many values past its end.
inline constexpr size_t kSpareLanes = 16;

struct Bounds {
  float* lower;
  float* upper;
  uint32_t* slots;
};

// The inner product and the cost of the query's codes with each row's.
template <simd::Level>
void code_products(const CodedQuery& query, Codes codes, Slots rows, float* products, float* costs);

// Lists the rows whose cost may be at most `limit`, and counts them.
template <simd::Level>
size_t bound_costs(const CodedQuery& query, Codes codes, Slots rows, float limit, Bounds out);

// Queries side by side in one panel, each with the highest cost that it still has a use for.
struct QueryPanel {
  Panel panel;
  const float *squares, *errors, *limits;
  bool inner_product;
};

// Sets bit j of wanted[i] unless row i is proven to cost query j more than its limit.
template <simd::Level>
void screen_rows(const QueryPanel& queries, Codes codes, Slots rows, uint64_t* wanted);

}  // namespace shortlist
