"""Labels to train on, from each pair's clicks and examinations."""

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
    # One more pair, with no impression, stands for all that are unknown.
    totals = _native.click_totals(log._to_native(log.pairs), log.n_pairs + 1, propensities, False)
    clicks, examinations = np.add.reduce(totals, axis=1).tolist()
    if not clicks:
        raise ValueError("the log has no click to make a label from")
    if candidates is None:
        ids = log.distinct.query_ids(), log.distinct.item_ids()
        totals = totals[:, :-1]
    else:
        queries, items = candidates
        ids = None if queries is None else as_ids(queries, "queries"), as_ids(items, "items")
        totals = totals.take(log.distinct.find(*ids), axis=1)
    totals = totals * (clicks / examinations)
    labels, expected = totals[0], totals[1]
    expected += caution
    labels /= expected if caution else np.where(expected > 0, expected, 1)
    # The inverse of a label's variance: that of its clicks, plus what a ranker cannot explain.
    return Labels(*ids, labels, expected / (expected + smoothing))
