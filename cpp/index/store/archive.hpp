// An index as named arrays, on its way to or from a file. Nothing read from one is trusted.
#pragma once

#include <cstdint>
#include <map>
#include <stdexcept>
#include <string>
#include <variant>

#include "index/store/buffer.hpp"

namespace shortlist {

inline void require_stored(bool holds, const char* what) {
  if (!holds) throw std::invalid_argument(std::string("the index has invalid ") + what);
}

struct Archive {
  using Array = std::variant<Buffer<uint8_t>, Buffer<uint32_t>, Buffer<int64_t>, Buffer<float>>;
  std::map<std::string, Array> arrays;

  bool has(const std::string& name) const { return arrays.contains(name); }

  // A copy of the array of that name, which must have a multiple of `step` values.
  template <class T>
  Buffer<T> get(const std::string& name, size_t step = 1) const {
    const Buffer<T>& array = find<T>(name);
    require_stored(array.size() % step == 0, name.c_str());
    return Buffer<T>::copy_of(array.view());
  }

  template <class T>
  Buffer<T> get_exactly(const std::string& name, size_t size) const {
    return Buffer<T>::copy_of(borrow<T>(name, size).view());
  }

  // No copy. Only for arrays that grow with the rows, all of which an addition or a compaction
  // replaces: anything else would hold on to the whole file.
  template <class T>
  Buffer<T> borrow(const std::string& name, size_t size) const {
    require_stored(find<T>(name).size() == size, name.c_str());
    return size ? find<T>(name) : Buffer<T>();
  }

  template <class T>
  const Buffer<T>& find(const std::string& name) const {
    const auto* const array = has(name) ? std::get_if<Buffer<T>>(&arrays.at(name)) : nullptr;
    require_stored(array, name.c_str());
    return *array;
  }

  // Records that consist of `Field`s are stored as an array of those.
  template <class Field, class Record>
  void put_records(const std::string& name, const Buffer<Record>& records) {
    const auto* const fields = reinterpret_cast<const Field*>(records.data());
    arrays[name] =
        Buffer<Field>::borrow({fields, records.bytes() / sizeof(Field)}, records.owner());
  }

  template <class Field, class Record>
  Buffer<Record> get_records(const std::string& name) const {
    const auto fields = get<Field>(name, sizeof(Record) / sizeof(Field));
    const auto* const records = reinterpret_cast<const Record*>(fields.data());
    return Buffer<Record>::borrow({records, fields.bytes() / sizeof(Record)}, fields.owner());
  }
};

}  // namespace shortlist
