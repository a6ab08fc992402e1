"""The one mapping between a caller's own ids, integers or strings, and dense row numbers."""

import json
from functools import cached_property
from itertools import repeat
from typing import Any

import numpy as np
from numpy.typing import NDArray

Rows = NDArray[np.int32]
UNKNOWN = -1


def as_ids(values: Any, name: str) -> NDArray[Any]:
    """Return ids, in their shape, as an array of integers or of Python strings."""
    if isinstance(values, set | frozenset | type({}.keys())):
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


def _from_objects(array: NDArray[Any], name: str) -> NDArray[Any]:
    values = array.ravel().tolist()
    types = set(map(type, values))
    if all(issubclass(kind, str) for kind in types):
        return array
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


class IdMap:
    """Distinct ids in sorted order. An id's row is its position, whatever order the data had.

    >>> items, rows = IdMap.factorize(["pear", "fig", "pear"], "items")
    >>> rows.tolist(), items.rows(["fig", "kiwi"], "items").tolist(), items.take(rows).tolist()
    ([1, 0, 1], [0, -1], ['pear', 'fig', 'pear'])
    """

    def __init__(self, ids: NDArray[Any]) -> None:
        self.ids = ids
        self.ids.flags.writeable = False

    def __len__(self) -> int:
        return len(self.ids)

    @classmethod
    def factorize(cls, values: Any, name: str) -> tuple["IdMap", Rows]:
        """Return the map of the distinct ids in `values`, and each value's row."""
        array = as_ids(values, name)
        if array.dtype == object:
            mapping = cls(np.array(sorted(map(str, set(array.ravel().tolist()))), object))
            return mapping, mapping._find(array)
        array = _widest(array)
        if array.size and (span := int(array.max()) - int(low := array.min())) < 4 * array.size:
            offsets = array - low if low else array
            present = np.zeros(span + 1, bool)
            present[offsets] = True
            row_of_offset = np.cumsum(present, dtype=np.int32) - 1
            return cls(np.flatnonzero(present).astype(array.dtype) + low), row_of_offset[offsets]
        ids, rows = np.unique(array, return_inverse=True)
        return cls(ids), rows.astype(np.int32).reshape(array.shape)

    def rows(self, values: Any, name: str) -> Rows:
        """Return each value's row, in the shape of `values`; -1 for an unknown id."""
        array = as_ids(values, name)
        if array.size == 0 or len(self) == 0:
            return np.full(array.shape, UNKNOWN, np.int32)
        if (array.dtype == object) != (self.ids.dtype == object):
            known = "strings" if self.ids.dtype == object else "integers"
            raise TypeError(
                f"{name} must be {known}, like the known id {self.ids.item(0)!r}, "
                f"not {array.item(0)!r}"
            )
        return self._find(array)

    def known_rows(self, values: Any, name: str) -> Rows:
        """Like `rows`, but an unknown id is a KeyError."""
        rows = self.rows(values, name)
        if (rows == UNKNOWN).any():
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

    def _find(self, array: NDArray[Any]) -> Rows:
        if array.dtype == object:
            found = map(self._row_of_string.get, array.ravel().tolist(), repeat(UNKNOWN))
            return np.fromiter(found, np.int32, array.size).reshape(array.shape)
        wanted = array.astype(self.ids.dtype, copy=False)
        first, last = self.ids[0], self.ids[-1]
        if int(last) - int(first) == len(self) - 1:
            rows = np.clip(wanted, first, last) - first
        else:
            rows = np.searchsorted(self.ids[:-1], wanted)
        known = self.ids[rows] == wanted
        if array.dtype.kind != wanted.dtype.kind:  # the cast may have wrapped around
            known &= (array < 0) == (wanted < 0)
        return np.where(known, rows.astype(np.int32), np.int32(UNKNOWN))

    @cached_property
    def _row_of_string(self) -> dict[str, int]:
        return dict(zip(self.ids.tolist(), range(len(self)), strict=True))

    @cached_property
    def _padded(self) -> NDArray[Any]:
        padding = np.array([""] if self.ids.dtype == object else [-1]).astype(self.ids.dtype)
        return np.concatenate([self.ids, padding])
