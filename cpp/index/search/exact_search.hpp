// Exact search. Byte codes rule out nearly every row by a proven bound, and no matrix of scores is
// ever formed.
#pragma once

#include "index/search/candidates.hpp"

namespace shortlist {

// One query's search, from its first candidate to its last.
struct Errand {
  Query query;
  SlotSet own_allow, own_exclude;
  const SlotSet* allow;
  const SlotSet* exclude;
  Candidates candidates;
  size_t number;  // in its batch
  WorkList<uint32_t> screened;

  Eligibility eligibility(const Contents& contents) const { return {contents, allow, exclude}; }
};

// Searches through the tree. Returns false, having done nothing, if there is none or it is no help.
bool search_tree(const Contents& contents, Errand& errand, Finisher& finisher);

// Searches for each errand, whose candidates have been started. Up to kPanelWidth errands with the
// same `allow` share one pass over the rows.
void search_exactly(const Contents& contents, std::span<Errand* const> errands, Finisher& finisher);

}  // namespace shortlist
