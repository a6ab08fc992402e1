// The rows of an index, by slot. They are only ever appended: a removed row stays until the next
// compaction, so a copy of this is a snapshot.
#pragma once

#include <string_view>
#include <vector>

#include "index/store/archive.hpp"
#include "index/store/code_rows.hpp"
#include "index/store/frame.hpp"
#include "index/store/originals.hpp"

namespace shortlist {

// Throws the error for a row that `quantize` refused.
[[noreturn]] void refuse_row(const char* name, size_t number, std::span<const float> row);

class Rows {
 public:
  // With `small`, only the codes are kept.
  Rows(size_t dim, Metric metric, bool small);

  size_t dim() const { return codes_.dim; }
  Metric metric() const { return metric_; }
  size_t size() const { return ids_.size(); }
  size_t bytes() const { return ids_.bytes() + originals_.bytes() + codes_.records.bytes(); }
  std::span<const int64_t> ids() const { return ids_.view(); }
  // Automatic ids follow from their slots, which spares a search a wait for memory.
  int64_t id(size_t slot) const { return consecutive_ ? ids_[0] + slot : ids_[slot]; }
  void prefetch_id(size_t slot) const { prefetch(&ids_[consecutive_ ? 0 : slot]); }
  Codes codes() const { return codes_.view(); }
  const Frame& frame() const { return frame_; }

  // The row as it was added, or in small mode its codes decoded into `spare`.
  const float* row(size_t slot, float* spare) const {
    return small_ ? decode(slot, spare) : originals_.row(slot, spare);
  }
  // The bytes that are kept of a row.
  std::string_view stored(size_t slot) const;
  // Empty in small mode.
  const Originals& originals() const { return originals_; }
  bool small() const { return small_; }
  // Whether a row's exact distance takes no more reading than its codes do.
  bool measured_in_bytes() const { return originals_.format().bytes && metric_ == Metric::l2; }

  void append(std::span<const float> vectors, std::span<const int64_t> ids, size_t threads);
  Rows only(std::span<const uint32_t> slots, size_t threads) const;
  // Chooses the frame for these rows and those `coming`, and quantises again if it has moved far.
  // Only learned buckets gain by an emphasis.
  void recentre(std::span<const float> coming, bool for_buckets, size_t threads);

  void save(Archive& archive) const;
  void load(const Archive& archive);

 private:
  const float* decode(size_t slot, float* row) const;
  bool may_emphasise() const { return metric_ == Metric::ip && !small_; }
  void note_ids(size_t first);

  // Calls `fetch(begin, end)` for some rows before it reads any: reading one that has only just
  // been written would wait for the write.
  template <class Fetch, class Read>
  void encode(size_t count, Fetch fetch, Read read, uint8_t* records, const Frame& frame,
              size_t threads) const;

  Metric metric_;
  bool small_, consecutive_ = true;
  Buffer<int64_t> ids_;
  Originals originals_;
  Frame frame_;
  CodeRows codes_;
};

}  // namespace shortlist
