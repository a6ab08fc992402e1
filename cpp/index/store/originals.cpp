#include "index/store/originals.hpp"

namespace shortlist {
namespace {

constexpr int32_t kUnsigned = 128, kSigned = 0;

bool fit_bytes(std::span<const float> values, int32_t offset) {
  constexpr size_t kStep = 4096;
  for (size_t first = 0; first < values.size(); first += kStep) {
    const auto part = values.subspan(first, std::min(kStep, values.size() - first));
    if (!SHORTLIST_DISPATCH(to_bytes)(part, offset, nullptr)) return false;
  }
  return true;
}

const char* name_of(RowFormat format) {
  return !format.bytes ? "vectors" : format.offset == kUnsigned ? "uint8_vectors" : "int8_vectors";
}

}  // namespace

const float* Originals::row(size_t slot, float* spare) const {
  if (!format_.bytes) return &floats_[slot * dim_];
  const auto* __restrict const values = static_cast<const int8_t*>(address(slot));
  for (size_t i = 0, dim = dim_; i < dim; ++i) spare[i] = values[i] + format_.offset;
  return spare;
}

void Originals::extend(size_t count, std::span<const float> rows) {
  if (count == 0) {
    const bool is_unsigned = fit_bytes(rows, kUnsigned);
    format_ = {is_unsigned || fit_bytes(rows, kSigned), is_unsigned ? kUnsigned : kSigned};
  } else if (format_.bytes && !fit_bytes(rows, format_.offset)) {
    floats_.reserve(count * dim_ + rows.size());
    for (size_t slot = 0; slot < count; ++slot) row(slot, floats_.extend(dim_));
    bytes_ = {};
    format_.bytes = false;
  }
  if (format_.bytes) {
    bytes_.extend(rows.size() / dim_ * stride());
  } else {
    floats_.extend(rows.size());
  }
}

void Originals::set(size_t slot, std::span<const float> rows) {
  if (!format_.bytes) return std::ranges::copy(rows, &floats_[slot * dim_]), void();
  for (size_t at = 0; at < rows.size(); at += dim_, ++slot) {
    auto* const values = reinterpret_cast<int8_t*>(&bytes_[slot * stride()]);
    SHORTLIST_DISPATCH(to_bytes)(rows.subspan(at, dim_), format_.offset, values);
  }
}

Originals Originals::blank(size_t count) const {
  Originals room(dim_);
  room.format_ = format_;
  room.floats_.extend(format_.bytes ? 0 : count * dim_);
  room.bytes_.extend(format_.bytes ? count * stride() : 0);
  return room;
}

void Originals::copy(size_t slot, const Originals& from, size_t from_slot) {
  std::memcpy(const_cast<void*>(address(slot)), from.address(from_slot),
              format_.bytes ? stride() : dim_ * sizeof(float));
}

void Originals::save(Archive& archive) const {
  archive.arrays[name_of(format_)] = format_.bytes ? Archive::Array(bytes_) : floats_;
}

void Originals::load(const Archive& archive, size_t count) {
  for (const int32_t offset : {kUnsigned, kSigned}) {
    if (archive.has(name_of({true, offset}))) format_ = {true, offset};
  }
  if (format_.bytes) {
    bytes_ = archive.borrow<uint8_t>(name_of(format_), count * stride());
  } else {
    floats_ = archive.borrow<float>(name_of(format_), count * dim_);
  }
}

}  // namespace shortlist
