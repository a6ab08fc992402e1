#include "index/search/batch.hpp"

#include "runtime/lease.hpp"
#include "runtime/parallel.hpp"

namespace shortlist {
namespace {

// The set that applies to one query.
const SlotSet* resolve(const Contents& contents, const IdFilter& filter, size_t query,
                       SlotSet& own) {
  if (filter.offsets.empty()) return filter.shared;
  const size_t first = filter.offsets[query];
  own.assign(contents, filter.ids.subspan(first, filter.offsets[query + 1] - first));
  return &own;
}

bool probed(const Contents& contents, const SearchRequest& request) {
  return contents.layout && request.dial.recall < 1;
}

class Searcher {
 public:
  // At most kPanelWidth queries.
  void run(const Contents& contents, const SearchRequest& request, size_t begin, size_t end,
           const Deliver& deliver) {
    const Rows& rows = contents.rows;
    const auto finish = [&](Errand& errand, Toil toil) {
      const Eligibility eligibility = errand.eligibility(contents);
      const Finalists finalists = errand.candidates.finalists();
      const bool by_leaders = toil.probes > 0 ? contents.copies.any() : eligibility.walks_leaders();
      deliver(errand.number,
              by_leaders && !request.dial.distinct
                  ? finisher_.finish_with_copies(eligibility, errand.query, request.goal, finalists)
                  : finisher_.finish(rows, errand.query, request.goal, finalists),
              toil);
      held_ += errand.candidates.capacity();
    };
    Errand* waiting[kPanelWidth];
    size_t count = 0;
    const auto flush = [&] {
      search_exactly(contents, {waiting, count}, finisher_);
      for (Errand* errand : std::span(waiting, count)) finish(*errand, {});
      count = 0;
    };

    held_ = 0;
    for (size_t number = begin; number < end; ++number) {
      if (count == errands_.size()) errands_.push_back(std::make_unique<Errand>());
      Errand& errand = *errands_[count];
      errand.number = number;
      const size_t turn = (number - begin) % kHashedTogether;
      if (begin + 1 == end) {
        errand.query.set(rows, &request.queries[number * rows.dim()], number);
      } else {
        if (turn == 0) prepare(contents, request, number, end);
        std::swap(errand.query, coming_[turn]);
      }
      errand.allow = resolve(contents, request.allow, number, errand.own_allow);
      errand.exclude = resolve(contents, request.exclude, number, errand.own_exclude);
      errand.candidates.start(rows, errand.query, request.goal);
      if (probed(contents, request)) {
        if (const auto toil =
                probing_.run(contents, errand, request.goal, request.dial, finisher_)) {
          finish(errand, *toil);
          continue;
        }
        errand.candidates.start(rows, errand.query, request.goal);
      }
      if (search_tree(contents, errand, finisher_)) {
        finish(errand, {});
        continue;
      }
      waiting[count++] = &errand;
      if (!request.allow.offsets.empty()) flush();
    }
    if (count > 0) flush();
  }

  bool too_large_to_keep() const {
    return held_ + probing_.capacity() + finisher_.capacity() > size_t{1} << 21;
  }

 private:
  void prepare(const Contents& contents, const SearchRequest& request, size_t first, size_t end) {
    const size_t count = std::min(kHashedTogether, end - first), dim = contents.rows.dim();
    for (size_t i = 0; i < count; ++i) {
      const float* const values = &request.queries[(first + i) * dim];
      if (i + 1 < count) prefetch(values + dim, dim * sizeof(float));
      coming_[i].set(contents.rows, values, first + i);
    }
    if (!probed(contents, request)) return;
    Query::hash_together({coming_, count}, contents.layout->router.planes);
  }

  Query coming_[kHashedTogether];
  std::vector<std::unique_ptr<Errand>> errands_;
  ProbeSearch probing_;
  Finisher finisher_;
  size_t held_ = 0;
};

}  // namespace

void search(const Contents& contents, const SearchRequest& request, const Deliver& deliver) {
  const size_t dim = contents.rows.dim(), count = request.queries.size() / dim;
  const auto run = [&](size_t begin, size_t end, size_t) {
    Lease<Searcher> searcher;
    searcher->run(contents, request, begin, end, deliver);
    if (searcher->too_large_to_keep()) searcher.discard();
  };
  if (count == 1) return run(0, 1, 0);

  const double exact = 1000 + contents.leaders().count * (dim + 32) / 200.0;

  const double most = probed(contents, request) ? 15e3 : contents.tree ? 3e3 : exact;
  const size_t team = team_size(request.threads, count * std::min(exact, most));
  // Panels are as full as they can be while every thread has one.
  const size_t grain = std::min((count + team - 1) / team, kPanelWidth);
  parallel_for(count, grain, team, run);
}

}  // namespace shortlist
