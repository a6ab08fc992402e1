"""The calls that every faiss index has."""

import math
from abc import ABC, abstractmethod
from typing import Any, NoReturn

import numpy as np
from numpy.typing import ArrayLike, NDArray

from shortlist import _native
from shortlist._arrays import as_floats, require_finite
from shortlist.compat import _common
from shortlist.compat._dials import Effort
from shortlist.compat.faiss._labels import NONE, Ints, as_labels
from shortlist.compat.faiss._parameters import IDSelector, IDSelectorArray, SearchParameters
from shortlist.compat.faiss._store import Store, threads
from shortlist.index._filters import Ids, as_ids

METRIC_INNER_PRODUCT = 0
METRIC_L2 = 1
Floats = NDArray[np.float32]
_TO_SCORES = {"l2": _native.to_squares, "ip": _native.to_products}
_LARGEST = float(np.finfo(np.float32).max)


class Closed:
    """Says of any attribute that it lacks, whether read or set, that it is not supported."""

    __slots__ = ()

    def __getattr__(self, name: str) -> NoReturn:
        _common.refuse_attribute(f"faiss.{type(self).__name__}", name)

    def __setattr__(self, name: str, value: Any) -> None:
        try:
            object.__setattr__(self, name, value)
        except AttributeError:
            _common.refuse_attribute(f"setting faiss.{type(self).__name__}", name)


