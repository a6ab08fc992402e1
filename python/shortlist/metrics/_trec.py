"""Metrics of a TREC run against its qrels."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from shortlist import _native
from shortlist._queries import offsets_of
from shortlist.metrics._conventions import Conventions, Options
from shortlist.metrics._evaluation import DEFAULT_METRICS, Evaluation, measure_all
from shortlist.metrics._id_lists import parse_list_metrics, without_repeats

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from shortlist.io.tables import PathLike
    from shortlist.io.trec import TrecLists

    Source = PathLike | TrecLists | Mapping[Any, Mapping[Any, float]]


def evaluate_trec(
    qrels: Source,
    run: Source,
    metrics: str | Iterable[str] = DEFAULT_METRICS,
    *,
    complete: bool = False,
    threads: int | None = None,
    **options: Unpack[Options],
) -> Evaluation:
    """Evaluate a TREC run, as trec_eval does unless another `preset` is given. Needs ``io``.

    Parameters
    ----------
    qrels, run : path, TrecLists, or ``{query: {document: value}}``
        Files, or what `shortlist.io.read_qrels` and `shortlist.io.read_run` return.
    metrics : str or iterable of str
        As for `evaluate_ids`. trec_eval's names, such as ``map`` and ``ndcg_cut_10``, work too.
    complete : bool
        Count a judged query that the run lacks as having retrieved nothing, like ``trec_eval -c``.
        By default only the queries in both are evaluated.
    threads, **options
        See `evaluate`. Under ``ties="first"``, equal scores rank by descending document id.
        ``threshold`` is trec_eval's ``-l``.

    Returns
    -------
    Evaluation

    Examples
    --------
    >>> evaluate_trec({"q": {"a": 1, "b": 0}}, {"q": {"a": 0.2, "b": 0.7}}, ["map", "P_5"])
    Evaluation(map=0.5000, P_5=0.2000; 1 queries)
    """
    from shortlist.io.trec import read_qrels, read_run

    measures = parse_list_metrics(metrics)
    options.setdefault("preset", "trec_eval")
    conventions = Conventions.choose(**options)
    judged, found = _as_lists(qrels, read_qrels), _as_lists(run, read_run)
    answered = set(found.queries.tolist())
    queries = [query for query in judged.queries.tolist() if query in answered]
    if not queries:
        raise ValueError(
            f"the run and the qrels share no query: they start with {found.queries[:3].tolist()} "
            f"and {judged.queries[:3].tolist()}"
        )
    queries = judged.queries.tolist() if complete else queries
    judged, found = _of_queries(judged, queries), _of_queries(found, queries)

    _refuse(~np.isfinite(judged.values), judged, "the qrels have no finite label for {}")
    grades = conventions.checked_labels(judged.values, measures.values())
    documents = _buffers(found.documents)
    labels, repeated, firsts = _native.match_strings(
        documents, found.offsets, _buffers(judged.documents), judged.offsets, grades, threads
    )
    _refuse(repeated, found, "the run lists {} twice")
    _refuse(grades != grades[firsts], judged, "the qrels give {} two labels")
    scores: NDArray[Any] | None = found.values
    if conventions.ties == "first":
        _native.sort_by_score_and_id(labels, found.offsets, found.values, documents, threads)
        scores = None
    judgments = without_repeats(grades, firsts), judged.offsets
    return measure_all(
        labels, found.offsets, scores, judgments, judged.queries, measures, conventions, threads
    )


def _as_lists(source: Source, read: Callable[[PathLike], TrecLists]) -> TrecLists:
    from shortlist.io.trec import TrecLists

    if isinstance(source, Mapping):
        return TrecLists.from_dict(source)
    return source if isinstance(source, TrecLists) else read(source)


def _of_queries(lists: TrecLists, queries: list[str]) -> TrecLists:
    """Return the lists of `queries`, in that order; an empty one for a query that is absent."""
    own = lists.queries.tolist()
    if own == queries:
        return lists
    number_of = dict(zip(own, range(len(own)), strict=True))
    numbers = np.array([number_of.get(query, -1) for query in queries])
    sizes = np.append(np.diff(lists.offsets), 0)[numbers]
    offsets = offsets_of(sizes)
    rows = np.arange(offsets[-1]) + np.repeat(lists.offsets[numbers] - offsets[:-1], sizes)
    return type(lists)(
        np.array(queries, object), offsets, lists.documents.take(rows), lists.values[rows]
    )


def _buffers(strings: Any) -> tuple[NDArray[np.int64], NDArray[np.uint8]]:
    _, offsets, text = strings.buffers()
    bounds = np.frombuffer(offsets, np.int64)[strings.offset :][: len(strings) + 1]
    return bounds, np.frombuffer(text or b"", np.uint8)[: bounds[-1]]


def _refuse(wrong: NDArray[np.bool_], lists: TrecLists, message: str) -> None:
    if wrong.any():
        row = int(wrong.argmax())
        query = lists.queries[np.searchsorted(lists.offsets, row, "right") - 1]
        raise ValueError(message.format(f"document {lists.documents[row]} of query {query}"))
