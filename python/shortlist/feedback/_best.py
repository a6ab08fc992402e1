"""Choosing the page with the most expected reward."""

import itertools
import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from shortlist import _native
from shortlist._arrays import as_count
from shortlist._topk import topk
from shortlist.feedback._checks import Floats, Integers, as_clicks, as_weights

_MOST_RANKINGS = 500_000


def best_by_sorting(gains: Floats, weights: Floats) -> Integers:
    """Maximise the sum of gain x its rank's weight: the best item goes to the best rank."""
    ranking = np.empty(len(weights), np.int64)
    ranking[topk(weights, len(weights))] = topk(gains, len(weights))
    return ranking


def best_chain(gains: Floats, passing: Floats, k: int) -> Integers:
    """Maximise the sum of gain x the product of `passing` over the items above.

    Swapping neighbours shows that any set of items does best in order of gain / (1 - passing).
    Dynamic programming then picks the k to keep, in O(n k).
    """
    order = topk(gains / np.maximum(1 - passing, 1e-100), len(gains))
    gains, passing = gains[order], passing[order]
    # Rank r can only hold one of the items r to r + spare. Row r is the reward from it down.
    spare = len(gains) - k
    rewards = np.empty((k, spare + 1))
    below = np.zeros(spare + 1)
    for rank in reversed(range(k)):
        window = slice(rank, rank + spare + 1)
        rewards[rank] = gains[window] + passing[window] * below
        below = np.maximum.accumulate(rewards[rank, ::-1])[::-1]
    skipped, ranking = 0, np.empty(k, np.int64)
    for rank in range(k):
        skipped += int(rewards[rank, skipped:].argmax())
        ranking[rank] = order[rank + skipped]
    return ranking


def expected_reward(
    model: _native.ClickModel, rankings: Integers, values: Floats, discounts: Floats
) -> Floats:
    """Return the expected reward of each row of `rankings`, which holds the model's pairs."""
    count, k = rankings.shape
    pairs, ranks = rankings.astype(np.int32).ravel(), np.arange(k, dtype=np.int32)
    pages = _native.ClickLog(pairs, ranks, np.empty(0, np.uint8), np.empty(0, np.int64))
    return (model.predict(pages, False).reshape(count, k) * values[rankings]) @ discounts


def best_by_enumeration(model: _native.ClickModel, values: Floats, discounts: Floats) -> Integers:
    n, k = len(values), len(discounts)
    if math.perm(n, min(k, 20)) > _MOST_RANKINGS:
        raise ValueError(
            f"no rule gives the best ranking for this model and reward, and {k} of {n} items have "
            f"over {_MOST_RANKINGS:,} rankings to try: pass fewer, or sort by relevance()"
        )
    every = itertools.chain.from_iterable(itertools.permutations(range(n), k))
    rankings = np.fromiter(every, np.int64).reshape(-1, k)
    return rankings[expected_reward(model, rankings, values, discounts).argmax()]


class Coverage(NamedTuple):
    """The chosen items in order, and the (weighted) number of users that each one adds.

    Attributes
    ----------
    ranking : array (k,)
    gains : array (k,)
    """

    ranking: Integers
    gains: Floats


def max_coverage(attracted: Any, k: int, *, weights: ArrayLike | None = None) -> Coverage:
    """Choose the `k` items that get a click from the most users, when tastes are correlated.

    A cascade user clicks if any item on the page attracts them, so a second item for the same
    users adds nothing. The greedy choice reaches at least 1 - 1/e of the optimum.

    Parameters
    ----------
    attracted : dense or sparse matrix (users, items) of 0 and 1
        Whether each user would click each item on examining it.
    k : int
        The page's length.
    weights : array (users,), optional
        What each user's click is worth.

    Returns
    -------
    Coverage

    Examples
    --------
    >>> max_coverage([[1, 1, 0], [1, 1, 0], [0, 0, 1]], 2).ranking.tolist()
    [0, 2]
    """
    if hasattr(attracted, "tocsr"):
        matrix = attracted.tocsr(copy=not getattr(attracted, "has_canonical_format", False))
        as_clicks(matrix.data, "the stored values of attracted", 1)
        matrix.sum_duplicates()
        users, items = matrix.shape
        cells = (np.arange(users) * items).repeat(np.diff(matrix.indptr)) + matrix.indices
        cells = cells[matrix.data != 0]
    else:
        matrix = as_clicks(attracted, "attracted", 2)
        # NumPy finds few set flags slowly, so it is given only the groups of eight that have one.
        groups = np.flatnonzero((packed := np.packbits(matrix)) != 0)
        bits = np.flatnonzero(np.unpackbits(packed.take(groups)).view(bool))
        (users, items), cells = matrix.shape, groups.take(bits >> 3) << 3 | bits & 7
    k = as_count(k, "k", most=items)
    result = Coverage(np.empty(k, np.int64), np.empty(k))
    _native.cover(cells, items, as_weights(weights, "weights", users, "user"), *result)
    return result
