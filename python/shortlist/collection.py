"""Vectors under the caller's own keys, with metadata to filter by, in one file.

The index knows each row by its *slot*: its place in the arrays of keys and metadata. A removed
row's slot is used again, so the arrays do not grow with churn. A filter is a mask over the slots,
prepared as an `IdSet` and kept until the next change.
"""

import io
import threading
from collections.abc import Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from shortlist import _files, _ids
from shortlist._columns import Columns, Condition, as_conditions, as_metadata
from shortlist._ids import UNKNOWN, IdSlots, as_ids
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
    that is under way. A call that fails changes nothing, and an interrupted one all or nothing.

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
        self._keys, self._metadata = IdSlots(), Columns({})
        self._filters: dict[tuple[Condition, ...], IdSet] = {}

    @property
    def index(self) -> BaseIndex:
        """The index, for `tune` and `stats`. Its ids are not the keys."""
        return self._index

    def __len__(self) -> int:
        return len(self._index)

    def __contains__(self, key: Any) -> bool:
        try:
            wanted = _as_keys(key)
        except (TypeError, ValueError):
            return False
        with self._lock:
            return wanted.ndim == 0 and self._keys.slots(wanted).item() != UNKNOWN

    def __repr__(self) -> str:
        columns = ", ".join(self._metadata.arrays) or "no metadata"
        return f"<Collection of {len(self):,} rows, {self._index.dim} values each: {columns}>"

    def keys(self, where: Mapping[str, Any] | None = None) -> NDArray[Any]:
        """Return the keys of all rows, or of those that meet `where`, which is as in `search`."""
        with self._lock:
            slots = self._index.ids()
            if where and len(slots):
                slots = slots[self._metadata.meeting(as_conditions(where))[slots]]
            return self._keys.ids[slots]

    def get(self, keys: Any) -> tuple[NDArray[np.float32], dict[str, NDArray[Any]]]:
        """Return the vectors and the metadata of one key or several, or raise `KeyError`."""
        with self._lock:
            slots = self._known_slots(_as_keys(keys))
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
        keys = _flat_keys(given)
        values = as_metadata(metadata, len(keys))
        rows = self._index._as_rows(vectors, "vectors").reshape(-1, self._index.dim)
        if len(rows) != len(keys):
            raise ValueError(f"there are {len(rows):,} vectors but {len(keys):,} keys")
        if not len(keys):
            return
        with self._lock:
            try:
                slots, new = self._keys.add(keys, "keys")
                if len(new) < len(keys):
                    _require_distinct(keys, slots)
                    if not replace:
                        raise ValueError(
                            f"the key {np.delete(keys, new).item(0)!r} exists: use upsert"
                        )
                columns = self._metadata.with_room(values, len(self._keys.ids), complete=True)
                sign = self.__len__ if len(new) else partial(self._index.get, slots)
                before = sign()
                try:
                    self._note_change()
                    self._index.upsert(rows, slots, threads=threads)
                    self._write(columns, slots, values)
                except BaseException:
                    if not np.array_equal(sign(), before):  # Ctrl-C came once the index had changed
                        self._write(columns, slots, values)
                    raise
            except BaseException:
                self._drop_unless_held(keys)
                raise

    def update(self, keys: Any, metadata: Any) -> None:
        """Change some columns of the metadata of these keys, or raise `KeyError`."""
        wanted = _flat_keys(keys)
        values = as_metadata(metadata, len(wanted))
        with self._lock:
            if len(slots := self._known_slots(wanted)):
                _require_distinct(wanted, slots)
                columns = self._metadata.with_room(values, 0, complete=False)
                self._note_change()
                try:
                    self._write(columns, slots, values)
                except BaseException:  # Ctrl-C, perhaps between two columns
                    self._write(columns, slots, values)
                    raise

    def remove(self, keys: Any, *, threads: int | None = None) -> None:
        """Remove the rows with these keys, or raise `KeyError` and remove none."""
        wanted = _flat_keys(keys)
        with self._lock:
            slots = self._known_slots(wanted)
            _require_distinct(wanted, slots)
            self._note_change()
            try:
                self._index.remove(slots, threads=threads)
                self._keys.remove(wanted)
            except BaseException:
                self._drop_unless_held(wanted)
                raise

    def _note_change(self) -> None:
        self._filters.clear()
        self._changes += 1

    def _write(self, columns: Columns, slots: NDArray[np.int64], values: _files.Arrays) -> None:
        columns.put(slots, values)
        self._metadata = columns

    def _drop_unless_held(self, keys: NDArray[Any]) -> None:
        """Make the keys agree with the index, wherever a change stopped."""
        if len(self._keys) > len(self._index):
            self._keys.remove(keys[~np.isin(self._keys.slots(keys), self._index.ids())])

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
            return Matches(self._keys.ids[slots], distances, self._metadata.take(slots))

    def _filter(self, conditions: tuple[Condition, ...]) -> IdSet | None:
        if not conditions or not self._keys:
            return None
        if conditions not in self._filters:
            if len(self._filters) == _MOST_FILTERS:
                del self._filters[next(iter(self._filters))]
            # Free slots may be among them, and the index passes those over.
            self._filters[conditions] = IdSet(np.flatnonzero(self._metadata.meeting(conditions)))
        return self._filters[conditions]

    def _known_slots(self, keys: NDArray[Any]) -> NDArray[np.int64]:
        slots = self._keys.slots(keys)
        if np.count_nonzero(slots == UNKNOWN):
            raise KeyError(f"unknown key {keys.item(int(slots.argmin()))!r}")
        return slots

    def save(self, file: _files.File) -> None:
        """Write vectors, keys and metadata to a binary file object, or atomically to a path."""
        with self._lock:
            settings, own = self._index._state()
            keys, metadata = self._keys.ids[own["ids"]], self._metadata.take(own["ids"])
        is_free = np.bincount(own["ids"]) == 0
        arrays = {"free": np.flatnonzero(is_free)} | _files.nest("index", own)
        for at, values in enumerate([keys, *metadata.values()]):
            if values.dtype == object:
                strings, values = _ids.distinct(values, "strings")
                arrays[f"strings.{at}"] = _ids.to_array(strings)
            arrays[f"column.{at}"] = values
        index = {"kind": self._index._KIND, "settings": settings}
        _files.write(file, _KIND, {"index": index, "columns": list(metadata)}, arrays)

    @classmethod
    def load(cls, file: _files.File, *, mmap: bool = False) -> "Collection":
        """Like `shortlist.load`, for a file that holds a collection."""
        _, settings, arrays = _files.read(file, [_KIND], mmap=mmap)
        arrays = {name.replace("index.", "index/"): array for name, array in arrays.items()}  # 0.2
        own = _files.unnest("index", arrays)

        def column(at: int) -> NDArray[Any]:
            values, strings = arrays[f"column.{at}"], arrays.get(f"strings.{at}")
            if strings is None:
                return values
            return _ids.from_array(strings).astype(object, copy=False).take(values)

        with _files.interpreting():
            kind, slots = KINDS[settings["index"]["kind"]], own["ids"]
            collection = cls.__new__(cls)
            collection._start(kind._from_state(settings["index"]["settings"], own))
            keys = collection._keys = IdSlots.restore(_flat_keys(column(0)), slots, arrays["free"])
            metadata = {name: column(at) for at, name in enumerate(settings["columns"], 1)}
            if metadata or len(keys):
                values = as_metadata(metadata, len(keys))
                collection._metadata = Columns({}).with_room(values, len(keys.ids), complete=True)
                collection._metadata.put(slots, values)
        return collection

    def __reduce__(self) -> tuple[Any, ...]:
        return _from_bytes, (_files.to_bytes(self.save),)


def _from_bytes(content: bytes) -> Collection:
    return Collection.load(io.BytesIO(content))


def _as_keys(given: Any) -> NDArray[Any]:
    keys = as_ids(given, "keys")
    if keys.dtype.kind == "u" and keys.max() >= 2**63:
        raise ValueError(f"integer keys must fit int64, which {keys.max()} does not: use strings")
    return keys if keys.dtype.hasobject else keys.astype(np.int64, copy=False)


def _flat_keys(given: Any) -> NDArray[Any]:
    keys = _as_keys(given)
    if keys.ndim > 1:
        raise ValueError(f"keys must be one key or a flat collection, not of shape {keys.shape}")
    return keys.reshape(-1)


def _require_distinct(keys: NDArray[Any], slots: NDArray[np.int64]) -> None:
    if len(slots) > 1:
        ordered = np.sort(slots)
        if len(repeated := ordered[1:][ordered[1:] == ordered[:-1]]):
            raise ValueError(f"keys has {keys[slots == repeated[0]].item(0)!r} more than once")
