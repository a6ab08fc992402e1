// Epochs of BPR that give the same model on any number of threads.
//
// Each epoch deals the items at random into groups that fit the L2 cache. A task takes one group:
// it steps through that group's interactions, and draws their negatives from the group too, so no
// two tasks share an item. Users are cut into bands, and a task enters a band only once the task
// before it has left. The result is that of running the tasks one after another.
#pragma once

#include "kernels/factors/bpr.hpp"

namespace shortlist::factors {

struct Sampling {
  bool by_popularity;
  size_t candidates;
};

// One step for each interaction. Returns the number of steps taken.
size_t bpr_epoch(Factors users, Factors items, Pattern users_of_item, Sampling sampling, Step step,
                 uint64_t seed, size_t epoch, size_t threads);

// Shuffles `triples` and takes one step for each. Any two may share an item, so it is serial.
void bpr_triples_epoch(Factors users, Factors items, std::span<Triple> triples, Step step,
                       uint64_t seed, size_t epoch);

// Trains each row of `users` on its history against fixed items, one epoch for each of `rates`.
// A row's result depends on its history alone, not on its place in the batch.
void bpr_fold_in(Factors users, Factors items, Pattern histories, std::span<const int32_t> pool,
                 size_t candidates, std::span<const float> rates, float regularization,
                 uint64_t seed, size_t threads);

}  // namespace shortlist::factors
