#include "feedback/regret.hpp"

#include <algorithm>
#include <numeric>

namespace shortlist::feedback {

void play(Bandit& bandit, const Game& game, uint64_t seed, std::span<int32_t> queries,
          std::span<double> rewards) {
  const size_t k = game.k, kept = std::min(game.delay + game.batch, rewards.size());
  std::vector<int64_t> rankings(kept * k);  // rings of the rounds whose feedback is on its way
  std::vector<double> feedback(kept * k), chances(k);
  std::vector<int32_t> pairs(k), ranks(k);
  std::vector<uint8_t> clicks(k);
  std::iota(ranks.begin(), ranks.end(), 0);

  const auto ranking_of = [&](size_t round) { return std::span(&rankings[round % kept * k], k); };
  const auto candidates_of = [&](size_t round) {
    const size_t size = game.features.size() / game.queries;
    return Candidates{game.items, game.features.data() + queries[round] * size};
  };

  Random random(seed);
  for (size_t round = 0, learned = 0; round < rewards.size(); ++round) {
    queries[round] = random.below(game.queries);
    const auto ranking = ranking_of(round);
    bandit.select(candidates_of(round), ranking);
    for (size_t rank = 0; rank < k; ++rank)
      pairs[rank] = queries[round] * game.items + ranking[rank];

    game.users.predict({pairs, ranks}, chances.data());
    rewards[round] = std::accumulate(chances.begin(), chances.end(), 0.0);
    game.users.simulate({pairs, ranks}, random, clicks.data());
    std::copy(clicks.begin(), clicks.end(), &feedback[round % kept * k]);

    for (; (round + 1) % game.batch == 0 && learned + game.delay <= round; ++learned) {
      bandit.learn(candidates_of(learned), ranking_of(learned), &feedback[learned % kept * k]);
    }
    if (round % 16 == 0) poll_interrupt();
  }
}

}  // namespace shortlist::feedback
