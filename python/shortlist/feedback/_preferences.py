"""Pairs of rankings, one better than the other, from a click log."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from shortlist._queries import require_all
from shortlist.feedback._checks import (
    Floats,
    Integers,
    Seed,
    as_clicks,
    as_propensities,
    require_shape,
)
from shortlist.feedback._likelihood import as_rankings


class Preferences(NamedTuple):
    """Row i of `better` is preferred to row i of `worse`, with weight i."""

    better: Integers
    worse: Integers
    weights: Floats


def preference_pairs(
    rankings: ArrayLike,
    clicks: ArrayLike,
    *,
    propensities: ArrayLike | None = None,
    seed: Seed = None,
) -> Preferences:
    """Make a pair of rankings from each click, for `DPOPolicy`.

    The clicked item swaps places with a random unclicked one of its page. Of the two rankings, the
    one with the click higher earns more under any decreasing discount, and is the better.

    Parameters
    ----------
    rankings : array (pages, k)
        Row numbers, top first; -1 pads the end.
    clicks : array (pages, k)
    propensities : array (pages, k), optional
        From a click model. Pairs are weighted by the inverse of their click's. Without them, the
        pairs keep the log's position bias.
    seed : int or Generator, optional
    """
    shown = as_rankings(rankings, "rankings", np.iinfo(np.int64).max)
    clicked = as_clicks(clicks, "clicks", 2).view(bool)
    require_shape(clicked, "clicks", shown.shape, "rankings")
    require_all((shown >= 0) | ~clicked, clicked, "clicks", "0 in empty slots")
    skipped = (shown >= 0) & ~clicked
    skips = skipped.sum(axis=1)
    page, rank = np.nonzero(clicked & (skips > 0)[:, None])

    weights = np.ones(len(page))
    if propensities is not None:
        chances = as_propensities(propensities, "propensities", 2, needed=clicked)
        weights /= chances[page, rank]

    nth_skip = (np.cumsum(skips) - skips)[page] + np.random.default_rng(seed).integers(skips[page])
    other = np.nonzero(skipped)[1][nth_skip]
    upper, lower, pair = np.minimum(rank, other), np.maximum(rank, other), np.arange(len(page))
    better, worse = shown[page], shown[page]
    better[pair, upper] = worse[pair, lower] = shown[page, rank]
    better[pair, lower] = worse[pair, upper] = shown[page, other]
    return Preferences(better, worse, weights)
