"""The caller's own ids, over an index whose ids are positions."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from shortlist.compat import _common
from shortlist.compat._dials import Effort
from shortlist.compat.faiss._base import Index
from shortlist.compat.faiss._labels import Ints
from shortlist.compat.faiss._parameters import SearchParameters
from shortlist.compat.faiss._rows import RowIndex


class _Size(int):
    def __call__(self) -> int:
        return int(self)


class _Vector(np.ndarray[Any, np.dtype[np.int64]]):
    """An array that also has the methods of faiss's ``std::vector``."""

    size = property(lambda self: _Size(np.asarray(self).size))  # type: ignore[assignment,unused-ignore]

    def at(self, position: int) -> int:
        return self.item(position)

    def __array_wrap__(self, array: Any, *context: Any) -> Any:  # type: ignore[override,unused-ignore]
        """Let arithmetic give plain arrays and numbers."""
        return np.asarray(array)[()]


class IndexIDMap(Index):
    """Gives an empty `index` ids that stay the same when other rows are removed."""

    __slots__ = ("_inner",)

    def __init__(self, index: Index) -> None:
        if not isinstance(index, RowIndex):
            raise _common.unsupported(f"IndexIDMap over {type(index)}")
        if index.ntotal:
            raise RuntimeError("index must be empty on input")
        self._wrap(index)

    def _wrap(self, index: RowIndex) -> None:
        """Share the rows of `index`, which from now on knows them by position."""
        super().__init__(index._store, True)
        self._inner, index._labelled = index, False

    @classmethod
    def _over(cls, index: RowIndex, ids: Ints) -> "IndexIDMap":
        """Wrap an index that has its rows already."""
        store = index._store
        if not np.array_equal(store.ids_of(store.index.ids(), True), np.arange(len(ids))):
            raise ValueError("the id map does not match the rows of the index under it")
        store.label(ids)
        self = cls.__new__(cls)
        self._wrap(index)
        return self

    @property
    def index(self) -> RowIndex:
        """The index underneath, whose ids are positions."""
        return self._inner

    @property
    def id_map(self) -> Ints:
        """The id at each position of `index`, read-only. It has ``size()`` and ``at`` too."""
        ids = self._store.live_labels().view(_Vector)
        ids.flags.writeable = False
        return ids

    def add(self, x: ArrayLike) -> None:
        raise RuntimeError("add does not make sense with IndexIDMap, use add_with_ids")

    def _effort(self, k: int, params: SearchParameters | None) -> Effort:
        return self._inner._effort(k, params)

    def _state(self) -> _common.State:
        settings, arrays = self._inner._state()
        # Read second, it covers any rows that were being added.
        return settings, {**arrays, "id_map": self._store.ids_of(self._store.index.ids(), True)}


class IndexIDMap2(IndexIDMap):
    """The same as `IndexIDMap`, which here can `reconstruct` too."""

    __slots__ = ()


ID_MAPS = {kind.__name__: kind for kind in (IndexIDMap, IndexIDMap2)}
