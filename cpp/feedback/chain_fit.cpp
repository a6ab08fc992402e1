#include "feedback/chain_fit.hpp"

namespace shortlist::feedback {

ChainFit::ChainFit(const ClickLog& log, size_t pairs, double smoothing)
    : attractiveness(pairs, smoothing),
      satisfaction(pairs, smoothing),
      log_(log),
      clicks_(pairs),
      surely_examined_(pairs),
      followed_clicks_(pairs) {
  log.for_each_page([&](Page page, size_t first) {
    size_t known = page.size();
    while (known > 0 && !log.clicks[first + known - 1]) --known;
    for (size_t i = 0; i < known; ++i) {
      surely_examined_[page.pairs[i]] += 1;
      clicks_[page.pairs[i]] += log.clicks[first + i];
      // A click at the foot of a page says nothing about satisfaction.
      if (i + 1 < page.size()) followed_clicks_[page.pairs[i]] += log.clicks[first + i];
    }
    sure_steps_ += known ? known - 1 : 0;
    known_.push_back(known);
    goes_on_.resize(std::max(goes_on_.size(), page.size()));
  });
}

void ChainFit::infer_tail(Page tail, bool starts_with_click) {
  // Upwards: `silent` is the chance of no click from rank i down, if the user is free to go on to
  // it. goes_on_[i] is the chance that they did, given that silence.
  double silent = 1;
  for (size_t i = tail.size() - 1; i > 0; --i) {
    const double on = continuation * (1 - attractiveness.values[tail.pairs[i]]) * silent;
    silent = 1 - continuation + on;
    goes_on_[i] = on / silent;
  }
  double reading = 1;
  if (!starts_with_click) {
    examined_[tail.pairs[0]] += 1;
  } else if (tail.size() > 1) {
    const double prior = satisfaction.values[tail.pairs[0]];
    const double satisfied = prior / (prior + (1 - prior) * silent);
    satisfied_[tail.pairs[0]] += satisfied;
    reading -= satisfied;
  }
  double choices = 0, steps = 0;
  for (size_t i = 1; i < tail.size(); ++i) {
    choices += reading;
    reading *= goes_on_[i];
    steps += reading;
    examined_[tail.pairs[i]] += reading;
  }
  choices_ += choices;
  steps_ += steps;
}

double ChainFit::step() {
  examined_ = surely_examined_;
  satisfied_.assign(clicks_.size(), 0);
  steps_ = choices_ = sure_steps_;
  auto known = known_.begin();
  log_.for_each_page([&](Page page, size_t) {
    const size_t count = *known++, from = count ? count - 1 : 0;
    if (page.size() > 0) infer_tail({page.pairs.subspan(from), {}}, count > 0);
  });
  const double before = continuation;
  continuation = (steps_ + 1) / (choices_ + 2);
  return std::max({attractiveness.set_all(clicks_, examined_),
                   satisfaction.set_all(satisfied_, followed_clicks_),
                   std::abs(continuation / before - 1)});
}

}  // namespace shortlist::feedback
