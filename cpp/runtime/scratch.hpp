// Working memory that a thread keeps from one kernel call to the next.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

namespace shortlist {

class Scratch {
 public:
  // Room for `count` values, aligned to a cache line. Nothing is cleared, and nothing is kept.
  template <class T>
  T* room_for(size_t count) {
    const size_t wanted = count * sizeof(T) + kCacheLine;
    if (wanted > size_) {
      size_ = 0;
      bytes_.reset();
      bytes_.reset(new std::byte[wanted]);
      size_ = wanted;
    }
    const size_t padding = -reinterpret_cast<uintptr_t>(bytes_.get()) % kCacheLine;
    return reinterpret_cast<T*>(bytes_.get() + padding);
  }

 private:
  static constexpr size_t kCacheLine = 64;
  std::unique_ptr<std::byte[]> bytes_;
  size_t size_ = 0;
};

}  // namespace shortlist
