#include "runtime/guard.hpp"

#include <pthread.h>

#include <memory>
#include <stdexcept>
#include <thread>

#include "runtime/parallel.hpp"

namespace shortlist {
namespace {

std::atomic<unsigned> forks{0};
// A fork waits for the commits under way, and holds back new ones.
std::atomic<int> commits{0}, forks_waiting{0};

const int registered = pthread_atfork(
    [] {
      ++forks_waiting;
      while (commits > 0) std::this_thread::yield();
    },
    [] { --forks_waiting; },
    [] {
      ++forks;
      commits = forks_waiting = 0;
    });

// Above zero when a signal handler interrupts a call on this thread.
thread_local int readings = 0;

// Waiting for another thread's long call must not outlast Ctrl-C.
void wait_until(auto ready) {
  for (int attempt = 0; !ready(); ++attempt) {
    if (attempt < 200) {
      std::this_thread::yield();
    } else {
      std::this_thread::sleep_for(std::chrono::microseconds(200));
      poll_interrupt();
    }
  }
}

}  // namespace

struct Guard::Locks {
  const unsigned born_after = forks;
  std::mutex writer;
  std::atomic<std::thread::id> writing_thread{};
  std::shared_mutex state;
  // Holds new readers back: the standard lock would let a stream of them starve a commit.
  std::atomic<bool> commit_waiting{false};
};

Guard::Guard() : locks_(new Locks) {}

Guard::~Guard() { delete &locks(); }

// The threads that held the old locks do not exist in a child, so it leaves them behind.
Guard::Locks& Guard::locks() const {
  Locks* current = locks_;
  if (current->born_after == forks) return *current;
  auto fresh = std::make_unique<Locks>();
  return locks_.compare_exchange_strong(current, fresh.get()) ? *fresh.release() : *current;
}

Guard::Reading::Reading(const Guard& guard) {
  Locks& locks = guard.locks();
  wait_until([&] {
    return !locks.commit_waiting || readings > 0 ||
           locks.writing_thread == std::this_thread::get_id();
  });
  lock_ = std::shared_lock(locks.state);
  ++readings;
}

Guard::Reading::~Reading() { --readings; }

Guard::Writing::Writing(const Guard& guard) : locks_(guard.locks()) {
  if (readings > 0 || locks_.writing_thread == std::this_thread::get_id()) {
    throw std::runtime_error("an index cannot be changed from inside another call to one");
  }
  lock_ = std::unique_lock(locks_.writer, std::defer_lock);
  wait_until([this] { return lock_.try_lock(); });
  locks_.writing_thread = std::this_thread::get_id();
}

Guard::Writing::~Writing() {
  locks_.commit_waiting = false;  // if the wait was interrupted
  locks_.writing_thread = std::thread::id();
}

Guard::Commit::Commit(Locks& locks) : locks_(locks) {
  locks.commit_waiting = true;
  wait_until([&] { return locks.state.try_lock(); });
  for (++commits; forks_waiting > 0; ++commits) {
    --commits;
    std::this_thread::yield();
  }
}

Guard::Commit::~Commit() {
  --commits;
  locks_.state.unlock();
  locks_.commit_waiting = false;
}

}  // namespace shortlist
