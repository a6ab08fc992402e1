"""Measure the recall and speed of any nearest-neighbour index, and plot one against the other.

An index takes part as a sequence of `Setting`, which are plain callables, so that every library is
timed and judged by the same code. ``shortlist bench`` is built on it.

>>> from shortlist import bench
>>> vectors = np.random.default_rng(0).standard_normal((3000, 16))
>>> workload = bench.Workload(vectors[20:], vectors[:20], "l2", k=5)
>>> index = sl.ExactIndex(16, "l2")
>>> _ = index.add(workload.base)
>>> [point.recall for point in workload.sweep(bench.recall_settings(index, k=5))]
[1.0]
"""

import os
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from shortlist._arrays import as_count, as_floats, require_finite
from shortlist._runtime import import_extra
from shortlist.index import BaseIndex, ExactIndex

__all__ = ["Point", "Setting", "Workload", "frontier", "plot", "recall_settings", "speed_at"]

Mode = Literal["single", "batch"]

RECALLS = (0.7, 0.8, 0.85, 0.9, 0.93, 0.95, 0.97, 0.98, 0.99, 0.995, 0.999)
_TITLES: dict[Mode, str] = {"single": "One query a call", "batch": "All queries in one call"}
_TIE = 1e-6  # costs this close, relatively, are the same in float32
_ROUNDS, _SECONDS = 3, 0.3
_VALUES_PER_BLOCK = 1 << 16


class Setting(NamedTuple):
    """One way to search an index."""

    label: str
    batch: Callable[[NDArray[np.float32]], ArrayLike]
    """Takes queries of shape (n, dim), and returns row numbers of shape (n, k)."""
    single: Callable[[NDArray[np.float32]], object] | None = None
    """Takes one query of shape (1, dim), if there is a faster way than `batch`."""


class Point(NamedTuple):
    """A setting's recall, and its queries a second: one query a call, and all in one call."""

    label: str
    recall: float
    single: float
    batch: float


class Workload:
    """Rows and queries, and the judge of what a search returns for them.

    Parameters
    ----------
    base : array of shape (n, dim)
    queries : array of shape (m, dim)
    metric : {"cosine", "l2", "ip"}
    k : int
    truth : integer array of shape (m, k or more), optional
        The nearest rows of each query, nearest first. By default `ExactIndex` finds them.

    Attributes
    ----------
    base, queries : ndarray of float32
        As given: under cosine they are not normalised.
    """

    def __init__(
        self,
        base: ArrayLike,
        queries: ArrayLike,
        metric: str = "cosine",
        *,
        k: int = 10,
        truth: ArrayLike | None = None,
    ) -> None:
        self.base = as_floats(base, "base", ndim=2)
        self.queries = as_floats(queries, "queries", ndim=2)
        if not len(self.base) or not len(self.queries):
            raise ValueError("a benchmark needs at least one row and one query")
        if self.base.shape[1] != self.queries.shape[1]:
            raise ValueError(
                f"the rows have {self.base.shape[1]} values, the queries {self.queries.shape[1]}"
            )
        require_finite(self.queries, "queries")
        self.metric, self.k = metric, as_count(k, "k", most=len(self.base))
        exact = ExactIndex(self.base.shape[1], metric)
        if truth is None:
            exact.add(self.base)
            truth = exact.search(self.queries, self.k).ids
        costs = self._costs(np.asarray(truth)[..., : self.k], "truth")
        if np.isinf(costs).any():
            raise ValueError(f"truth must give each query {k} distinct rows of base")
        farthest = costs.max(axis=1, keepdims=True)
        self._limits = farthest + _TIE * np.abs(farthest)

    def recall(self, ids: ArrayLike) -> float:
        """Return the share of the (m, k) row numbers that are as near as the k-th nearest row.

        So a tie is a hit. A row counts once for a query, and padding does not count.
        """
        return float(np.mean(self._costs(np.asarray(ids), "the result") <= self._limits))

    def _costs(self, ids: NDArray[Any], name: str) -> NDArray[np.float64]:
        """Return what orders the rows as the metric does, or inf for repeats and padding."""
        if ids.shape != (wanted := (len(self.queries), self.k)) or ids.dtype.kind not in "iu":
            raise ValueError(f"{name} must be {wanted} integers, not {ids.shape} {ids.dtype}")
        ids = np.sort(ids, axis=1)
        counted = (ids >= 0) & (ids < len(self.base))
        counted[:, 1:] &= ids[:, 1:] != ids[:, :-1]
        ids, costs = np.where(counted, ids, 0).astype(np.intp), np.empty(ids.shape)
        step = _VALUES_PER_BLOCK // (self.k * self.base.shape[1]) + 1
        for block in (slice(at, at + step) for at in range(0, len(ids), step)):
            rows = self.base.take(ids[block], axis=0).astype(np.float64)
            queries = self.queries[block].astype(np.float64)
            if self.metric == "l2":
                rows -= queries[:, None]
                costs[block] = np.einsum("qkd,qkd->qk", rows, rows)
                continue
            costs[block] = -np.einsum("qkd,qd->qk", rows, queries)
            if self.metric == "cosine":
                costs[block] /= np.maximum(np.sqrt(np.einsum("qkd,qkd->qk", rows, rows)), 1e-300)
        return np.where(counted, costs, np.inf)

    def measure(self, setting: Setting) -> Point:
        """Judge one setting, and time it. Each speed is the best of up to three rounds."""
        recall = self.recall(setting.batch(self.queries))  # which also warms the caches
        search, rows = setting.single or setting.batch, list(self.queries[:, None])

        def one_by_one() -> None:
            for row in rows:
                search(row)

        single, batch = _best_time(one_by_one), _best_time(partial(setting.batch, self.queries))
        return Point(setting.label, recall, len(rows) / single, len(rows) / batch)

    def sweep(
        self, settings: Iterable[Setting], *, until: float = 0.99, slowest: float = 0
    ) -> Iterator[Point]:
        """Measure settings that go from the cheapest to the most accurate.

        It stops after one that reaches the recall `until`, or whose batch serves under `slowest`
        queries a second. Each is measured before the next is drawn, so a generator of settings may
        change its index between them.
        """
        for setting in settings:
            yield (point := self.measure(setting))
            if point.recall >= until or point.batch < slowest:
                return


