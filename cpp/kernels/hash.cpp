// Products are summed in float32, and go from registers straight to bits. In whatever order n
// terms are summed, the error is below about n 2^-24 |normal| |row|. The rare sum within that of
// zero is taken again in float64, so the two loops below, and all levels, agree on every bit.
#include "kernels/hash.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "simd/lanes.hpp"

namespace shortlist {
namespace {

using simd::Floats;
using simd::kLanes;

// A tile's sums fill most of the registers.
constexpr size_t kTileRows = 6;
constexpr size_t kUnpackedRows = 4;
// A long sum is taken in stretches, which bounds its error by the length of one.
constexpr size_t kStretch = 384;
constexpr size_t kPanelVectors = simd::kRegisters / 8;
constexpr size_t kPanelPlanes = kPanelVectors * kLanes;

constexpr size_t round_up(size_t count, size_t step) { return (count + step - 1) / step * step; }

// Twice the unit roundoff for each step of a sum: the margin covers the rounding of the lengths.
float relative_error(size_t steps) { return static_cast<float>(steps + 8) * 0x1p-23f; }

// The floor covers squares and products that underflow.
float length_from(float squares) { return std::sqrt(squares) + 1e-15f; }

Floats load_up_to(const float* from, size_t available) {
  return available >= kLanes ? simd::load(from) : simd::load_first(from, available);
}

// The most that the row's sum with a unit normal is wrong by. A row of zeros has exact sums, which
// a negative bound makes certain even when they are zero.
float error_of(const float* row, size_t dim, float relative) {
  Floats squares(0), bits(0);
  for (size_t at = 0; at < dim; at += kLanes) {
    const Floats part = load_up_to(row + at, dim - at);
    squares = xsimd::fma(part, part, squares);
    bits |= part;
  }
  return xsimd::all(bits == 0) ? -1 : relative * length_from(xsimd::reduce_add(squares));
}

// The address may lie past the array, where pointer arithmetic is not allowed.
void prefetch(const float* from, size_t ahead) {
  __builtin_prefetch(
      reinterpret_cast<const void*>(reinterpret_cast<uintptr_t>(from) + ahead * sizeof(float)));
}

// Consecutive rows that are hashed together.
struct Tile {
  const float* rows;
  size_t count;
  const float* errors;  // for each row, the most that a sum with a unit normal is wrong by
  uint8_t* codes;

  // The last row stands in for those that a short tile lacks.
  template <size_t kRows>
  std::array<const float*, kRows> pointers(size_t dim) const {
    std::array<const float*, kRows> all;
    for (size_t r = 0; r < kRows; ++r) all[r] = rows + std::min(r, count - 1) * dim;
    return all;
  }
};

// For one row, a bit for each plane of a panel.
struct Signs {
  uint64_t positive, certain;

  void add(size_t first, Floats sums, Floats errors) {
    positive |= (sums > 0.0f).mask() << first;
    certain |= (xsimd::abs(sums) > errors).mask() << first;
  }
};

class CodeWriter {
 public:
  explicit CodeWriter(const Hyperplanes& planes) : planes_(planes) {}

  bool all_finite() const { return finite_; }

  Floats bias(size_t first) const {
    return planes_.bias ? load_up_to(planes_.bias + first, planes_.count - first) : Floats(0);
  }

  // Writes the tile's bits for the `count` planes from `first` on.
  void write(const Tile& tile, size_t first, size_t count, const Signs* signs) {
    for (size_t r = 0; r < tile.count; ++r) {
      write_row(tile.rows + r * planes_.dim, first, count, signs[r],
                tile.codes + r * planes_.code_bytes());
    }
  }

 private:
  void write_row(const float* row, size_t first, size_t count, Signs signs, uint8_t* code) {
    const uint64_t present = ~uint64_t{0} >> (64 - count);
    uint64_t bits = signs.positive & signs.certain & present;
    if (const uint64_t doubtful = present & ~signs.certain) [[unlikely]] {
      bits |= settle(row, first, doubtful);
    }
    bits = (bits & 0x5555555555555555) << 1 | (bits >> 1 & 0x5555555555555555);
    bits = (bits & 0x3333333333333333) << 2 | (bits >> 2 & 0x3333333333333333);
    bits = (bits & 0x0F0F0F0F0F0F0F0F) << 4 | (bits >> 4 & 0x0F0F0F0F0F0F0F0F);
    if (count == kPanelPlanes) {
      std::memcpy(code + first / 8, &bits, kPanelPlanes / 8);
    } else {
      for (size_t bit = 0; bit < count; bit += 8) code[(first + bit) / 8] = bits >> bit;
    }
  }

