"""Many metrics from one ranking of each query."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from shortlist import _native
from shortlist._arrays import as_column, as_weights
from shortlist._queries import Qid, Queries
from shortlist.metrics._conventions import Conventions, Measure, Options

if TYPE_CHECKING:
    from typing_extensions import Unpack

DEFAULT_METRICS = ("ndcg@10", "ap", "mrr")


def mean_of(values: NDArray[np.float64], weights: NDArray[np.float64] | None = None) -> float:
    """Return the mean over the queries that were not skipped, or NaN if there are none."""
    if weights is None and len(values) and not math.isnan(whole := np.add.reduce(values)):
        return float(whole) / len(values)
    counted = ~np.isnan(values) * (1.0 if weights is None else weights)
    total = counted.sum()
    return float(np.nansum(values * counted) / total) if total else float("nan")


class Evaluation(Mapping[str, float]):
    """A mapping from each metric's name, as it was asked for, to its mean over the queries.

    Attributes
    ----------
    per_query : dict of str to ndarray
        Each metric's value on each query; NaN where ``empty="skip"`` left a query out.
    queries : ndarray
        The queries' ids, in the order in which they first appear.
    empty_queries : dict of str to int
        For each metric, how many queries had no relevant row, or left it undefined otherwise.
    """

    def __init__(
        self,
        per_query: dict[str, NDArray[np.float64]],
        queries: NDArray[Any],
        empty_queries: dict[str, int],
    ) -> None:
        self.per_query, self.queries, self.empty_queries = per_query, queries, empty_queries

    def __getitem__(self, name: str) -> float:
        return mean_of(self.per_query[name])

    def means(self, query_weight: ArrayLike | None = None) -> dict[str, float]:
        """Return each metric's mean, with a weight for each of `queries` if given."""
        if query_weight is not None:
            query_weight = as_weights(query_weight, "query_weight", self.queries.shape, "query")
        return {name: mean_of(values, query_weight) for name, values in self.per_query.items()}

    def __iter__(self) -> Iterator[str]:
        return iter(self.per_query)

    def __len__(self) -> int:
        return len(self.per_query)

    def __repr__(self) -> str:
        means = ", ".join(f"{name}={mean:.4f}" for name, mean in self.items())
        return f"Evaluation({means}; {len(self.queries):,} queries)"


def parse_metrics(metrics: str | Iterable[str]) -> dict[str, Measure]:
    names = [metrics] if isinstance(metrics, str) else metrics
    return {name: Measure.parse(name) for name in names}


def measure_all(
    labels: NDArray[Any],
    offsets: NDArray[np.int64],
    scores: NDArray[Any] | None,
    judgments: tuple[NDArray[Any], NDArray[np.int64]] | None,
    ids: NDArray[Any],
    measures: Mapping[str, Measure],
    conventions: Conventions,
    threads: int | None,
) -> Evaluation:
    """Run the native evaluator on grouped rows, and fill in what it leaves undefined.

    With no `scores` the rows are in ranked order. `judgments` are the labels and offsets of all the
    judged rows, if those are not the ranked ones.
    """
    native = [measure.native() for measure in measures.values()]
    values = _native.evaluate(
        labels, offsets, scores, judgments, native, conventions.native(), threads
    )
    per_query, counts = {}, {}
    for at, (name, measure) in enumerate(measures.items()):
        row = per_query[name] = values[at]
        counts[name] = int(np.count_nonzero(gaps := np.isnan(row)))
        if counts[name] and conventions.empty != "skip":
            row[gaps] = 0 if measure.metric == "dcg" else conventions.empty  # DCG has no best value
    return Evaluation(per_query, ids, counts)


class Evaluator:
    """Evaluates many sets of scores against labels that are checked and grouped once.

    Call it with scores to get an `Evaluation`.

    Parameters
    ----------
    labels, qid, group, metrics, threads, **options
        See `evaluate`.
    """

    def __init__(
        self,
        labels: ArrayLike,
        qid: Qid = None,
        group: ArrayLike | None = None,
        metrics: str | Iterable[str] = DEFAULT_METRICS,
        *,
        threads: int | None = None,
        **options: Unpack[Options],
    ) -> None:
        self._measures = parse_metrics(metrics)
        self._conventions = Conventions.choose(**options)
        labels = as_column(labels, "labels")
        self._queries = Queries.of(labels.shape, qid, group)
        labels = self._conventions.checked_labels(labels, self._measures.values())
        self._labels, self._threads = self._queries.grouped(labels), threads

    def __call__(self, scores: ArrayLike) -> Evaluation:
        """Evaluate one score for each row, in the order and shape of the labels."""
        queries = self._queries
        keys = queries.grouped(as_column(scores, "scores", queries.shape))
        settings = self._measures, self._conventions, self._threads
        return measure_all(self._labels, queries.offsets, keys, None, queries.ids, *settings)


def evaluate(
    labels: ArrayLike,
    scores: ArrayLike,
    qid: Qid = None,
    group: ArrayLike | None = None,
    metrics: str | Iterable[str] = DEFAULT_METRICS,
    *,
    threads: int | None = None,
    **options: Unpack[Options],
) -> Evaluation:
    """Compute several metrics from one sort of each query.

    Parameters
    ----------
    labels, scores : array_like
        One of each for every row; higher is better, and a NaN score ranks last. If they are 2-D,
        each line is a query.
    qid : array_like, optional
        Each row's query: integers or strings, in any order.
    group : array_like, optional
        The sizes of consecutive queries. With neither `qid` nor `group` all rows are one query.
    metrics : str or iterable of str
        From ``dcg``, ``ndcg``, ``err``, ``precision``, ``recall``, ``hit_rate``, ``ap``, ``mrr``
        and ``mrr_all``, each with an optional cut-off as in ``"ndcg@10"``, and ``r_precision``,
        ``auc``, ``spearman``, ``kendall`` and ``zero_one``.
    threads : int, optional
        At most this many; all CPUs by default.
    preset : {"trec_eval", "lightgbm", "xgboost", "sklearn"}, optional
        Take that tool's conventions for the options that are not given.
    gain : {"exponential", "linear"}
        DCG's gain: 2^label - 1 (the default) or the label.
    ties : {"average", "first", "threshold"}
        The mean over every order of equal scores (the default), or the earlier row first.
        ``"threshold"`` averages too, except that AP is scikit-learn's.
    empty : {0, 1, "skip"}
        What a query with no relevant row scores; 0 by default.
    threshold : float, optional
        The least label that counts as relevant. By default any label above 0 does.
    top_grade : float
        The highest possible label, for ERR; 4 by default.

    Returns
    -------
    Evaluation

    Examples
    --------
    >>> evaluate([0, 1, 1, 0], [0.9, 0.1, 0.8, 0.3], group=[2, 2], metrics=["mrr", "recall@1"])
    Evaluation(mrr=0.7500, recall@1=0.5000; 2 queries)
    """
    return Evaluator(labels, qid, group, metrics, threads=threads, **options)(scores)
