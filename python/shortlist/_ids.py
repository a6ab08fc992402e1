"""The one mapping between a caller's own ids, integers or strings, and dense row numbers."""

import json
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shortlist import _native
from shortlist._arrays import are_whole, require_unmasked

Rows = NDArray[np.int32]
UNKNOWN = -1
_UNORDERED: Any = (set, frozenset, type({}.keys()))
_KEY_TYPES = (np.dtype(object), np.dtype(np.int64))


def as_ids(values: Any, name: str) -> NDArray[Any]:
    """Return ids, in their shape, as an array of integers or of Python strings."""
    if (integers := _native.plain_integers(values)) is not None:
        return integers
    if isinstance(values, str):
        return np.array(values, object)
    if _is_packed(values):
        ids, numbers = distinct(values, name)
        return ids.take(numbers)
    if isinstance(values, _UNORDERED):
        values = list(values)
    require_unmasked(values, name)
    # Left to itself NumPy turns [1, "a"] into strings, and [1, 2**63] into floats.
    array = np.array(values, object) if isinstance(values, list | tuple) else np.asarray(values)
    if array.size == 0:
        return np.empty(array.shape, np.int64)
    if array.dtype.kind in "UT":
        return array.astype(object)
    if array.dtype == object:
        array = _from_objects(array, name)
    if array.dtype.kind == "f":  # as in a table that once had a gap
        if not (whole := are_whole(array)).all():
            raise ValueError(_not_an_id(array, int(np.argmin(whole)), name))
        return array.astype(np.int64)
    if array.dtype.kind not in "iuO":
        raise TypeError(f"{name} must be integers or strings, not {array.dtype}")
    return array


def as_id_column(values: Any, name: str) -> Any:
    """Like `as_ids`, but leave Arrow's strings packed. All of this module takes them as ids."""
    return getattr(values, "array", values).copy() if _is_packed(values) else as_ids(values, name)


def _is_packed(values: Any) -> bool:
    """Tell a long pandas column of Arrow's strings, where an object for each row would be dear."""
    storage = getattr(getattr(values, "dtype", None), "storage", None)
    if storage != "pyarrow" or values.dtype.type is not str or len(values) < 1000:
        return False
    return not getattr(values, "array", values).isna().any()  # the plain way names a gap's row


