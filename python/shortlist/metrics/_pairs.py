"""Measures of how pairs of rows are ordered."""

import math
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from shortlist import _native
from shortlist._arrays import as_column, as_weights, require_finite
from shortlist._queries import Queries
from shortlist._topk import topk
from shortlist.metrics._conventions import Conventions
from shortlist.metrics._evaluation import mean_of


class RocCurve(NamedTuple):
    """The rates when every row that scores at least a threshold is accepted.

    Attributes
    ----------
    false_positive_rate, true_positive_rate : ndarray
    thresholds : ndarray
        Infinity, and then the distinct scores from the highest down.
    """

    false_positive_rate: NDArray[np.float64]
    true_positive_rate: NDArray[np.float64]
    thresholds: NDArray[np.float64]


def roc_curve(
    labels: ArrayLike,
    scores: ArrayLike,
    qid: ArrayLike | None = None,
    group: ArrayLike | None = None,
    *,
    per_query: bool = False,
    threshold: float | None = None,
) -> Any:
    """Trace the ROC curve, from (0, 0) through one point for each distinct score.

    Parameters
    ----------
    labels, scores, qid, group, threshold
        See `evaluate`.
    per_query : bool
        Return a curve for each query. Scores of different queries are not comparable, so this is
        required with more than one query.

    Returns
    -------
    RocCurve, or a list of them
        A rate is NaN throughout if the query has no row of that kind.
    """
    labels = as_column(labels, "labels")
    require_finite(labels, "labels")
    queries = Queries.of(labels.shape, qid, group)
    if len(queries) != 1 and not per_query:
        raise ValueError("each query has its own curve: pass per_query=True, or drop qid and group")
    least = np.float64(Conventions.of_labels(None, threshold).threshold)
    relevant = queries.grouped(labels) >= least
    keys = queries.grouped(as_column(scores, "scores", labels.shape))
    curves = [_trace(relevant[a:b], keys[a:b]) for a, b in pairwise(queries.offsets.tolist())]
    return curves if per_query else curves[0]


def _trace(relevant: NDArray[np.bool_], scores: NDArray[Any]) -> RocCurve:
    # Entry i is for the first i rows.
    order = topk(scores, len(scores), threads=1)
    levels, hits = np.empty(len(order) + 1), np.zeros(len(order) + 1)
    levels[0], levels[1:] = np.inf, scores.take(order)
    np.add.accumulate(relevant.take(order), out=hits[1:], dtype=np.float64)
    del order
    is_last = np.empty(len(levels), bool)
    np.not_equal(levels[:-1], levels[1:], out=is_last[:-1])
    if math.isnan(levels[-1]):
        is_last &= ~np.isnan(levels)
    is_last[0] = is_last[-1] = True
    [accepted] = is_last.nonzero()
    if len(accepted) < len(levels):
        hits, levels = hits.take(accepted), levels.take(accepted)
    misses = accepted - hits
    for count in (misses, hits):
        count /= count[-1] or np.nan
    return RocCurve(misses, hits, levels)


def pairwise_disagreement(
    pairs: ArrayLike,
    scores: ArrayLike,
    qid: ArrayLike | None = None,
    group: ArrayLike | None = None,
    *,
    pair_weight: ArrayLike | None = None,
    normalize: bool = False,
    per_query: bool = False,
) -> Any:
    """Count the edges of a preference graph that the scores contradict. Lower is better.

    Parameters
    ----------
    pairs : array_like of shape (pairs, 2)
        (better row, worse row), both of one query. A tie counts as half a disagreement.
    scores, qid, group
        See `evaluate`.
    pair_weight : array_like, optional
        What each edge counts for.
    normalize : bool
        Give the share of each query's edges, and leave out (as NaN) a query that has none.
    per_query : bool
        Return each query's value in place of the mean.

    Returns
    -------
    float or ndarray

    Examples
    --------
    >>> pairwise_disagreement([(0, 1), (1, 2), (0, 2)], [0.5, 0.9, 0.1])
    1.0
    """
    scores = as_column(scores, "scores")
    queries = Queries.of(scores.shape, qid, group)
    edges, query = queries.checked_pairs(pairs)
    weights = None
    if pair_weight is not None:
        weights = as_weights(pair_weight, "pair_weight", query.shape, "pair")
    count = (
        _native.disagreements_int64 if scores.dtype.kind == "i" else _native.disagreements_float64
    )
    values = count(edges, query, len(queries), scores, weights)
    if normalize:
        totals = np.bincount(query, weights, len(queries))
        values /= np.where(totals > 0, totals, np.nan)
    return values if per_query else mean_of(values)
