"""Metrics of ranked ids, as an index or a recommender returns them, against relevant sets."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from itertools import chain
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from shortlist import _native
from shortlist._arrays import as_column
from shortlist._ids import IdMap, as_ids
from shortlist._queries import offsets_of
from shortlist.metrics._conventions import WHOLE_ORDER, Conventions, Measure, Options
from shortlist.metrics._evaluation import DEFAULT_METRICS, Evaluation, measure_all, parse_metrics

if TYPE_CHECKING:
    from typing_extensions import Unpack


class _Lists(NamedTuple):
    ids: NDArray[Any]
    offsets: NDArray[np.int64]
    grades: NDArray[Any] | None = None


def evaluate_ids(
    ranked: Any,
    relevant: Any,
    metrics: str | Iterable[str] = DEFAULT_METRICS,
    *,
    threads: int | None = None,
    **options: Unpack[Options],
) -> Evaluation:
    """Compute metrics of ranked lists of ids.

    Parameters
    ----------
    ranked : 2-D array, list of lists, or the result of ``search`` or ``recommend``
        Each query's ids, integers or strings, best first. An id counts only where it first occurs.
        In an array, -1 or ``""`` at the end of a line is padding.
    relevant : 2-D array, sparse matrix, list of collections, or list of ``{id: label}``
        Each query's relevant ids, retrieved or not. A sparse matrix has a column for each id and
        holds labels; plain ids have label 1. A flat array is one id for each query.
    metrics, threads, **options
        See `evaluate`. AUC, Spearman, Kendall and zero-one need every row's score, and are refused.

    Returns
    -------
    Evaluation

    Notes
    -----
    `ranked` and `relevant` may both be dictionaries keyed by query. Then the queries are the keys
    of `relevant`, and one that `ranked` lacks has retrieved nothing.

    Examples
    --------
    >>> evaluate_ids([[7, 3, 5], [2, 9, 4]], [{3, 8}, {2}], ["recall@3", "mrr"])
    Evaluation(recall@3=0.7500, mrr=0.7500; 2 queries)
    """
    measures, conventions = parse_list_metrics(metrics), Conventions.choose(**options)
    ranked, relevant, queries = _aligned(ranked, relevant)
    found, judged = as_lists(ranked, "ranked"), as_lists(relevant, "relevant")
    if found.grades is not None:
        raise TypeError("ranked must list ids in order; for scores, use evaluate or evaluate_trec")
    count = len(found.offsets) - 1
    if count != len(judged.offsets) - 1:
        raise ValueError(f"ranked has {count} queries, but relevant has {len(judged.offsets) - 1}")
    found_ids, judged_ids = _as_integers(found.ids, judged.ids)
    grades = np.ones(len(judged_ids)) if judged.grades is None else judged.grades
    grades = conventions.checked_labels(grades, measures.values())
    labels, _, firsts = _native.match_integers(
        found_ids, found.offsets, judged_ids, judged.offsets, grades, threads
    )
    judgments = without_repeats(grades, firsts), judged.offsets
    return measure_all(
        labels,
        found.offsets,
        None,
        judgments,
        np.arange(count) if queries is None else queries,
        measures,
        conventions,
        threads,
    )


def parse_list_metrics(metrics: str | Iterable[str]) -> dict[str, Measure]:
    measures = parse_metrics(metrics)
    for name, measure in measures.items():
        if measure.metric in WHOLE_ORDER:
            raise ValueError(f"{name} needs a score for every judged row: use evaluate")
    return measures


def without_repeats(grades: NDArray[Any], firsts: NDArray[np.int64]) -> NDArray[Any]:
    """An id that is judged twice must count once among the relevant."""
    return np.where(firsts == np.arange(len(firsts)), grades, 0.0)


def _aligned(ranked: Any, relevant: Any) -> tuple[Any, Any, NDArray[Any] | None]:
    """Return both as sequences of queries, and the queries' ids if they have any."""
    ranked, relevant = (
        lists.ids if isinstance(lists, tuple) and hasattr(lists, "ids") else lists
        for lists in (ranked, relevant)
    )
    keyed = [hasattr(lists, "keys") and not hasattr(lists, "shape") for lists in (ranked, relevant)]
    if not any(keyed):
        return ranked, relevant, None
    if not all(keyed):
        raise TypeError("ranked and relevant must both be keyed by query, or neither")
    if ranked and relevant and not any(query in ranked for query in relevant):
        raise ValueError(
            f"ranked and relevant share no query: their first keys are {next(iter(ranked))!r} "
            f"and {next(iter(relevant))!r}"
        )
    lists = [ranked.get(query, ()) for query in relevant]
    return lists, list(relevant.values()), as_ids(list(relevant), "the queries")


def as_lists(lists: Any, name: str) -> _Lists:
    if hasattr(lists, "tocsr"):
        matrix = lists.tocsr(copy=True)
        matrix.sum_duplicates()
        return _Lists(matrix.indices, matrix.indptr.astype(np.int64), as_column(matrix.data, name))
    if hasattr(lists, "__array__"):
        lists = np.asarray(lists)
    if len(lists) and not is_collection(lists[0]):
        if name == "ranked":
            raise ValueError("ranked must hold a list of ids for each query: wrap one query in [ ]")
        lists = as_ids(lists, name)[:, None]
    if isinstance(lists, np.ndarray) and lists.ndim == 2:
        return _without_padding(as_ids(lists, name))
    if not all(map(is_collection, lists)):
        raise TypeError(f"{name} must hold a collection of ids for every query")
    if name == "ranked" and any(isinstance(ids, set | frozenset) for ids in lists):
        raise TypeError("ranked holds a set, which has no order: ranked comes before relevant")
    filled = [ids for ids in lists if len(ids)]
    offsets = offsets_of([len(ids) for ids in lists])
    if all(isinstance(ids, np.ndarray) for ids in filled) and len({a.dtype for a in filled}) == 1:
        return _Lists(as_ids(np.concatenate(filled), name), offsets)
    ids = as_ids(list(chain.from_iterable(filled)), name)
    graded = [isinstance(ids, Mapping) for ids in filled]
    if not any(graded):
        return _Lists(ids, offsets)
    if not all(graded):
        raise TypeError(f"{name} must give labels for every query, or for none")
    grades = list(chain.from_iterable(labels.values() for labels in filled))
    return _Lists(ids, offsets, as_column(grades, name))


def is_collection(value: Any) -> bool:
    return hasattr(value, "__len__") and not isinstance(value, str | bytes)


def _without_padding(table: NDArray[Any]) -> _Lists:
    padding = {"O": "", "u": np.uint64(2**64 - 1), "i": -1}[table.dtype.kind]
    if not (table[:, -1:] == padding).any():
        return _Lists(table.reshape(-1), np.arange(len(table) + 1) * table.shape[1])
    real = np.logical_or.accumulate(table[:, ::-1] != padding, axis=1)[:, ::-1]
    return _Lists(table[real], offsets_of(real.sum(axis=1)))


def _as_integers(found: NDArray[Any], judged: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    if all(np.can_cast(ids.dtype, np.int64) for ids in (found, judged)):
        return np.ascontiguousarray(found, np.int64), np.ascontiguousarray(judged, np.int64)
    # Ids that nobody judged all become -1, which matches nothing.
    known, rows = IdMap.factorize(judged, "relevant")
    return known.rows(found, "ranked").astype(np.int64), rows.astype(np.int64)
