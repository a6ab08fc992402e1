"""A table's cells, and their conversion to ids, numbers and times.

Text cells stay text until a caller asks for a column, so an id keeps its leading zeros, and a
column that nobody uses cannot fail.
"""

import os
import re
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shortlist.io._arrow import (
    casts,
    first_uncastable,
    import_arrow,
    is_text,
    spans_of,
    text_scalar,
    to_numpy,
)

PathLike = str | os.PathLike[str]
Column = str | int

# A data frame that once had a gap writes 7 as 7.0.
_INTEGER = re.compile(r"(0|-?[1-9][0-9]{0,17})(\.0)?")
_DATES = ("%Y/%m/%d", "%d.%m.%Y", "%d %b %Y", "%d-%b-%Y", "%b %d, %Y", "%d/%m/%Y", "%m/%d/%Y")
_PER_SECOND = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}
_CLOCKS = ("", " %H:%M:%S", " %H:%M", " %I:%M:%S %p", " %I:%M %p")


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name).casefold()


def _positions_of(names: list[str]) -> dict[str, list[int]]:
    positions: dict[str, list[int]] = {}
    for at, name in enumerate(names):
        positions.setdefault(name, []).append(at)
    return positions


class Header:
    """The names of a file's columns."""

    def __init__(self, path: PathLike, names: list[str], has_header: bool) -> None:
        self.path, self.names, self.has_header = os.fspath(path), names, has_header

    def find(self, *names: str) -> int | None:
        """Return the position of the first of `names` that the table has, or None."""
        for name in names:
            found = self._positions.get(name) or self._plain_positions.get(_plain(name), [])
            if len(found) > 1:
                raise ValueError(f"{self.path} has {len(found)} columns named {name!r}")
            if found:
                return found[0]
        return None

    @cached_property
    def _positions(self) -> dict[str, list[int]]:
        return _positions_of(self.names)

    @cached_property
    def _plain_positions(self) -> dict[str, list[int]]:
        return _positions_of(list(map(_plain, self.names)))

    def position(self, column: Column) -> int:
        """Like `find`, but a missing column is an error that lists those there are."""
        at = self.find(column) if isinstance(column, str) else column
        if at is None or not -len(self.names) <= at < len(self.names):
            known = ", ".join(self.names[:20]) + (", ..." if len(self.names) > 20 else "")
            raise ValueError(f"{self.path} has no column {column!r}; it has: {known}")
        return at % len(self.names)


