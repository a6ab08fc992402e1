"""A function for each metric."""

from __future__ import annotations

from inspect import cleandoc
from typing import TYPE_CHECKING, Any, Protocol

from numpy.typing import ArrayLike

from shortlist._arrays import as_count
from shortlist.metrics._conventions import Options
from shortlist.metrics._evaluation import Evaluator

if TYPE_CHECKING:
    from typing_extensions import Unpack

_PARAMETERS = """

Parameters
----------
labels, scores : array_like
    One of each for every row; higher is better. If they are 2-D, each line is a query.
qid : array_like, optional
    Each row's query: integers or strings, in any order.
group : array_like, optional
    The sizes of consecutive queries. With neither `qid` nor `group` all rows are one query.
k : int, optional
    Look only at the first `k` ranks, if the metric has a cut-off.
per_query : bool
    Return each query's value, in the order in which the queries first appear.
threads, preset, gain, ties, empty, threshold, top_grade
    See `evaluate`.

Returns
-------
float or ndarray
    The mean over the queries, unless `per_query` is set.
"""


class MetricFunction(Protocol):
    def __call__(
        self,
        labels: ArrayLike,
        scores: ArrayLike,
        qid: ArrayLike | None = None,
        group: ArrayLike | None = None,
        k: int | None = None,
        *,
        per_query: bool = False,
        threads: int | None = None,
        **options: Unpack[Options],
    ) -> Any: ...


def _define(metric: str, summary: str) -> MetricFunction:
    def function(
        labels: ArrayLike,
        scores: ArrayLike,
        qid: ArrayLike | None = None,
        group: ArrayLike | None = None,
        k: int | None = None,
        *,
        per_query: bool = False,
        threads: int | None = None,
        **options: Unpack[Options],
    ) -> Any:
        name = metric if k is None else f"{metric}@{as_count(k, 'k')}"
        result = Evaluator(labels, qid, group, name, threads=threads, **options)(scores)
        return result.per_query[name] if per_query else result[name]

    function.__name__ = function.__qualname__ = metric
    function.__doc__ = cleandoc(summary) + _PARAMETERS
    return function


dcg = _define("dcg", "Discounted cumulative gain: the sum of gain / log2(1 + rank).")
ndcg = _define("ndcg", "DCG divided by the highest DCG that the query's labels allow.")
err = _define(
    "err",
    """Expected reciprocal rank of the row at which a user stops.

    A row stops them with probability (2^label - 1) / 2^top_grade.
    """,
)
precision = _define(
    "precision", "Relevant rows in the first k, over k even if the list is shorter."
)
recall = _define("recall", "The share of the relevant rows that are in the first k.")
r_precision = _define("r_precision", "Precision at the query's number of relevant rows.")
hit_rate = _define("hit_rate", "1 if any of the first k rows is relevant, and 0 if none is.")
average_precision = _define(
    "average_precision",
    "The precisions at the relevant rows in the first k, summed, over all the relevant rows.",
)
mrr = _define("mrr", "1 / the rank of the first relevant row.")
mrr_all = _define("mrr_all", "The mean of 1 / rank over all relevant rows: a generalized DCG.")
auc = _define("auc", "The share of (relevant, irrelevant) pairs that are in the right order.")
spearman = _define("spearman", "Spearman's correlation between the ranks of labels and of scores.")
kendall = _define("kendall", "Kendall's tau-b between labels and scores.")
zero_one = _define("zero_one", "1 if no row ranks above one with a higher label, and 0 otherwise.")
