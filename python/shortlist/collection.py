"""Vectors under the caller's own keys, with metadata to filter by, in one file.

The index knows each row by its *slot*: its place in the arrays of keys and metadata. A removed
row's slot is used again, so the arrays do not grow with churn. A filter is a mask over the slots,
prepared as an `IdSet` and kept until the next change.
"""

import io
import threading
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from shortlist import _files
from shortlist._columns import Columns, Condition, as_conditions, as_metadata
from shortlist._ids import IdMap, as_ids
from shortlist.index import BaseIndex, IdSet
from shortlist.index._kinds import KINDS

__all__ = ["Collection", "Matches"]

_KIND = "Collection"
_MOST_FILTERS = 32


class Matches(NamedTuple):
    """The nearest rows of each query, nearest first.

    Attributes
    ----------
    keys, distances : ndarray of shape (n, found) or (found,)
        `found` is `k`, or the number of eligible rows if that is less. There is no padding.
    metadata : dict of ndarray
        Each column's values, in the same shape.
    """

    keys: NDArray[Any]
    distances: NDArray[np.float32]
    metadata: dict[str, NDArray[Any]]


class Collection:
    """An index whose rows have string or integer keys, and columns of metadata.

    Any mix of calls may come from any threads. Searches run side by side, and wait for a change
    that is under way. A call that fails changes nothing.

    Parameters
    ----------
    index : Index, LSHIndex or ExactIndex
        An empty index. From then on, change it only through the collection.

    Examples
    --------
    >>> fruit = sl.Collection(sl.Index(2, metric="l2"))
    >>> fruit.add([[0, 0], [1, 0], [2, 0]], ["fig", "kiwi", "lime"], {"price": [4, 2, 1]})
    >>> found = fruit.search([0, 0], k=5, where={"price": slice(None, 3)})
    >>> found.keys.tolist(), found.metadata["price"].tolist()
    (['kiwi', 'lime'], [2, 1])
    """

    def __init__(self, index: BaseIndex) -> None:
        if not isinstance(index, BaseIndex):
            raise TypeError(f"index must be an index, such as sl.Index(384), not {index!r}")
        if len(index):
            raise ValueError(f"index must be empty, but has {len(index):,} rows with no keys")
        self._start(index)

    def _start(self, index: BaseIndex) -> None:
        self._index, self._lock, self._changes = index, threading.RLock(), 0
        self._slots: dict[Any, int] = {}
        self._free: list[int] = []
        self._keys, self._metadata = Columns({}), Columns({})
        self._filters: dict[tuple[Condition, ...], IdSet] = {}

    @property
    def index(self) -> BaseIndex:
        """The index, for `tune` and `stats`. Its ids are not the keys."""
        return self._index

    def __len__(self) -> int:
        return len(self._slots)

    def __contains__(self, key: Any) -> bool:
        return key in self._slots

    def __repr__(self) -> str:
        columns = ", ".join(self._metadata.arrays) or "no metadata"
        return f"<Collection of {len(self):,} rows, {self._index.dim} values each: {columns}>"

    def keys(self, where: Mapping[str, Any] | None = None) -> NDArray[Any]:
        """Return the keys of all rows, or of those that meet `where`, which is as in `search`."""
        with self._lock:
            slots = self._index.ids()
            if where and len(slots):
                slots = slots[self._metadata.meeting(as_conditions(where))[slots]]
            return self._keys_of(slots)

    def get(self, keys: Any) -> tuple[NDArray[np.float32], dict[str, NDArray[Any]]]:
        """Return the vectors and the metadata of one key or several, or raise `KeyError`."""
        with self._lock:
            slots = self._known_slots(as_ids(keys, "keys"))
            return self._index.get(slots), self._metadata.take(slots)

    def add(
        self, vectors: ArrayLike, keys: Any, metadata: Any = None, *, threads: int | None = None
    ) -> None:
        """Add one row or many.

        Parameters
        ----------
        vectors : array of shape (n, dim) or (dim,)
        keys : strings or integers
            None of them may be in the collection.
        metadata : dict of columns, DataFrame or list of dicts, optional
            Strings, numbers, booleans or dates. Every row has the columns that the first ones had.
        threads : int, optional
        """
        self._insert(vectors, keys, metadata, False, threads)

    def upsert(
        self, vectors: ArrayLike, keys: Any, metadata: Any = None, *, threads: int | None = None
    ) -> None:
        """Like `add`, but replace the rows whose keys are there already."""
        self._insert(vectors, keys, metadata, True, threads)

    def _insert(
        self, vectors: ArrayLike, given: Any, metadata: Any, replace: bool, threads: int | None
    ) -> None:
        keys = _distinct_keys(given)
        values = as_metadata(metadata, len(keys))
        rows = self._index._as_rows(vectors, "vectors").reshape(-1, self._index.dim)
        if len(rows) != len(keys):
            raise ValueError(f"there are {len(rows):,} vectors but {len(keys):,} keys")
        if not len(keys):
            return
        with self._lock:
            slots = self._slots_of(keys)
            is_new = slots < 0
            if not replace and not is_new.all():
                raise ValueError(f"the key {keys.item(is_new.argmin())!r} exists: use upsert")
            new, used = int(is_new.sum()), len(self._slots) + len(self._free)
            reused = min(new, len(self._free))
            spare = self._free[len(self._free) - reused :]
            slots[is_new] = np.append(np.array(spare, np.int64), used + np.arange(new - reused))
            size = used + new - reused
            all_keys = self._keys.with_room({"keys": keys}, size, complete=True)
            all_metadata = self._metadata.with_room(values, size, complete=True)
            self._index.upsert(rows, slots, threads=threads)
            self._keys, self._metadata = all_keys, all_metadata
            self._keys.put(slots, {"keys": keys})
            del self._free[len(self._free) - reused :]
            self._slots.update(zip(keys[is_new].tolist(), slots[is_new].tolist(), strict=True))
            self._changed(slots, values)

    def update(self, keys: Any, metadata: Any) -> None:
        """Change some columns of the metadata of these keys, or raise `KeyError`."""
        wanted = _distinct_keys(keys)
        values = as_metadata(metadata, len(wanted))
        with self._lock:
            if len(slots := self._known_slots(wanted)):
                self._metadata = self._metadata.with_room(values, 0, complete=False)
                self._changed(slots, values)

    def remove(self, keys: Any, *, threads: int | None = None) -> None:
        """Remove the rows with these keys, or raise `KeyError` and remove none."""
        wanted = _distinct_keys(keys)
        with self._lock:
            slots = self._known_slots(wanted)
            self._index.remove(slots, threads=threads)
            self._free += map(self._slots.pop, wanted.tolist())
            self._changed(slots, {})

    def _changed(self, slots: NDArray[np.int64], values: _files.Arrays) -> None:
        self._metadata.put(slots, values)
        self._filters.clear()
        self._changes += 1

    def search(
        self,
        queries: ArrayLike,
        k: int = 10,
        *,
        where: Mapping[str, Any] | None = None,
        recall: float | None = None,
        threads: int | None = None,
    ) -> Matches:
        """Find each query's `k` nearest rows among those that meet every condition.

        Parameters
        ----------
        queries : array of shape (n, dim) or (dim,)
        k : int
        where : dict, optional
            For each of some columns: a value, a list or set of values, or ``slice(low, high)``
            for ``low <= value < high``, where either end may be None.
        recall, threads : optional
            As in `Index.search`.
        """
        conditions = as_conditions(where) if where else ()
        with self._lock:
            changes, allow = self._changes, self._filter(conditions)
        found = self._index.search(queries, k, recall=recall, allow=allow, threads=threads)
        with self._lock:
            if changes != self._changes:  # a slot that was found may have another row by now
                allow = self._filter(conditions)
                found = self._index.search(queries, k, recall=recall, allow=allow, threads=threads)
            slots, distances = found
            if slots.size and slots.item(-1) < 0:  # every query has the same eligible rows
                count = np.count_nonzero(slots.reshape(-1, k)[-1] >= 0)
                slots, distances = slots[..., :count], distances[..., :count]
            return Matches(self._keys_of(slots), distances, self._metadata.take(slots))

    def _filter(self, conditions: tuple[Condition, ...]) -> IdSet | None:
        if not conditions or not self._slots:
            return None
        if conditions not in self._filters:
            if len(self._filters) == _MOST_FILTERS:
                del self._filters[next(iter(self._filters))]
            # Free slots may be among them, and the index passes those over.
            self._filters[conditions] = IdSet(np.flatnonzero(self._metadata.meeting(conditions)))
        return self._filters[conditions]

    def _keys_of(self, slots: NDArray[np.int64]) -> NDArray[Any]:
        return self._keys.arrays["keys"][slots] if self._slots else np.empty(slots.shape, object)

    def _slots_of(self, keys: NDArray[Any]) -> NDArray[np.int64]:
        slots = [self._slots.get(key, -1) for key in keys.ravel().tolist()]
        return np.array(slots, np.int64).reshape(keys.shape)

    def _known_slots(self, keys: NDArray[Any]) -> NDArray[np.int64]:
        slots = self._slots_of(keys)
        if (slots < 0).any():
            raise KeyError(f"unknown key {keys.item(int(slots.argmin()))!r}")
        return slots

    def save(self, file: _files.File) -> None:
        """Write vectors, keys and metadata to a binary file object, or atomically to a path."""
        with self._lock:
            settings, own = self._index._state()
            keys, metadata = self._keys_of(own["ids"]), self._metadata.take(own["ids"])
            arrays = {"free": np.array(self._free, np.int64)}
        arrays |= {f"index.{name}": array for name, array in own.items()}
        for at, values in enumerate([keys, *metadata.values()]):
            if values.dtype == object:
                distinct, values = IdMap.factorize(values, "strings")
                arrays[f"strings.{at}"] = distinct.to_array()
            arrays[f"column.{at}"] = values
        index = {"kind": self._index._KIND, "settings": settings}
        _files.write(file, _KIND, {"index": index, "columns": list(metadata)}, arrays)

    @classmethod
    def load(cls, file: _files.File, *, mmap: bool = False) -> "Collection":
        """Like `shortlist.load`, for a file that holds a collection."""
        _, settings, arrays = _files.read(file, [_KIND], mmap=mmap)
        own = {name[6:]: array for name, array in arrays.items() if name.startswith("index.")}

        def column(at: int) -> NDArray[Any]:
            values, strings = arrays[f"column.{at}"], arrays.get(f"strings.{at}")
            return (
                values if strings is None else IdMap.from_array(strings).ids.astype(object)[values]
            )

        with _files.interpreting():
            kind = KINDS[settings["index"]["kind"]]
            collection = cls.__new__(cls)
            collection._start(kind._from_state(settings["index"]["settings"], own))
            metadata = {name: column(at) for at, name in enumerate(settings["columns"], 1)}
            collection._restore(own["ids"], arrays["free"], _distinct_keys(column(0)), metadata)
        return collection

    def _restore(
        self, slots: NDArray[np.int64], free: NDArray[np.int64], keys: NDArray[Any], metadata: Any
    ) -> None:
        size = len(slots) + len(free)
        if not np.array_equal(np.sort(np.append(slots, free)), np.arange(size)):
            raise ValueError("each slot must be either used or free")
        self._slots = dict(zip(keys.tolist(), slots.tolist(), strict=True))
        self._free = free.astype(np.int64).tolist()
        if len(keys):
            self._keys = self._keys.with_room({"keys": keys}, size, complete=True)
            self._keys.put(slots, {"keys": keys})
        if size:
            values = as_metadata(metadata, len(keys))
            self._metadata = self._metadata.with_room(values, size, complete=True)
            self._changed(slots, values)

    def __reduce__(self) -> tuple[Any, ...]:
        return _from_bytes, (_files.to_bytes(self.save),)


def _from_bytes(content: bytes) -> Collection:
    return Collection.load(io.BytesIO(content))


def _distinct_keys(given: Any) -> NDArray[Any]:
    keys = as_ids(given, "keys")
    if keys.ndim > 1:
        raise ValueError(f"keys must be one key or a flat collection, not of shape {keys.shape}")
    if keys.dtype == np.uint64 and keys.max() >= 2**63:
        raise ValueError(f"integer keys must fit int64, which {keys.max()} does not: use strings")
    keys = keys.reshape(-1)
    if len(set(listed := keys.tolist())) < len(keys):
        distinct, counts = np.unique(listed, return_counts=True)
        raise ValueError(f"keys has {distinct.item(counts.argmax())!r} more than once")
    return keys if keys.dtype == object else keys.astype(np.int64, copy=False)
