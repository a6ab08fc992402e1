"""What the two pipelines share: the second stage, and the report on all stages."""

import io
from collections.abc import Callable, Iterator
from copy import deepcopy
from dataclasses import dataclass
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from shortlist import ranking
from shortlist._arrays import as_count, as_floats
from shortlist._files import Arrays, to_bytes
from shortlist._topk import topk
from shortlist.metrics import Comparison, Evaluation, compare
from shortlist.recommend._model import Saved
from shortlist.recommend._serving import State, Top

_CANDIDATES_PER_BLOCK = 1 << 15


class Candidates(NamedTuple):
    """What a pipeline hands to your functions: one row for each (query, retrieved item).

    Attributes
    ----------
    queries : ndarray
        The row's user id, or its query as you passed it.
    ids : ndarray
        The item.
    scores, ranks : ndarray
        The first stage's score, and the item's place in its list, from 0.
    qid : ndarray
        A number for each query. The rows of a query are consecutive.
    features : ndarray of shape (rows, features)
        The pipeline's own, followed, for a ranker, by yours.
    """

    queries: NDArray[Any]
    ids: NDArray[Any]
    scores: NDArray[np.float32]
    ranks: NDArray[np.int64]
    qid: NDArray[np.int64]
    features: NDArray[np.float32]


@dataclass(frozen=True)
class Report:
    """How good and how fast each stage is. Print it for a table.

    Attributes
    ----------
    retrieved : Evaluation
        Of the first stage alone: recall and NDCG at k, and recall among all its candidates, which
        the second stage cannot exceed.
    reranked : Evaluation
        Of both stages: recall and NDCG at k.
    gain : Comparison or None
        In NDCG at k, with its 95% interval. None for a single query.
    milliseconds : dict
        The time for each query of the batch, in ``"retrieve"``, ``"features"`` and ``"rank"``.
    """

    retrieved: Evaluation
    reranked: Evaluation
    gain: Comparison | None
    milliseconds: dict[str, float]

    def __str__(self) -> str:
        names, results = list(self.retrieved), {"retrieve": self.retrieved, "rank": self.reranked}
        lines = ["stage     " + "".join(f"{name:>12}" for name in [*names, "ms/query"])]
        for stage, duration in self.milliseconds.items():
            result = results.get(stage, ())
            cells = [f"{results[stage][name]:.4f}" if name in result else "" for name in names]
            lines.append(
                f"{stage:10}" + "".join(f"{cell:>12}" for cell in [*cells, f"{duration:.3f}"])
            )
        if gain := self.gain:
            lines.append(
                f"re-ranking changes {names[0]} by {gain.difference:+.4f} (95% interval "
                f"{gain.low:+.4f} to {gain.high:+.4f}, {len(self.reranked.queries):,} queries)"
            )
        return "\n".join(lines)


# From some queries' positions to their first-stage results, and a function that describes them.
Retrieve = Callable[[NDArray[np.int64]], tuple[Top, Callable[[], Candidates]]]