class Table(Header):
    """Rows of a file. A column is given by its position, or by its name in any case and spacing.

    Attributes
    ----------
    path : str
    names : list of str
        The header, or ``"0"``, ``"1"``, ... if the file has none.
    has_header : bool
    arrow : pyarrow.Table
        The cells: strings, if they came from a text file.
    """

    def __init__(
        self, arrow: Any, path: PathLike, *, has_header: bool, decimal: str, first_row: int = 0
    ) -> None:
        super().__init__(path, arrow.column_names, has_header)
        self.arrow, self._decimal, self._first_row = arrow, decimal, first_row

    def __len__(self) -> int:
        return int(self.arrow.num_rows)

    def __repr__(self) -> str:
        return f"<Table of {len(self):,} rows: {', '.join(self.names)}>"

    def ids(self, column: Column) -> NDArray[Any]:
        """Return integers if no id would change by it, as 007 would, and otherwise strings."""
        arrow = import_arrow()
        cells = self._filled(column)
        if arrow.types.is_integer(cells.type) or arrow.types.is_floating(cells.type):
            return to_numpy(cells)
        cells = self._convert(column, cells, arrow.large_string(), "text").combine_chunks()
        integers = _as_integers(cells) if len(cells) else np.empty(0, np.int64)
        return _as_strings(cells) if integers is None else integers

    def texts(self, column: Column) -> NDArray[np.object_]:
        """Return a column as Python strings, with ``""`` for an empty cell."""
        cells = self.arrow.column(self.position(column))
        cells = self._convert(column, cells, import_arrow().large_string(), "text").combine_chunks()
        return _as_strings(
            cells.fill_null(text_scalar(b"", cells.type)) if cells.null_count else cells
        )

    def numbers(self, column: Column) -> NDArray[np.float64]:
        """Return a column as float64. An empty cell is an error."""
        cells = self._filled(column)
        if str(cells.type) in ("float", "double"):
            return to_numpy(cells).astype(np.float64, copy=False)
        wanted = f"a number with the decimal mark {self._decimal!r}"
        if self._decimal == "," and is_text(cells):
            compute = import_arrow(".compute")
            self._refuse(column, cells, compute.match_substring(cells, "."), wanted)
            cells = compute.replace_substring(cells, ",", ".")
        return to_numpy(self._convert(column, cells, import_arrow().float64(), wanted))

    def vectors(self, column: Column) -> NDArray[Any]:
        """Return a column of equally long lists, or of text like ``[0.5, 1]``, as a matrix."""
        compute = import_arrow(".compute")
        cells = lists = self._filled(column)
        if is_text(cells):
            spaced = compute.replace_substring(compute.utf8_trim(cells, "[]"), ",", " ")
            lists = compute.utf8_split_whitespace(compute.utf8_trim_whitespace(spaced))
        elif "list<" not in str(cells.type):
            raise self._type_error(column, cells, "a list of numbers")
        lengths = to_numpy(compute.list_value_length(lists))
        dim = int(lengths[0]) if len(self) else 0
        if (uneven := lengths != dim).any():
            row = int(uneven.argmax())
            raise self._error(column, row, cells[row], f"{dim} numbers long")
        values = compute.list_flatten(lists)
        if is_text(values):
            values = self._convert(
                column, values, import_arrow().float64(), "a number", per_row=dim
            )
        return (values.to_numpy() if values.null_count else to_numpy(values)).reshape(
            len(self), dim
        )

    def times(self, column: Column) -> NDArray[np.float64]:
        """Return numbers as they are, and dates as seconds since 1970, in UTC unless they say."""
        arrow = import_arrow()
        cells = self._filled(column)
        if not arrow.types.is_temporal(cells.type):
            if not is_text(cells) or not len(cells) or not _is_date(cells[0].as_py()):
                return self.numbers(column)
            cells = self._dates(column, cells)
        if not arrow.types.is_timestamp(cells.type):
            cells = self._convert(column, cells, arrow.timestamp("ms"), "a date")
        return to_numpy(cells.cast(arrow.int64())) / _PER_SECOND[cells.type.unit]

    def _dates(self, column: Column, cells: Any) -> Any:
        arrow, compute = import_arrow(), import_arrow(".compute")
        for kind in (arrow.timestamp("ns"), arrow.timestamp("ns", "UTC")):
            if casts(cells[:1], kind):  # a cast is slow to fail on many cells
                with suppress(arrow.ArrowException):
                    return cells.cast(kind)
        readings = []
        for spelling in (date + clock for date in _DATES for clock in _CLOCKS):
            if compute.strptime(cells[:1], spelling, "s", error_is_null=True).null_count == 0:
                dates = compute.strptime(cells, spelling, "s", error_is_null=True)
                # %Y also takes a year of two digits, which would fall in the first century.
                if dates.null_count == 0 and compute.min(compute.year(dates)).as_py() >= 1000:
                    readings.append(dates)
        if not readings:
            kind = arrow.timestamp("ns")
            return self._convert(column, cells, kind, "a time like the others, or like 2024-01-31")
        differ = compute.not_equal(readings[0], readings[-1])
        self._refuse(column, cells, differ, "clearly day-first or month-first: write 2024-01-31")
        return readings[0]

    def _filled(self, column: Column) -> Any:
        cells = self.arrow.column(self.position(column))
        if import_arrow().types.is_dictionary(cells.type):
            cells = cells.cast(cells.type.value_type)
        if cells.null_count:
            row = import_arrow(".compute").index(cells.is_null(), True).as_py()
            raise ValueError(f"{self._place(column, row)} is empty")
        return cells

    def _convert(self, column: Column, cells: Any, kind: Any, wanted: str, per_row: int = 1) -> Any:
        try:
            return cells.cast(kind, safe=False)
        except import_arrow().ArrowException:
            if not len(cells):
                raise self._type_error(column, cells, wanted) from None
            bad = first_uncastable(cells, kind)
            raise self._error(column, bad // per_row, cells[bad], wanted) from None

    def _refuse(self, column: Column, cells: Any, wrong: Any, wanted: str) -> None:
        compute = import_arrow(".compute")
        if compute.any(wrong).as_py():
            row = compute.index(wrong, True).as_py()
            raise self._error(column, row, cells[row], wanted)

    def _error(self, column: Column, row: int, cell: Any, wanted: str) -> ValueError:
        return ValueError(f"{self._place(column, row)} has {str(cell)[:40]!r}, not {wanted}")

    def _type_error(self, column: Column, cells: Any, wanted: str) -> ValueError:
        name = self.names[self.position(column)]
        return ValueError(f"{self.path}: column {name!r} holds {cells.type}, not {wanted}")

    def _place(self, column: Column, row: int) -> str:
        name = self.names[self.position(column)]
        return f"{self.path}: column {name!r} of data row {self._first_row + row + 1}"


def _as_integers(cells: Any) -> NDArray[np.int64] | None:
    """Return the integers that the cells spell, if all are spelt as Python would spell them."""
    arrow, compute = import_arrow(), import_arrow(".compute")
    if not (first := _INTEGER.fullmatch(cells[0].as_py())):
        return None
    if first[2]:
        if not compute.all(compute.ends_with(cells, ".0")).as_py():
            return None
        cells = compute.utf8_slice_codeunits(cells, 0, -2)
    try:
        integers = cells.cast(arrow.int64())
    except arrow.ArrowInvalid:
        return None
    values, (offsets, characters) = to_numpy(integers), spans_of(cells)
    if values.min() <= -(10**18) or values.max() >= 10**18:
        return None
    leading = characters.take(offsets[:-1] + (values < 0))
    is_plain = ((leading > ord("0")) & (leading <= ord("9"))) | (offsets[1:] - offsets[:-1] == 1)
    return values if is_plain.all() else None


def _as_strings(cells: Any) -> NDArray[np.object_]:
    """Make one Python string for each distinct cell."""
    coded = cells.dictionary_encode()
    return to_numpy(coded.dictionary).take(to_numpy(coded.indices))


def _is_date(text: str) -> bool:
    try:
        float(text.replace(",", "."))
    except ValueError:
        return True
    return False
