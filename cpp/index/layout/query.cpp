#include "index/layout/query.hpp"

#include <cmath>

namespace shortlist {

void Query::set(const Rows& rows, const float* given, size_t number) {
  const size_t dim = rows.dim();
  const Metric metric = rows.metric();
  record_.resize(record_size(dim));
  values_.resize(dim);
  const bool normalize = metric == Metric::cosine;
  // Moving the rows changes every inner product by the same amount, so that query need not follow.
  const float* const origin = metric == Metric::ip
                                  ? rows.frame().shift_of_query(given, values_.data())
                                  : rows.frame().origin().data();
  if (!SHORTLIST_DISPATCH(quantize)({given, dim}, origin, normalize ? values_.data() : nullptr,
                                    record_.data())) {
    refuse_row("queries", number, {given, dim});
  }
  exact = {{normalize ? values_.data() : given, dim}, nullptr};
  if (rows.measured_in_bytes()) {
    int8_t* const bytes = bytes_.room_for<int8_t>(round_up(dim, 16));
    const int32_t offset = rows.originals().format().offset;
    if (SHORTLIST_DISPATCH(to_bytes)(exact.values, offset, bytes)) exact.bytes = bytes;
  }
  record = record_.data();
  set_weights(dim, metric == Metric::ip);
  ties_with_all_ = metric != Metric::l2 && std::ranges::all_of(exact.values, std::logical_not());
  // An error as large as any cosine distance leaves every row possible.
  if (ties_with_all_ && normalize) coded.info.error = 2;
}

void Query::set(Codes codes, size_t slot) {
  record = codes[slot];
  set_weights(codes.dim, false);
}

void Query::set_weights(size_t dim, bool inner_product) {
  int8_t* const weights = weights_.room_for<int8_t>(round_up(dim, kCacheLine));
  const int32_t sum = SHORTLIST_DISPATCH(to_weights)(record, dim, weights);
  coded = {weights, sum, info_of(record, dim), inner_product, 1};
  hashed_ = false;
}

void Query::hash_together(std::span<Query> queries, const Planes& planes) {
  const size_t bits = planes.size();
  const uint8_t* records[kHashedTogether];
  std::ranges::transform(queries, records, &Query::record);
  float* margins = queries[0].margins_.room_for<float>(queries.size() * bits);
  planes.panels.project({records, queries.size()}, margins);
  for (Query& query : queries) {
    query.tables = SHORTLIST_DISPATCH(make_tables)({margins, bits},
                                                   query.entries_.room_for<uint8_t>(4 * bits));
    query.hashed_ = true;
    margins += bits;
  }
}

Run Query::run_for(Anchor anchor, float optimism, bool anchored) const {
  // Twice a sketch's standard error, for each unit of gain and of the query's gap from the anchor.
  constexpr float kError = 1.2f;
  // Rounding the tables and the biases errs as much as a gap of 4% of the query's length.
  constexpr float kRounding = 0.04f * 0.04f;
  Run run{0, 0, -2 * anchor.product, 1, 0};
  float gap;
  if (coded.inner_product) {
    // The sketch estimates only the product with what the anchor's direction leaves of the query.
    run.weight = anchored && anchor.square > 0 ? anchor.product / anchor.square : 0;
    gap = coded.info.square - run.weight * anchor.product;
  } else {
    gap = run.base += coded.info.square + anchor.square;
  }
  run.optimism = optimism * kError * std::sqrt(std::max(gap, 0.0f) + kRounding * tables.square);
  return run;
}

}  // namespace shortlist
