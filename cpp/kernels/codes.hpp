// Rows quantised to one byte a coordinate, each with the figures that bound its error.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>

#include "runtime/prefetch.hpp"
#include "simd/level.hpp"

namespace shortlist {

// Beyond this, a sum of squares could overflow float32.
inline constexpr float kLargestValue = 1e15f;

constexpr size_t round_up(size_t value, size_t step) { return (value + step - 1) / step * step; }

// A record is a row's codes, padded with 128 to a multiple of 16 bytes, and then this.
struct CodeInfo {
  float scale;         // the record stands for scale x (code - 128)
  float square;        // the squared length of that
  float error;         // its distance from the true row
  float inverse_norm;  // what the row was multiplied by: 1 unless normalised, 0 for a zero row
};

// Kernels read codes in whole cache lines, so a record is long enough for that too.
constexpr size_t record_size(size_t dim) {
  return std::max(round_up(dim, 16) + sizeof(CodeInfo), round_up(dim, kCacheLine));
}

inline CodeInfo info_of(const uint8_t* record, size_t dim) {
  CodeInfo info;
  std::memcpy(&info, record + round_up(dim, 16), sizeof info);
  return info;
}

// Consecutive records.
struct Codes {
  const uint8_t* records;
  size_t dim;

  const uint8_t* operator[](size_t slot) const { return records + slot * record_size(dim); }
  const uint8_t* inverse_norm(size_t slot) const {
    return (*this)[slot] + round_up(dim, 16) + offsetof(CodeInfo, inverse_norm);
  }
  CodeInfo info(size_t slot) const { return info_of((*this)[slot], dim); }
};

// Writes the record of `row` - `origin` (which may be null). If `unit` is not null the row is first
// normalised into it, and a zero row gets one more unit of `square`, which puts it at cosine 0 from
// every other. Returns false, having written nothing, for a NaN or a value past kLargestValue.
template <simd::Level>
bool quantize(std::span<const float> row, const float* origin, float* unit, uint8_t* record);

// sum += weight x what the record stands for.
template <simd::Level>
void add_decoded(const uint8_t* record, float weight, std::span<float> sum);

// Writes the codes as signed weights, padded with zeros to a whole cache line. Returns their sum.
template <simd::Level>
int32_t to_weights(const uint8_t* record, size_t dim, int8_t* weights);

}  // namespace shortlist
