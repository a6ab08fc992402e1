#include "runtime/parallel.hpp"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <exception>
#include <future>
#include <stdexcept>
#include <vector>

namespace shortlist {
namespace {

// Starting and joining a thread costs some tens of microseconds.
constexpr double kNanosecondsPerThread = 150e3;
constexpr size_t kMostThreads = 1024;
constexpr std::chrono::milliseconds kPollInterval{50};

std::atomic<size_t> default_threads{1};
std::atomic<void (*)()> interrupt_check{nullptr};
// On a worker thread: set once its job has failed elsewhere.
thread_local const std::atomic<bool>* job_failed = nullptr;

}  // namespace

void set_default_threads(size_t count) { default_threads = std::max<size_t>(count, 1); }

size_t team_size(size_t requested, double nanoseconds) {
  const size_t limit = requested == kAllThreads ? default_threads.load() : requested;
  return static_cast<size_t>(
      std::clamp<double>(nanoseconds / kNanosecondsPerThread, 1, std::min(limit, kMostThreads)));
}

void set_interrupt_check(void (*check)()) { interrupt_check = check; }

void check_interrupt() {
  const auto check = interrupt_check.load();
  if (job_failed && *job_failed) throw std::runtime_error("cancelled");
  if (check && !job_failed) check();
}

void poll_interrupt() {
  thread_local std::chrono::steady_clock::time_point last_poll;
  const auto now = std::chrono::steady_clock::now();
  if (now - last_poll < kPollInterval) return;
  last_poll = now;
  check_interrupt();
}

void parallel_for(size_t count, size_t grain, size_t threads, const RangeTask& task) {
  grain = std::max<size_t>(grain, 1);
  if (count <= grain) {
    if (count > 0) task(0, count, 0);
    return;
  }
  std::atomic<size_t> next{0};
  std::atomic<bool> failed{false};
  std::exception_ptr failure;
  const auto noting_failure = [&](auto step) {
    try {
      step();
    } catch (...) {
      if (!failed.exchange(true)) failure = std::current_exception();
    }
  };
  const auto work = [&](size_t worker) {
    noting_failure([&] {
      for (size_t begin; !failed && (begin = next.fetch_add(grain)) < count;) {
        task(begin, std::min(begin + grain, count), worker);
        if (worker == 0) poll_interrupt();
      }
    });
  };

  threads = std::min(threads, (count + grain - 1) / grain);
  std::vector<std::future<void>> team;
  team.reserve(threads);
  try {
    for (size_t worker = 1; worker < threads; ++worker) {
      team.push_back(std::async(std::launch::async, [&, worker] {
        job_failed = &failed;
        work(worker);
      }));
    }
  } catch (const std::exception&) {
    // No more threads to be had: those already running do the work.
  }
  work(0);
  for (const auto& member : team) {
    while (member.wait_for(kPollInterval) == std::future_status::timeout)
      noting_failure(poll_interrupt);
  }
  team.clear();
  if (failure) std::rethrow_exception(failure);
}

}  // namespace shortlist
