#include "index/search/exact_search.hpp"

#include <bit>

#include "runtime/parallel.hpp"

namespace shortlist {
namespace {

// For fewer queries, a mostly empty panel is slower than a pass for each.
constexpr size_t kFewestInPanel = 6;
// A panel starts once each query has a fair limit from a pass of its own over this many rows.
constexpr size_t kLeadRows = 512;

void walk_alone(const Contents& contents, Errand& errand, Slots slots, Finisher& finisher) {
  const Eligibility eligibility = errand.eligibility(contents);
  errand.query.coded.caution = 1;
  constexpr size_t kFirstStep = 128, kLongestStep = 8192;
  for (size_t first = 0, step = kFirstStep; first < slots.count;
       first += step, step = std::min(4 * step, kLongestStep)) {
    errand.candidates.consider(slots.part(first, step), &eligibility);
    errand.candidates.tighten_lazily(finisher);
    if (step == kLongestStep) poll_interrupt();
  }
}

void walk_together(const Contents& contents, std::span<Errand* const> errands, Slots slots,
                   Finisher& finisher) {
  constexpr size_t kStep = 240, kWorthChecking = 16;
  Panels panels(contents.rows.dim(), kPanelWidth);
  float squares[kPanelWidth]{}, errors[kPanelWidth]{}, limits[kPanelWidth]{};
  for (size_t lane = 0; lane < errands.size(); ++lane) {
    const Errand& errand = *errands[lane];
    panels.set(lane, errand.query.record);
    squares[lane] = errand.query.coded.info.square;
    errors[lane] = errand.query.coded.info.error;
    limits[lane] = errand.candidates.limit();
  }
  const QueryPanel queries{panels.panel(0), squares, errors, limits,
                           errands[0]->query.coded.inner_product};
  const uint64_t used = ~uint64_t{0} >> (kPanelWidth - errands.size());
  const auto check = [&](size_t lane) {
    Errand& errand = *errands[lane];
    const Eligibility eligibility = errand.eligibility(contents);
    errand.candidates.consider(Slots::of(errand.screened.view()), &eligibility);
    errand.screened.size = 0;
    errand.candidates.tighten_lazily(finisher);
    limits[lane] = errand.candidates.limit();
  };

  for (size_t first = 0; first < slots.count; first += kStep) {
    const Slots part = slots.part(first, kStep);
    uint64_t wanted[kStep];
    SHORTLIST_DISPATCH(screen_rows)(queries, contents.rows.codes(), part, wanted);
    uint32_t hits[kStep];
    size_t hit_count = 0;
    for (size_t i = 0; i < part.count; ++i)
      hits[hit_count] = i, hit_count += (wanted[i] & used) != 0;
    uint64_t due = 0;
    for (const uint32_t i : std::span(hits, hit_count)) {
      for (uint64_t lanes = wanted[i] & used; lanes; lanes &= lanes - 1) {
        WorkList<uint32_t>& screened = errands[std::countr_zero(lanes)]->screened;
        screened.push(part[i]);
        due |= screened.size >= kWorthChecking ? lanes & -lanes : 0;
      }
    }
    for (; due; due &= due - 1) check(std::countr_zero(due));
    if (first % (16 * kStep) == 0) poll_interrupt();
  }
  for (size_t lane = 0; lane < errands.size(); ++lane) check(lane);
}

void descend_tree(const Contents& contents, Errand& errand, Finisher& finisher) {
  const Eligibility eligibility = errand.eligibility(contents);
  Candidates& candidates = errand.candidates;
  KdTree::Point query{};
  std::ranges::copy(errand.query.exact.values, query.begin());
  size_t leaves = 0;
  contents.tree->search(
      query, [&] { return candidates.limit(); },
      [&](const Leaf& leaf) {
        candidates.consider(query, leaf, eligibility);
        candidates.tighten_lazily(finisher);
        if (++leaves % 256 == 0) poll_interrupt();
      });
}

}  // namespace

bool search_tree(const Contents& contents, Errand& errand, Finisher& finisher) {
  const size_t count = contents.rows.size();
  if (!contents.tree || errand.query.ties_with_all()) return false;
  if (errand.allow && 8 * errand.allow->slots().size() < count) return false;
  descend_tree(contents, errand, finisher);
  Slots rest = errand.eligibility(contents).walk();
  const size_t end = contents.tree->end();
  rest = rest.part(
      rest.list ? std::lower_bound(rest.list, rest.list + rest.count, end) - rest.list : end,
      SIZE_MAX);
  walk_alone(contents, errand, rest, finisher);
  errand.candidates.tighten();
  return true;
}

void search_exactly(const Contents& contents, std::span<Errand* const> errands,
                    Finisher& finisher) {
  const Slots slots = errands[0]->eligibility(contents).walk();
  const size_t lead =
      errands.size() < kFewestInPanel ? slots.count : std::min(slots.count, kLeadRows);
  for (Errand* errand : errands) walk_alone(contents, *errand, slots.part(0, lead), finisher);
  if (lead < slots.count) walk_together(contents, errands, slots.part(lead, SIZE_MAX), finisher);
  for (Errand* errand : errands) errand->candidates.tighten();
}

}  // namespace shortlist
