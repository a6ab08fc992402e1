"""annoy's interface. Items wait in an array until `build` adds them all at once."""

import math
import os
import struct
import threading
from typing import Any, NoReturn

import numpy as np
from numpy.typing import ArrayLike, NDArray

from shortlist import _files, _native
from shortlist._arrays import as_count, as_floats, extremes, require_choice
from shortlist.compat import _common
from shortlist.compat._dials import for_search_k
from shortlist.index import BaseIndex, ExactIndex, Index

__all__ = ["AnnoyIndex"]

_KIND = "annoy.AnnoyIndex"
_METRICS = {"angular": "cosine", "euclidean": "l2", "dot": "ip"}
_TRANSLATIONS = {"angular": _native.to_chords, "dot": _native.to_products}
_ADDING = threading.Lock()  # annoy's add_item holds the GIL throughout, so threads may share it
_Path = str | os.PathLike[str]


class AnnoyIndex:
    """Stands in for ``annoy.AnnoyIndex``, on `shortlist.Index`.

    Parameters
    ----------
    f : int
        The dimension.
    metric : {"angular", "euclidean", "dot"}
        Distances are sqrt(2 - 2 cosine), Euclidean, and the inner product, largest first.

    Examples
    --------
    >>> from shortlist.compat.annoy import AnnoyIndex
    >>> index = AnnoyIndex(2, "angular")
    >>> index.add_item(0, [1, 0])
    >>> index.add_item(1, [-3, 0])
    >>> index.build(10)
    True
    >>> index.get_nns_by_item(0, 5, include_distances=True)
    ([0, 1], [0.0, 2.0])
    """

    __slots__ = (
        "__weakref__",
        "_index",
        "_items",
        "_metric",
        "_path",
        "_pending",
        "_places",
        "_rows",
        "_trees",
    )

    def __init__(self, f: int, metric: str = "angular") -> None:
        if metric in ("manhattan", "hamming"):
            raise _common.unsupported(f"the {metric} metric", "use angular, euclidean or dot")
        require_choice(metric, "metric", _METRICS)
        self._metric = metric
        self._use(Index(f, _METRICS[metric]), 0)

    def _use(self, index: BaseIndex, trees: int) -> None:
        """Start afresh from `index`. It counts as built if there are `trees`."""
        items, pending = int(index.ids().max(initial=-1)) + 1, np.empty((0, index.dim), np.float32)
        # No call comes after the first change, so neither can Ctrl-C.
        self._index, self._trees, self._rows = index, trees, len(index)
        self._items, self._pending = items, pending
        self._places: dict[int, int] = {}  # of each item, in `_pending`
        self._path: _Path | None = None

    @property
    def f(self) -> int:
        """The length of each vector."""
        return self._index.dim

    def add_item(self, i: int, vector: ArrayLike) -> None:
        """Add or replace item `i`. Gaps between items cost no memory."""
        if self._trees:
            raise RuntimeError("You can't add an item to a built or loaded index: call unbuild")
        item, row = _as_item(i), self._as_row(vector)
        if not math.isfinite(sum(extremes(row))):
            raise ValueError(f"item {item} has a NaN or an infinity")
        with _ADDING:
            place = self._places.get(item, len(self._places))
            if place == len(self._pending):
                grown = np.empty((2 * place + 1, len(row)), np.float32)
                grown[:place], self._pending = self._pending, grown
            self._pending[place] = row
            self._places[item] = place
            if item >= self._items:
                self._items = item + 1

    def build(self, n_trees: int, n_jobs: int = -1) -> bool:
        """Index the items. More trees raise the default `search_k`, and cost nothing here."""
        if self._trees:
            raise RuntimeError("You can't build a built or loaded index: call unbuild")
        # At -1, annoy adds trees until they take as much memory as the items.
        trees = self.f // 3 + 1 if n_trees == -1 else as_count(n_trees, "n_trees")
        index = Index(self.f, self._index.metric)
        items = list(self._places)
        index.add(self._pending[: len(items)], items, threads=_common.as_threads(n_jobs))
        if self._path is not None:
            _write(self._path, index, trees)
        self._use(index, trees)
        return True

    def unbuild(self) -> bool:
        """Allow `add_item` again."""
        if self._trees:
            ids = self._index.ids()
            self._pending = self._index.get(ids)
            self._places = {item: place for place, item in enumerate(ids.tolist())}
            self._index, self._trees, self._rows = Index(self.f, self._index.metric), 0, 0
        return True

    def get_nns_by_vector(
        self, vector: ArrayLike, n: int, search_k: int = -1, include_distances: bool = False
    ) -> Any:
        """Return a list of the `n` nearest items (all, at -1), or that and their distances."""
        if not 0 < n <= self._rows:
            self._require_built()
            n = self._rows if n == -1 else min(as_count(n, "n", least=0), self._rows)
            if n == 0:
                return ([], []) if include_distances else []
        recall, probes = for_search_k(search_k, self._trees, self._rows, n)
        try:
            ids, distances = self._index.search(vector, n, recall=recall, probes=probes)
        except ValueError:
            self._as_row(vector)
            raise
        if ids.ndim != 1:
            self._as_row(vector)
        if not include_distances:
            return ids.tolist()
        if translate := _TRANSLATIONS.get(self._metric):
            translate(distances)
        return ids.tolist(), distances.tolist()

    def get_nns_by_item(
        self, i: int, n: int, search_k: int = -1, include_distances: bool = False
    ) -> Any:
        """Like `get_nns_by_vector`, with item `i` as the query."""
        return self.get_nns_by_vector(self._row(i), n, search_k, include_distances)

    def get_item_vector(self, i: int) -> list[float]:
        """Return item `i`; zeros if it is in a gap between items."""
        return self._row(i).tolist()

    def get_distance(self, i: int, j: int) -> float:
        """Return the distance between two items."""
        try:
            distance = self._index._engine.distance(i, j)
        except (KeyError, TypeError):  # before `build`, in a gap between items, or a mistake
            pair = ExactIndex(self.f, self._index.metric)
            distance = pair._engine.distance(*pair.add([self._row(i), self._row(j)]))
        if self._metric == "angular":
            return math.sqrt(2 * distance)
        return -distance if self._metric == "dot" else distance

    def get_n_items(self) -> int:
        """Return the largest item's number, plus one."""
        return self._items

    def get_n_trees(self) -> int:
        """Return what `build` was given, or 0 before it."""
        return self._trees

    def save(self, fn: _Path, prefault: bool = False) -> bool:
        """Write the index atomically, in shortlist's format."""
        self._require_built()
        _write(fn, self._index, self._trees)
        return True

    def load(self, fn: _Path, prefault: bool = False) -> bool:
        """Map what `save` wrote. For a file of annoy's own, see `from_annoy`."""
        settings, arrays = _common.read(fn, _KIND, mmap=True)
        with _files.interpreting():
            index = _common.unpack(settings, arrays, self.f, self._index.metric)
            self._use(index, as_count(settings["trees"], "trees"))
        return True

    def unload(self) -> bool:
        """Drop every item."""
        self._use(Index(self.f, self._index.metric), 0)
        return True

    def on_disk_build(self, fn: _Path) -> bool:
        """Have `build` save the index to `fn`. It is still built in memory."""
        self._path = fn
        return True

    def set_seed(self, seed: int) -> None:
        """Do nothing: the same items always give the same index."""

    def verbose(self, v: bool) -> bool:
        """Do nothing: a long build shows its progress on a terminal anyway."""
        return True

    def _require_built(self) -> None:
        if not self._trees:
            raise RuntimeError("the index hasn't been built: call build or load first")

    def _as_row(self, vector: ArrayLike) -> NDArray[np.float32]:
        if isinstance(vector, list):  # annoy's usual input, which struct reads faster than NumPy
            try:
                return np.frombuffer(struct.pack(f"={self.f}f", *vector), np.float32)
            except (struct.error, OverflowError, TypeError):
                pass  # what follows names the mistake
        row = as_floats(vector, "vector", ndim=1)
        if len(row) != self._index._dim:
            raise IndexError(f"Vector has wrong length (expected {self.f}, got {len(row)})")
        return row

    def _row(self, i: int) -> NDArray[np.float32]:
        item = _as_item(i)
        try:
            return self._index.get(item)
        except KeyError:
            if item >= self._items:
                raise IndexError(
                    f"Item index {item} is larger than the largest, {self._items - 1}"
                ) from None
        place = self._places.get(item)
        return np.zeros(self.f, np.float32) if place is None else self._pending[place]


def _as_item(i: int) -> int:
    if type(i) is int and 0 <= i < 2**63:
        return i
    if i < 0:
        raise IndexError(f"Item index can not be negative: {i}")
    return as_count(i, "i", least=0, most=2**63 - 1)


def _write(path: _Path, index: BaseIndex, trees: int) -> None:
    _files.write(path, _KIND, *_common.pack(index, {"trees": trees}))


def __getattr__(name: str) -> NoReturn:
    _common.refuse_attribute("annoy", name)
