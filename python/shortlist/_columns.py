"""A collection's metadata: arrays of one length that grow, and the conditions on them."""

import datetime
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from shortlist import _native
from shortlist._arrays import require_unmasked
from shortlist._ids import UNKNOWN, IdMap, with_room

Arrays = Mapping[str, NDArray[Any]]

_SORTS = {"O": "strings", "M": "dates"} | dict.fromkeys("bif", "numbers")
_DATE = "datetime64[us]"


class Condition(NamedTuple):
    """That a column has one of `values`, or lies from the first of them up to the second."""

    column: str
    values: tuple[Any, ...]
    is_range: bool


def as_conditions(where: Mapping[str, Any]) -> tuple[Condition, ...]:
    if not isinstance(where, Mapping):
        raise TypeError(f"where must be a dict, like {{'colour': 'red'}}, not {where!r}")
    return tuple(_as_condition(name, wanted) for name, wanted in where.items())


def _as_condition(name: str, wanted: Any) -> Condition:
    if isinstance(wanted, str) or not isinstance(wanted, Iterable | slice):
        return Condition(name, (wanted,), False)
    if isinstance(wanted, slice) and wanted.step is None:
        return Condition(name, (wanted.start, wanted.stop), True)
    if isinstance(wanted, Mapping | slice):
        raise TypeError(f"where[{name!r}] must be a value, a list or slice(low, high): {wanted}")
    values = np.asarray(wanted).ravel() if hasattr(wanted, "__array__") else wanted
    return Condition(name, tuple(values), False)


def as_metadata(metadata: Any, rows: int) -> dict[str, NDArray[Any]]:
    """Return columns of `rows` values, or of no dimensions where one value stands for all."""
    if metadata is None:
        return {}
    if isinstance(metadata, (list, tuple)) and all(isinstance(row, Mapping) for row in metadata):
        names = dict.fromkeys(name for row in metadata for name in row)
        metadata = {name: [row.get(name) for row in metadata] for name in names}
    if not hasattr(metadata, "items"):
        raise TypeError("metadata must be a dict of columns, a DataFrame or a list of dicts")
    columns = {}
    for name, given in metadata.items():
        if not isinstance(name, str):
            raise TypeError(f"a column's name must be a string, not {name!r}")
        if name in columns:
            raise ValueError(f"the metadata has two columns named {name!r}")
        values = _as_values(given, f"column {name!r}")
        if values.shape not in ((), (rows,)):
            raise ValueError(f"column {name!r} has shape {values.shape}, for {rows:,} keys")
        columns[name] = values
    return columns


def _as_values(given: Any, name: str) -> NDArray[Any]:
    """Return Python strings, dates, booleans, int64 or float64."""
    require_unmasked(given, name)
    # Left to itself NumPy turns [1, "a"] into strings, each as wide as the longest.
    values = np.array(given, object) if isinstance(given, (list, tuple, str)) else np.asarray(given)
    if values.dtype.kind in "UT":
        return values.astype(object)
    if values.dtype == object:
        if _native.all_strings(values.ravel()):
            return values
        cells = values.ravel().tolist()
        types = set(map(type, cells))
        dates, numbers = datetime.date | np.datetime64, int | float | np.number | np.bool_
        if all(issubclass(kind, dates) for kind in types):
            return np.array(list(map(_in_utc, cells)), _DATE).reshape(values.shape)
        if not all(issubclass(kind, numbers) for kind in types):
            found = " and ".join(sorted(kind.__name__ for kind in types))
            raise TypeError(f"{name} must be all strings, numbers or dates, but has {found}")
        values = np.array(values.tolist())
    if values.dtype.kind not in "biufM" or (values.dtype.kind == "u" and (values >= 2**63).any()):
        raise TypeError(f"{name} must be strings, dates, or numbers that fit int64 or float64")
    if values.dtype.kind == "f":
        _require_exact(given, values, name)
    widest = {"b": "bool", "f": "float64", "M": _DATE}.get(values.dtype.kind, "int64")
    return values.astype(widest, copy=False)


