"""Retrieve from an index of your own, then re-rank."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shortlist import _native
from shortlist._arrays import as_count, as_floats, as_share
from shortlist._files import Arrays
from shortlist.metrics import evaluate_ids
from shortlist.metrics._id_lists import as_lists
from shortlist.recommend import _serving
from shortlist.recommend._catalog import row_of_entries
from shortlist.recommend._evaluate import Truth
from shortlist.recommend._log import Interactions
from shortlist.recommend._model import NotFittedError
from shortlist.recommend._request import Filters
from shortlist.recommend._serving import Recommendations, State, Top
from shortlist.recommend._stages import Candidates, Report, Retrieve, TwoStages


@dataclass(eq=False)
class SearchPipeline(TwoStages, kind="recommend.SearchPipeline"):
    """Search in two stages: an index retrieves candidates, and a ranker orders them.

    Parameters
    ----------
    index : Index, LSHIndex or ExactIndex
        It is used as it stands, so rows added later are found too.
    ranker : estimator or function, optional
        As in `Pipeline`. An estimator is trained by `fit`; a function needs no `fit`.
    candidates : int
        How many rows to retrieve for each query, or k if that is more.
    encode : function, optional
        From a list of queries, such as texts, to their vectors. Without it queries are vectors.
    features : function, optional
        From `Candidates` to one or more further columns for the ranker.
    recall : float
        For the index's search.
    seed : int
        For the default ranker.
    threads : int, optional

    Examples
    --------
    >>> index = sl.ExactIndex(2, metric="l2")
    >>> _ = index.add([[0, 0], [1, 0], [2, 0], [9, 9]])
    >>> newest_first = SearchPipeline(index, lambda found: found.ids, candidates=3)
    >>> newest_first.search([0, 0], k=2).ids.tolist()
    [2, 1]
    """

    index: Any
    ranker: Any = None
    _: KW_ONLY
    candidates: int = 100
    encode: Callable[[list[Any]], Any] | None = None
    features: Callable[[Candidates], Any] | None = None
    recall: float = 0.95
    seed: int = 0
    threads: int | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.index, tuple(_serving.INDEXES.values())):
            raise TypeError(f"index must be one of shortlist's indexes, not {self.index!r}")
        self._check_stages()
        self.recall = as_share(self.recall, "recall")
        self.seed = as_count(self.seed, "seed", least=0)
        self.ranker_ = None if self._learns() else self.ranker

    def fit(self, queries: Any, relevant: Any) -> "SearchPipeline":
        """Train the ranker on what the index retrieves for `queries`.

        Parameters
        ----------
        queries : sequence
            They should be new to whatever made the vectors, or the ranker will overrate the index.
        relevant : list of collections, list of ``{id: label}``, or sparse matrix
            Each query's relevant ids.
        """
        if not self._learns():
            raise TypeError("the ranker is a function, which needs no fit")
        ranker, batch = self._new_ranker(), self._batch(queries)[0]
        ids, starts, grades = as_lists(relevant, "relevant")
        if len(starts) - 1 != len(batch):
            raise ValueError(f"there are {len(batch)} queries, but relevant has {len(starts) - 1}")
        truth = Truth.of(Interactions(row_of_entries(starts), ids, grades), graded=True)
        features, labels, qid = self._examples(
            self._first_stage(batch[truth.users.ids], self.candidates, Filters()),
            len(truth.users),
            lambda block, top: truth.take(block).labels(top.rows),
        )
        if len(labels) == 0:
            raise ValueError("the ranker has nothing to learn from: no candidate is relevant")
        ranker.fit(features, labels, qid=qid)
        self.ranker_ = ranker
        return self

    def search(
        self, queries: Any, k: int = 10, *, allow: Any = None, exclude: Any = None
    ) -> Recommendations:
        """Return the best `k` ids for one query, or for each of a batch.

        Parameters
        ----------
        queries
            Vectors. With `encode`, a list or an array is a batch and anything else one query.
        k, allow, exclude
            As for the index's `search`.

        Returns
        -------
        Recommendations
        """
        self._require_ranker()
        (batch, single), k = self._batch(queries), as_count(k, "k")
        depth = max(self.candidates, k)
        retrieve = self._first_stage(batch, depth, Filters(allow, exclude))
        return self._run(retrieve, len(batch), depth, k, self.threads)[0].named(None, single=single)

    def report(self, queries: Any, relevant: Any, k: int = 10) -> Report:
        """Search, and measure each stage's quality and time. Retrieval includes `encode`.

        Parameters
        ----------
        queries, relevant
            As for `fit`.
        k : int

        Returns
        -------
        Report
        """
        self._require_ranker()
        batch, k = self._batch(queries)[0], as_count(k, "k")
        if len(batch) == 0:
            raise ValueError("a report needs at least one query")
        depth = max(self.candidates, k)
        retrieve = self._first_stage(batch, depth, Filters())
        return self._report(
            retrieve,
            len(batch),
            depth,
            k,
            self.threads,
            lambda top, metrics: evaluate_ids(top.rows, relevant, metrics),
        )

    def _require_ranker(self) -> None:
        if self.ranker_ is None:
            raise NotFittedError(
                "this SearchPipeline's ranker has not been trained: call fit first"
            )

    def _batch(self, queries: Any) -> tuple[NDArray[Any], bool]:
        """Return an array with an entry for each query, and whether there was just one."""
        if self.encode is None:
            vectors = as_floats(queries, "queries", ndim=(1, 2))
            return (vectors[None], True) if vectors.ndim == 1 else (vectors, False)
        single = not (isinstance(queries, list) or getattr(queries, "shape", None))
        return np.fromiter([queries] if single else queries, object), single

    def _first_stage(self, batch: NDArray[Any], depth: int, filters: Filters) -> Retrieve:
        whole: list[Top] = []

        def retrieve(block: NDArray[np.int64]) -> tuple[Top, Callable[[], Candidates]]:
            if not whole:  # one search, so that the index alone interprets the filters
                whole.append(
                    _serving.search(
                        self.index,
                        self._vectors(batch),
                        depth,
                        filters,
                        recall=self.recall,
                        threads=self.threads,
                    )
                )
            top = whole[0].take(block)
            return top, lambda: _describe(batch[block], top)

        return retrieve

    def _vectors(self, batch: NDArray[Any]) -> NDArray[Any]:
        if self.encode is None:
            return batch
        vectors = as_floats(self.encode(batch.tolist()), "what encode returns", ndim=2)
        if len(vectors) != len(batch):
            raise ValueError(f"encode returned {len(vectors)} vectors for {len(batch)} queries")
        return vectors

    def _state(self) -> State:
        self._require_ranker()
        index, arrays = _serving.index_state(self.index)
        settings, ranker = self._stage_state(encode=self.encode)
        options = self._options("index", "ranker", "encode", "features")
        return settings | {"options": options, "index": index}, arrays | ranker

    @classmethod
    def _from_state(
        cls, settings: dict[str, Any], arrays: Arrays, **functions: Any
    ) -> "SearchPipeline":
        index = _serving.restore_index(settings["index"], arrays)
        pipeline = cls(index, **functions, **settings["options"])
        pipeline._restore_stage(settings, arrays)
        return pipeline


def _describe(queries: NDArray[Any], top: Top) -> Candidates:
    ids, scores, ranks, qid, features = _native.describe_candidates(*top)
    return Candidates(queries.take(qid, axis=0), ids, scores, ranks, qid, features)
