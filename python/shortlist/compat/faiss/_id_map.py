"""The caller's own ids, over an index whose ids are positions."""

import dataclasses

import numpy as np
from numpy.typing import ArrayLike, NDArray

from shortlist.compat import _common
from shortlist.compat.faiss._base import Floats, Index, deliver
from shortlist.compat.faiss._labels import Ints, Labels
from shortlist.compat.faiss._parameters import SearchParameters, Translated
from shortlist.compat.faiss._rows import RowIndex


class IndexIDMap(Index):
    """Gives an empty `index` ids that stay the same when other rows are removed."""

    __slots__ = ("_inner", "_labels")

    def __init__(self, index: Index) -> None:
        if not isinstance(index, RowIndex):
            raise _common.unsupported(f"IndexIDMap over {type(index)}")
        if index.ntotal:
            raise RuntimeError("index must be empty on input")
        self._inner, self._labels, self.verbose = index, Labels(np.empty(0, np.int64)), False

    @classmethod
    def _over(cls, index: RowIndex, ids: Ints) -> "IndexIDMap":
        """Wrap an index that has its rows already."""
        if len(ids) != index.ntotal or not np.array_equal(index._ids(), np.arange(len(ids))):
            raise ValueError("the id map does not match the rows of the index under it")
        self = cls.__new__(cls)
        self._inner, self._labels, self.verbose = index, Labels(ids), False
        return self

    @property
    def index(self) -> RowIndex:
        """The index underneath, whose ids are positions."""
        return self._inner

    @property
    def id_map(self) -> Ints:
        """The id at each position of `index`, read-only."""
        ids = self._labels.values
        ids.flags.writeable = False
        return ids

    @property
    def d(self) -> int:
        return self._inner.d

    @property
    def ntotal(self) -> int:
        return self._inner.ntotal

    @property
    def metric_type(self) -> int:
        return self._inner.metric_type

    @property
    def is_trained(self) -> bool:
        return self._inner.is_trained

    def train(self, x: ArrayLike) -> None:
        self._inner.train(x)

    def add(self, x: ArrayLike) -> None:
        raise RuntimeError("add does not make sense with IndexIDMap, use add_with_ids")

    def search(
        self,
        x: ArrayLike,
        k: int,
        *,
        params: SearchParameters | None = None,
        D: Floats | None = None,
        I: Ints | None = None,
    ) -> tuple[Floats, Ints]:
        scores, positions = self._inner.search(x, k, params=params and self._inward(params), D=D)
        ids = self._labels.padded[positions]
        return scores, ids if I is None else deliver(ids, I)

    def range_search(
        self, x: ArrayLike, thresh: float, *, params: SearchParameters | None = None
    ) -> tuple[NDArray[np.uint64], Floats, Ints]:
        params = params and self._inward(params)
        offsets, scores, positions = self._inner.range_search(x, thresh, params=params)
        return offsets, scores, self._labels.padded[positions]

    def search_and_reconstruct(
        self, x: ArrayLike, k: int, *, params: SearchParameters | None = None
    ) -> tuple[Floats, Ints, Floats]:
        params = params and self._inward(params)
        scores, positions, rows = self._inner.search_and_reconstruct(x, k, params=params)
        return scores, self._labels.padded[positions], rows

    def reset(self) -> None:
        self._inner.reset()
        self._labels = Labels(np.empty(0, np.int64))

    def _inward(self, params: SearchParameters) -> SearchParameters:
        if params.sel is None:
            return params
        return dataclasses.replace(params, sel=Translated(params.sel, self._labels))

    @property
    def _keeps_ids(self) -> bool:
        return True

    def _append(self, rows: Floats, ids: Ints) -> None:
        if self._labels.count != self.ntotal:
            raise RuntimeError("the index under this IndexIDMap was changed directly")
        with self._labels.appending(ids):
            self._inner.add(rows)

    def _ids(self) -> Ints:
        return self._labels.values

    def _vectors(self) -> Floats:
        return self._inner._vectors()

    def _get(self, ids: Ints) -> Floats:
        return self._inner._get(self._labels.rows(ids))

    def _drop(self, dropped: NDArray[np.bool_]) -> None:
        self._inner._drop(dropped, renumber=True)
        self._labels = Labels(self._labels.values[~dropped])

    def _state(self) -> _common.State:
        settings, arrays = self._inner._state()
        return settings, {**arrays, "id_map": self._labels.padded}


class IndexIDMap2(IndexIDMap):
    """The same as `IndexIDMap`, which here can `reconstruct` too."""

    __slots__ = ()


ID_MAPS = {kind.__name__: kind for kind in (IndexIDMap, IndexIDMap2)}