class TwoStages(Saved):
    """The second stage of a pipeline. The subclass supplies the first, as a `Retrieve`."""

    ranker: Any
    features: Callable[[Candidates], Any] | None
    candidates: int
    seed: int
    threads: int | None
    ranker_: Any

    def _check_stages(self) -> None:
        self.candidates = as_count(self.candidates, "candidates")
        if not (self._learns() or callable(self.ranker)) or isinstance(self.ranker, type):
            raise TypeError(
                f"ranker must be an estimator, like LambdaMART(), or a function, "
                f"not {self.ranker!r}"
            )
        if self.features is not None and not callable(self.features):
            raise TypeError("features must be a function of Candidates")

    def _learns(self) -> bool:
        return self.ranker is None or (
            hasattr(self.ranker, "fit") and hasattr(self.ranker, "predict")
        )

    def _new_ranker(self) -> Any:
        if self.ranker is not None:
            return deepcopy(self.ranker)
        # Few positives and noisy ones: shallow trees, each on a sample, kept small by a penalty.
        return ranking.LambdaMART(
            n_estimators=150,
            learning_rate=0.05,
            num_leaves=8,
            min_child_samples=100,
            reg_lambda=10.0,
            subsample=0.7,
            colsample_bytree=0.7,
            # LightGBM holds this many rows as doubles, 200,000 by default, just to choose its bins.
            lightgbm_params={"bin_construct_sample_cnt": 20_000},
            random_state=self.seed,
            threads=self.threads,
        )

    def _examples(
        self, retrieve: Retrieve, count: int, labels_of: Callable[[NDArray[np.int64], Top], Any]
    ) -> tuple[Any, Any, Any]:
        """Return the features, labels and queries of the lists that hold a relevant item."""
        table, labels, qid = np.empty((0, 0), np.float32), [], []
        for block in _blocks(count, self.candidates):
            top, describe = retrieve(block)
            present = top.rows >= 0
            grades = labels_of(block, top) * present
            found = self._with_features(describe())
            useful = np.flatnonzero(grades.any(axis=1)[found.qid])
            if len(useful):
                first = len(table)  # it grows in place: joining parts would hold it twice
                table.resize((first + len(useful), found.features.shape[1]), refcheck=False)
                found.features.take(useful, axis=0, out=table[first:], mode="clip")
            labels.append(grades[present][useful])
            qid.append(block[found.qid[useful]])
        return table, np.concatenate(labels), np.concatenate(qid)

    def _run(
        self,
        retrieve: Retrieve,
        count: int,
        depth: int,
        k: int,
        threads: int | None,
        retrieved: list[Top] | None = None,
    ) -> tuple[Top, dict[str, float]]:
        """Return the best `k` and each step's seconds. Add the first stage's to `retrieved`."""
        reranked, seconds = [], {"retrieve": 0.0, "features": 0.0, "rank": 0.0}
        for block in _blocks(count, depth):
            start = perf_counter()
            top, describe = retrieve(block)
            seconds["retrieve"] += (fetched := perf_counter()) - start
            if retrieved is not None:
                retrieved.append(top)
            if self.ranker_ is None or not len((found := self._with_features(describe())).ids):
                reranked.append(Top(top.rows[:, :k].copy(), top.scores[:, :k].copy()))
                continue
            seconds["features"] += (described := perf_counter()) - fetched
            reranked.append(_reordered(top, self._scores(found), k, threads))
            seconds["rank"] += perf_counter() - described
        return Top.joined(reranked, k), seconds

    def _report(
        self,
        retrieve: Retrieve,
        count: int,
        depth: int,
        k: int,
        threads: int | None,
        measure: Callable[[Top, list[str]], Evaluation],
    ) -> Report:
        retrieved: list[Top] = []
        reranked, seconds = self._run(retrieve, count, depth, k, threads, retrieved)
        metrics = [f"ndcg@{k}", f"recall@{k}"]
        before = measure(Top.joined(retrieved, depth), [*metrics, f"recall@{depth}"])
        after = measure(reranked, metrics)
        gain = compare(before, after, metrics[0]) if count > 1 else None
        return Report(before, after, gain, {step: 1000 * s / count for step, s in seconds.items()})

    def _with_features(self, found: Candidates) -> Candidates:
        if self.features is None or len(found.ids) == 0:
            return found
        extra = _one_each(self.features(found), found, "features", (1, 2), np.float32)
        return found._replace(features=np.column_stack([found.features, extra]))

    def _scores(self, found: Candidates) -> NDArray[np.float64]:
        scores = self.ranker_.predict(found.features) if self._learns() else self.ranker_(found)
        return _one_each(scores, found, "ranker", 1, np.float64)

    def _stage_state(self, **functions: Any) -> State:
        functions |= {"features": self.features, "ranker": None if self._learns() else self.ranker}
        needed = sorted(name for name, function in functions.items() if function is not None)
        settings = {"functions": needed, "default_ranker": self.ranker is None}
        if self.ranker_ is None or not self._learns():
            return settings, {}
        if not isinstance(self.ranker_, ranking.Ranker):
            raise TypeError(
                f"{type(self.ranker_).__name__} cannot be saved without pickle: "
                "use a ranker of shortlist.ranking"
            )
        return settings, {"ranker": np.frombuffer(to_bytes(self.ranker_.save), np.uint8)}

    def _restore_stage(self, settings: dict[str, Any], arrays: Arrays) -> None:
        self.ranker_ = self.ranker
        if "ranker" in arrays:
            self.ranker_ = ranking.load(io.BytesIO(arrays["ranker"].tobytes()))
            self.ranker = None if settings["default_ranker"] else self.ranker_


def _blocks(count: int, depth: int) -> Iterator[NDArray[np.int64]]:
    size = max(_CANDIDATES_PER_BLOCK // depth, 1)
    return (np.arange(first, min(first + size, count)) for first in range(0, count, size))


def _one_each(values: Any, found: Candidates, name: str, ndim: Any, dtype: type) -> NDArray[Any]:
    array = as_floats(values, f"what {name} returns", ndim=ndim, dtype=dtype)
    if len(array) != len(found.ids):
        raise ValueError(f"{name} returned {len(array)} rows for {len(found.ids)} candidates")
    return array


def _reordered(top: Top, scores: NDArray[np.float64], k: int, threads: int | None) -> Top:
    # NaN ranks last and ties keep their order, so padding stays behind every real candidate.
    (count, depth), is_padded = top.rows.shape, len(scores) < top.rows.size
    if is_padded:
        scores, given = np.full(top.rows.size, np.nan), scores
        scores[top.rows.ravel() >= 0] = given
    order = topk(scores.reshape(count, depth), k, threads=threads)
    order += np.arange(0, scores.size, depth)[:, None]
    best = Top(top.rows.take(order), as_floats(scores.take(order), "scores", ndim=2))
    if is_padded:
        best.scores[best.rows < 0] = -np.inf
    return best
