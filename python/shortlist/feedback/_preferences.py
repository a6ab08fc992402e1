"""Pairs of rankings, one better than the other, from a click log."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from shortlist._arrays import extremes, require_all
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
    """Row i of `better` is preferred to row i of `worse`, with weight i.

    Attributes
    ----------
    better, worse : arrays (pairs, k)
    weights : array (pairs,)
    """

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

    Returns
    -------
    Preferences
    """
    shown = as_rankings(rankings, "rankings", np.iinfo(np.int64).max)
    clicked = as_clicks(clicks, "clicks", 2).view(bool)
    require_shape(clicked, "clicks", shown.shape, "rankings")
    skipped, k = ~clicked, shown.shape[1]
    if extremes(shown)[0] < 0:
        require_all((shown >= 0) | skipped, clicked, "clicks", "0 in empty slots")
        skipped &= shown >= 0
    # Slots are numbered through all the pages.
    skip_slots = np.flatnonzero(skipped)
    bounds = skip_slots.searchsorted(np.arange(0, shown.size + 1, k))
    skips = bounds[1:] - bounds[:-1]
    slots = np.flatnonzero(clicked & (skips > 0)[:, None])
    page = slots // k

    weights = np.ones(len(page))
    if propensities is not None:
        weights /= as_propensities(propensities, "propensities", 2, needed=clicked).take(slots)

    nth = (np.random.default_rng(seed).random(len(page)) * skips[page]).astype(np.intp)
    others = skip_slots[bounds[page] + nth]
    shift = (np.arange(len(page)) - page) * k
    upper, lower = np.minimum(slots, others) + shift, np.maximum(slots, others) + shift
    better = shown.take(page, axis=0)
    worse = better.copy()
    better.ravel()[upper] = worse.ravel()[lower] = shown.take(slots)
    better.ravel()[lower] = worse.ravel()[upper] = shown.take(others)
    return Preferences(better, worse, weights)
