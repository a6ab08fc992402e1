#include "kernels/factors/bpr.hpp"

#include <cmath>
#include <limits>

#include "kernels/factors/rows.hpp"

namespace shortlist::factors {
namespace {

constexpr size_t kLookAhead = 6;
constexpr size_t kLongestRun = 16;
constexpr size_t kMostDraws = 64;
// The most that a step may add to its margin, to first order. Longer steps lengthen the vectors,
// which lengthens the next steps, until the model is noise. Fixed items give no such feedback.
constexpr float kLongestMove = 4;
constexpr int32_t kNone = -1;
constexpr float kLowest = -std::numeric_limits<float>::infinity();

void take_step(float* user, float* better, float* worse, size_t width, Step step) {
  Floats margin(0), leverage(0);
  for (size_t at = 0; at < width; at += kLanes) {
    const Floats u = load(user + at), gap = load(better + at) - load(worse + at);
    margin = fma(u, gap, margin);
    leverage = fma(u + u, u, fma(gap, gap, leverage));
  }
  const float plain = step.rate / (1 + std::exp(std::min(reduce_add(margin), 30.0f)));
  const float most = step.moves_items ? kLongestMove / reduce_add(leverage) : plain;
  const Floats pull(std::min(plain, most));
  const Floats keep(1 - step.rate * step.regularization);
  for (size_t at = 0; at < width; at += kLanes) {
    const Floats u = load(user + at), i = load(better + at), j = load(worse + at);
    fma(pull, i - j, keep * u).store_unaligned(user + at);
    if (!step.moves_items) continue;
    fma(pull, u, keep * i).store_unaligned(better + at);
    fnma(pull, u, keep * j).store_unaligned(worse + at);
  }
}

// The position of the highest score; `count` if all are kLowest or NaN. Reads whole vectors.
size_t highest(const float* scores, size_t count) {
  Floats best(kLowest);
  for (size_t at = 0; at < count; at += kLanes) best = max(best, load(scores + at));
  const float top = reduce_max(best);
  for (size_t at = 0; top > kLowest && at < count; at += kLanes) {
    if (const auto equal = (load(scores + at) == top).mask()) return at + std::countr_zero(equal);
  }
  return count;
}

// Chooses negatives for a run of pairs at once: their choices do not wait on each other's steps,
// and they share one draw of candidates, which so stays in the L1 cache.
class Sampler {
 public:
  Sampler(Factors users, Factors items, const Negatives& negatives, Random& random)
      : users_(users), items_(items), negatives_(negatives), random_(random) {
    // `highest` reads up to the end of a vector.
    for (float* row : scores_) std::fill_n(row + negatives.candidates, kLanes, kLowest);
  }

  void choose(std::span<const Pair> run, int32_t* chosen) {
    const size_t count = negatives_.candidates;
    if (count > 1) {
      std::generate_n(drawn_, count, [&] { return draw(); });
      for (size_t at = 0; at < run.size(); ++at) {
        dots(users_[run[at].user], items_, {drawn_, count}, scores_[at]);
      }
    }
    for (size_t at = 0; at < run.size(); ++at) {
      chosen[at] = count > 1 ? hardest(run[at].user, scores_[at]) : any(run[at].user);
    }
  }

 private:
  int32_t draw() {
    const auto pool = negatives_.pool;
    return pool.empty() ? random_.below(items_.rows) : pool[random_.below(pool.size())];
  }

  int32_t any(int32_t user) {
    for (size_t tries = 0; tries < kMostDraws; ++tries) {
      if (const int32_t item = draw(); !negatives_.positives.contains({user, item})) return item;
    }
    return kNone;
  }

  int32_t hardest(int32_t user, float* scores) {
    const size_t count = negatives_.candidates;
    for (size_t best; (best = highest(scores, count)) < count; scores[best] = kLowest) {
      if (!negatives_.positives.contains({user, drawn_[best]})) return drawn_[best];
    }
    return any(user);
  }

  Factors users_, items_;
  const Negatives& negatives_;
  Random& random_;
  int32_t drawn_[kMostCandidates];
  alignas(64) float scores_[kLongestRun][kMostCandidates + kPadding];
};

}  // namespace

template <simd::Level>
size_t step_on_pairs(Factors users, Factors items, std::span<const Pair> pairs,
                     const Negatives& negatives, Step step, Random& random) {
  Sampler sampler(users, items, negatives, random);
  // With fixed items the pairs are one user's, and a run would pick one negative over and over.
  const size_t length = step.moves_items ? kLongestRun : 1;
  size_t steps = 0;
  for (size_t first = 0; first < pairs.size(); first += length) {
    const auto run = pairs.subspan(first, std::min(length, pairs.size() - first));
    int32_t chosen[kLongestRun];
    sampler.choose(run, chosen);
    for (size_t at = 0; at < run.size(); ++at) {
      if (const size_t soon = first + at + length; soon < pairs.size()) {
        prefetch(users[pairs[soon].user], users.width);
        prefetch(items[pairs[soon].item], items.width);
      }
      if (chosen[at] == kNone) continue;
      take_step(users[run[at].user], items[run[at].item], items[chosen[at]], items.width, step);
      ++steps;
    }
  }
  return steps;
}

template <simd::Level>
void step_on_triples(Factors users, Factors items, std::span<const Triple> triples, Step step) {
  for (size_t at = 0; at < triples.size(); ++at) {
    if (at + kLookAhead < triples.size()) {
      const Triple soon = triples[at + kLookAhead];
      for (const float* row : {users[soon.user], items[soon.better], items[soon.worse]}) {
        prefetch(row, items.width);
      }
    }
    const auto [user, better, worse] = triples[at];
    take_step(users[user], items[better], items[worse], items.width, step);
  }
}

SHORTLIST_INSTANTIATE(step_on_pairs);
SHORTLIST_INSTANTIATE(step_on_triples);

}  // namespace shortlist::factors
