// Asking for memory before it is needed.
#pragma once

#include <cstddef>

namespace shortlist {

inline constexpr size_t kCacheLine = 64;

// How far ahead of their use to ask for bytes: about what one core can have in flight.
inline constexpr size_t kPrefetchBytes = 5120;

[[gnu::always_inline]] inline void prefetch(const void* address) {
  __builtin_prefetch(address);
  asm volatile("");  // GCC drops a function or a loop that does nothing but prefetch
}

[[gnu::always_inline]] inline void prefetch(const void* from, size_t bytes) {
  const char* const first = static_cast<const char*>(from);
  for (size_t at = 0; at < bytes; at += kCacheLine) prefetch(first + at);
  prefetch(first + bytes - 1);
}

}  // namespace shortlist
