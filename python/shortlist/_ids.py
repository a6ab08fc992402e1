"""The one mapping between a caller's own ids, integers or strings, and dense row numbers."""

import json
import sys
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shortlist import _native

Rows = NDArray[np.int32]
UNKNOWN = -1
_UNORDERED: Any = (set, frozenset, type({}.keys()))


def as_ids(values: Any, name: str) -> NDArray[Any]:
    """Return ids, in their shape, as an array of integers or of Python strings."""
    if (integers := _native.plain_integers(values)) is not None:
        return integers
    if isinstance(values, str):
        return np.array(values, object)
    if encoded := _encoded(values, name):
        distinct, numbers = encoded
        return distinct[numbers]
    if isinstance(values, _UNORDERED):
        values = list(values)
    # Left to itself NumPy turns [1, "a"] into strings, and [1, 2**63] into floats.
    array = np.array(values, object) if isinstance(values, list | tuple) else np.asarray(values)
    if array.size == 0:
        return np.empty(array.shape, np.int64)
    if array.dtype.kind in "UT":
        return array.astype(object)
    if array.dtype == object:
        array = _from_objects(array, name)
    if array.dtype.kind == "f":  # as in a table that once had a gap
        exact = 2.0 ** (np.finfo(array.dtype).nmant + 1)
        whole = (np.abs(array) <= exact) & (array == np.floor(array))
        if not whole.all():
            raise ValueError(_not_an_id(array, int(np.argmin(whole)), name))
        return array.astype(np.int64)
    if array.dtype.kind not in "iuO":
        raise TypeError(f"{name} must be integers or strings, not {array.dtype}")
    return array


def _encoded(values: Any, name: str) -> tuple[NDArray[Any], NDArray[Any]] | None:
    """Return the distinct ids of a long pandas column of Arrow's strings, and each row's number.

    Converting the whole column would make an object for each repeat.
    """
    storage = getattr(getattr(values, "dtype", None), "storage", None)
    if storage != "pyarrow" or values.dtype.type is not str or len(values) < 1000:
        return None
    numbers, distinct = sys.modules["pandas"].factorize(values, sort=True)
    has_gap = numbers.min() < 0  # which the plain way reports by its row
    return None if has_gap else (as_ids(np.asarray(distinct), name), numbers)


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
    huge = integers.dtype == np.uint64 and integers.max(initial=0) >= 2**63
    return integers if huge else integers.astype(np.int64, copy=False)


def _as_keys(ids: NDArray[Any]) -> NDArray[Any]:
    """Return what `as_ids` made as a native table takes it. A uint64 keeps its bits."""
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
        if encoded := _encoded(values, name):
            return cls(encoded[0]), encoded[1].astype(np.int32)
        array = as_ids(values, name)
        strings = array.dtype == object
        array = array if strings else _widest(array)
        if not strings and array.size:
            low = array.min()
            if (span := int(array.max()) - int(low)) < 4 * array.size:  # no hash, and no sort
                offsets = array - low if low else array
                present = np.zeros(span + 1, bool)
                present[offsets] = True
                ids = np.flatnonzero(present).astype(array.dtype) + low
                return cls(ids), (np.cumsum(present, dtype=np.int32) - 1)[offsets]
        table = _native.IdTable(strings)
        numbers, firsts = table.number(_as_keys(array))
        ids = array.flat[firsts]
        ids = np.array(sorted(map(str, ids.tolist())), object) if strings else np.sort(ids)
        row_of_number = np.empty(len(ids), np.int32)
        row_of_number[table.find(_as_keys(ids))] = np.arange(len(ids))
        return cls(ids), row_of_number.take(numbers)

    def rows(self, values: Any, name: str) -> Rows:
        """Return each value's row, in the shape of `values`; -1 for an unknown id."""
        # Ids that are ready for the table, as most are, need no more checks than it makes.
        array = values if type(values) is np.ndarray else as_ids(values, name)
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
        """Return a plain array for `_files.write`: the integers, or a JSON list as bytes."""
        if self.ids.dtype == object:
            return np.frombuffer(json.dumps(self.ids.tolist()).encode(), np.uint8)
        return self.ids

    @classmethod
    def from_array(cls, stored: NDArray[Any]) -> "IdMap":
        """Undo `to_array`, and check the result."""
        ids = as_ids(json.loads(stored.tobytes()) if stored.dtype == np.uint8 else stored, "ids")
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