class Index(Closed, ABC):
    """Stands in for ``faiss.Index``. As there, an index has no length, so an empty one is true.

    Searches may overlap with each other and with one thread's `add`. Other changes must run alone.
    """

    __slots__ = ("__weakref__", "_labelled", "_store", "own_fields", "verbose")

    def __init__(self, store: Store, labelled: bool) -> None:
        """Ids are the caller's, and stable, if `labelled`. Otherwise they are positions."""
        self._store, self._labelled = store, labelled
        self.own_fields = self.verbose = False

    @abstractmethod
    def _effort(self, k: int, params: SearchParameters | None) -> Effort: ...

    @abstractmethod
    def _state(self) -> _common.State: ...

    @property
    def d(self) -> int:
        """The length of each row."""
        return self._store.index.dim

    @property
    def ntotal(self) -> int:
        """The number of rows."""
        return self._store.count

    @property
    def metric_type(self) -> int:
        """`METRIC_L2` or `METRIC_INNER_PRODUCT`."""
        return METRIC_L2 if self._store.index.metric == "l2" else METRIC_INNER_PRODUCT

    @property
    def is_trained(self) -> bool:
        """What faiss would say. Rows may be added either way."""
        return self._store.trained

    @is_trained.setter
    def is_trained(self, trained: bool) -> None:
        self._store.trained = bool(trained)

    def train(self, x: ArrayLike) -> None:
        """Check `x`, and set `is_trained`. The index learns from the rows that are added."""
        require_finite(_as_rows(x, self._store), "x")
        self._store.trained = True

    def add(self, x: ArrayLike) -> None:
        """Add rows under the ids from `ntotal` on."""
        store = self._store
        store.add(_as_rows(x, store), None)

    def add_with_ids(self, x: ArrayLike, ids: Ids) -> None:
        """Add rows under ids of the caller's. As in faiss, they need not be distinct."""
        if not self._labelled:
            raise RuntimeError(
                f"add_with_ids not implemented for {type(self).__name__}: wrap it in IndexIDMap"
            )
        rows, labels = _as_rows(x, self._store), as_labels(ids, "ids")
        if len(labels) != len(rows):
            raise ValueError(f"x has {len(rows)} rows, but there are {len(labels)} ids")
        if np.count_nonzero(labels == NONE):
            raise ValueError("an id cannot be -1, which marks a missing result")
        self._store.add(rows, labels)

    def search(
        self,
        x: ArrayLike,
        k: int,
        *,
        params: SearchParameters | None = None,
        D: Floats | None = None,
        I: Ints | None = None,
    ) -> tuple[Floats, Ints]:
        """Return squared distances or inner products, and ids, each of shape (n, k), best first."""
        scores, numbers = self._nearest(x, k, params)
        ids = self._store.ids_of(numbers, self._labelled)
        if D is None and I is None:
            return scores, ids
        return deliver(scores, D), deliver(ids, I)

    def _nearest(
        self, x: ArrayLike, k: int, params: SearchParameters | None
    ) -> tuple[Floats, Ints]:
        """Return scores, and the rows' numbers."""
        index, allow = self._store.index, None if params is None else self._allowed(params)
        recall, probes = self._effort(k, params)
        numbers, scores = index.search(
            x, k, recall=recall, probes=probes, allow=allow, threads=threads.count
        )
        if numbers.ndim != 2:
            _as_rows(x, self._store)
        _TO_SCORES[index._metric](scores)
        return scores, numbers

    def _allowed(self, params: SearchParameters) -> Any:
        return None if params.sel is None else self._store.allowed(params.sel, self._labelled)

    def range_search(
        self, x: ArrayLike, thresh: float, *, params: SearchParameters | None = None
    ) -> tuple[NDArray[np.uint64], Floats, Ints]:
        """Return offsets, scores and ids of the rows that score strictly better than `thresh`."""
        index, thresh = self._store.index, min(max(float(thresh), -_LARGEST), _LARGEST)
        recall, probes = self._effort(1, params)
        numbers, scores, offsets = index.search_radius(
            _as_rows(x, self._store),
            math.sqrt(max(thresh, 0)) if index.metric == "l2" else -thresh,
            recall=recall,
            probes=probes,
            allow=None if params is None else self._allowed(params),
            threads=threads.count,
        )
        _TO_SCORES[index.metric](scores)
        outside = (scores >= thresh if index.metric == "l2" else scores <= thresh).nonzero()[0]
        if len(outside):
            numbers, scores = np.delete(numbers, outside), np.delete(scores, outside)
            offsets = offsets - outside.searchsorted(offsets)
        return offsets.view(np.uint64), scores, self._store.ids_of(numbers, self._labelled)

    def reset(self) -> None:
        """Remove every row."""
        self._store.reset()

    def remove_ids(self, x: IDSelector | Ids) -> int:
        """Remove the rows with these ids, and count them. Ids that are positions close up."""
        selector = x if isinstance(x, IDSelector) else IDSelectorArray(x)
        return self._store.remove(selector, self._labelled)

    def merge_from(self, otherIndex: "Index", add_id: int = 0) -> None:
        """Move the rows of `otherIndex` here, which leaves it empty."""
        self.check_compatible_for_merge(otherIndex)
        other = otherIndex._store
        numbers = other.index.ids()
        if self._labelled:
            self.add_with_ids(other.index.get(numbers), other.ids_of(numbers, True) + add_id)
        elif add_id:
            raise RuntimeError(f"add_id must be 0: the ids of {type(self).__name__} are positions")
        else:
            self.add(other.index.get(numbers))
        other.reset()

    def check_compatible_for_merge(self, otherIndex: "Index") -> None:
        """Raise if `merge_from` would refuse `otherIndex`."""
        if not isinstance(otherIndex, Index):
            raise TypeError(f"cannot merge {type(otherIndex)}: convert it with compat.from_faiss")
        ours, theirs = ((i.d, i.metric_type, i._labelled) for i in (self, otherIndex))
        if ours != theirs or otherIndex._store is self._store:
            raise RuntimeError(
                "can only merge another index of the same dimension, metric and kind"
            )

    def assign(self, x: ArrayLike, k: int, labels: Ints | None = None) -> Ints:
        """Return only the ids of `search`."""
        return self.search(x, k, I=labels)[1]

    def reconstruct(self, key: int, x: Floats | None = None) -> Floats:
        """Return the row with this id."""
        return self._get(as_ids(key, "key", (0,)), x)

    def reconstruct_batch(self, key: Ids, x: Floats | None = None) -> Floats:
        """Return the rows with these ids."""
        return self._get(as_labels(key, "key"), x)

    def _get(self, ids: Ints, out: Floats | None) -> Floats:
        store = self._store
        numbers = store.numbers_of(ids, self._labelled)
        try:
            return deliver(store.index.get(numbers), out)
        except KeyError:
            missing = ids[~np.isin(numbers, store.index.ids())].flat[0]
            raise RuntimeError(f"key {missing} not found among {store.count} rows") from None

    def reconstruct_n(self, n0: int = 0, ni: int = -1, x: Floats | None = None) -> Floats:
        """Return the rows with `ni` consecutive ids from `n0`; by default, up to `ntotal`."""
        return self.reconstruct_batch(np.arange(n0, self._store.count if ni == -1 else n0 + ni), x)

    def search_and_reconstruct(
        self, x: ArrayLike, k: int, *, params: SearchParameters | None = None
    ) -> tuple[Floats, Ints, Floats]:
        """Return what `search` does, and the rows found: NaN where there are none."""
        store, (scores, numbers) = self._store, self._nearest(x, k, params)
        found = numbers != NONE
        if found.all():
            rows = store.index.get(numbers)
        else:
            rows = np.full((*numbers.shape, self.d), np.nan, np.float32)
            rows[found] = store.index.get(numbers[found])
        return scores, store.ids_of(numbers, self._labelled), rows

    def __reduce__(self) -> tuple[Any, ...]:
        from shortlist.compat import faiss

        return faiss.deserialize_index, (faiss.serialize_index(self),)

    def __repr__(self) -> str:
        return f"<shortlist.compat.faiss.{type(self).__name__}: d={self.d}, ntotal={self.ntotal}>"


def _as_rows(x: ArrayLike, store: Store) -> Floats:
    rows = as_floats(x, "x", ndim=2)
    if rows.shape[1] != (dim := store.index._dim):
        raise ValueError(f"x has {rows.shape[1]} values a row, but the index's d is {dim}")
    return rows


def deliver(result: NDArray[Any], out: NDArray[Any] | None) -> NDArray[Any]:
    """Return `result`, in the caller's array if there is one."""
    if out is None:
        return result
    if out.shape != result.shape:
        raise ValueError(f"the output array has shape {out.shape}, not {result.shape}")
    np.copyto(out, result)
    return out
