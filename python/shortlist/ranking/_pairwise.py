"""LambdaRank for any metric, RankNet and the hinge."""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from shortlist import _native
from shortlist._arrays import as_column, as_count, as_weights, extremes, require_all, require_choice
from shortlist._queries import Qid, Queries
from shortlist.metrics._conventions import Conventions, Measure
from shortlist.ranking._objective import Floats, Objective, Solution, as_positive

UNWEIGHTED = ("ranknet", "hinge")
_METRICS = ("ndcg", "dcg", "err", "ap", "mrr", "mrr_all", "precision", "recall", "auc", *UNWEIGHTED)
# Whose utilities serve with propensities; the metrics of binary relevance take precision's.
_SUMMED = {"ndcg": "dcg", "dcg": "dcg", "err": "err", "ranknet": "dcg", "hinge": "dcg"}


class _Preset(NamedTuple):
    truncation: int | None
    normalize: bool
    hessian_scale: float


_PRESETS = {
    "lightgbm": _Preset(30, True, 1),
    "xgboost": _Preset(32, True, 2),
    "textbook": _Preset(None, False, 1),
}


def _preset_for(name: str, metric: str) -> _Preset:
    require_choice(name, "preset", _PRESETS)
    if name == "lightgbm" and metric in UNWEIGHTED:  # LightGBM has no such objective to follow
        return _PRESETS["textbook"]
    return _PRESETS[name]._replace(truncation=None) if metric == "auc" else _PRESETS[name]


@lru_cache(maxsize=32)
def _discounts(measure: Measure, count: int) -> Floats:
    """Return what each rank is worth, in the form that cpp/rank/swaps.hpp describes."""
    ranks = np.arange(1.0, count + 1)
    if measure.metric in ("dcg", "ndcg"):
        worth = 1 / np.log2(1 + ranks)
    elif measure.metric in ("precision", "recall"):
        if measure.k is None:
            raise ValueError(f"no swap changes {measure.metric} over the whole list: give k")
        worth = np.full(count, 1 / measure.k if measure.metric == "precision" else 1)
    else:
        worth = -ranks if measure.metric == "auc" else 1 / ranks
    worth[measure.k or count :] = 0
    return worth.astype(np.float32)


