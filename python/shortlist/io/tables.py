"""The one reader of CSV, TSV and Parquet tables, on PyArrow.

Text cells stay text until a caller asks for a column as ids, numbers or times, so an id keeps its
leading zeros, and a column that nobody uses cannot fail.
"""

import atexit
import bz2
import gzip
import lzma
import os
import re
import time
import weakref
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shortlist._runtime import import_extra
from shortlist.io._layout import SAMPLE_LINES, Layout, find_layout

PathLike = str | os.PathLike[str]
Column = str | int

OPENERS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_PARQUET = (".parquet", ".pq")
_WORKBOOKS = (".xlsx", ".xls", ".ods")
_BLOCK_BYTES = 8 << 20
_BLOCK_ROWS = 16_384
_DATES = ("%Y/%m/%d", "%d.%m.%Y", "%d %b %Y", "%d-%b-%Y", "%b %d, %Y", "%d/%m/%Y", "%m/%d/%Y")
_CLOCKS = ("", " %H:%M:%S", " %H:%M", " %I:%M:%S %p", " %I:%M %p")


def import_arrow(module: str = "") -> Any:
    return import_extra(f"pyarrow{module}", "io")


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name).casefold()


class Table:
    """Rows of a file. A column is given by its position, or by its name in any case and spacing.

    Attributes
    ----------
    names : list of str
        The header, or ``"0"``, ``"1"``, ... if the file has none.
    has_header : bool
    arrow : pyarrow.Table
        The cells: strings, if they came from a text file.
    """

    def __init__(
        self, arrow: Any, path: PathLike, *, has_header: bool, decimal: str, first_row: int = 0
    ) -> None:
        self.arrow, self.has_header = arrow, has_header
        self.names: list[str] = arrow.column_names
        self._path, self._decimal, self._first_row = os.fspath(path), decimal, first_row

    def __len__(self) -> int:
        return int(self.arrow.num_rows)

    def __repr__(self) -> str:
        return f"<Table of {len(self):,} rows: {', '.join(self.names)}>"

    def find(self, *names: str) -> int | None:
        """Return the position of the first of `names` that the table has, or None."""
        for name in names:
            exact = [at for at, own in enumerate(self.names) if own == name]
            found = exact or [
                at for at, own in enumerate(self.names) if _plain(own) == _plain(name)
            ]
            if len(found) > 1:
                raise ValueError(f"{self._path} has {len(found)} columns named {name!r}")
            if found:
                return found[0]
        return None

    def position(self, column: Column) -> int:
        """Like `find`, but a missing column is an error that lists those there are."""
        at = self.find(column) if isinstance(column, str) else column
        if at is None or not -len(self.names) <= at < len(self.names):
            known = ", ".join(self.names[:20]) + (", ..." if len(self.names) > 20 else "")
            raise ValueError(f"{self._path} has no column {column!r}; it has: {known}")
        return at % len(self.names)

    def ids(self, column: Column) -> NDArray[Any]:
        """Return integers if no id would change by it, as 007 would, and otherwise strings."""
        arrow, compute = import_arrow(), import_arrow(".compute")
        cells = self._filled(column)
        if arrow.types.is_integer(cells.type) or arrow.types.is_floating(cells.type):
            return cells.to_numpy()
        cells = self._convert(column, cells, arrow.string(), "text")
        # A data frame that once had a gap writes 7 as 7.0.
        for ending in ("", r"\.0"):
            whole = compute.match_substring_regex(cells, rf"^(0|-?[1-9]\d{{0,17}}){ending}$")
            if compute.all(whole, min_count=0).as_py():
                digits = compute.utf8_slice_codeunits(cells, 0, -2) if ending else cells
                return digits.cast(arrow.int64()).to_numpy()
        return cells.to_numpy()

    def numbers(self, column: Column) -> NDArray[np.float64]:
        """Return a column as float64. An empty cell is an error."""
        cells = self._filled(column)
        wanted = f"a number with the decimal mark {self._decimal!r}"
        if self._decimal == "," and _is_text(cells):
            compute = import_arrow(".compute")
            self._refuse(column, cells, compute.match_substring(cells, "."), wanted)
            cells = compute.replace_substring(cells, ",", ".")
        return self._convert(column, cells, import_arrow().float64(), wanted).to_numpy()

    def vectors(self, column: Column) -> NDArray[Any]:
        """Return a column of equally long lists, or of text like ``[0.5, 1]``, as a matrix."""
        compute = import_arrow(".compute")
        cells = lists = self._filled(column)
        if _is_text(cells):
            spaced = compute.replace_substring(compute.utf8_trim(cells, "[]"), ",", " ")
            lists = compute.utf8_split_whitespace(compute.utf8_trim_whitespace(spaced))
        lengths = compute.list_value_length(lists)
        dim = lengths[0].as_py() if len(self) else 0
        self._refuse(column, cells, compute.not_equal(lengths, dim), f"{dim} numbers long")
        values = compute.list_flatten(lists)
        if _is_text(values):
            values = self._convert(
                column, values, import_arrow().float64(), "a number", per_row=dim
            )
        return values.to_numpy().reshape(len(self), dim)

    def times(self, column: Column) -> NDArray[np.float64]:
        """Return numbers as they are, and dates as seconds since 1970, in UTC unless they say."""
        arrow = import_arrow()
        cells = self._filled(column)
        if not arrow.types.is_temporal(cells.type):
            try:
                return self.numbers(column)
            except ValueError:
                cells = self._dates(column, cells)
        return (cells.to_numpy() - np.datetime64(0, "s")) / np.timedelta64(1, "s")

    def _dates(self, column: Column, cells: Any) -> Any:
        arrow, compute = import_arrow(), import_arrow(".compute")
        for kind in (arrow.timestamp("ns"), arrow.timestamp("ns", "UTC")):
            if _casts(cells, kind):
                return cells.cast(kind)
        readings = []
        for spelling in (date + clock for date in _DATES for clock in _CLOCKS):
            if compute.strptime(cells[:1], spelling, "s", error_is_null=True).null_count == 0:
                dates = compute.strptime(cells, spelling, "s", error_is_null=True)
                # %Y also takes a year of two digits, which would fall in the first century.
                if dates.null_count == 0 and compute.min(compute.year(dates)).as_py() >= 1000:
                    readings.append(dates)
        if not readings:
            kind = arrow.float64() if _casts(cells[:1], arrow.float64()) else arrow.timestamp("ns")
            return self._convert(column, cells, kind, "a time like the others, or like 2024-01-31")
        differ = compute.not_equal(readings[0], readings[-1])
        self._refuse(column, cells, differ, "clearly day-first or month-first: write 2024-01-31")
        return readings[0]

    def _filled(self, column: Column) -> Any:
        arrow, compute = import_arrow(), import_arrow(".compute")
        cells = self.arrow.column(self.position(column))
        if arrow.types.is_dictionary(cells.type):
            cells = cells.cast(cells.type.value_type)
        if cells.null_count:
            row = compute.index(cells.is_null(), True).as_py()
            raise ValueError(f"{self._place(column, row)} is empty")
        return cells

    def _convert(self, column: Column, cells: Any, kind: Any, wanted: str, per_row: int = 1) -> Any:
        try:
            return cells.cast(kind, safe=False)
        except import_arrow().ArrowException:
            bad = first_uncastable(cells, kind)
            raise self._error(column, bad // per_row, cells[bad], wanted) from None

    def _refuse(self, column: Column, cells: Any, wrong: Any, wanted: str) -> None:
        row = import_arrow(".compute").index(wrong, True).as_py()
        if row >= 0:
            raise self._error(column, row, cells[row], wanted)

    def _error(self, column: Column, row: int, cell: Any, wanted: str) -> ValueError:
        return ValueError(f"{self._place(column, row)} has {str(cell)[:40]!r}, not {wanted}")

    def _place(self, column: Column, row: int) -> str:
        name = self.names[self.position(column)]
        return f"{self._path}: column {name!r} of data row {self._first_row + row + 1}"


def _is_text(cells: Any) -> bool:
    return str(cells.type) in ("string", "large_string")


def _casts(cells: Any, kind: Any) -> bool:
    try:
        cells.cast(kind, safe=False)
    except import_arrow().ArrowException:
        return False
    return True


def first_uncastable(cells: Any, kind: Any) -> int:
    """Find the cell that made a cast fail, which Arrow does not name."""
    good, bad = 0, len(cells)
    while bad - good > 1:
        middle = (good + bad) // 2
        good, bad = (middle, bad) if _casts(cells[good:middle], kind) else (good, middle)
    return good


def read_table(
    path: PathLike,
    *,
    delimiter: str | None = None,
    header: bool | None = None,
    decimal: str | None = None,
    encoding: str = "utf-8",
) -> Table:
    """Read a Parquet file, or a delimited text file, which may end in .gz, .bz2 or .xz.

    Titles above the header, empty rows and spaces around cells are passed over.

    Parameters
    ----------
    path : str or path-like
    delimiter : str, optional
        By default a tab, semicolon, bar, comma or space, whichever the rows have.
    header : bool, optional
        By default, the first row is a header if it has no numbers, or only those of its columns.
    decimal : {".", ","}, optional
        By default a comma if one of the first rows has a number that can only be read that way.
    encoding : str

    Examples
    --------
    >>> _ = Path("ratings.csv").write_text("Ratings\\n\\nUser ID;Stars\\n007;4,5\\n12;3\\n")
    >>> table = sl.io.read_table("ratings.csv")
    >>> table.ids("user_id").tolist(), table.numbers("stars").tolist()
    (['007', '12'], [4.5, 3.0])
    """
    blocks = list(
        iter_table(path, delimiter=delimiter, header=header, decimal=decimal, encoding=encoding)
    )
    cells = import_arrow().concat_tables(block.arrow for block in blocks)
    return Table(cells, path, has_header=blocks[0].has_header, decimal=blocks[0]._decimal)


def iter_table(
    path: PathLike,
    *,
    delimiter: str | None = None,
    header: bool | None = None,
    decimal: str | None = None,
    encoding: str = "utf-8",
) -> Iterator[Table]:
    """Like `read_table`, in blocks of some megabytes. A table with no rows gives one block."""
    if delimiter is not None and len(delimiter) != 1:
        raise ValueError(f"delimiter must be one character, not {delimiter!r}")
    if decimal not in (None, ".", ","):
        raise ValueError(f"decimal must be '.' or ',', not {decimal!r}")
    with reading(path):
        suffix = Path(path).suffix.lower()
        if suffix in _WORKBOOKS:
            raise ValueError("it is a workbook: save it as CSV")
        if suffix in _PARQUET:
            blocks, has_header, mark = _parquet_blocks(path), True, decimal or "."
        else:
            opener = OPENERS.get(suffix, open)
            with opener(path, "rt", encoding=encoding, newline="") as text:
                lines = [line.lstrip("\ufeff") for line in islice(text, SAMPLE_LINES)]
            layout = find_layout(lines, delimiter, header, decimal)
            blocks = _text_blocks(path, opener, layout, encoding)
            has_header, mark = layout.names is not None, layout.decimal
        rows = 0
        for cells in blocks:
            if cells.num_rows:
                yield Table(cells, path, has_header=has_header, decimal=mark, first_row=rows)
                rows += cells.num_rows
        if not rows:
            yield Table(cells, path, has_header=has_header, decimal=mark)


@contextmanager
def reading(path: PathLike) -> Iterator[None]:
    """Report whatever is wrong with a file's content as a ValueError that names the file."""
    try:
        yield
    except UnicodeError as error:
        raise ValueError(f"cannot read {path}: save it as UTF-8 text ({error})") from None
    except (ValueError, LookupError, EOFError, OSError, lzma.LZMAError, zlib.error) as error:
        if isinstance(error, OSError) and error.errno is not None:
            raise
        raise ValueError(f"cannot read {path}: {error}") from None


class _Loan:
    """Stands for a stream, and lives only as long as Arrow holds it."""

    def __init__(self, stream: Any) -> None:
        self._stream = stream

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


_lent: weakref.WeakSet[Any] = weakref.WeakSet()


def _lend(value: Any) -> Any:
    """Note an object that Arrow's threads will take the GIL to let go of, after a read is over."""
    _lent.add(value)
    return value


@atexit.register
def _await_loans() -> None:
    """Wait for those threads: one that asks for the GIL as Python shuts down aborts the process."""
    deadline = time.monotonic() + 1  # for a reader that is still open
    while _lent and time.monotonic() < deadline:
        time.sleep(0.001)


def _parquet_blocks(path: PathLike) -> Iterator[Any]:
    # Given a name, Arrow would also take it for an address. For a Python file, see _lend.
    with open(path, "rb"), import_arrow().OSFile(os.fspath(path)) as stream:
        file = import_arrow(".parquet").ParquetFile(stream)
        yield file.schema_arrow.empty_table()
        for batch in file.iter_batches(_BLOCK_ROWS):
            yield import_arrow().Table.from_batches([batch])


def _text_blocks(path: PathLike, opener: Any, layout: Layout, encoding: str) -> Iterator[Any]:
    arrow, text = import_arrow(), import_arrow(".csv")
    positions = [str(at) for at in range(layout.fields)]
    names = layout.names or positions[: layout.width]
    yield arrow.table([arrow.array([], arrow.string())] * layout.width, names)
    if not layout.has_rows:
        return

    def judge_ragged(row: Any) -> str:
        return "error" if row.text.strip(f"{layout.delimiter} \t") else "skip"

    with opener(path, "rb") as stream:
        batches = text.open_csv(
            _lend(_Loan(stream)),
            text.ReadOptions(
                column_names=positions,
                skip_rows=layout.skipped_lines,
                block_size=_BLOCK_BYTES,
                encoding=encoding,
                use_threads=False,
            ),
            text.ParseOptions(
                delimiter=layout.delimiter,
                newlines_in_values=True,
                invalid_row_handler=_lend(judge_ragged),
            ),
            text.ConvertOptions(column_types=dict.fromkeys(positions, arrow.string())),
        )
        for batch in batches:
            yield _tidy(batch.columns, names)


def _tidy(columns: list[Any], names: list[str]) -> Any:
    """Trim the cells, turn empty ones into nulls, and drop empty rows and spare columns."""
    arrow, compute = import_arrow(), import_arrow(".compute")
    cells, any_filled = [], arrow.scalar(False)
    for at, column in enumerate(map(compute.utf8_trim_whitespace, columns)):
        filled = compute.not_equal(column, "")
        any_filled = compute.or_(any_filled, filled)
        if at < len(names):
            cells.append(compute.if_else(filled, column, None) if filled.false_count else column)
        elif filled.true_count:
            raise ValueError(f"column {at + 1} starts empty, but has {column.filter(filled)[0]}")
    table = arrow.table(cells, names)
    return table.filter(any_filled) if any_filled.false_count else table
