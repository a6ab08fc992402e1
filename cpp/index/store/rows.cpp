#include "index/store/rows.hpp"

#include <atomic>
#include <cmath>
#include <numeric>

#include "runtime/parallel.hpp"
#include "runtime/random.hpp"

namespace shortlist {
namespace {

constexpr size_t kValuesPerTask = 1 << 16;

size_t rows_per_task(size_t dim) { return kValuesPerTask / dim; }

struct Centre {
  std::vector<float> mean;
  float spread;  // the median distance to it
};

// The distance from `point` to each of some consecutive rows.
std::vector<float> distances_from(std::span<const float> point, std::span<const float> rows) {
  std::vector<ScaledRow> addresses;
  for (size_t at = 0; at < rows.size(); at += point.size())
    addresses.push_back({&rows[at], nullptr});
  std::vector<float> distances(addresses.size());
  SHORTLIST_DISPATCH(exact_distances)(Metric::l2, {point, nullptr}, addresses, {},
                                      distances.data());
  return distances;
}

// The mean of a sample of the rows, less any so far out that they would drag it from the rest.
template <class Read>
Centre find_centre(size_t count, size_t dim, bool normalize, Read read) {
  constexpr size_t kSampled = 512;
  constexpr float kOutlier = 10;
  const size_t sampled = std::min(count, kSampled);
  std::vector<float> sample(sampled * dim), spare(dim);
  std::vector<uint8_t> record(record_size(dim));
  Random random(0);
  for (size_t i = 0; i < sampled; ++i) {
    const std::span<const float> row(read(sampled < count ? random.below(count) : i, spare.data()),
                                     dim);
    float* const copy = &sample[i * dim];
    if (SHORTLIST_DISPATCH(quantize)(row, nullptr, copy, record.data()) && !normalize) {
      std::ranges::copy(row, copy);
    }
  }

  Centre centre{std::vector<float>(dim), 0};
  std::vector<double> sum(dim);
  for (int round = 0; round < 3; ++round) {
    const std::vector<float> gaps = distances_from(centre.mean, sample);
    std::vector<float> ordered = gaps;
    std::ranges::nth_element(ordered, ordered.begin() + sampled / 2);
    centre.spread = ordered[sampled / 2];
    std::ranges::fill(sum, 0);
    size_t kept = 0;
    for (size_t i = 0; i < sampled; ++i) {
      if (gaps[i] > kOutlier * centre.spread) continue;
      for (size_t j = 0; j < dim; ++j) sum[j] += sample[i * dim + j];
      ++kept;
    }
    for (size_t j = 0; j < dim; ++j) centre.mean[j] = sum[j] / kept;
  }
  return centre;
}

}  // namespace

void refuse_row(const char* name, size_t number, std::span<const float> row) {
  const bool finite = std::ranges::all_of(row, [](float value) { return std::isfinite(value); });
  throw std::invalid_argument(
      std::string(name) + " has " +
      (finite ? "a value beyond the limit of +/-1e15" : "a NaN or an infinity") + " in row " +
      std::to_string(number));
}

Rows::Rows(size_t dim, Metric metric, bool small)
    : metric_(metric), small_(small), originals_(dim), frame_(dim), codes_(dim, 0) {}

const float* Rows::decode(size_t slot, float* row) const {
  std::ranges::copy(frame_.origin(), row);
  SHORTLIST_DISPATCH(add_decoded)(codes()[slot], 1, {row, dim()});
  const float inverse_norm = codes().info(slot).inverse_norm;
  if (inverse_norm != 1) {
    const float norm = inverse_norm == 0 ? 0 : 1 / inverse_norm;
    for (size_t i = 0; i < dim(); ++i) row[i] *= norm;
  }
  // Rounding must not carry a value past the limit, or the row could not be quantised again.
  for (size_t i = 0; i < dim(); ++i) row[i] = std::clamp(row[i], -kLargestValue, kLargestValue);
  return row;
}

std::string_view Rows::stored(size_t slot) const {
  if (small_) return {reinterpret_cast<const char*>(codes()[slot]), record_size(dim())};
  return {static_cast<const char*>(originals_.address(slot)),
          dim() * (originals_.format().bytes ? 1 : sizeof(float))};
}

template <class Fetch, class Read>
void Rows::encode(size_t count, Fetch fetch, Read read, uint8_t* records, const Frame& frame,
                  size_t threads) const {
  const size_t dim = this->dim();
  std::vector<size_t> refused((count + rows_per_task(dim) - 1) / rows_per_task(dim), count);
  parallel_for(count, rows_per_task(dim), team_size(threads, count * dim * 0.5),
               [&](size_t begin, size_t end, size_t) {
                 std::vector<float> space(3 * dim);
                 float *const spare = space.data(), *const shift = spare + dim;
                 float* const unit = metric_ == Metric::cosine ? shift + dim : nullptr;
                 fetch(begin, end);
                 for (size_t i = begin; i < end; ++i) {
                   const float* const row = read(i, spare);
                   if (!SHORTLIST_DISPATCH(quantize)({row, dim}, frame.shift_of_row(row, shift),
                                                     unit, records + i * record_size(dim))) {
                     refused[begin / rows_per_task(dim)] = i;
                     return;
                   }
                 }
               });
  if (const size_t first = std::ranges::min(refused); first < count) {
    std::vector<float> spare(dim);
    refuse_row("vectors", first, {read(first, spare.data()), dim});
  }
}

void Rows::append(std::span<const float> vectors, std::span<const int64_t> ids, size_t threads) {
  if (ids.empty()) return;
  const auto given = [&](size_t i, float*) { return &vectors[i * dim()]; };

  const size_t first = size();
  if (!small_) originals_.extend(first, vectors);
  // The codes are made from our own copy, which the caller cannot change meanwhile.
  const auto keep = [&](size_t begin, size_t end) {
    if (!small_)
      originals_.set(first + begin, vectors.subspan(begin * dim(), (end - begin) * dim()));
  };
  const auto kept = [&](size_t i, float* spare) -> const float* {
    if (small_) return std::copy_n(given(i, spare), dim(), spare) - dim();
    return originals_.row(first + i, spare);
  };
  encode(ids.size(), keep, kept, codes_.records.extend(ids.size() * record_size(dim())), frame_,
         threads);
  std::ranges::copy(ids, ids_.extend(ids.size()));
  note_ids(first);
}

void Rows::note_ids(size_t first) {
  for (size_t slot = first; consecutive_ && slot < size(); ++slot) {
    consecutive_ = static_cast<uint64_t>(ids_[slot]) - ids_[0] == slot;
  }
}

Rows Rows::only(std::span<const uint32_t> slots, size_t threads) const {
  Rows kept(dim(), metric_, small_);
  kept.frame_ = frame_;
  kept.ids_.extend(slots.size());
  kept.codes_ = CodeRows(dim(), slots.size());
  if (!small_) kept.originals_ = originals_.blank(slots.size());
  parallel_for(slots.size(), rows_per_task(dim()), team_size(threads, slots.size() * dim() * 0.5),
               [&](size_t begin, size_t end, size_t) {
                 for (size_t i = begin; i < end; ++i) {
                   kept.ids_[i] = ids_[slots[i]];
                   std::copy_n(codes()[slots[i]], record_size(dim()), kept.codes_.record(i));
                   if (!small_) kept.originals_.copy(i, originals_, slots[i]);
                 }
               });
  kept.note_ids(0);
  return kept;
}

void Rows::recentre(std::span<const float> coming, bool for_buckets, size_t threads) {
  if (size() + coming.size() == 0) return;
  const auto stored = [this](size_t slot, float* spare) { return row(slot, spare); };
  const auto any = [&](size_t i, float* spare) {
    return i < size() ? row(i, spare) : &coming[(i - size()) * dim()];
  };
  const Centre centre =
      find_centre(size() + coming.size() / dim(), dim(), metric_ == Metric::cosine, any);
  const bool emphasised = for_buckets && may_emphasise();
  const Frame frame(centre.mean, emphasised ? Frame::emphasis_for(centre.mean, centre.spread) : 1);
  if (size() > 0) {
    // In small mode each quantisation adds to the error, so it waits for a larger move.
    const float tolerated = (small_ ? 0.5f : 0.15f) * centre.spread;
    if (distances_from(frame_.origin(), centre.mean)[0] <= tolerated &&
        std::abs(frame.emphasis() - frame_.emphasis()) < 0.5f) {
      return;
    }
    CodeRows codes(dim(), size());
    encode(size(), [](size_t, size_t) {}, stored, codes.record(0), frame, threads);
    codes_ = codes;
  }
  frame_ = frame;
}

void Rows::save(Archive& archive) const {
  archive.arrays["ids"] = ids_;
  frame_.save(archive);
  archive.arrays["codes"] = codes_.records;
  if (!small_) originals_.save(archive);
}

void Rows::load(const Archive& archive) {
  ids_ = archive.borrow<int64_t>("ids", archive.find<int64_t>("ids").size());
  frame_ = Frame::load(archive, dim(), may_emphasise());
  codes_.records = archive.borrow<uint8_t>("codes", size() * record_size(dim()));
  if (!small_) originals_.load(archive, size());
  note_ids(0);
}

}  // namespace shortlist
