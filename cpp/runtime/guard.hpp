// Locks for state that many threads read and one at a time changes, and that survives a fork.
//
// A writer prepares its change while readers carry on, and shuts them out only to commit it.
// Callers hold no GIL while they wait here, and a commit never asks for it.
#pragma once

#include <atomic>
#include <mutex>
#include <shared_mutex>

namespace shortlist {

class Guard {
  struct Locks;

 public:
  Guard();
  ~Guard();

  class Reading {
   public:
    explicit Reading(const Guard& guard);
    ~Reading();

   private:
    std::shared_lock<std::shared_mutex> lock_;
  };

  class Writing {
   public:
    explicit Writing(const Guard& guard);
    ~Writing();

    // Runs `change` with no reader inside, and no fork meanwhile.
    template <class Change>
    void commit(Change change) {
      const Commit commit(locks_);
      change();
    }

   private:
    Locks& locks_;
    std::unique_lock<std::mutex> lock_;
  };

 private:
  class Commit {
   public:
    explicit Commit(Locks& locks);
    ~Commit();

   private:
    Locks& locks_;
  };

  Locks& locks() const;

  mutable std::atomic<Locks*> locks_;
};

}  // namespace shortlist
