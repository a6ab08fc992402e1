"""A faiss index that holds rows, in a shortlist index.

There, rows are numbered in the order that they came. While that number is also the id that faiss
would give, results pass straight through. Otherwise they go through a table of labels.
"""

import math
from abc import abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from shortlist import _files
from shortlist._arrays import as_count, require_finite
from shortlist.compat import _common
from shortlist.compat._dials import Effort
from shortlist.compat.faiss._base import METRIC_INNER_PRODUCT, METRIC_L2, Floats, Index, deliver
from shortlist.compat.faiss._labels import NONE, Ints, Labels
from shortlist.compat.faiss._parameters import IDSelector, IDSelectorBatch, SearchParameters
from shortlist.index import BaseIndex, IdSet

_WORST = np.finfo(np.float32).max
_TO_SCORES = {METRIC_L2: np.square, METRIC_INNER_PRODUCT: np.negative}


@dataclass(slots=True)
class _Threads:
    count: int | None = None


threads = _Threads()


class RowIndex(Index):
    __slots__ = ("_arguments", "_filter", "_index", "_labels", "_metric", "_rows", "_trained")

    def __init__(self, d: int, metric: int, arguments: tuple[int | None, ...]) -> None:
        """`arguments` are those that the subclass is made with again, when it is loaded."""
        if metric not in (METRIC_L2, METRIC_INNER_PRODUCT):
            raise _common.unsupported(
                f"faiss metric {metric!r}", "use METRIC_L2 or METRIC_INNER_PRODUCT"
            )
        self._metric, self._trained, self.verbose = int(metric), True, False
        self._use(self._new_index(d, "l2" if metric == METRIC_L2 else "ip"), None)
        self._arguments = [None if value is None else int(value) for value in arguments]

    @abstractmethod
    def _new_index(self, dim: int, metric: str) -> BaseIndex: ...

    def _effort(self, k: int, params: SearchParameters | None) -> Effort:
        return None, None

    def _dials(self) -> dict[str, int]:
        return {}

    def _turn(self, name: str, value: int) -> None:
        """Set one of `_dials`."""
        raise _common.unsupported(f"the parameter {name!r} of {type(self).__name__}")

    def _use(self, index: BaseIndex, labels: Labels | None) -> None:
        self._index, self._labels = index, labels
        self._rows = len(index)  # at hand for each query
        self._filter: tuple[IDSelector, int, IdSet] | None = None

    @property
    def d(self) -> int:
        return self._index.dim

    @property
    def ntotal(self) -> int:
        return len(self._index)

    @property
    def metric_type(self) -> int:
        return self._metric

    @property
    def is_trained(self) -> bool:
        return self._trained

    def train(self, x: ArrayLike) -> None:
        require_finite(self._as_rows(x), "x")
        self._trained = True

    def add(self, x: ArrayLike) -> None:
        self._store(self._as_rows(x), None)

    def _store(self, rows: Floats, ids: Ints | None) -> None:
        """Add rows, by default under the ids from `ntotal` on."""
        first = self.ntotal if self._labels is None else self._labels.count
        numbers = np.arange(first, first + len(rows))
        if self._labels is None and ids is not None and (ids != numbers).any():
            self._labels = Labels(np.arange(first))
        if self._labels is None:
            self._index.add(rows, numbers, threads=threads.count)
        else:
            with self._labels.appending(numbers - first + self.ntotal if ids is None else ids):
                self._index.add(rows, numbers, threads=threads.count)
        self._rows, self._trained = len(self._index), True

    def search(
        self,
        x: ArrayLike,
        k: int,
        *,
        params: SearchParameters | None = None,
        D: Floats | None = None,
        I: Ints | None = None,
    ) -> tuple[Floats, Ints]:
        allow = None if params is None else self._allowed(params)
        recall, probes = self._effort(k, params)
        ids, scores = self._index.search(
            x, k, recall=recall, probes=probes, allow=allow, threads=threads.count
        )
        if ids.ndim != 2:
            self._as_rows(x)
        _TO_SCORES[self._metric](scores, scores)
        if allow is not None or k > self._rows:
            scores[ids < 0] = _WORST if self._metric == METRIC_L2 else -_WORST
        if (labels := self._labels) is not None:
            ids = labels.padded[ids]
        if D is None and I is None:
            return scores, ids
        return deliver(scores, D), deliver(ids, I)

    def range_search(
        self, x: ArrayLike, thresh: float, *, params: SearchParameters | None = None
    ) -> tuple[NDArray[np.uint64], Floats, Ints]:
        squared = self._metric == METRIC_L2
        radius = math.sqrt(max(thresh, 0)) if squared else -thresh
        recall, probes = self._effort(1, params)
        ids, distances, offsets = self._index.search_radius(
            self._as_rows(x),
            radius,
            recall=recall,
            probes=probes,
            allow=None if params is None else self._allowed(params),
            threads=threads.count,
        )
        inside = distances < np.float32(min(radius, float(_WORST)))
        ids, distances = ids[inside], distances[inside]
        return (
            np.append(0, inside.cumsum())[offsets].astype(np.uint64),
            distances**2 if squared else -distances,
            ids if self._labels is None else self._labels.padded[ids],
        )

    def _allowed(self, params: SearchParameters) -> Ints | IdSet | None:
        """Return the rows that the selector admits. The last answer is kept for the next search."""
        selector, count, kept = params.sel, self.ntotal, self._filter
        if selector is None:
            return None
        if self._labels is None and isinstance(selector, IDSelectorBatch):
            return selector._ids
        if kept is None or kept[:2] != (selector, count):
            numbers = self._index.ids()
            ids = numbers if self._labels is None else self._labels.padded[numbers]
            self._filter = kept = selector, count, IdSet(numbers[selector._admits(ids)])
        return kept[2]

    def reset(self) -> None:
        self._use(self._new_index(self.d, self._index.metric), None)

    def _ids(self) -> Ints:
        numbers = self._index.ids()
        return numbers if self._labels is None else self._labels.padded[numbers]

    def _vectors(self) -> Floats:
        return self._index.get(self._index.ids())

    def _get(self, ids: Ints) -> Floats:
        return self._index.get(ids if self._labels is None else self._labels.rows(ids))

    def _drop(self, dropped: NDArray[np.bool_], *, renumber: bool = False) -> None:
        numbers, index = self._index.ids(), self._index
        stable = self._keeps_ids and not renumber
        # Numbers are not reused, so the table would grow for ever if it were never started afresh.
        afresh = 2 * (len(numbers) - np.count_nonzero(dropped)) <= numbers[-1]
        if stable and not afresh:
            labels = self._labels or Labels(np.arange(numbers[-1] + 1))
            index.remove(numbers[dropped], threads=threads.count)
            self._use(index, labels)
            return
        kept = numbers[~dropped]
        ids = self._ids()[~dropped] if stable else np.arange(len(kept))
        if afresh:
            index = self._new_index(self.d, index.metric)
            kept = index.add(self._index.get(kept), threads=threads.count)
        else:
            index.remove(numbers[dropped], threads=threads.count)
        table = np.full(kept.max(initial=-1) + 1, NONE)
        table[kept] = ids
        self._use(index, None if np.array_equal(table, np.arange(len(table))) else Labels(table))

    def _state(self) -> _common.State:
        own = {"arguments": self._arguments, "dials": self._dials(), "trained": self._trained}
        settings, arrays = _common.pack(self._index, own)
        if self._labels is not None:
            arrays["labels"] = self._labels.padded  # whole, in case rows are being added
        return settings, arrays

    @classmethod
    def _from_state(cls, settings: dict[str, Any], arrays: _files.Arrays) -> "RowIndex":
        self = cls(*settings["arguments"])
        index = _common.unpack(settings, arrays, self.d, self._index.metric)
        end = int(index.ids().max(initial=-1)) + 1
        labels = Labels(arrays["labels"][:end]) if "labels" in arrays else None
        if end != (len(index) if labels is None else labels.count):
            raise ValueError("some rows have no id")
        self._use(index, labels)
        self._trained = bool(settings["trained"])
        for name, value in settings["dials"].items():
            self._turn(name, as_count(value, name))
        return self
