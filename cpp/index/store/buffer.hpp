// The arrays that an index is made of.
#pragma once

#include <algorithm>
#include <cstddef>
#include <memory>
#include <span>
#include <type_traits>

namespace shortlist {

// Uninitialised and aligned to a cache line. Large blocks sit on huge pages, and go back to the
// system when they are freed.
std::shared_ptr<void> allocate(size_t bytes);

// A growing array whose copies share memory. A copy may be extended while others read the original,
// and dropped if the change fails. Memory borrowed from a file is copied before it is written.
template <class T>
  requires std::is_trivially_copyable_v<T>
class Buffer {
 public:
  Buffer() = default;
  explicit Buffer(size_t size) { extend(size); }
  Buffer(size_t size, T value) { std::fill_n(extend(size), size, value); }

  static Buffer copy_of(std::span<const T> values) {
    Buffer buffer;
    std::ranges::copy(values, buffer.extend(values.size()));
    return buffer;
  }

  static Buffer borrow(std::span<const T> values, std::shared_ptr<const void> owner) {
    Buffer buffer;
    buffer.owner_ = std::move(owner);
    buffer.data_ = const_cast<T*>(values.data());
    buffer.size_ = values.size();
    return buffer;
  }

  // After this the buffer is writable, and grows to `size` without failing.
  void reserve(size_t size) {
    if (size <= capacity_) return;
    // Pages that are never touched cost nothing, and spare the first changes to a new index a copy.
    const size_t capacity = std::max(size + size / 8, size_ + size_ / 2);
    auto memory = allocate(capacity * sizeof(T));
    T* const moved = static_cast<T*>(memory.get());
    std::copy_n(data_, size_, moved);
    data_ = moved;
    owner_ = std::move(memory);
    capacity_ = capacity;
  }

  // Returns the new values, uninitialised.
  T* extend(size_t count) {
    reserve(size_ + count);
    size_ += count;
    return data_ + size_ - count;
  }

  size_t size() const { return size_; }
  size_t bytes() const { return size_ * sizeof(T); }
  T* data() { return data_; }
  const T* data() const { return data_; }
  T& operator[](size_t i) { return data_[i]; }
  const T& operator[](size_t i) const { return data_[i]; }
  std::span<const T> view() const { return {data_, size_}; }
  const std::shared_ptr<const void>& owner() const { return owner_; }

 private:
  std::shared_ptr<const void> owner_;
  T* data_ = nullptr;
  size_t size_ = 0, capacity_ = 0;
};

}  // namespace shortlist
