#include "kernels/bounds.hpp"

#include <bit>
#include <utility>

#include "kernels/loops.hpp"
#include "kernels/panel_tile.hpp"

namespace shortlist {
namespace {

using simd::Floats;
using simd::Ints;
using simd::kLanes;

struct Lengths {
  Floats square, error;
};

// How far a true cost can lie from the codes' `cost`. The last terms cover float32 rounding, here
// and in exact_distances, and underflow.
[[gnu::always_inline]] inline Floats margin(bool inner_product, Floats cost, Lengths query,
                                            Lengths row, float caution) {
  constexpr float kRounding = 2e-5f, kUnderflow = 1e-35f;
  if (inner_product) {
    const Floats query_length = xsimd::sqrt(query.square + kUnderflow) + query.error;
    const Floats row_length = xsimd::sqrt(row.square + kUnderflow);
    return (query_length * row.error + row_length * query.error) * (2 * caution) +
           query_length * row_length * (2 * kRounding) + kUnderflow;
  }
  const Floats error = query.error + row.error;
  const Floats distance = xsimd::sqrt(xsimd::max(cost, Floats(0)));
  return (distance * (2 * caution) + error) * error + (query.square + row.square) * kRounding +
         kUnderflow;
}

struct RowProducts {
  Floats products, costs;
  Lengths lengths;
};

// The scales and the lengths of kLanes records.
[[gnu::always_inline]] inline std::pair<Floats, Lengths> side_by_side(const CodeInfo* infos) {
  const auto even = simd::alternate_lanes<false>, odd = simd::alternate_lanes<true>;
  Floats parts[4];
  std::memcpy(static_cast<void*>(parts), infos, sizeof parts);
  const Floats first = even(parts[0], parts[1]), second = even(parts[2], parts[3]);
  return {even(first, second),
          {even(odd(parts[0], parts[1]), odd(parts[2], parts[3])), odd(first, second)}};
}

// Calls `take(i, products)` for rows i to i + kLanes. Lanes past the last row hold leftovers.
template <class Take>
[[gnu::always_inline]] inline void multiply_rows(const CodedQuery query, const Codes codes,
                                                 const Slots rows, Take take) {
  // Sums are gathered for many rows before any is read back, so that the stores have landed.
  constexpr size_t kBatch = 64;
  constexpr size_t kTogether = 4;  // rows, which share each load of the weights
  const size_t bytes = record_size(codes.dim);
  const auto* const weights = reinterpret_cast<const uint8_t*>(query.weights);
  Ints sums[kBatch / kTogether];
  alignas(Floats) CodeInfo infos[kBatch];
  const auto multiply = [&](size_t i, auto address, auto streaming, size_t dim) {
    const uint8_t* records[kTogether];
    Ints partial[kTogether];
    for (size_t row = 0; row < kTogether; ++row) records[row] = address(row), partial[row] = 0;
    size_t at = 0;
    do {
#pragma GCC unroll 4
      for (size_t part = 0; part < kCacheLine; part += simd::Bytes::size) {
        const simd::Bytes column = simd::load(weights + at + part);
#pragma GCC unroll 4
        for (size_t row = 0; row < kTogether; ++row) {
          if (streaming && part == 0) prefetch(records[row] + at + 2 * kPrefetchBytes);
          partial[row] =
              simd::dot_accumulate(partial[row], simd::load(records[row] + at + part), column);
        }
      }
    } while ((at += kCacheLine) < dim);
#pragma GCC unroll 4
    for (size_t row = 0; row < kTogether; ++row) infos[i + row] = info_of(records[row], codes.dim);
    sums[i / kTogether] = simd::add_runs<kTogether>(partial);
  };

  const auto record = [&](size_t i) { return codes.records + rows[i] * bytes; };
  // A list that holds most of a range is read as a range is. Its order is only guessed at.
  const bool dense =
      !rows.list || (rows.count > kBatch && rows[rows.count - 1] - rows[0] < 2 * rows.count);
  RowScout scout(dense ? 0 : rows.count, bytes, record);
  for (size_t first = 0; first < rows.count; first += kBatch) {
    const size_t count = std::min(kBatch, rows.count - first);
    size_t done = 0;
    const auto stream = [&](size_t bytes, size_t dim) {
      const uint8_t* run = record(first);
      for (; done + kTogether <= count; done += kTogether, run += kTogether * bytes) {
        multiply(done, [&](size_t row) { return run + row * bytes; }, std::true_type(), dim);
      }
    };
    // With rows of one line, the loop's own steps would be most of the work.
    if (!rows.list) bytes == kCacheLine ? stream(kCacheLine, 1) : stream(bytes, codes.dim);
    for (; dense && done + kTogether <= count; done += kTogether) {
      multiply(
          done, [&](size_t row) { return record(first + done + row); }, std::true_type(),
          codes.dim);
    }
    for (; done < count; done += kTogether) {
      scout.reach(first + done + kTogether - 1);
      multiply(
          done, [&](size_t row) { return record(first + std::min(done + row, count - 1)); },
          std::false_type(), codes.dim);
    }
    for (size_t i = 0; i < count; i += kLanes) {
      const Ints dots = simd::add_runs<kLanes / kTogether>(sums + i / kTogether) -
                        query.weight_sum * simd::kDotExcess;
      const auto [scales, lengths] = side_by_side(infos + i);
      const Floats products = xsimd::to_float(dots) * query.info.scale * scales;
      const Floats base = query.inner_product ? Floats(0) : lengths.square + query.info.square;
      take(first + i, RowProducts{products, base - 2 * products, lengths});
    }
  }
}

}  // namespace

template <simd::Level>
void code_products(const CodedQuery& query, Codes codes, Slots rows, float* products,
                   float* costs) {
  multiply_rows(query, codes, rows, [&](size_t i, const RowProducts& row) {
    row.products.store_unaligned(products + i);
    row.costs.store_unaligned(costs + i);
  });
}

template <simd::Level>
size_t bound_costs(const CodedQuery& query, Codes codes, Slots rows, float limit, Bounds out) {
  const Lengths own{query.info.square, query.info.error};
  const bool inner_product = query.inner_product;
  const float caution = query.caution;
  size_t kept = 0;
  multiply_rows(query, codes, rows, [&](size_t i, const RowProducts& row) {
    const Floats reach = margin(inner_product, row.costs, own, row.lengths, caution);
    const size_t count = std::min(kLanes, rows.count - i);
    const uint32_t mask = (row.costs - reach <= limit).mask() & ((1u << count) - 1);
    if (mask == 0 && (!rows.list || rows.count > 256)) return;  // where that is predictable
    const auto* const listed = reinterpret_cast<const float*>(rows.list);
    const Ints slots =
        listed ? xsimd::bitwise_cast<int32_t>(simd::load_first(listed + rows.first + i, count))
               : simd::lane_numbers() + static_cast<int32_t>(rows.first + i);
    simd::store_compressed(out.lower + kept, row.costs - reach, mask);
    simd::store_compressed(out.upper + kept, row.costs + reach, mask);
    simd::store_compressed(out.slots + kept, xsimd::bitwise_cast<uint32_t>(slots), mask);
    kept += std::popcount(mask);
  });
  return kept;
}

template <simd::Level>
void screen_rows(const QueryPanel& queries, Codes codes, Slots rows, uint64_t* wanted) {
  // The margin is worked out for the worst row of a group, which leaves three operations a product.
  constexpr size_t kGroup = 24;
  const Panel panel = queries.panel;
  const size_t dim = codes.dim;
  for (size_t first = 0; first < rows.count; first += kGroup) {
    const size_t count = std::min(kGroup, rows.count - first);
    const uint8_t* records[kGroup];
    float factors[kGroup], bases[kGroup], longest = 0, roughest = 0;
    for (size_t i = 0; i < kGroup; ++i) {
      records[i] = codes[rows[first + std::min(i, count - 1)]];
      const CodeInfo info = info_of(records[i], dim);
      factors[i] = -2 * info.scale;
      bases[i] = queries.inner_product ? 0 : info.square;
      longest = std::max(longest, info.square);
      roughest = std::max(roughest, info.error);
    }
    alignas(Floats) float bars[kPanelWidth];
    for (size_t lane = 0; lane < kPanelWidth; lane += kLanes) {
      const Floats limit = simd::load(queries.limits + lane);
      const Lengths query{simd::load(queries.squares + lane), simd::load(queries.errors + lane)};
      const Floats bar =
          limit + margin(queries.inner_product, limit, query, {longest, roughest}, 1);
      (queries.inner_product ? bar : bar - query.square).store_aligned(bars + lane);
    }

    for (size_t tile = 0; tile < count; tile += kTileRows) {
      for (size_t i = first + kGroup + tile, end = std::min(i + kTileRows, rows.count); i < end;) {
        prefetch(codes[rows[i++]], record_size(dim));
      }
      uint64_t beyond[kTileRows]{};
      for (size_t first_lane = 0; first_lane < kPanelWidth; first_lane += kTileWidth) {
        multiply_tile<kTileRows>(
            panel, first_lane, dim, records + tile, [&](size_t row, size_t lane, Floats products) {
              const Floats costs =
                  xsimd::fma(products, Floats(factors[tile + row]), Floats(bases[tile + row]));
              beyond[row] |= (costs > simd::load(bars + lane)).mask() << lane;
            });
      }
      for (size_t row = 0; row < std::min(kTileRows, count - tile); ++row) {
        wanted[first + tile + row] = ~beyond[row];
      }
    }
  }
}

SHORTLIST_INSTANTIATE(code_products);
SHORTLIST_INSTANTIATE(bound_costs);
SHORTLIST_INSTANTIATE(screen_rows);

}  // namespace shortlist
