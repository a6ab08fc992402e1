#include "index/engine.hpp"

#include "runtime/lease.hpp"
#include "runtime/parallel.hpp"
#include "runtime/random.hpp"

namespace shortlist {
namespace {

// Each takes time in proportion to the index, and waits for a share of it to change. So on average
// a change costs the same at any size.
bool learning_is_due(const State& state, size_t added, size_t removed) {
  const size_t live = state.contents.directory.live() + added - removed;
  const size_t fewest = fewest_learned(state.contents.rows.dim());
  // Copies teach the buckets nothing, though they too take time to go through.
  const size_t copies = std::min(state.contents.copies.followers(), state.learned / 8 * 7);
  return 2 * std::max(state.added + added, state.removed + removed) > state.learned - copies ||
         (state.learned < fewest && live >= fewest);
}

bool compaction_is_due(const Directory& directory, size_t removed) {
  return 8 * (directory.removed_count() + removed) > directory.live();
}

}  // namespace

Engine::Engine(size_t dim, Metric metric, bool small, Kind kind, std::optional<Hashing> hashing)
    : dim_(dim), kind_(kind), hashing_(std::move(hashing)), state_{{{dim, metric, small}, {}, {}}} {
  note_new_version();
}

void Engine::note_new_version() {
  static std::atomic<uint64_t> versions{0};
  version_ = ++versions;
  size_ = state_.contents.directory.live();
}

void Engine::add(std::span<const float> vectors, std::span<int64_t> ids, bool automatic,
                 bool replace, const LearningAids& aids) {
  if (ids.empty()) return;
  Guard::Writing writing(guard_);
  const IdChecks checks{state_.contents.directory, state_.contents.rows.ids()};
  std::vector<uint32_t> replaced;
  if (automatic) {
    checks.issue(ids, state_.next_id);
  } else {
    replaced = checks.admit(ids);
  }
  if (!replace && !replaced.empty()) {
    throw checks.taken(replaced[0], "use upsert to replace its row");
  }
  const size_t tables = hashing_ ? hashing_->normals.size() / kPanelWidth : 1;
  if ((size() + ids.size() - replaced.size()) * tables > INT32_MAX) {
    throw std::length_error("rows times tables must be under 2^31");
  }
  change(writing, vectors, ids, std::move(replaced), aids);
}

void Engine::remove(Ids ids, const LearningAids& aids) {
  if (ids.empty()) return;
  Guard::Writing writing(guard_);
  const IdChecks checks{state_.contents.directory, state_.contents.rows.ids()};
  change(writing, {}, {}, checks.slots_of(ids), aids);
}

void Engine::change(Guard::Writing& writing, std::span<const float> vectors, Ids ids,
                    std::vector<uint32_t> removed, const LearningAids& aids) {
  const bool learn = learning_is_due(state_, ids.size(), removed.size());
  if (!learn && !compaction_is_due(state_.contents.directory, removed.size())) {
    const Change change = state_.prepare(vectors, ids, std::move(removed), aids.threads);
    if (ids.size() > 256) check_interrupt();  // a shorter call is not worth the GIL
    writing.commit([&] {
      state_.apply(change);
      note_new_version();
    });
    return;
  }

  // Larger work is done on a copy, while searches go on in the old version.
  State next = state_.compacted(removed, !learn, aids.threads);
  if (learn) next.contents.rows.recentre(vectors, kind_ == Kind::learned, aids.threads);
  next.apply(next.prepare(vectors, ids, {}, aids.threads));
  if (learn) {
    next.learned = next.contents.rows.size();
    next.added = next.removed = 0;
    if (!KdTree::suits(next.contents.rows))
      next.contents.copies = Copies::among(next.contents.rows);
    const bool bucketed = kind_ == Kind::hashed || (kind_ == Kind::learned && !next.contents.tree);
    if (bucketed && next.contents.distinct() >= fewest_learned(dim_)) {
      learn_layout(next.contents, hashing_ ? &*hashing_ : nullptr, next.sample_queries, aids);
    }
  }
  check_interrupt();
  writing.commit([&] {
    std::swap(state_, next);
    note_new_version();
  });
}

void Engine::tune(std::span<const float> queries, size_t threads) {
  Guard::Writing writing(guard_);
  Query query;
  std::vector<size_t> order(queries.size() / dim_);
  for (size_t i = 0; i < order.size(); ++i)
    query.set(state_.contents.rows, &queries[i * dim_], order[i] = i);
  // The larger k are measured on the first queries only, so those must be a fair sample.
  Random(0).shuffle(std::span(order));
  order.resize(std::min(order.size(), kMostTrials));
  Buffer<float> sample;
  for (const size_t i : order) std::copy_n(&queries[i * dim_], dim_, sample.extend(dim_));
  auto& layout = state_.contents.layout;
  const Efforts efforts = layout ? calibrate(state_.contents, sample, threads) : Efforts();
  writing.commit([&] {
    if (kind_ != Kind::exact) state_.sample_queries = sample;
    if (layout) layout->efforts = efforts;
  });
}

std::vector<int64_t> Engine::ids() const {
  const Guard::Reading reading(guard_);
  const Rows& rows = state_.contents.rows;
  const Directory& directory = state_.contents.directory;
  std::vector<int64_t> live(rows.ids().begin(), rows.ids().end());
  if (directory.removed_count() == 0) return live;
  size_t kept = 0;
  for (size_t slot = 0; slot < rows.size(); ++slot)
    live[kept] = live[slot], kept += !directory.removed(slot);
  live.resize(kept);
  return live;
}

bool Engine::contains(int64_t id) const {
  const Guard::Reading reading(guard_);
  return state_.contents.find(id) != kNoSlot;
}

void Engine::get(Ids ids, float* vectors, bool* found) const {
  const Guard::Reading reading(guard_);
  for (size_t i = 0; i < ids.size(); ++i, vectors += dim_) {
    const uint32_t slot = state_.contents.find(ids[i]);
    if (found) found[i] = slot != kNoSlot;
    if (slot != kNoSlot) {
      std::memmove(vectors, state_.contents.rows.row(slot, vectors), dim_ * sizeof(float));
    } else if (!found) {
      throw UnknownId(ids[i]);
    }
  }
}

float Engine::distance(int64_t one, int64_t other) const {
  const Guard::Reading reading(guard_);
  const Contents& contents = state_.contents;
  const IdChecks checks{contents.directory, contents.rows.ids()};
  return Lease<Finisher>()->between(contents.rows, checks.slot_of(one), checks.slot_of(other));
}

std::shared_ptr<const IdSet::Resolved> Engine::resolve(const IdSet* set) const {
  if (!set) return nullptr;
  std::shared_ptr<const IdSet::Resolved> resolved;
  set->if_free([&] { resolved = set->resolved_; });
  if (resolved && resolved->version == version_) return resolved;
  auto fresh = std::make_shared<IdSet::Resolved>(IdSet::Resolved{version_, {}});
  fresh->slots.assign(state_.contents, set->ids());
  resolved = fresh;
  set->if_free([&] { std::swap(set->resolved_, resolved); });
  return fresh;
}

void Engine::search(SearchRequest request, const IdSet* allow, const IdSet* exclude,
                    const Deliver& deliver) const {
  const Guard::Reading reading(guard_);
  const auto allowed = resolve(allow), excluded = resolve(exclude);
  if (allowed) request.allow.shared = &allowed->slots;
  if (excluded) request.exclude.shared = &excluded->slots;
  shortlist::search(state_.contents, request, deliver);
}

Archive Engine::save() const {
  const Guard::Reading reading(guard_);
  Archive archive;
  state_.compacted({}, true, kAllThreads).save(archive);
  return archive;
}

void Engine::load(const Archive& archive) {
  state_.load(archive);
  const auto& layout = state_.contents.layout;
  require_stored(!layout || (kind_ != Kind::exact &&
                             layout->router.tables.has_value() == (kind_ == Kind::hashed)),
                 "buckets");
  note_new_version();
}

}  // namespace shortlist