class LambdaRank(Objective):
    """The lambdas of `lambdarank`, with the work on labels done once.

    Its loss is the pairs' logistic or hinge losses times their weights. ``grad`` is the gradient of
    that with the weights held fixed.

    Parameters
    ----------
    labels, qid, group, metric, threads, k, truncation, preset, normalize, sigma, gain, threshold, \
top_grade, sample_weight, query_weight, propensity
        See `lambdarank`.

    Examples
    --------
    >>> objective = LambdaRank([1, 0], metric="ranknet")
    >>> objective([0.0, 0.0])[0].tolist(), objective.loss([0.0, 0.0]).values.round(4).tolist()
    ([-0.5, 0.5], [0.6931])
    """

    def __init__(
        self,
        labels: ArrayLike,
        qid: Qid = None,
        group: ArrayLike | None = None,
        metric: str = "ndcg",
        threads: int | None = None,
        *,
        k: int | None = None,
        truncation: int | None = None,
        preset: str = "lightgbm",
        normalize: bool | None = None,
        sigma: float = 1.0,
        gain: str | None = None,
        threshold: float | None = None,
        top_grade: float | None = None,
        sample_weight: ArrayLike | None = None,
        query_weight: ArrayLike | None = None,
        propensity: ArrayLike | None = None,
    ) -> None:
        measure = Measure.parse(metric, k, _METRICS)
        is_unweighted = measure.metric in UNWEIGHTED
        if is_unweighted and measure.k is not None:
            raise ValueError(f"{measure.metric} has no cut-off; truncation= limits its pairs")
        defaults = _preset_for(preset, measure.metric)
        conventions = Conventions.of_labels(gain, threshold, top_grade)
        labels = conventions.checked_labels(as_column(labels, "labels"), [measure], float32=True)
        queries = Queries.of(labels.shape, qid, group)
        longest = int(max(extremes(queries.sizes)[1], 1))

        if truncation is None:
            truncation = measure.k or defaults.truncation or longest
        truncation = as_count(truncation, "truncation")
        self._truncation = min(truncation, measure.k or longest, longest)
        normalize = defaults.normalize and propensity is None if normalize is None else normalize
        self._loss = _native.PairLoss(
            measure.metric == "hinge",
            as_positive(sigma, "sigma"),
            bool(normalize),
            defaults.hessian_scale,
        )
        if preset == "xgboost" and query_weight is not None:
            query_weight = as_weights(query_weight, "query_weight", (len(queries),), "query")
            query_weight = query_weight / (query_weight.mean() or 1)
        is_exact = is_unweighted and not normalize and self._truncation == longest
        super().__init__(queries, sample_weight, query_weight, threads, has_exact_loss=is_exact)

        self._discounts = _discounts(measure, longest)
        if propensity is not None:
            # Only a sum over rows has an unbiased estimate. So nothing is divided by a total of the
            # query's clicks, and AP, MRR and ERR become sums of utility / rank.
            self._swap = "difference" if is_unweighted else "additive"
            utility = Measure(_SUMMED.get(measure.metric, "precision"), None)
            if is_unweighted:
                labels, conventions = labels - labels.min(initial=0), Conventions(gain="linear")
        elif is_unweighted:
            self._swap, utility = "unweighted", Measure("spearman", None)
        else:
            self._swap = measure.metric if measure.metric in ("ap", "mrr", "err") else "additive"
            # With no cut-off, the boosters take the ideal DCG at the truncation.
            boosted = measure.k is None and preset != "textbook"
            utility = Measure(measure.metric, min(truncation, longest)) if boosted else measure
        rows = queries.grouped(labels), queries.offsets
        self._utilities = _native.utilities(*rows, utility.native(), conventions.native(), threads)
        if propensity is not None:
            chances = as_column(propensity, "propensity", labels.shape)
            # A row that is worth nothing may be one that nobody saw.
            is_needed = queries.ungrouped(self._utilities) > 0
            is_valid = ~is_needed | (np.isfinite(chances) & (chances >= 1e-12))
            require_all(is_valid, chances, "propensity", "finite and above 0")
            self._utilities /= queries.grouped(np.where(is_needed, chances, 1))

    def _solve(self, scores: NDArray[Any], with_loss: bool) -> Solution:
        return _native.lambdas(
            self._utilities,
            self.queries.offsets,
            scores,
            self._swap,
            self._discounts,
            self._truncation,
            self._loss,
            with_loss,
            self._threads,
        )


class PairPreferences(Objective):
    """RankNet or the hinge on explicit (better row, worse row) pairs.

    Parameters
    ----------
    pairs : array_like of shape (pairs, 2)
    shape : int or tuple of int
        The number of rows, or the shape of the scores.
    qid, group, metric, threads, sigma, pair_weight, sample_weight, query_weight
        See `lambdarank`.
    """

    def __init__(
        self,
        pairs: ArrayLike,
        shape: int | tuple[int, ...],
        qid: Qid = None,
        group: ArrayLike | None = None,
        metric: str = "ranknet",
        threads: int | None = None,
        *,
        sigma: float = 1.0,
        pair_weight: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        query_weight: ArrayLike | None = None,
    ) -> None:
        require_choice(metric, "with pairs, the loss", UNWEIGHTED)
        queries = Queries.of(shape if isinstance(shape, tuple) else (shape,), qid, group)
        super().__init__(queries, sample_weight, query_weight, threads, has_exact_loss=True)
        position = queries.ungrouped(np.arange(queries.offsets[-1]))
        self._pairs = position.take(queries.checked_pairs(pairs)[0])
        self._loss = _native.PairLoss(metric == "hinge", as_positive(sigma, "sigma"), False, 1)
        self._weights = None
        if pair_weight is not None:
            weights = as_weights(pair_weight, "pair_weight", self._pairs.shape[:1], "pair")
            self._weights = weights.astype(np.float32)

    def _solve(self, scores: NDArray[Any], with_loss: bool) -> Solution:
        derivatives, of_rows = _native.listed_lambdas(
            self._pairs, self._weights, scores, self._loss, with_loss
        )
        return derivatives, None if of_rows is None else self.queries.totals(of_rows)


