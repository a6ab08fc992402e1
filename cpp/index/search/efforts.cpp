#include "index/search/efforts.hpp"

#include <array>
#include <cmath>

namespace shortlist {
namespace {

// A ladder that got this far may be extended.
constexpr float kNearlyPerfect = 0.99f;

Effort between(const Effort& low, const Effort& high, float share) {
  const auto geometric = [share](float a, float b) { return a * std::pow(b / a, share); };
  return {geometric(low.budget, high.budget), std::lerp(low.optimism, high.optimism, share),
          geometric(low.probes, high.probes)};
}

std::optional<Effort> climb(std::span<const Rung> ladder, float recall) {
  const auto high = std::ranges::lower_bound(ladder, recall, {}, &Rung::recall);
  if (high == ladder.begin()) return high->effort;
  const Rung& low = high[-1];

  if (high != ladder.end()) {
    // Misses usually fall geometrically with effort, but on separate clusters they fall to nothing
    // in a straight line. That is the cautious guess.
    return between(low.effort, high->effort, (recall - low.recall) / (high->recall - low.recall));
  }
  if (low.recall < kNearlyPerfect) return {};
  const float fewer_misses = (1 - low.recall) / (1 - recall);
  return Effort{low.effort.budget * fewer_misses,
                low.effort.optimism + 0.5f * std::log(fewer_misses),
                low.effort.probes * std::sqrt(fewer_misses)};
}

}  // namespace

float optimism_for(double recall, float k) {
  return (0.2 + 0.45 * std::log(1 / (1 - recall))) * std::min(std::pow(5.0 / k, 0.12), 1.0);
}

Familiarity Familiarity::of(std::span<float> angles) {
  std::ranges::sort(angles);
  const float usual = angles[angles.size() * 3 / 4], rare = angles[angles.size() * 49 / 50];
  return {usual, rare + std::max((rare - usual) / 2, 0.01f)};
}

Effort for_stranger(Effort usual, float strangeness, float k, float recall, float budget_scale) {
  // Fitted to the ladders of embeddings and image descriptors.
  const float budget =
      0.25f * budget_scale * std::pow(1 - recall, -1.15f) * std::pow(10 / k, 0.55f);
  const Effort utmost{std::max(budget, 3 * usual.budget),
                      std::max(optimism_for(recall, k), usual.optimism), usual.probes};
  return between(usual, utmost, strangeness);
}

std::span<const Rung> Efforts::ladder_from(float k) const {
  const float measured =
      std::ranges::lower_bound(rungs_.view(), std::min(k, largest_k()), {}, &Rung::k)->k;
  return std::ranges::equal_range(rungs_.view(), measured, {}, &Rung::k);
}

std::optional<Effort> Efforts::for_recall(float k, float recall) const {
  const std::span<const Rung> above = ladder_from(k);
  const std::optional<Effort> high = climb(above, recall);
  if (!high) return {};
  const float excess = k / above[0].k;
  if (excess > 1) {
    return Effort{high->budget * std::pow(excess, 0.25f), high->optimism,
                  high->probes * std::pow(excess, 0.7f)};
  }
  if (excess == 1 || above.data() == rungs_.data()) return high;
  const std::span<const Rung> below = ladder_from(above.data()[-1].k);
  const std::optional<Effort> low = climb(below, recall);
  if (!low) return {};
  return between(*low, *high, std::log(k / below[0].k) / std::log(above[0].k / below[0].k));
}

Effort Efforts::for_probes(float k, float probes) const {
  float optimism = 0;
  for (const Rung& rung : ladder_from(k)) {
    optimism = rung.effort.optimism;
    if (rung.effort.probes >= probes) return {probes, optimism, probes};
  }
  // Past the ladder, more probes must still tend to the exact result.
  return {probes, optimism + std::log(probes / ladder_from(k).back().effort.probes), probes};
}

void Efforts::save(Archive& archive) const {
  archive.put_records<float>("efforts", rungs_);
  archive.arrays["familiar_angles"] =
      Buffer<float>::copy_of(std::array{familiarity_.usual, familiarity_.strange});
}

Efforts Efforts::load(const Archive& archive) {
  const Buffer<Rung> rungs = archive.get_records<float, Rung>("efforts");
  const auto sensible = [](const Rung& rung) {
    const auto [budget, optimism, probes] = rung.effort;
    return rung.k >= 1 && rung.k < 1e9 && rung.recall >= 0 && rung.recall < 1 && budget > 1e-9 &&
           budget < 1e20 && optimism >= 0 && optimism < 1e3 && probes >= 1 && probes < 1e10;
  };
  const auto order = [](const Rung& rung) { return std::pair(rung.k, rung.recall); };
  require_stored(rungs.size() > 0 && std::ranges::all_of(rungs.view(), sensible) &&
                     std::ranges::is_sorted(rungs.view(), {}, order),
                 "efforts");
  if (!archive.has("familiar_angles")) return Efforts(rungs, {});
  const auto angles = archive.get_exactly<float>("familiar_angles", 2);
  require_stored(angles[0] >= -1 && angles[0] < angles[1], "familiar_angles");
  return Efforts(rungs, {angles[0], angles[1]});
}

}  // namespace shortlist