def distinct(values: Any, name: str) -> tuple[NDArray[Any], NDArray[Any]]:
    """Return the distinct ids in the order that they come, and each value's place among them."""
    if _is_packed(values):
        numbers, ids = getattr(values, "array", values).factorize()
        return np.asarray(ids, object), numbers
    array = as_ids(values, name)
    table, guess = _native.IdTable(array.dtype == object), min(array.size // 4, 2**15)
    numbers, firsts = table.number(_as_keys(array), guess)
    return array.reshape(-1)[firsts], numbers


def to_array(ids: NDArray[Any]) -> NDArray[Any]:
    """Return a plain array for `_files.write`: the integers, or a JSON list as bytes."""
    if ids.dtype == object:
        return np.frombuffer(json.dumps(ids.tolist()).encode(), np.uint8)
    return ids


def from_array(stored: NDArray[Any]) -> NDArray[Any]:
    """Undo `to_array`."""
    return as_ids(json.loads(stored.tobytes()) if stored.dtype == np.uint8 else stored, "ids")


def _from_objects(array: NDArray[Any], name: str) -> NDArray[Any]:
    if _native.all_strings(array.ravel()):
        return array
    values = array.ravel().tolist()
    types = set(map(type, values))
    if all(issubclass(kind, int | np.integer) and kind is not bool for kind in types):
        low, high = int(min(values)), int(max(values))
        if low < -(2**63) or high >= (2**63 if low < 0 else 2**64):
            raise ValueError(f"{name} must fit in 64 bits: pass larger ids as strings")
        return array.astype(np.int64 if high < 2**63 else np.uint64)
    if types <= {bool, np.bool_}:
        return array.astype(bool)
    numbers = int | float | np.integer | np.floating
    if all(issubclass(kind, numbers) for kind in types):
        return array.astype(np.float64)
    expected = str if isinstance(values[0], str) else numbers
    position = next(at for at, value in enumerate(values) if not isinstance(value, expected))
    raise ValueError(_not_an_id(array, position, name))


def _not_an_id(array: NDArray[Any], position: int, name: str) -> str:
    row = np.unravel_index(position, array.shape)[0] if array.ndim else 0
    value = array.item(position)
    return f"{name} must be all integers or all strings, but row {row} has {value!r}"


def _widest(integers: NDArray[Any]) -> NDArray[Any]:
    """Return int64, unless the values need uint64."""
    huge = integers.dtype.kind == "u" and int(integers.max(initial=0)) >= 2**63
    return integers.astype(np.uint64 if huge else np.int64, copy=False)


def _as_keys(ids: NDArray[Any]) -> NDArray[Any]:
    """Return what `as_ids` made as a native table takes it. A uint64 keeps its bits."""
    if ids.dtype in _KEY_TYPES and ids.flags.carray:  # np.require takes a microsecond
        return ids
    return np.require(ids, object if ids.dtype == object else np.int64, ["C", "A", "E"])


class IdMap:
    """Distinct ids in sorted order. An id's row is its position, whatever order the data had.

    >>> items, rows = IdMap.factorize(["pear", "fig", "pear"], "items")
    >>> rows.tolist(), items.rows(["fig", "kiwi"], "items").tolist(), items.take(rows).tolist()
    ([1, 0, 1], [0, -1], ['pear', 'fig', 'pear'])
    """

    def __init__(self, ids: NDArray[Any]) -> None:
        self.ids = ids
        self.ids.flags.writeable = False
        self._is_signed = ids.dtype.kind != "u"

    def __reduce__(self) -> tuple[Any, ...]:
        return IdMap, (self.ids,)

    def __len__(self) -> int:
        return len(self.ids)

    @classmethod
    def factorize(cls, values: Any, name: str) -> tuple["IdMap", Rows]:
        """Return the map of the distinct ids in `values`, and each value's row."""
        column = values if _is_packed(values) else as_ids(values, name)
        if column.dtype.kind in "iu" and column.size:
            column = _widest(column)
            low = column.min()
            if (span := int(column.max()) - int(low)) < 4 * column.size:  # no hash, and no sort
                offsets = column - low if low else column
                present = np.zeros(span + 1, bool)
                present[offsets] = True
                ids = np.flatnonzero(present).astype(column.dtype) + low
                return cls(ids), (np.cumsum(present, dtype=np.int32) - 1)[offsets]
        ids, numbers = distinct(column, name)
        if ids.dtype == object:
            ids, rows = _native.sort_strings(ids)
        else:
            order, rows = ids.argsort(), np.empty(len(ids), np.int32)
            ids, rows[order] = ids[order], np.arange(len(ids), dtype=np.int32)
        return cls(ids), rows.take(numbers)

    def rows(self, values: Any, name: str) -> Rows:
        """Return each value's row, in the shape of `values`; -1 for an unknown id."""
        # Ids that are ready for the table, as most are, need no more checks than it makes.
        array = values if type(values) is np.ndarray else _native.plain_integers(values)
        if array is None:
            if _is_packed(values):
                ids, numbers = distinct(values, name)
                return self.rows(ids, name).take(numbers)
            array = as_ids(values, name)
        if self._is_signed and (rows := self._table.find(array)) is not None:
            return rows
        array = as_ids(array, name)
        if array.size == 0 or len(self) == 0:
            return np.full(array.shape, UNKNOWN, np.int32)
        if (array.dtype == object) != (self.ids.dtype == object):
            known = "strings" if self.ids.dtype == object else "integers"
            raise TypeError(
                f"{name} must be {known}, like the known id {self.ids.item(0)!r}, "
                f"not {array.item(0)!r}"
            )
        keys = _as_keys(array)
        rows = self._table.find(keys)
        if array.dtype.kind != self.ids.dtype.kind:  # their bits may agree where they do not
            rows[keys < 0] = UNKNOWN
        return rows

    def known_rows(self, values: Any, name: str) -> Rows:
        """Like `rows`, but an unknown id is a KeyError."""
        rows = self.rows(values, name)
        if np.count_nonzero(rows == UNKNOWN):
            unknown = as_ids(values, name).item(int(np.argmin(rows)))
            raise KeyError(f"{name} has the unknown id {unknown!r}")
        return rows

    def take(self, rows: NDArray[np.integer[Any]]) -> NDArray[Any]:
        """Return the ids of `rows`. Row -1 gives padding: -1 (all ones if unsigned), or ""."""
        return self._padded[rows]

    def to_array(self) -> NDArray[Any]:
        return to_array(self.ids)

    @classmethod
    def from_array(cls, stored: NDArray[Any]) -> "IdMap":
        """Undo `to_array`, and check the result."""
        ids = from_array(stored)
        if ids.ndim != 1 or not (ids[:-1] < ids[1:]).all():
            raise ValueError("stored ids must be distinct and in order")
        return cls(ids if ids.dtype == object else _widest(ids))

    @cached_property
    def _table(self) -> _native.IdTable:
        table = _native.IdTable(self.ids.dtype == object)
        table.extend(_as_keys(self.ids))
        return table

    @cached_property
    def _padded(self) -> NDArray[Any]:
        padding = np.array([""] if self.ids.dtype == object else [-1]).astype(self.ids.dtype)
        return np.concatenate([self.ids, padding])


class IdSlots:
    """Ids that come and go, each in a slot that is used again once it is free.

    It takes flat arrays of int64 or of strings, and holds one kind or the other at a time.

    >>> keys = IdSlots()
    >>> _ = keys.add(np.array([7, 9]), "keys")
    >>> keys.remove(np.array([7]))
    >>> keys.add(np.array([9, 4]), "keys")[0].tolist(), keys.ids.tolist()
    ([1, 0], [4, 9])
    """

    def __init__(self) -> None:
        self._start(np.dtype(object))

    def _start(self, dtype: np.dtype[Any]) -> None:
        # The ids go by slot, with room for every slot that was ever used.
        self._table, self.ids = _native.IdTable(dtype.hasobject), np.empty(0, dtype)

    @classmethod
    def restore(cls, ids: NDArray[Any], slots: NDArray[Any], free: NDArray[Any]) -> "IdSlots":
        """Return the ids in these slots, and check that each slot is either used or `free`."""
        restored = cls()
        restored._start(ids.dtype)
        restored._table.offer(np.concatenate([slots, free]))
        if not len(restored._place(ids)[1]) == len(ids) == len(slots):
            raise ValueError("each slot that is in use must have an id of its own")
        return restored

    def __len__(self) -> int:
        return len(self._table)

    def slots(self, ids: NDArray[Any]) -> NDArray[np.int64]:
        """Return each id's slot, in any shape; -1 for an unknown id."""
        found = self._table.find(_as_keys(ids))
        return np.full(ids.shape, UNKNOWN) if found is None else found.astype(np.int64)

    def add(self, ids: NDArray[Any], name: str) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """Give each new id a slot. Return the slots of all, and where each new one first occurs."""
        if ids.dtype != self.ids.dtype:
            if len(self):
                kind = "strings" if self.ids.dtype == object else "integers"
                raise TypeError(f"{name!r} holds {kind}, not {ids.item(0)!r}")
            self._start(ids.dtype)
        return self._place(ids)

    def remove(self, ids: NDArray[Any]) -> None:
        """Free the slots of these ids. Adding the same number again takes them in this order."""
        if len(ids):
            self._table.remove(_as_keys(ids))

    def _place(self, ids: NDArray[Any]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        rows, firsts = self._table.number(_as_keys(ids), len(ids))
        slots = rows.astype(np.int64)
        if len(firsts):
            self.ids = with_room(self.ids, self._table.rows)
            self.ids[slots] = ids
        return slots, firsts


def with_room(array: NDArray[Any], size: int) -> NDArray[Any]:
    """Return `array`, or if it is shorter than `size` a copy that goes on with "" or 0."""
    if size <= len(array):
        return array
    longer = np.empty(max(size, len(array) * 3 // 2), array.dtype)
    longer[: len(array)], longer[len(array) :] = array, "" if array.dtype == object else 0
    return longer
