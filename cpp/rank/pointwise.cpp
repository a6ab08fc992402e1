#include <numeric>

#include "rank/objectives.hpp"

namespace shortlist::rank {

void regression(Queries queries, Targets targets, const Column& scores, size_t threads,
                Derivatives out) {
  struct Scratch {
    std::vector<double> scores, losses;
  };
  const auto solve_slice = [&](Queries slice, size_t first, Scratch& scratch) {
    const size_t row = slice.first_row();
    double* const losses = room(scratch.losses, slice.rows());
    SHORTLIST_DISPATCH(pointwise_losses)(
        {scores.read(slice, scratch.scores), slice.rows()},
        {targets.values + row, targets.weights ? targets.weights + row : nullptr, targets.logistic},
        {out.gradients + row, out.hessians + row, losses});
    for (size_t query = 0; query < slice.count(); ++query) {
      const double* const own = losses + slice.start(query);
      out.losses[first + query] = std::reduce(own, own + slice.size(query));
    }
  };
  for_each_slice<Scratch>(queries, threads, 3, solve_slice);
}

}  // namespace shortlist::rank
