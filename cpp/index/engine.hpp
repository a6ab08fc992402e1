// An index that many threads may search and change at once. A call that fails changes nothing.
#pragma once

#include "index/search/batch.hpp"
#include "index/state.hpp"
#include "runtime/guard.hpp"

namespace shortlist {

// Ids for a filter, which keep their slots from one search to the next until the index changes.
class IdSet {
 public:
  explicit IdSet(std::span<const int64_t> ids) : ids_(ids.begin(), ids.end()) {}
  std::span<const int64_t> ids() const { return ids_; }

 private:
  friend class Engine;
  struct Resolved {
    uint64_t version;
    SlotSet slots;
  };

  // The cache is only ever a saving. Nobody waits long for it, since a fork may have left it held.
  void if_free(auto use) const {
    for (int attempt = 0; attempt < 100'000; ++attempt) {
      if (busy_.test_and_set(std::memory_order_acquire)) continue;
      use();
      return busy_.clear(std::memory_order_release);
    }
  }

  std::vector<int64_t> ids_;
  mutable std::atomic_flag busy_;
  mutable std::shared_ptr<const Resolved> resolved_;
};

class Engine {
 public:
  enum class Kind { exact, learned, hashed };
  using Ids = std::span<const int64_t>;

  Engine(size_t dim, Metric metric, bool small, Kind kind, std::optional<Hashing> hashing);

  size_t dim() const { return dim_; }
  size_t size() const { return size_; }

  // With `automatic`, fills in `ids`. With `replace`, an id that exists is given its new row.
  void add(std::span<const float> vectors, std::span<int64_t> ids, bool automatic, bool replace,
           const LearningAids& aids);
  void remove(Ids ids, const LearningAids& aids);
  void tune(std::span<const float> queries, size_t threads);

  std::vector<int64_t> ids() const;
  bool contains(int64_t id) const;
  // Without `found`, an unknown id is an error.
  void get(Ids ids, float* vectors, bool* found) const;
  // Between two rows, as a search for the one would give it for the other.
  float distance(int64_t one, int64_t other) const;
  // `allow` and `exclude`, where given, become the request's shared filters.
  void search(SearchRequest request, const IdSet* allow, const IdSet* exclude,
              const Deliver& deliver) const;

  // Returns `look(state)`, during which nothing changes.
  auto inspect(auto look) const {
    const Guard::Reading reading(guard_);
    return look(state_);
  }

  Archive save() const;
  // For a new engine that no other thread has yet.
  void load(const Archive& archive);

 private:
  void change(Guard::Writing& writing, std::span<const float> vectors, Ids ids,
              std::vector<uint32_t> removed, const LearningAids& aids);
  void note_new_version();
  std::shared_ptr<const IdSet::Resolved> resolve(const IdSet* set) const;

  const size_t dim_;
  const Kind kind_;
  const std::optional<Hashing> hashing_;
  Guard guard_;
  State state_;
  uint64_t version_;  // unique among all engines
  std::atomic<size_t> size_{0};
};

}  // namespace shortlist
