"""What is made from each pair's clicks and examinations: its rate, or a label to train on."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from shortlist import _native
from shortlist._ids import as_ids
from shortlist.feedback._checks import Floats
from shortlist.feedback._log import ClickLog


class Labels(NamedTuple):
    """A label for each distinct pair of a log, or for each candidate.

    Attributes
    ----------
    queries, items : arrays of ids
        `queries` is None if the log has none.
    labels, weights : arrays
    """

    queries: NDArray[Any] | None
    items: NDArray[Any]
    labels: Floats
    weights: Floats


def make_labels(
    log: ClickLog,
    propensities: Floats,
    candidates: tuple[Any, Any] | None,
    caution: float,
    smoothing: float,
) -> Labels:
    """See `ClickModel.debiased_labels`."""
    clicked, examined = _totals(log, propensities)
    if not clicked.any():
        raise ValueError("the log has no click to make a label from")
    mean = clicked.sum() / examined.sum()
    if candidates is None:
        ids = log.distinct.query_ids(), log.distinct.item_ids()
    else:
        queries, items = candidates
        ids = None if queries is None else as_ids(queries, "queries"), as_ids(items, "items")
        entries = log.distinct.find(*ids)
        clicked, examined = (np.append(total, 0)[entries] for total in (clicked, examined))
    expected = examined * mean + caution
    labels = np.divide(clicked * mean, expected, out=np.zeros_like(expected), where=expected > 0)
    # The inverse of a label's variance: that of its clicks, plus what a ranker cannot explain.
    return Labels(*ids, labels, expected / (expected + smoothing))


def with_average(rates: _native.Rates) -> Floats:
    """Return a parameter's value for each pair, then that for unknown pairs."""
    return np.append(rates.values(), rates.mean)


def _totals(log: ClickLog, examined: NDArray[Any] | None) -> tuple[Any, Any]:
    """Return each pair's clicks and expected examinations. By default, all are examined."""
    clicked = log.clicks.view(bool) if examined is None else log.clicks.view(bool) & (examined > 0)
    clicks = np.bincount(log.pairs.take(np.flatnonzero(clicked)), minlength=log.n_pairs)
    return clicks, np.bincount(log.pairs, examined)


def counted_rates(log: ClickLog, examined: NDArray[Any] | None, smoothing: float) -> Floats:
    """Estimate attractiveness, given each impression's chance of having been examined."""
    clicks, trials = (total.astype(np.float64, copy=False) for total in _totals(log, examined))
    rates = _native.Rates(log.n_pairs, smoothing)
    for _ in range(100):  # the average and the rates drawn towards it settle in a few rounds
        if rates.set_all(clicks, trials) < 1e-9:
            break
    return with_average(rates)