def _require_exact(given: Any, floats: NDArray[Any], name: str) -> None:
    """Refuse to round an integer, such as a long id, to put it beside floats or gaps."""
    if np.count_nonzero(is_long := np.abs(floats) >= np.float64(2**53)):
        for value in np.asarray(given, object)[is_long]:
            if isinstance(value, int | np.integer) and float(value) != int(value):
                raise ValueError(f"{name} would round {value} to hold floats too: use strings")


def _in_utc(date: Any) -> Any:
    if date != date:  # NumPy does not know pandas' NaT
        return None
    if getattr(date, "tzinfo", None) is None:
        return date
    return date.astimezone(datetime.timezone.utc).replace(tzinfo=None)


def _require_sort(column: NDArray[Any], values: NDArray[Any], name: str) -> None:
    if (sort := _SORTS[column.dtype.kind]) != _SORTS[values.dtype.kind]:
        raise TypeError(f"{name!r} holds {sort}, not {values.item(0)!r}")


class Columns:
    """Named arrays, each with a value in every slot and perhaps room for more."""

    def __init__(self, arrays: dict[str, NDArray[Any]], *, has_rows: bool = False) -> None:
        self.arrays, self._has_rows = arrays, has_rows

    def with_room(self, values: Arrays, size: int, *, complete: bool) -> "Columns":
        """Return columns that `put` can give `values` below slot `size`, and change none."""
        if self._has_rows:
            arrays = dict(self.arrays)
        else:
            arrays = {name: np.empty(0, new.dtype) for name, new in values.items()}
        if not (values.keys() == arrays.keys() if complete else values.keys() <= arrays.keys()):
            raise ValueError(f"the metadata has the columns {list(arrays)}, not {list(values)}")
        for name, new in values.items():
            old = arrays[name]
            if old.dtype != new.dtype:
                _require_sort(old, new, name)
                dtype = np.promote_types(old.dtype, new.dtype)
                if dtype.kind == "f":
                    narrow = new if old.dtype == dtype else old
                    _require_exact(narrow, narrow.astype(dtype), f"column {name!r}")
                old = old.astype(dtype, copy=False)
            arrays[name] = with_room(old, size)
        return Columns(arrays, has_rows=True)

    def put(self, slots: NDArray[np.int64], values: Arrays) -> None:
        for name, new in values.items():
            self.arrays[name][slots] = new

    def take(self, slots: NDArray[np.int64]) -> dict[str, NDArray[Any]]:
        return {name: column[slots] for name, column in self.arrays.items()}

    def meeting(self, conditions: Iterable[Condition]) -> NDArray[np.bool_]:
        """Return which slots meet all of one or more conditions."""
        return np.logical_and.reduce(list(map(self._meeting, conditions)))

    def _meeting(self, condition: Condition) -> NDArray[np.bool_]:
        name, wanted, is_range = condition
        if name not in self.arrays:
            raise ValueError(f"where names {name!r}, but the columns are {list(self.arrays)}")
        column = self.arrays[name]

        def checked(given: Any) -> NDArray[Any]:
            values = _as_values(given, f"where[{name!r}]")
            if column.dtype.kind == "M" and values.dtype == object:
                values = values.astype(_DATE)
            _require_sort(column, values, name)
            return values

        if is_range:
            mask = np.ones(len(column), bool)
            for compare, end in zip((np.greater_equal, np.less), wanted, strict=True):
                if end is not None:
                    mask &= compare(column, checked(end))
            return mask
        if not wanted:
            return np.zeros(len(column), bool)
        values = checked(wanted)
        if column.dtype == object:  # NumPy would make a slow pass for each value
            return IdMap.factorize(values, name)[0].rows(column, name) != UNKNOWN
        mask = np.isin(column, values)
        return mask | np.isnan(column) if np.isnan(values).any() else mask
