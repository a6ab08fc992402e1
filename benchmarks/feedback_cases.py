"""Generated inputs for the benchmarks of shortlist.feedback, and what they are compared with."""

import numpy as np
import pandas as pd

from shortlist import _native, feedback

RANKS = 10


def make_log(impressions, queries):
    """Pages that show 10 of their query's 20 items, under position-based clicks."""
    random = np.random.default_rng(0)
    pages = impressions // RANKS
    query = random.integers(queries, size=pages)
    items = feedback.PlackettLuce(np.linspace(2, 0, 20)).sample(pages, k=RANKS, seed=random)
    items += 20 * query[:, None]
    chances = random.beta(1, 3, 20 * queries)[items] / np.arange(1, RANKS + 1)
    return query, items, random.random(items.shape) < chances


def position_fit(log):
    """The position-based model's EM, ready for passes: each `step()` makes one."""
    reading = _native.Reading.position
    return _native.ExaminationFit(log._to_native(log.pairs), reading, log.n_pairs, log.n_ranks, 2.0)


def numpy_plackett_luce(scores, size, k, random):
    """Gumbel noise and argpartition. It is not charged for putting the k winners in order."""
    shape = scores.shape if size is None else (size, *scores.shape)
    return np.argpartition(scores + random.gumbel(size=shape), -k, axis=-1)[..., -k:]


def numpy_pairs(queries, items):
    """Return the number of each impression's (query, item) pair."""
    if items.dtype == object:
        items = pd.factorize(items.ravel())[0].reshape(items.shape)
    keys = pd.factorize(queries)[0][:, None] << 32 | items
    return pd.factorize(keys.ravel())[0].reshape(items.shape)


def numpy_fit(name, queries, items, clicks, passes):
    """Count, or make passes of textbook EM. Return the attractiveness of each pair."""
    pairs, ranks = numpy_pairs(queries, items), np.broadcast_to(np.arange(RANKS), items.shape)

    def rates(index, successes, trials=None):
        counts = np.bincount(index.ravel(), None if trials is None else trials.ravel())
        return (np.bincount(index.ravel(), successes.ravel()) + 1) / (counts + 2)

    if name == "DocumentModel":
        return rates(pairs, clicks)
    if name == "CascadeModel":
        seen = clicks.cumsum(axis=1) == clicks
        return rates(pairs, clicks & seen, seen)
    attractive = satisfying = np.full(pairs.max() + 1, 0.5)
    last = np.maximum.accumulate(clicks * (ranks + 1), axis=1)
    slots = ranks * RANKS + np.pad(last[:, :-1], [(0, 0), (1, 0)]) if name == "UBM" else ranks
    examined = np.full(RANKS**2, 0.5)
    for _ in range(passes):
        a = attractive[pairs]
        if name == "DBN":  # the simplified one, whose user never tires
            tail, final = ranks >= last[:, -1:], ranks + 1 == last[:, -1:]
            s = (satisfying[pairs] * final).sum(axis=1, keepdims=True)
            left = s / (s + (1 - s) * np.where(tail, 1 - a, 1).prod(axis=1, keepdims=True))
            attractive = rates(pairs, clicks, 1 - tail * left)
            satisfying = rates(pairs, final * left, clicks)
        else:
            e = examined[slots]
            attractive = rates(pairs, np.where(clicks, 1, a * (1 - e) / (1 - a * e)))
            examined = rates(slots, np.where(clicks, 1, e * (1 - a) / (1 - a * e)))
    return attractive