  [[gnu::noinline]] uint64_t settle(const float* row, size_t first, uint64_t doubtful) {
    constexpr size_t kSums = 16;  // the same at every level
    const size_t dim = planes_.dim;
    uint64_t bits = 0;
    for (; doubtful; doubtful &= doubtful - 1) {
      const size_t bit = std::countr_zero(doubtful);
      const float* normal = planes_.normals + (first + bit) * dim;
      double sums[kSums]{}, total = 0;
      size_t at = 0;
      for (; at + kSums <= dim; at += kSums) {
#pragma GCC unroll 1
        for (size_t i = 0; i < kSums; ++i) sums[i] += double{row[at + i]} * normal[at + i];
      }
      for (; at < dim; ++at) total += double{row[at]} * normal[at];
      for (const double sum : sums) total += sum;
      finite_ &= std::isfinite(total);
      if (planes_.bias) total += planes_.bias[first + bit];
      finite_ &= !std::isnan(total);
      bits |= uint64_t{total > 0} << bit;
    }
    return bits;
  }

  const Hyperplanes& planes_;
  bool finite_ = true;
};

// Up to kRows rows against a panel's planes as the caller gave them: a lane for each dimension.
template <size_t kRows>
void hash_unpacked(const Hyperplanes& planes, size_t first, const Tile& tile, CodeWriter& writer) {
  constexpr size_t kTogether = kRows <= 2 ? 4 : kPanelVectors;
  const size_t dim = planes.dim, count = std::min(kPanelPlanes, planes.count - first);
  const auto rows = tile.pointers<kRows>(dim);
  Signs signs[kRows]{};
  for (size_t done = 0; done < count; done += kLanes) {
    Floats dots[kRows][kLanes], all_squares(0);
    for (size_t group = 0; group < kLanes; group += kTogether) {
      const float* normals[kTogether];
      Floats sums[kRows][kTogether], squares[kTogether];
      for (size_t i = 0; i < kTogether; ++i) {
        normals[i] = planes.normals + (first + std::min(done + group + i, count - 1)) * dim;
        squares[i] = Floats(0);
        for (size_t r = 0; r < kRows; ++r) sums[r][i] = Floats(0);
      }
      const auto accumulate = [&](size_t at, size_t available) __attribute__((always_inline)) {
        Floats parts[kRows];
        for (size_t r = 0; r < kRows; ++r) parts[r] = load_up_to(rows[r] + at, available);
#pragma GCC unroll 4
        for (size_t i = 0; i < kTogether; ++i) {
          prefetch(normals[i], kTogether * dim + at);
          const Floats normal = load_up_to(normals[i] + at, available);
          squares[i] = xsimd::fma(normal, normal, squares[i]);
          for (size_t r = 0; r < kRows; ++r) sums[r][i] = xsimd::fma(parts[r], normal, sums[r][i]);
        }
      };
      size_t at = 0;
      for (; at + kLanes <= dim; at += kLanes) accumulate(at, kLanes);
      if (at < dim) accumulate(at, dim - at);
#pragma GCC unroll 4
      for (size_t i = 0; i < kTogether; ++i) {
        all_squares += squares[i];
        for (size_t r = 0; r < kRows; ++r) dots[r][group + i] = sums[r][i];
      }
    }
    // The length of all these normals together bounds each one's.
    const float longest = length_from(xsimd::reduce_add(all_squares));
    const Floats bias = writer.bias(first + done);
    for (size_t r = 0; r < kRows; ++r) {
      signs[r].add(done, simd::sum_each(dots[r]) + bias, tile.errors[r] * longest);
    }
  }
  writer.write(tile, first, count, signs);
}

// Up to kTileRows rows against a packed panel of kVectors vectors: a lane for each plane.
template <size_t kVectors>
void hash_packed(const Hyperplanes& planes, size_t first, const Tile& tile, CodeWriter& writer) {
  const size_t dim = planes.dim, count = std::min(kPanelPlanes, planes.count - first);
  if constexpr (kVectors > 1) {
    if (count <= (kVectors - 1) * kLanes) {
      return hash_packed<kVectors - 1>(planes, first, tile, writer);
    }
  }
  const auto rows = tile.pointers<kTileRows>(dim);
  Floats totals[kTileRows][kVectors];
  const float* panel = planes.panels + first * round_up(dim, kLanes);
  size_t at = 0;
  do {
    Floats sums[kTileRows][kVectors];
    for (size_t r = 0; r < kTileRows; ++r) {
      for (size_t v = 0; v < kVectors; ++v) sums[r][v] = Floats(0);
    }
    for (const size_t end = std::min(dim, at + kStretch); at < end; ++at, panel += kPanelPlanes) {
      prefetch(tile.rows, (dim + at) * kTileRows);
      Floats normals[kVectors];
      for (size_t v = 0; v < kVectors; ++v) normals[v] = simd::load(panel + v * kLanes);
      for (size_t r = 0; r < kTileRows; ++r) {
        const Floats value(rows[r][at]);
        for (size_t v = 0; v < kVectors; ++v)
          sums[r][v] = xsimd::fma(value, normals[v], sums[r][v]);
      }
    }
#pragma GCC unroll 6
    for (size_t r = 0; r < kTileRows; ++r) {
#pragma GCC unroll 4
      for (size_t v = 0; v < kVectors; ++v) {
        totals[r][v] = at > kStretch ? totals[r][v] + sums[r][v] : sums[r][v];
      }
    }
  } while (at < dim);
  Signs signs[kTileRows]{};
#pragma GCC unroll 4
  for (size_t v = 0; v < kVectors; ++v) {
    const Floats bias = writer.bias(first + v * kLanes);
    const Floats lengths = simd::load(planes.lengths + first + v * kLanes);
#pragma GCC unroll 6
    for (size_t r = 0; r < kTileRows; ++r) {
      signs[r].add(v * kLanes, totals[r][v] + bias, lengths * tile.errors[r]);
    }
  }
  writer.write(tile, first, count, signs);
}

}  // namespace

template <simd::Level>
void pack_planes(Hyperplanes& planes, Scratch& memory) {
  const size_t dim = planes.dim, padded_dim = round_up(dim, kLanes);
  const size_t padded_count = round_up(planes.count, kPanelPlanes);
  float* const panels = memory.room_for<float>(padded_count * (padded_dim + 1));
  float* const lengths = panels + padded_count * padded_dim;
  for (size_t first = 0; first < planes.count; first += kLanes) {
    const size_t column = first % kPanelPlanes;
    float* const panel = panels + (first - column) * padded_dim + column;
    Floats squares(0);
    for (size_t at = 0; at < dim; at += kLanes) {
      Floats square[kLanes];
      for (size_t i = 0; i < kLanes; ++i) {
        const size_t plane = std::min(first + i, planes.count - 1);
        square[i] = load_up_to(planes.normals + plane * dim + at, dim - at);
      }
      simd::transpose(square);
      for (size_t i = 0; i < kLanes; ++i) {
        square[i].store_aligned(panel + (at + i) * kPanelPlanes);
        squares += square[i] * square[i];
      }
    }
    squares.store_aligned(lengths + first);
    std::transform(lengths + first, lengths + first + kLanes, lengths + first, length_from);
  }
  planes.panels = panels;
  planes.lengths = lengths;
}

template <simd::Level>
void rows_from_columns(const float* columns, size_t stride, size_t count, size_t dim, float* rows) {
  for (size_t next = 0; next < dim; next += kLanes) {
    const size_t at = std::min(next, dim - std::min(dim, kLanes));
    for (size_t first = 0; first < count; first += kLanes) {
      Floats square[kLanes];
      for (size_t i = 0; i < kLanes; ++i) {
        const float* const column = columns + std::min(at + i, dim - 1) * stride + first;
        prefetch(column, 2 * kLanes * stride);
        square[i] = load_up_to(column, count - first);
      }
      simd::transpose(square);
      for (size_t i = 0; i < std::min(kLanes, count - first); ++i) {
        square[i].store_unaligned(rows + (first + i) * dim + at);
      }
    }
  }
}

template <simd::Level>
bool hash_rows(const Hyperplanes& planes, const float* rows, size_t count, uint8_t* codes) {
  const size_t dim = planes.dim, step = planes.panels ? kTileRows : kUnpackedRows;
  const auto hash_tile = planes.panels ? hash_packed<kPanelVectors>
                         : count == 1  ? hash_unpacked<1>
                         : count == 2  ? hash_unpacked<2>
                                       : hash_unpacked<kUnpackedRows>;
  const float error =
      relative_error(planes.panels ? std::min(dim, kStretch) + dim / kStretch : dim / kLanes);
  CodeWriter writer(planes);
  for (size_t begin = 0; begin < count; begin += kHashBlockRows) {
    const size_t end = std::min(count, begin + kHashBlockRows);
    float row_errors[kHashBlockRows]{};
    for (size_t first = 0; first < planes.count; first += kPanelPlanes) {
      for (size_t row = begin; row < end; row += step) {
        const size_t together = std::min(step, end - row);
        const float* const tile = rows + row * dim;
        float* const errors = row_errors + (row - begin);
        uint8_t* const code = codes + row * planes.code_bytes();
        if (first == 0) {  // here, and not in a pass of its own, the rows have been prefetched
          for (size_t r = 0; r < together; ++r) errors[r] = error_of(tile + r * dim, dim, error);
        }
        hash_tile(planes, first, {tile, together, errors, code}, writer);
      }
    }
  }
  return writer.all_finite();
}

SHORTLIST_INSTANTIATE(pack_planes);
SHORTLIST_INSTANTIATE(rows_from_columns);
SHORTLIST_INSTANTIATE(hash_rows);

}  // namespace shortlist