def _best_time(work: Callable[[], object]) -> float:
    best, spent = np.inf, 0.0
    for _ in range(_ROUNDS):
        start = time.perf_counter()
        work()
        seconds = time.perf_counter() - start
        best, spent = min(best, seconds), spent + seconds
        if spent >= _SECONDS:
            break
    return best


def recall_settings(
    index: BaseIndex, *, k: int = 10, recalls: Iterable[float] = RECALLS, threads: int | None = 1
) -> list[Setting]:
    """Return a setting for each `recall=` of a shortlist index whose ids are row numbers."""

    def setting(recall: float) -> Setting:
        search = partial(index.search, k=k, recall=recall, threads=threads)
        return Setting(f"recall={recall}", lambda queries: search(queries).ids, search)

    return list(map(setting, recalls))


def frontier(points: Iterable[Point], mode: Mode = "single") -> list[Point]:
    """Return the points that no other beats on both recall and speed, by rising recall."""
    kept: list[Point] = []
    for point in sorted(points, key=lambda p: (p.recall, getattr(p, mode)), reverse=True):
        if not kept or getattr(point, mode) > getattr(kept[-1], mode):
            kept.append(point)
    return kept[::-1]


def speed_at(points: Iterable[Point], recall: float, mode: Mode = "single") -> float | None:
    """Read the queries a second at `recall` off the frontier, or None if no point reaches it.

    Between two points the logarithm of the speed is interpolated. Nothing is extrapolated: below
    the frontier's least recall, the speed is that point's.
    """
    best = frontier(points, mode)
    if not best or best[-1].recall < recall:
        return None
    speeds = np.log([getattr(point, mode) for point in best])
    return float(np.exp(np.interp(recall, [point.recall for point in best], speeds)))


def plot(
    curves: Mapping[str, Sequence[Point]], path: str | os.PathLike[str], *, title: str = ""
) -> None:
    """Draw each index's frontier, for single queries and for batches, to a .png, .svg or .pdf."""
    figure = import_extra("matplotlib.figure", "plot").Figure((11, 4.5), layout="constrained")
    panels = figure.subplots(1, 2, sharey=True)
    for axes, mode in zip(panels, _TITLES, strict=True):
        for at, points in enumerate(curves.values()):
            best = frontier(points, mode)
            speeds = [getattr(point, mode) for point in best]
            axes.plot([point.recall for point in best], speeds, marker="os^"[at // 10 % 3], ms=4)
        axes.set(title=_TITLES[mode], xlabel="recall", yscale="log")
        axes.grid(which="both", alpha=0.25)
    panels[0].set_ylabel("queries a second")
    legend = figure.legend(panels[0].lines, list(curves), loc="outside right center")
    for text in (*legend.get_texts(), figure.suptitle(title)):
        text.set_parse_math(False)  # a $ in a name is a dollar sign
    figure.savefig(path, dpi=130)
