"""Measures of how pairs of rows are ordered."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from shortlist._arrays import require_finite
from shortlist._queries import Queries, as_column, as_weights
from shortlist.metrics._conventions import Conventions
from shortlist.metrics._evaluation import mean_of


class RocCurve(NamedTuple):
    """The rates when every row that scores at least a threshold is accepted."""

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
    least = np.float64(Conventions.choose(threshold=threshold).threshold)
    relevant = queries.grouped(labels) >= least
    keys = queries.grouped(as_column(scores, "scores", labels.shape)).astype(np.float64)
    spans = map(slice, queries.offsets[:-1], queries.offsets[1:])
    curves = [_trace(relevant[span], keys[span]) for span in spans]
    return curves if per_query else curves[0]


def _trace(relevant: NDArray[np.bool_], scores: NDArray[np.float64]) -> RocCurve:
    negated, level = np.unique(-scores, return_inverse=True)
    counts = (np.bincount(level + 1, rows, 1).cumsum() for rows in (~relevant, relevant))
    false, true = (count / (count[-1] or np.nan) for count in counts)
    return RocCurve(false, true, np.append(np.inf, -negated))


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

    Examples
    --------
    >>> pairwise_disagreement([(0, 1), (1, 2), (0, 2)], [0.5, 0.9, 0.1])
    1.0
    """
    scores = as_column(scores, "scores")
    queries = Queries.of(scores.shape, qid, group)
    edges = queries.checked_pairs(pairs)
    weights = np.ones(len(edges))
    if pair_weight is not None:
        weights = as_weights(pair_weight, "pair_weight", weights.shape, "pair")
    better, worse = scores.take(edges.T)
    wrong = (better < worse) | (np.isnan(better) & ~np.isnan(worse))
    right = (better > worse) | (np.isnan(worse) & ~np.isnan(better))
    query = queries.of_rows()[edges[:, 0]]
    values = np.bincount(query, weights * (1.0 + wrong - right), len(queries)) / 2
    if normalize:
        totals = np.bincount(query, weights, len(queries))
        values /= np.where(totals > 0, totals, np.nan)
    return values if per_query else mean_of(values)
