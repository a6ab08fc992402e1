"""An interaction log from a file."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from shortlist.io._table import Column, PathLike, Table
from shortlist.io.tables import read_table
from shortlist.recommend._log import Interactions, find_column

# What each column is called as an option.
ROLES = {"users": "user", "items": "item", "values": "rating", "times": "time"}


def read_interactions(
    path: PathLike,
    *,
    user_column: Column | None = None,
    item_column: Column | None = None,
    rating_column: Column | None = None,
    time_column: Column | None = None,
    **table_options: Any,
) -> Interactions:
    """Read a log from a CSV, TSV or Parquet file. It needs the ``io`` extra.

    Parameters
    ----------
    path : str or path-like
    user_column, item_column, rating_column, time_column : str or int, optional
        By default those named like ``user_id``, ``movieId``, ``rating`` and ``timestamp``, or with
        no header the first four. The last two need not be there.
    **table_options
        As for `shortlist.io.read_table`.

    Examples
    --------
    >>> from pathlib import Path
    >>> _ = Path("ratings.csv").write_text("userId,movieId,rating\\n1,31,2.5\\n1,47,4\\n")
    >>> sl.recommend.read_interactions("ratings.csv")
    <Interactions: 2 rows of users, items, values>
    """
    table = read_table(path, **table_options)
    named = dict(zip(ROLES, (user_column, item_column, rating_column, time_column), strict=True))
    return from_columns(table, choose_columns(table, named))


def choose_columns(table: Table, named: Mapping[str, Column | None]) -> dict[str, int]:
    """Return the position of each role's column: the one that is named, or the usual one."""
    columns = {role: table.position(name) for role, name in named.items() if name is not None}
    if len(set(columns.values())) < len(columns):
        raise ValueError("one column is named for two roles")
    for position, role in enumerate(ROLES):
        usual = find_column(table.names, role) if table.has_header else position
        if usual is not None and usual < len(table.names) and usual not in columns.values():
            columns.setdefault(role, usual)
        if role in ("users", "items") and role not in columns:
            raise ValueError(
                f"cannot tell which column of {table.path} has the {role}: name one of "
                f"{', '.join(table.names)} with {ROLES[role]}_column="
            )
    return {role: columns[role] for role in ROLES if role in columns}


def from_columns(table: Table, columns: Mapping[str, int]) -> Interactions:
    readers = dict(zip(ROLES, (table.ids, table.ids, table.numbers, table.times), strict=True))
    cells = {role: readers[role](at) for role, at in columns.items()}
    for role, column in cells.items():
        if column.dtype.kind == "f" and not (finite := np.isfinite(column)).all():
            place = f"column {table.names[columns[role]]!r} of data row {finite.argmin() + 1}"
            raise ValueError(f"{table.path}: {place} is not a finite number")
    return Interactions(**cells)
