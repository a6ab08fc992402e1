#include "index/layout/kmeans.hpp"

#include <cmath>
#include <numeric>
#include <queue>

#include "index/store/directory.hpp"
#include "runtime/parallel.hpp"
#include "runtime/random.hpp"

namespace shortlist {
namespace {

// Rows sampled for each centre, round by round: early rounds only need to be roughly right.
constexpr size_t kSampleSizes[]{6, 8, 12, 16, 24, 40};
// Up to this many centres, comparing a query with all of them is as quick as grouping them.
constexpr size_t kMostUngrouped = 256;

// Gives up the emptiest buckets to split the fullest.
void rebalance(std::span<uint32_t> slots, Buffer<uint32_t>& placed, size_t count) {
  const Membership membership(placed.view(), 1, count);
  const auto smaller = [](auto one, auto other) { return one.size() < other.size(); };
  std::priority_queue<std::span<const uint32_t>, std::vector<std::span<const uint32_t>>,
                      decltype(smaller)>
      fullest(smaller);
  for (size_t bucket = 0; bucket < count; ++bucket) fullest.push(membership.of(bucket));
  const double usual = static_cast<double>(slots.size()) / count;
  for (uint32_t bucket = 0; bucket < count && fullest.top().size() > 1.5 * usual; ++bucket) {
    if (membership.of(bucket).size() > 0.4 * usual) continue;
    for (const uint32_t member : membership.of(bucket)) slots[member] = kNoSlot;
    // Two random halves have slightly different means, which the next round pulls apart.
    const auto donor = fullest.top();
    const auto moved = donor.first(donor.size() / 2);
    for (const uint32_t member : moved) placed[member] = bucket;
    fullest.pop();
    fullest.push(moved);
    fullest.push(donor.subspan(moved.size()));
  }
}

Router learn(Planes planes, Codes codes, std::span<const uint32_t> shuffled, size_t count,
             Stretch stretch, bool grouped, size_t threads, const Progress& progress);

Router make_router(Planes planes, const Centres& centres, Stretch stretch, bool grouped,
                   size_t threads) {
  Router router{planes, centres.codes, centres.reach, {}, {}};
  if (!grouped) return router;
  const Codes codes = centres.codes.view();
  const size_t count = centres.codes.size(), groups = 1.2 * std::sqrt(count);
  std::vector<uint32_t> shuffled(count);
  std::iota(shuffled.begin(), shuffled.end(), 0);
  Random(count).shuffle(std::span(shuffled));
  const Router top = learn(planes, codes, shuffled, groups, stretch, false, threads, {});

  const Membership membership(place(top, codes, {nullptr, 0, count}, 1, threads).view(), 1, groups);
  router.groups = {top.centres,
                   fill_buckets({planes, top.centres, codes, false}, membership, threads)};
  return router;
}

Router learn(Planes planes, Codes codes, std::span<const uint32_t> shuffled, size_t count,
             Stretch stretch, bool grouped, size_t threads, const Progress& progress) {
  size_t next = 0;
  const auto sample = [&](size_t size) {
    std::vector<uint32_t> slots(std::min(size, shuffled.size()));
    for (uint32_t& slot : slots) slot = shuffled[next++ % shuffled.size()];
    return slots;
  };
  std::vector<uint32_t> own(count);
  std::iota(own.begin(), own.end(), 0);
  Centres centres = find_centres(codes, sample(count), {own, 1, count}, stretch, nullptr, threads);

  const double total = std::reduce(std::begin(kSampleSizes), std::end(kSampleSizes));
  double done = 0;
  for (const size_t size : kSampleSizes) {
    std::vector<uint32_t> slots = sample(size * count);
    const Router router = make_router(planes, centres, stretch, grouped, threads);
    Buffer<uint32_t> placed = place(router, codes, Slots::of(slots), 1, threads);
    if ((done += size) < total) rebalance(slots, placed, count);
    centres = find_centres(codes, slots, {placed.view(), 1, count}, stretch, &centres, threads);
    if (progress) progress(done / total);
  }
  return make_router(planes, centres, stretch, grouped, threads);
}

}  // namespace

Centres find_centres(Codes codes, std::span<const uint32_t> slots, const Membership& membership,
                     Stretch stretch, const Centres* previous, size_t threads) {
  const size_t dim = codes.dim, count = membership.buckets();
  Centres centres{CodeRows(dim, count), Buffer<float>(count)};
  const auto find = [&](size_t bucket, std::span<float> sum) {
    uint8_t* const record = centres.codes.record(bucket);
    std::ranges::fill(sum, 0);
    double rows = 0, squares = 0;
    for (const uint32_t member : membership.of(bucket)) {
      if (slots[member] == kNoSlot) continue;
      SHORTLIST_DISPATCH(add_decoded)(codes[slots[member]], 1, sum);
      squares += codes.info(slots[member]).square;
      ++rows;
    }
    if (rows == 0 && previous) {
      std::copy_n(previous->codes.view()[bucket], record_size(dim), record);
      centres.reach[bucket] = previous->reach[bucket];
      return;
    }
    // Shrunk to fit within the limit on values, which centred rows may pass; scaled back below.
    constexpr float kHeadroom = 4;
    for (float& value : sum) {
      value = std::clamp<float>(value / (kHeadroom * std::max(rows, 1.0)), -kLargestValue,
                                kLargestValue);
    }
    if (!SHORTLIST_DISPATCH(quantize)(sum, nullptr, nullptr, record)) {
      throw std::invalid_argument("the index holds values that are not finite");
    }
    CodeInfo info = info_of(record, dim);
    const double mean_square = info.square * kHeadroom * kHeadroom;
    const float ratio =
        mean_square > 0 ? std::min(std::sqrt(squares / rows / mean_square), 8.0) : 1;
    info.inverse_norm = stretch == Stretch::to_rows ? ratio : 1;
    info.scale *= kHeadroom * info.inverse_norm;
    info.square = mean_square * info.inverse_norm * info.inverse_norm;
    std::memcpy(record + round_up(dim, 16), &info, sizeof info);
    // A bucket's best product with a query lies between its mean's and a stretched centre's.
    centres.reach[bucket] = stretch == Stretch::to_rows ? 1 : std::sqrt(ratio);
  };
  parallel_for(count, 32, team_size(threads, membership.members.size() * (50 + dim * 0.2)),
               [&](size_t begin, size_t end, size_t) {
                 std::vector<float> sum(dim);
                 for (size_t bucket = begin; bucket < end; ++bucket) find(bucket, sum);
               });
  return centres;
}

Router learn_centres(Planes planes, Codes codes, std::span<const uint32_t> shuffled, size_t count,
                     Stretch stretch, size_t threads, const Progress& progress) {
  return learn(std::move(planes), codes, shuffled, count, stretch, count > kMostUngrouped, threads,
               progress);
}

}  // namespace shortlist
