"""Retrieve with a recommender, then re-rank."""

import warnings
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shortlist._arrays import as_count, as_real
from shortlist._files import Arrays, nest, unnest
from shortlist._ids import Rows
from shortlist.recommend._bpr import BPR
from shortlist.recommend._evaluate import Truth
from shortlist.recommend._features import Features, Timeline
from shortlist.recommend._labels import held_out_labels
from shortlist.recommend._log import Interactions
from shortlist.recommend._model import Recommender, nested_state, restore_nested
from shortlist.recommend._request import Filters, Request
from shortlist.recommend._serving import State, Top
from shortlist.recommend._stages import Candidates, Report, Retrieve, TwoStages
from shortlist.recommend._vectors import VectorRecommender

_FEWEST_LISTS = 50  # for the default ranker, which on less would do more harm than good


@dataclass(eq=False)
class Pipeline(Recommender, TwoStages, kind="recommend.Pipeline"):
    """A recommender in two stages: one model retrieves candidates, and a ranker orders them.

    `fit` holds out part of the log, fits the retriever on the rest, and trains the ranker to find
    the held-out items among the candidates. It serves with a retriever fitted on everything.

    Parameters
    ----------
    retriever : VectorRecommender
        `BPR` by default. Its `index` setting chooses the index. It is copied, not changed.
    ranker : estimator or function, optional
        An estimator with ``fit(X, y, qid=)`` and ``predict(X)``, which is copied; a small
        `LambdaMART` by default. Or a function from `Candidates` to scores, which is not trained.
    candidates : int
        How many items to retrieve for each user, or k if that is more.
    features : function, optional
        From `Candidates` to one or more further columns for the ranker.
    holdout : float
        The share of each user's interactions that serves as labels: the latest, if there are times.
    seed, threads
        See `Recommender`. The retriever keeps its own seed.

    Attributes
    ----------
    retriever_, ranker_
        The fitted copies. If the log is too small to train the default ranker, `fit` warns,
        `ranker_` is None, and the retriever's order stands.
    """

    retriever: VectorRecommender = field(default_factory=BPR)
    ranker: Any = None
    _: KW_ONLY
    candidates: int = 100
    features: Callable[[Candidates], Any] | None = None
    holdout: float = 0.2

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.retriever, VectorRecommender):
            raise TypeError(
                f"retriever must be a recommender such as BPR(), not {self.retriever!r}; "
                "for an index of your own, use SearchPipeline"
            )
        self._check_stages()
        self.holdout = as_real(self.holdout, "holdout", positive=True, below=1)

    def report(self, test: Any, k: int = 10, **options: Any) -> Report:
        """Serve the users in `test`, and measure each stage's quality and time.

        Parameters
        ----------
        test, k, **options
            As for `evaluate`, but an approximate index is used as in serving.

        Returns
        -------
        Report
        """
        truth, k = Truth.of(test), as_count(k, "k")
        request = Request.parse(
            self._catalog, truth.users.ids, **{"threads": self.threads, **options}
        )
        depth = max(self.candidates, k)
        retrieve = _first_stage(self._features, request, depth)
        describe_one = retrieve(np.arange(1))[1]
        describe_one()  # builds the index and tables, which is no part of a query's time
        return self._report(
            retrieve,
            len(truth.users),
            depth,
            k,
            request.threads,
            lambda top, metrics: truth.measure(top.named(self._catalog.items), metrics),
        )

    def _fit(self, log: Interactions, validation: Interactions | None) -> None:
        ranker = self._new_ranker() if self._learns() else None  # a missing extra fails at once
        retriever = self.retriever._fitted(log, validation, self.threads)
        self._adopt(retriever, Timeline.of(retriever, log))
        self.ranker_ = self.ranker if ranker is None else self._trained(ranker, log)

    def _adopt(self, retriever: VectorRecommender, timeline: Timeline | None) -> None:
        self.retriever_, self._catalog = retriever, retriever._catalog
        self._features = Features(retriever, timeline)

    def _trained(self, ranker: Any, log: Interactions) -> Any:
        lists = 0
        if trial := held_out_labels(self.retriever, log, self.holdout, self.seed, self.threads):
            model, seen, truth = trial
            request = Request.parse(model._catalog, truth.users.ids, threads=self.threads)
            features, labels, qid = self._examples(
                _first_stage(Features(model, Timeline.of(model, seen)), request, self.candidates),
                len(truth.users),
                lambda block, top: truth.take(block).labels(model._catalog.items.take(top.rows)),
            )
            lists = int(np.count_nonzero(np.bincount(qid)))
        if lists >= (_FEWEST_LISTS if self.ranker is None else 1):
            ranker.fit(features, labels, qid=qid)
            return ranker
        problem = f"only {lists} users have a held-out item among their candidates"
        if self.ranker is not None:
            raise ValueError(f"the ranker has nothing to learn from: {problem}")
        warnings.warn(f"{problem}: too few to train a ranker, so none is used", stacklevel=5)
        return None

    def _rank(self, request: Request, k: int) -> Top:
        return self._top(request, k)  # users without a history are re-ranked too

    def _top(self, request: Request, k: int) -> Top:
        depth = min(max(self.candidates, k), len(self._catalog.items))
        retrieve = _first_stage(self._features, request, depth)
        return self._run(retrieve, len(request.rows), depth, k, request.threads)[0]

    def _similar(self, rows: Rows, k: int, filters: Filters) -> Top:
        return self.retriever_._similar(rows, k, filters)

    def _state(self) -> State:
        self._require_fitted()
        model, arrays = nested_state(self.retriever_)
        settings, ranker = self._stage_state()
        settings |= {"options": self._options("retriever", "ranker", "features"), "model": model}
        timeline = self._features.timeline
        return settings, arrays | ranker | nest("timeline", vars(timeline) if timeline else {})

    @classmethod
    def _from_state(cls, settings: dict[str, Any], arrays: Arrays, **functions: Any) -> "Pipeline":
        retriever = restore_nested(settings["model"], arrays)
        pipeline = cls(retriever, **functions, **settings["options"])
        pipeline._restore_stage(settings, arrays)
        pipeline._adopt(retriever, Timeline.from_arrays(retriever, unnest("timeline", arrays)))
        return pipeline


def _first_stage(features: Features, request: Request, depth: int) -> Retrieve:
    model = features.model
    items = model._catalog.items

    def retrieve(block: NDArray[np.int64]) -> tuple[Top, Callable[[], Candidates]]:
        part = request.take(block)
        top = model._rank(part, min(depth, len(items))).widened(depth)
        return top, lambda: features.describe(part, top)

    return retrieve
