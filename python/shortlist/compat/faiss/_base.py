"""The calls that every faiss index has, written on the few that differ."""

from abc import ABC, abstractmethod
from typing import Any, NoReturn

import numpy as np
from numpy.typing import ArrayLike, NDArray

from shortlist._arrays import as_floats
from shortlist.compat import _common
from shortlist.compat.faiss._labels import NONE, Ints
from shortlist.compat.faiss._parameters import IDSelector, IDSelectorBatch, SearchParameters
from shortlist.index._filters import Ids, as_ids

METRIC_INNER_PRODUCT = 0
METRIC_L2 = 1
Floats = NDArray[np.float32]


class Closed:
    """Says of any attribute that it lacks, whether read or set, that it is not supported."""

    __slots__ = ()

    def __getattr__(self, name: str) -> NoReturn:
        _common.refuse_attribute(f"faiss.{type(self).__name__}", name)

    def __setattr__(self, name: str, value: Any) -> None:
        try:
            super().__setattr__(name, value)
        except AttributeError:
            _common.refuse_attribute(f"setting faiss.{type(self).__name__}", name)


class Index(Closed, ABC):
    """Stands in for ``faiss.Index``. As there, an index has no length, so an empty one is true.

    Searches may overlap with each other and with one thread's `add`. Other changes must run alone.
    """

    __slots__ = ("__weakref__", "verbose")
    verbose: bool

    @property
    @abstractmethod
    def d(self) -> int:
        """The length of each row."""

    @property
    @abstractmethod
    def ntotal(self) -> int:
        """The number of rows."""

    @property
    @abstractmethod
    def metric_type(self) -> int:
        """`METRIC_L2` or `METRIC_INNER_PRODUCT`."""

    @property
    @abstractmethod
    def is_trained(self) -> bool:
        """What faiss would say. Rows may be added either way."""

    @abstractmethod
    def train(self, x: ArrayLike) -> None:
        """Check `x`, and set `is_trained`. The index learns from the rows that are added."""

    @abstractmethod
    def add(self, x: ArrayLike) -> None:
        """Add rows under the ids from `ntotal` on."""

    @abstractmethod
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

    @abstractmethod
    def range_search(
        self, x: ArrayLike, thresh: float, *, params: SearchParameters | None = None
    ) -> tuple[NDArray[np.uint64], Floats, Ints]:
        """Return offsets, scores and ids of the rows that score strictly better than `thresh`."""

    @abstractmethod
    def reset(self) -> None:
        """Remove every row."""

    @abstractmethod
    def _ids(self) -> Ints:
        """Return each row's id, in the order that the rows came."""

    @abstractmethod
    def _vectors(self) -> Floats:
        """Return the rows, in that order."""

    @abstractmethod
    def _get(self, ids: Ints) -> Floats: ...

    @abstractmethod
    def _drop(self, dropped: NDArray[np.bool_]) -> None: ...

    @abstractmethod
    def _state(self) -> _common.State: ...

    def _append(self, rows: Floats, ids: Ints) -> None:
        raise RuntimeError(
            f"add_with_ids not implemented for {type(self).__name__}: wrap it in IndexIDMap"
        )

    @property
    def _keeps_ids(self) -> bool:
        """Whether ids are the caller's, and stable. If not they are positions, and close up."""
        return False

    def add_with_ids(self, x: ArrayLike, ids: Ids) -> None:
        """Add rows under ids of the caller's. As in faiss, they need not be distinct."""
        rows, labels = self._as_rows(x), as_ids(ids, "ids", (1,))
        if len(labels) != len(rows):
            raise ValueError(f"x has {len(rows)} rows, but there are {len(labels)} ids")
        if (labels == NONE).any():
            raise ValueError("an id cannot be -1, which marks a missing result")
        self._append(rows, labels)

    def remove_ids(self, x: IDSelector | Ids) -> int:
        """Remove the rows with these ids, and count them. Ids that are positions close up."""
        selector = x if isinstance(x, IDSelector) else IDSelectorBatch(x)
        dropped = selector._admits(self._ids())
        if count := int(np.count_nonzero(dropped)):
            self._drop(dropped)
        return count

    def merge_from(self, otherIndex: "Index", add_id: int = 0) -> None:
        """Move the rows of `otherIndex` here, which leaves it empty."""
        self.check_compatible_for_merge(otherIndex)
        if self._keeps_ids:
            self.add_with_ids(otherIndex._vectors(), otherIndex._ids() + add_id)
        elif add_id:
            raise RuntimeError(f"add_id must be 0: the ids of {type(self).__name__} are positions")
        else:
            self.add(otherIndex._vectors())
        otherIndex.reset()

    def check_compatible_for_merge(self, otherIndex: "Index") -> None:
        """Raise if `merge_from` would refuse `otherIndex`."""
        if not isinstance(otherIndex, Index):
            raise TypeError(f"cannot merge {type(otherIndex)}: convert it with compat.from_faiss")
        ours, theirs = ((i.d, i.metric_type, i._keeps_ids) for i in (self, otherIndex))
        if ours != theirs or otherIndex is self:
            raise RuntimeError(
                "can only merge another index of the same dimension, metric and kind"
            )

    def assign(self, x: ArrayLike, k: int) -> Ints:
        """Return only the ids of `search`."""
        return self.search(x, k)[1]

    def reconstruct(self, key: int, x: Floats | None = None) -> Floats:
        """Return the row with this id."""
        return deliver(self.reconstruct_batch([key])[0], x)

    def reconstruct_batch(self, key: Ids, x: Floats | None = None) -> Floats:
        """Return the rows with these ids."""
        ids = as_ids(key, "key", (1,))
        try:
            return deliver(self._get(ids), x)
        except KeyError:
            missing = ids[~np.isin(ids, self._ids())][0]
            raise RuntimeError(f"key {missing} not found among {self.ntotal} rows") from None

    def reconstruct_n(self, n0: int = 0, ni: int = -1, x: Floats | None = None) -> Floats:
        """Return the rows with `ni` consecutive ids from `n0`; by default, up to `ntotal`."""
        return self.reconstruct_batch(np.arange(n0, self.ntotal if ni == -1 else n0 + ni), x)

    def search_and_reconstruct(
        self, x: ArrayLike, k: int, *, params: SearchParameters | None = None
    ) -> tuple[Floats, Ints, Floats]:
        """Return what `search` does, and the rows found: NaN where there are none."""
        scores, ids = self.search(x, k, params=params)
        rows = np.full((*ids.shape, self.d), np.nan, np.float32)
        rows[ids != NONE] = self._get(ids[ids != NONE])
        return scores, ids, rows

    def _as_rows(self, x: ArrayLike) -> Floats:
        rows = as_floats(x, "x", ndim=2)
        if rows.shape[1] != self.d:
            raise ValueError(f"x has {rows.shape[1]} values a row, but the index's d is {self.d}")
        return rows

    def __reduce__(self) -> tuple[Any, ...]:
        from shortlist.compat import faiss

        return faiss.deserialize_index, (faiss.serialize_index(self),)

    def __repr__(self) -> str:
        return f"<shortlist.compat.faiss.{type(self).__name__}: d={self.d}, ntotal={self.ntotal}>"


def deliver(result: NDArray[Any], out: NDArray[Any] | None) -> NDArray[Any]:
    """Return `result`, in the caller's array if there is one."""
    if out is None:
        return result
    if out.shape != result.shape:
        raise ValueError(f"the output array has shape {out.shape}, not {result.shape}")
    np.copyto(out, result)
    return out
