// The one way to run threads. They live for one call, so nothing is left over to break a fork.
#pragma once

#include <cstddef>
#include <functional>

namespace shortlist {

inline constexpr size_t kAllThreads = 0;

// What kAllThreads stands for.
void set_default_threads(size_t count);

// The threads worth using, at most `requested`, on a job of roughly `nanoseconds` on one core.
size_t team_size(size_t requested, double nanoseconds);

// Installs the check for Ctrl-C. It cancels the running call by throwing.
void set_interrupt_check(void (*check)());

void check_interrupt();

// Runs that check if this thread has not done so lately. Long loops outside parallel_for call it.
void poll_interrupt();

using RangeTask = std::function<void(size_t begin, size_t end, size_t worker)>;

// Calls `task` on [0, grain), [grain, 2 grain), ... up to `count`. The ranges do not depend on
// `threads`, so neither need the results. `worker` is below `threads`: use it to pick scratch
// space. Ctrl-C is polled between ranges, and the first exception is rethrown here.
void parallel_for(size_t count, size_t grain, size_t threads, const RangeTask& task);

}  // namespace shortlist
