// Working state that a thread keeps between calls, so that a short call allocates nothing.
#pragma once

#include <exception>
#include <memory>

namespace shortlist {

// A signal handler that runs meanwhile and calls in again gets a fresh T, as does the call after an
// exception, which may have left this one half used.
template <class T>
class Lease {
 public:
  Lease() : home_(idle()), held_(home_ ? std::move(home_) : std::make_unique<T>()) {}
  ~Lease() {
    if (std::uncaught_exceptions() == 0) home_ = std::move(held_);
  }

  T* operator->() const { return held_.get(); }
  T& operator*() const { return *held_; }

  // Frees the state now, if it has grown too large to keep.
  void discard() { held_.reset(); }

 private:
  static std::unique_ptr<T>& idle() {
    thread_local std::unique_ptr<T> state;
    return state;
  }

  std::unique_ptr<T>& home_;
  std::unique_ptr<T> held_;
};

}  // namespace shortlist