def lambdarank(
    labels: ArrayLike | None,
    scores: ArrayLike,
    qid: Qid = None,
    group: ArrayLike | None = None,
    metric: str = "ndcg",
    threads: int | None = None,
    *,
    pairs: ArrayLike | None = None,
    **options: Any,
) -> tuple[Floats, Floats]:
    """Compute LambdaRank's gradients and hessians. The defaults match LightGBM's objective.

    Each pair of a query's rows with different labels has a logistic loss, weighted by how much the
    metric would change if the two traded places. Equal scores rank in the order of their rows.

    Parameters
    ----------
    labels, scores : array_like
        One of each for every row; higher is better. If they are 2-D, each line is a query.
    qid : array_like, optional
        Each row's query: integers or strings, in any order.
    group : array_like, optional
        The sizes of consecutive queries. With neither `qid` nor `group` all rows are one query.
    metric : str
        ``ndcg``, ``dcg``, ``err``, ``ap``, ``mrr``, ``mrr_all``, ``precision``, ``recall`` or
        ``auc``. ``ranknet`` weights all pairs alike, and ``hinge`` does so with RankSVM's loss.
    threads : int, optional
        At most this many; all CPUs by default. The result does not depend on it.
    k : int, optional
        The metric's cut-off. ``metric="ndcg@10"`` says the same.
    truncation : int, optional
        Form only the pairs with a row among this many top ranks. The default is `k`, or else the
        preset's; RankNet, the hinge and AUC use all pairs.
    preset : {"lightgbm", "xgboost", "textbook"}
        The first two truncate at 30 and 32, and normalise. ``"textbook"`` weights every pair by the
        exact change in the metric at `k`.
    normalize : bool, optional
        Overrides the preset: divide each pair by 0.01 + its difference in score, and scale each
        query by log2(1 + S) / S, where S is twice the sum of its lambdas.
    sigma : float
        Scales differences in score; 1 by default.
    gain, threshold, top_grade
        See `shortlist.metrics.evaluate`.
    sample_weight : array_like, optional
        Scales each row's own gradient and hessian, as in LightGBM.
    query_weight : array_like, optional
        Scales each query, in order of first appearance.
    propensity : array_like, optional
        For clicks: the chance that each row was examined. Its gain is divided by that, so that on
        average each pair is pushed towards its true order. Nothing is normalised by default.
    pairs : array_like of shape (pairs, 2), optional
        (better row, worse row) for RankNet or the hinge. `labels` must then be None.
    pair_weight : array_like, optional
        Scales each of `pairs`.

    Returns
    -------
    grad, hess : ndarray of float32
        Derivatives of the loss, in the rows' order: lower the scores along `grad` to improve.

    See Also
    --------
    shortlist.ranking.LambdaRank : Prepares the labels once, and gives loss values too.

    Examples
    --------
    >>> grad, hess = lambdarank([2, 0, 1], [0.1, 0.9, 0.3])
    >>> grad.round(2)
    array([-0.5 ,  0.43,  0.08], dtype=float32)
    """
    if labels is not None and pairs is None:
        return LambdaRank(labels, qid, group, metric, threads, **options)(scores)
    if labels is None and pairs is not None:
        scores = as_column(scores, "scores")
        return PairPreferences(pairs, scores.shape, qid, group, metric, threads, **options)(scores)
    raise ValueError("give labels, or give pairs with labels=None")
