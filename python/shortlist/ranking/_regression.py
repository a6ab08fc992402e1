"""Ranking reduced to regression, for the metrics that are a sum of utility x discount."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from shortlist import _native
from shortlist._arrays import as_column, as_weights, require_choice
from shortlist._queries import Qid, Queries
from shortlist.metrics._conventions import Conventions, Measure
from shortlist.ranking._objective import Floats, Objective, Solution

_GENERALIZED_DCGS = ("dcg", "ndcg", "precision", "recall", "auc", "mrr_all", "spearman")


def regression_targets(
    labels: ArrayLike,
    qid: Qid = None,
    group: ArrayLike | None = None,
    metric: str = "ndcg",
    *,
    k: int | None = None,
    gain: str | None = None,
    threshold: float | None = None,
    threads: int | None = None,
) -> Floats:
    """Return each row's utility under a generalized DCG, to be learned by any regressor.

    Such a metric is a constant plus the sum of each row's utility times a discount of its rank, so
    sorting by expected utility maximises its expectation. ERR, AP and MRR have no such form.

    Parameters
    ----------
    labels, qid, group, k, gain, threshold, threads
        See `lambdarank`.
    metric : {"dcg", "ndcg", "precision", "recall", "auc", "mrr_all", "spearman"}

    Returns
    -------
    ndarray of float32
        In the order and shape of `labels`.

    Examples
    --------
    >>> regression_targets([1, 0, 1, 1], group=[3, 1], metric="recall").tolist()
    [0.5, 0.0, 0.5, 1.0]
    """
    labels = as_column(labels, "labels")
    queries = Queries.of(labels.shape, qid, group)
    return queries.ungrouped(_targets(labels, queries, metric, k, gain, threshold, threads))


def _targets(
    labels: NDArray[Any],
    queries: Queries,
    metric: str,
    k: int | None,
    gain: str | None,
    threshold: float | None,
    threads: int | None,
) -> Floats:
    measure = Measure.parse(metric, k, _GENERALIZED_DCGS)
    conventions = Conventions.of_labels(gain, threshold)
    labels = queries.grouped(conventions.checked_labels(labels, [measure], float32=True))
    utilities = _native.utilities(
        labels, queries.offsets, measure.native(), conventions.native(), threads
    )
    if measure.metric == "spearman":
        utilities /= 2  # the ranks come doubled
    return utilities


class Regression(Objective):
    """A pointwise loss between the scores and `regression_targets`.

    Parameters
    ----------
    labels, qid, group, metric, k, gain, threshold, threads
        See `regression_targets`.
    loss : {"squared", "log"}
        Half the squared error, or the cross-entropy with the logistic function of the score. For
        the latter, targets above 1 are all divided by the largest, which changes no ranking.
    sample_weight, query_weight : array_like, optional
        Weights of the rows' and the queries' losses.
    """

    def __init__(
        self,
        labels: ArrayLike,
        qid: Qid = None,
        group: ArrayLike | None = None,
        metric: str = "ndcg",
        *,
        loss: str = "squared",
        k: int | None = None,
        gain: str | None = None,
        threshold: float | None = None,
        sample_weight: ArrayLike | None = None,
        query_weight: ArrayLike | None = None,
        threads: int | None = None,
    ) -> None:
        require_choice(loss, "loss", ("squared", "log"))
        labels = as_column(labels, "labels")
        queries = Queries.of(labels.shape, qid, group)
        super().__init__(queries, None, query_weight, threads, has_exact_loss=True)
        self._weight = None
        if sample_weight is not None:  # a pointwise loss can take it in its value too
            weight = as_weights(sample_weight, "sample_weight", labels.shape, "row")
            self._weight = queries.grouped(weight).astype(np.float32)
        self._is_logistic = loss == "log"
        self._targets = _targets(labels, queries, metric, k, gain, threshold, threads)
        if self._is_logistic:
            self._targets /= self._targets.max(initial=1)

    def _solve(self, scores: NDArray[Any], with_loss: bool) -> Solution:
        rows = self._targets, self.queries.offsets, scores, self._weight
        return _native.regression(*rows, self._is_logistic, self._threads)
