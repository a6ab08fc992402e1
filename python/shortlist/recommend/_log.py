"""An interaction log in the caller's own ids, from any of the forms that the models take."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from shortlist._arrays import as_floats, as_numbers, require_finite, require_ndim
from shortlist._ids import Rows, as_id_column, as_ids
from shortlist._queries import offsets_of
from shortlist._topk import topk

# What a table may call each column, in order of preference. Case, spacing and a final "id" aside.
COLUMN_NAMES = {
    "users": ("user", "users", "customer", "visitor", "member", "uid"),
    "items": ("item", "items", "movie", "product", "track", "song", "book", "article", "iid"),
    "values": ("rating", "ratings", "value", "values", "weight", "count", "plays", "stars"),
    "times": ("timestamp", "time", "times", "datetime", "date", "ts"),
}


class Interactions:
    """A log with one row for each time that a user met an item.

    Parameters
    ----------
    users : array_like, DataFrame or sparse matrix
        Each row's user: integers or strings. Or the whole log: a DataFrame with columns named like
        ``user_id``, ``item_id``, ``rating`` and ``timestamp``, or a users x items matrix, whose
        ids are its row and column numbers and whose zeros are no interaction.
    items : array_like
        Each row's item.
    values : array_like, optional
        Ratings, or the strength of implicit feedback. There, 0 or less means seen but not liked.
    times : array_like, optional
        Numbers or dates. Dates become seconds since 1970.

    Examples
    --------
    >>> log = Interactions(["ann", "ann", "bo"], [7, 9, 7], [5, 2, 4])
    >>> log[log.values >= 4]
    <Interactions: 2 rows of users, items, values>
    """

    __slots__ = ("_items", "_users", "times", "values")

    def __init__(self, users: Any, items: Any = None, values: Any = None, times: Any = None):
        if items is None:
            users, items, own_values, own_times = _columns(users)
            values = own_values if values is None else values
            times = own_times if times is None else times
        # Arrow's strings stay packed until they are asked for. Splits and fits do not ask.
        self._users, self._items = as_id_column(users, "users"), as_id_column(items, "items")
        self.values = None if values is None else as_floats(values, "values", ndim=1)
        self.times = None if times is None else as_times(times, "times")
        for name, column in self._given().items():
            require_ndim(column, name, 1)
            if len(column) != len(self):
                raise ValueError(f"users has {len(self)} rows, but {name} has {len(column)}")
            if column.dtype.kind == "f":
                require_finite(column, name)

    @property
    def users(self) -> NDArray[Any]:
        """Each row's user."""
        if not isinstance(self._users, np.ndarray):
            self.users = self._users
        return self._users

    @users.setter
    def users(self, ids: Any) -> None:
        self._users = as_ids(ids, "users")

    @property
    def items(self) -> NDArray[Any]:
        """Each row's item."""
        if not isinstance(self._items, np.ndarray):
            self.items = self._items
        return self._items

    @items.setter
    def items(self, ids: Any) -> None:
        self._items = as_ids(ids, "items")

    def __len__(self) -> int:
        return len(self._users)

    def __getitem__(self, rows: Any) -> "Interactions":
        """Select rows by a mask, a slice or their numbers."""
        if getattr(rows, "dtype", None) == np.dtype(bool) and rows.shape == (len(self),):
            rows = np.flatnonzero(rows)  # a mask is slow to apply, so it is read only once
        part = Interactions.__new__(Interactions)  # rows of checked columns need no check
        for name in self.__slots__:
            column = getattr(self, name)
            setattr(part, name, None if column is None else column[rows])
        if getattr(part._users, "ndim", 0) != 1:
            raise TypeError(f"select rows by a mask, a slice or a list of numbers, not {rows!r}")
        return part

    def __repr__(self) -> str:
        return f"<Interactions: {len(self):,} rows of {', '.join(self._given())}>"

    def has_positives(self) -> bool:
        """Tell whether any row has a value above 0, or no value."""
        return len(self) > 0 and (self.values is None or bool(self.values.max() > 0))

    def _given(self) -> dict[str, NDArray[Any]]:
        columns = zip(COLUMN_NAMES, _columns(self), strict=True)
        return {name: column for name, column in columns if column is not None}


def as_times(times: Any, name: str) -> NDArray[Any]:
    """Return integers as they are, and other numbers and dates as float64."""
    array = np.asarray(times)
    first = array.flat[0] if array.size else None
    is_written_date = isinstance(first, str) and not re.fullmatch(r"[-+]?[\d.]+", first)
    if is_written_date and not re.match(r"\d{4}-", str(first)):  # 01-02-20 would be in year 1
        raise ValueError(
            f"{name} must be numbers, or dates written like 2024-05-31, not {str(first)!r}: "
            "parse them first, as with pandas.to_datetime"
        )
    if array.dtype.kind == "M" or hasattr(first, "year") or is_written_date:
        dates = np.asarray(times, "datetime64[us]")
        return (dates - np.datetime64(0, "s")) / np.timedelta64(1, "s")
    array = as_numbers(array, name)
    return array if array.dtype.kind in "iu" else array.astype(np.float64, copy=False)


def by_user_and_time(
    users: Rows, times: NDArray[Any] | None
) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Return a log's rows by user and then by time, and where each user's start. Ties stay put."""
    count = len(users)
    by_time = np.arange(count) if times is None else topk(times, count, largest=False)
    # Distinct keys make the default sort stable, and it is many times as quick as lexsort.
    keys = np.sort(users[by_time].astype(np.int64) << 32 | np.arange(count))
    return by_time[keys & 0xFFFFFFFF], offsets_of(np.bincount(users))


def find_column(names: Iterable[Any], role: str) -> int | None:
    """Return the position of the column that plays `role`, a key of `COLUMN_NAMES`."""
    plain = [_plain(str(name)) for name in names]
    for stem in COLUMN_NAMES[role]:
        for name in (f"{stem}id", stem):
            if name in plain:
                return plain.index(name)
    return None


@lru_cache
def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name).casefold()


def is_table(data: Any) -> bool:
    return hasattr(data, "columns") and not isinstance(data, np.ndarray)


def _columns(data: Any) -> tuple[Any, ...]:
    if isinstance(data, Interactions):
        return data._users, data._items, data.values, data.times
    if isinstance(data, tuple) and 2 <= len(data) <= 4:
        return (*data, None, None)[:4]
    if hasattr(type(data), "tocoo"):
        require_ndim(data, "the sparse matrix", 2)
        # In floats, so that repeated entries of a narrow or boolean type add up.
        entries = data.tocoo(copy=False)
        entries = sparse.coo_array(
            (entries.data.astype(np.float64), (entries.row, entries.col)), data.shape
        )
        if not getattr(data, "has_canonical_format", False):
            entries.sum_duplicates()
        entries.eliminate_zeros()
        return entries.row, entries.col, entries.data, None
    if is_table(data):
        names = list(data.column_names if hasattr(type(data), "column_names") else data.columns)
        found = [find_column(names, role) for role in COLUMN_NAMES]
        if None in found[:2]:
            raise ValueError(
                f"cannot tell the users and items among the columns {names}: name them user_id "
                "and item_id, or pass the columns themselves, as in fit(table['a'], table['b'])"
            )
        return tuple(None if at is None else data[names[at]] for at in found)
    raise TypeError(
        "interactions are columns (users, items), a DataFrame, a sparse matrix or Interactions, "
        f"not one {type(data).__name__}"
    )
