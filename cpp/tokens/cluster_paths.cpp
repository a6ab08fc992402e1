#include "tokens/cluster_paths.hpp"

#include <cmath>
#include <limits>
#include <numeric>
#include <utility>

#include "index/layout/kmeans.hpp"
#include "runtime/parallel.hpp"
#include "runtime/random.hpp"

namespace shortlist {
namespace {

constexpr size_t kBalancedRounds = 4;
constexpr size_t kSampleSize = 256;  // rows for each cluster, in those rounds
constexpr float kFar = std::numeric_limits<float>::infinity();

// Measured from their mean and scaled to fill the range, so that deep nodes lose no precision.
CodeRows encode(std::span<const float> vectors, size_t dim, std::span<const uint32_t> rows) {
  std::vector<double> mean(dim);
  double largest = 0;
  for (const size_t row : rows) {
    for (size_t i = 0; i < dim; ++i) {
      mean[i] += vectors[row * dim + i];
      largest = std::max<double>(largest, std::abs(vectors[row * dim + i]));
    }
  }
  for (double& sum : mean) sum /= rows.size();
  const double scale = largest > 0 ? 1 / largest : 1;
  CodeRows codes(dim, rows.size());
  std::vector<float> residual(dim);
  for (size_t slot = 0; slot < rows.size(); ++slot) {
    for (size_t i = 0; i < dim; ++i)
      residual[i] = (vectors[rows[slot] * dim + i] - mean[i]) * scale;
    SHORTLIST_DISPATCH(quantize)(residual, nullptr, nullptr, codes.record(slot));
  }
  return codes;
}

// Squared distances to the centres, less the row's own square.
class Distances {
 public:
  explicit Distances(const CodeRows& centres) : panels_(centres), squares_(centres.size()) {
    for (size_t i = 0; i < squares_.size(); ++i) squares_[i] = centres.view().info(i).square;
  }

  // Calls `take(slot, distances)` for each of `slots`, in order.
  template <class Take>
  void visit(Codes codes, std::span<const uint32_t> slots, Take take) const {
    constexpr size_t kBatch = 48;
    std::vector<float> products(std::min(kBatch, slots.size()) * panels_.width());
    for (size_t first = 0; first < slots.size(); first += kBatch) {
      const size_t count = std::min(kBatch, slots.size() - first);
      const uint8_t* records[kBatch];
      for (size_t i = 0; i < count; ++i) records[i] = codes[slots[first + i]];
      panels_.project({records, count}, products.data());
      for (size_t i = 0; i < count; ++i) {
        const std::span<float> line(&products[i * panels_.width()], squares_.size());
        for (size_t j = 0; j < line.size(); ++j) line[j] = squares_[j] - 2 * line[j];
        take(slots[first + i], line);
      }
    }
  }

 private:
  Panels panels_;
  std::vector<float> squares_;
};

// Rows that would lose most by their second choice choose first, among the clusters with room.
// `slots` count up from 0.
std::vector<uint32_t> share_out(Codes codes, std::span<const uint32_t> slots,
                                const CodeRows& centres, size_t threads) {
  const Distances distances(centres);
  std::vector<uint32_t> placed(slots.size());
  std::vector<std::pair<float, uint32_t>> turns(slots.size());
  const auto choose = [&](uint32_t slot, std::span<float> line) {
    float best = kFar, second = kFar;
    for (const float distance : line) {
      second = std::min(second, std::max(best, distance));
      best = std::min(best, distance);
    }
    placed[slot] = std::ranges::find(line, best) - line.begin();
    turns[slot] = {best - second, slot};
  };
  parallel_for(slots.size(), 1024, team_size(threads, slots.size() * (50 + 2.0 * centres.size())),
               [&](size_t begin, size_t end, size_t) {
                 distances.visit(codes, slots.subspan(begin, end - begin), choose);
               });
  std::sort(turns.begin(), turns.end());

  const size_t share = slots.size() / centres.size();
  size_t spare = slots.size() % centres.size();  // so many clusters may take one row more
  std::vector<size_t> sizes(centres.size());
  const auto has_room = [&](size_t cluster) { return sizes[cluster] < share + (spare > 0); };
  const auto join = [&](size_t cluster) { spare -= ++sizes[cluster] > share; };
  std::vector<uint32_t> refused;
  for (const auto& [regret, slot] : turns) {
    has_room(placed[slot]) ? join(placed[slot]) : refused.push_back(slot);
  }
  distances.visit(codes, refused, [&](uint32_t slot, std::span<float> line) {
    float best = kFar;
    for (size_t i = 0; i < line.size(); ++i) {
      if (has_room(i) && line[i] < best) best = line[i], placed[slot] = i;
    }
    join(placed[slot]);
  });
  return placed;
}

// The cluster of each of `rows`.
std::vector<uint32_t> split(std::span<const float> vectors, size_t dim,
                            std::span<const uint32_t> rows, size_t branches, size_t threads) {
  std::vector<uint32_t> slots(rows.size());
  std::iota(slots.begin(), slots.end(), 0);
  if (rows.size() <= branches) return slots;
  const CodeRows coded = encode(vectors, dim, rows);
  const Codes codes = coded.view();
  CodeRows centres = learn_centres({}, codes, slots, branches, Stretch::none, threads).centres;
  const auto sample = std::span(slots).first(std::min(slots.size(), kSampleSize * branches));
  std::vector<uint32_t> before;
  for (size_t round = 0; round < kBalancedRounds; ++round) {
    std::vector<uint32_t> placed = share_out(codes, sample, centres, threads);
    if (placed == before) break;
    centres =
        find_centres(codes, sample, {placed, 1, branches}, Stretch::none, nullptr, threads).codes;
    before = std::move(placed);
  }
  return share_out(codes, slots, centres, threads);
}

}  // namespace

void cluster_paths(std::span<const float> vectors, size_t dim, TreeShape shape, uint64_t seed,
                   size_t threads, std::span<int64_t> paths) {
  std::vector<std::vector<uint32_t>> nodes(1, std::vector<uint32_t>(vectors.size() / dim));
  std::iota(nodes[0].begin(), nodes[0].end(), 0);
  Random(seed).shuffle(std::span(nodes[0]));  // and every node below inherits a random order
  const size_t team = team_size(threads, vectors.size() * 20.0);
  for (size_t level = 0; level < shape.levels; ++level) {
    const bool alone = nodes.size() == 1;
    const size_t branches = std::min(shape.branches, nodes[0].size() + 1);
    std::vector<std::vector<uint32_t>> below(nodes.size() * branches);
    const auto divide = [&](size_t begin, size_t end, size_t) {
      for (size_t node = begin; node < end; ++node) {
        const auto placed = split(vectors, dim, nodes[node], branches, alone ? threads : 1);
        for (size_t slot = 0; slot < placed.size(); ++slot) {
          paths[nodes[node][slot] * shape.levels + level] = placed[slot];
          below[node * branches + placed[slot]].push_back(nodes[node][slot]);
        }
      }
    };
    alone ? divide(0, 1, 0) : parallel_for(nodes.size(), 1 + 1024 / nodes[0].size(), team, divide);
    std::erase_if(below, [](const auto& rows) { return rows.empty(); });
    nodes = std::move(below);
  }
}

}  // namespace shortlist
