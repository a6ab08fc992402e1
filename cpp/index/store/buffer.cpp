#include "index/store/buffer.hpp"

#include <sys/mman.h>

#include <cstdint>
#include <new>

#include "kernels/codes.hpp"

namespace shortlist {

std::shared_ptr<void> allocate(size_t bytes) {
  constexpr size_t kHugePage = 2 << 20;
#if defined(__SANITIZE_ADDRESS__)
  constexpr size_t kLeastMapped = SIZE_MAX;  // the sanitizer watches only the heap
#else
  constexpr size_t kLeastMapped = kHugePage / 2;
#endif
  if (bytes < kLeastMapped) {
    constexpr std::align_val_t kAlignment{kCacheLine};
    return {::operator new(bytes, kAlignment),
            [](void* memory) { ::operator delete(memory, kAlignment); }};
  }
  const size_t length = round_up(bytes, kHugePage) + kHugePage;
  void* const mapped =
      mmap(nullptr, length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapped == MAP_FAILED) throw std::bad_alloc();
#if defined(MADV_HUGEPAGE)
  madvise(mapped, length, MADV_HUGEPAGE);
#endif
  return {reinterpret_cast<void*>(round_up(reinterpret_cast<uintptr_t>(mapped), kHugePage)),
          [mapped, length](void*) { munmap(mapped, length); }};
}

}  // namespace shortlist
