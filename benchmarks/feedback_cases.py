"""Generated inputs for the benchmarks of shortlist.feedback, and what they are compared with."""

import numpy as np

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
    return _native.ExaminationFit(log.native(), reading, log.n_pairs, log.n_ranks, 2.0)


def numpy_plackett_luce(scores, size, k, random):
    """Gumbel noise and argpartition. It is not charged for putting the k winners in order."""
    shape = scores.shape if size is None else (size, *scores.shape)
    return np.argpartition(scores + random.gumbel(size=shape), -k, axis=-1)[..., -k:]
