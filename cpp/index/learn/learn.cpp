#include "index/learn/learn.hpp"

#include <cmath>
#include <numeric>

#include "index/layout/kmeans.hpp"
#include "runtime/random.hpp"

namespace shortlist {
namespace {

Buffer<float> copy_rows(const Rows& rows, std::span<const uint32_t> slots) {
  Buffer<float> copies(slots.size() * rows.dim());
  std::vector<float> spare(rows.dim());
  for (size_t i = 0; i < slots.size(); ++i) {
    std::copy_n(rows.row(slots[i], spare.data()), rows.dim(), &copies[i * rows.dim()]);
  }
  return copies;
}

// Sketches must tell neighbours apart, and buckets. So half the sample is steps between a query's
// neighbours, and half is rows.
Planes learn_planes(const Contents& contents, const Trials& trials,
                    std::span<const uint32_t> shuffled, const LearningAids& aids) {
  const size_t dim = contents.rows.dim(), half = std::min<size_t>(shuffled.size(), 2048);
  const Codes codes = contents.rows.codes();
  Buffer<float> sample(2 * half * dim, 0);
  Random random(1);
  const auto add = [&](size_t slot, float weight, size_t row) {
    SHORTLIST_DISPATCH(add_decoded)(codes[slot], weight, {&sample[row * dim], dim});
  };
  for (size_t i = 0; i < half; ++i) {
    add(shuffled[i], 1, i);
    const std::vector<int64_t>& near = trials.neighbours()[i % trials.neighbours().size()];
    for (const float sign : {1, -1}) {
      add(contents.find(near[1 + random.below(near.size() - 1)]), sign, half + i);
    }
  }
  Planes planes(CodeRows::quantized(dim, aids.choose_planes(std::move(sample))));
  if (planes.size() != planes.normals.size() || planes.size() - 1 >= kMostSketchBits) {
    throw std::logic_error("a sketch cannot have " + std::to_string(planes.size()) + " bits");
  }
  return planes;
}

Stretch choose_stretch(const Rows& rows, std::span<const uint32_t> shuffled) {
  constexpr double kMostVariation = 0.08;
  if (rows.metric() == Metric::cosine) return Stretch::to_rows;
  if (rows.frame().emphasis() > 1) return Stretch::none;
  const Buffer<float> sample =
      copy_rows(rows, shuffled.first(std::min<size_t>(shuffled.size(), 512)));
  const size_t count = sample.size() / rows.dim();
  double lengths = 0, squares = 0;
  for (size_t i = 0; i < count; ++i) {
    const float* const row = &sample[i * rows.dim()];
    const double square = std::inner_product(row, row + rows.dim(), row, 0.0);
    lengths += std::sqrt(square), squares += square;
  }
  const bool on_sphere =
      count * squares < (1 + kMostVariation * kMostVariation) * lengths * lengths;
  return on_sphere ? Stretch::to_rows : Stretch::none;
}

float usual_square(Codes codes, std::span<const uint32_t> shuffled) {
  double sum = 0;
  const auto sample = shuffled.first(std::min<size_t>(shuffled.size(), 2048));
  for (const uint32_t slot : sample) sum += codes.info(slot).square;
  return sum / sample.size();
}

}  // namespace

void learn_layout(Contents& contents, const Hashing* hashing, Buffer<float> sample_queries,
                  const LearningAids& aids) {
  const Rows& rows = contents.rows;
  const Codes codes = rows.codes();
  const Slots leaders = contents.leaders();
  const size_t count = leaders.count, threads = aids.threads;
  const auto stage = [&](double from, double to) -> Progress {
    return [&aids, from, to](double done) { aids.progress(std::lerp(from, to, done)); };
  };

  contents.layout.reset();

  // The rows that will stand for queries shape no bucket, as real queries do not.
  Buffer<uint32_t> order(count);
  for (size_t i = 0; i < count; ++i) order[i] = leaders[i];
  Random(0).shuffle(std::span(order.data(), count));
  const auto held_out = order.view().first(trials_among(count));
  const auto training = order.view().subspan(held_out.size());
  const bool tuned = sample_queries.size() > 0;
  const Trials trials(contents, tuned ? sample_queries : copy_rows(rows, held_out),
                      held_out.first(tuned ? 0 : held_out.size()), threads);
  const Planes planes = learn_planes(contents, trials, training, aids);
  aids.progress(0.1);

  Layout layout;
  Router& router = layout.router;
  std::optional<Membership> membership;
  if (hashing) {
    HashTables tables{Planes(hashing->normals), {}, {}};
    const size_t table_count = tables.planes.size() / kPanelWidth;
    Buffer<uint32_t> placed(count * table_count);
    const size_t buckets = tables.grow(codes, leaders, hashing->bits, placed.data(), threads);
    aids.progress(0.3);
    membership.emplace(placed.view(), table_count, buckets, leaders);
    std::vector<uint32_t> slots(rows.size());
    std::iota(slots.begin(), slots.end(), 0);
    for (const uint32_t slot : held_out) slots[slot] = kNoSlot;
    const Centres centres =
        find_centres(codes, slots, *membership, choose_stretch(rows, training), nullptr, threads);
    router = {planes, centres.codes, centres.reach, {}, std::move(tables)};
  } else {
    const size_t buckets = std::min<size_t>(8 * std::sqrt(count), count / 48);
    router = learn_centres(planes, codes, training, buckets, choose_stretch(rows, training),
                           threads, stage(0.1, 0.35));
    const auto placed = place(router, codes, leaders, layout.tables(), threads, stage(0.35, 0.7));
    membership.emplace(placed.view(), layout.tables(), buckets, leaders);
  }
  aids.progress(0.7);
  layout.buckets = fill_buckets({planes, router.centres, codes, rows.metric() == Metric::ip},
                                *membership, threads);
  layout.gains.resize(membership->buckets());
  layout.learned_size = static_cast<float>(membership->members.size()) / membership->buckets();
  membership.reset();
  layout.spread = usual_square(codes, training);
  aids.progress(0.85);
  contents.layout = std::move(layout);
  contents.layout->efforts = trials.calibrate(contents, threads);
}

Efforts calibrate(const Contents& contents, Buffer<float> sample_queries, size_t threads) {
  const Trials trials(contents, std::move(sample_queries), {}, threads);
  return trials.neighbours().empty() ? contents.layout->efforts
                                     : trials.calibrate(contents, threads);
}

}  // namespace shortlist
