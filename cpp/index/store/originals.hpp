// The rows exactly as they were added.
//
// While every value is an integer that fits one byte, as in images, SIFT descriptors and int8
// embeddings, that is all that each takes. The first row that does not fit turns them into floats.
#pragma once

#include "index/store/archive.hpp"
#include "kernels/codes.hpp"
#include "kernels/distance.hpp"

namespace shortlist {

class Originals {
 public:
  explicit Originals(size_t dim) : dim_(dim) {}

  size_t bytes() const { return floats_.bytes() + bytes_.bytes(); }
  RowFormat format() const { return format_; }
  const void* address(size_t slot) const {
    return format_.bytes ? static_cast<const void*>(&bytes_[slot * stride()])
                         : &floats_[slot * dim_];
  }
  // The row, in place or widened into `spare`.
  const float* row(size_t slot, float* spare) const;

  // Makes room for these rows after the `count` there are, in a format that holds them all.
  void extend(size_t count, std::span<const float> rows);
  // Threads may set different slots at once.
  void set(size_t first_slot, std::span<const float> rows);

  // Room for `count` rows of this format.
  Originals blank(size_t count) const;
  void copy(size_t slot, const Originals& from, size_t from_slot);

  void save(Archive& archive) const;
  void load(const Archive& archive, size_t count);

 private:
  size_t stride() const { return round_up(dim_, 16); }

  size_t dim_;
  RowFormat format_{false, 0};
  Buffer<float> floats_;
  Buffer<uint8_t> bytes_;
};

}  // namespace shortlist
