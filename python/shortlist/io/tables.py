"""The one reader of CSV, TSV and Parquet tables, on PyArrow."""

import atexit
import bz2
import csv
import gzip
import lzma
import os
import time
import weakref
import zipfile
import zlib
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from functools import cache, partial, reduce
from itertools import islice
from typing import Any

import numpy as np

from shortlist.io._arrow import import_arrow, spans_of, text_scalar
from shortlist.io._layout import Layout, find_layout, first_lines, refuse_total
from shortlist.io._table import Header, Table
from shortlist.io._table import PathLike as PathLike

FAULTS = (
    ValueError,
    LookupError,
    EOFError,
    OSError,
    lzma.LZMAError,
    zlib.error,
    zipfile.BadZipFile,
)
_OPENERS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_PARQUET = (".parquet", ".pq")
_WORKBOOKS = (".xlsx", ".xls", ".ods")
_BLOCK_BYTES, _BYTES_A_COLUMN = 8 << 20, 10_000
_BLOCK_ROWS, _BLOCK_CELLS = 16_384, 1 << 20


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
    >>> from pathlib import Path
    >>> _ = Path("ratings.csv").write_text("Ratings\\n\\nUser ID;Stars\\n007;4,5\\n12;3\\n")
    >>> table = sl.io.read_table("ratings.csv")
    >>> table.ids("user_id").tolist(), table.numbers("stars").tolist()
    (['007', '12'], [4.5, 3.0])
    """
    file = TableFile(path, delimiter=delimiter, header=header, decimal=decimal, encoding=encoding)
    first, *rest = file.blocks(at_once=True)
    if not rest:
        return first
    cells = import_arrow().concat_tables(block.arrow for block in (first, *rest))
    return Table(cells, path, has_header=file.has_header, decimal=file.decimal)


def iter_table(
    path: PathLike,
    *,
    delimiter: str | None = None,
    header: bool | None = None,
    decimal: str | None = None,
    encoding: str = "utf-8",
) -> Iterator[Table]:
    """Like `read_table`, in blocks of some megabytes. A table with no rows gives one block."""
    file = TableFile(path, delimiter=delimiter, header=header, decimal=decimal, encoding=encoding)
    yield from file.blocks()


class TableFile(Header):
    """A table of which only the start has been read."""

    def __init__(
        self,
        path: PathLike,
        *,
        delimiter: str | None = None,
        header: bool | None = None,
        decimal: str | None = None,
        encoding: str = "utf-8",
    ) -> None:
        if delimiter is not None and len(delimiter) != 1:
            raise ValueError(f"delimiter must be one character, not {delimiter!r}")
        if decimal not in (None, ".", ","):
            raise ValueError(f"decimal must be '.' or ',', not {decimal!r}")
        self.encoding, self.decimal = encoding, decimal or "."
        self.layout: Layout | None = None
        self._kept: list[str] | None = None
        with reading(path):
            if suffix_of(path) in _WORKBOOKS:
                raise ValueError("it is a workbook: save it as CSV")
            if suffix_of(path) in _PARQUET:
                self._parquet = _open_parquet(path)
                self.schema = self._parquet.schema_arrow
                super().__init__(path, self.schema.names, True)
                return
            with open_file(path, "rt", encoding=encoding, newline="") as text:
                self.layout = layout = find_layout(first_lines(text), delimiter, header, decimal)
        names = layout.names or list(map(str, range(layout.width)))
        super().__init__(path, names, layout.names is not None)
        self.decimal = layout.decimal

    def keep_only(self, positions: list[int]) -> list[int]:
        """Spare `blocks` the other columns, if the format can. Return where these will then be."""
        if self.layout or len(set(self.names)) < len(self.names) or "." in "".join(self.names):
            return positions  # Parquet chooses by name, and takes a dot for a path
        places = {at: place for place, at in enumerate(sorted(set(positions)))}
        if len(places) < len(self.names):
            self._kept = [self.names[at] for at in places]
        return [places[at] for at in positions]

    def first_cells(self, at: int) -> Iterator[str]:
        """Yield the start of a column as text, less its empty cells."""
        if self.layout:
            return (row[at] for row in self.layout.rows if at < len(row) and row[at])
        with reading(self.path):
            first = list(islice(self._parquet.iter_batches(100, columns=[self.names[at]]), 1))
        return (str(cell) for batch in first for cell in batch[0].drop_null().to_pylist())

    def blocks(self, *, at_once: bool = False, numbers: Collection[int] = ()) -> Iterator[Table]:
        """Yield the rows. Reading all of them `at_once` takes every core, and more memory.

        Of text, the columns of `numbers` are parsed straight away, with no help for a bad cell.
        """
        if self.layout:
            unread = self._text_blocks(self.layout, at_once, numbers)
        else:
            unread = self._parquet_blocks(at_once)
        form: dict[str, Any] = {"has_header": self.has_header, "decimal": self.decimal}
        rows, cells, last = 0, None, None
        with reading(self.path):
            for cells in unread:
                if cells.num_rows:
                    yield Table(cells, self.path, first_row=rows, **form)
                    rows, last = rows + cells.num_rows, cells
            if self.layout and last and rows > 1:
                refuse_total(last.column(at)[-1].as_py() for at in range(last.num_columns))
        if not rows:
            arrow = import_arrow()
            blank = [arrow.array([], arrow.string())] * len(self.names)
            yield Table(
                arrow.table(blank, self.names) if cells is None else cells, self.path, **form
            )

    def _parquet_blocks(self, at_once: bool) -> Iterator[Any]:
        if at_once or not self._parquet.metadata.num_rows:
            yield self._parquet.read(self._kept)
            return
        is_flat = not any("list" in str(kind) for kind in self.schema.types)
        rows = max(_BLOCK_ROWS, _BLOCK_CELLS // (len(self.names) or 1) if is_flat else 0)
        for batch in self._parquet.iter_batches(rows, columns=self._kept):
            yield import_arrow().Table.from_batches([batch])

    def _text_blocks(
        self, layout: Layout, at_once: bool, numbers: Collection[int]
    ) -> Iterator[Any]:
        if not layout.has_rows:
            return
        arrow, text = import_arrow(), import_arrow(".csv")
        kinds = dict.fromkeys(map(str, range(layout.fields)), arrow.string())
        kinds |= dict.fromkeys(map(str, numbers), arrow.float64())
        read = text.ReadOptions(
            column_names=list(kinds), skip_rows=layout.skipped_lines, encoding=self.encoding
        )
        parse = text.ParseOptions(delimiter=layout.delimiter, newlines_in_values=True)
        convert = text.ConvertOptions(
            column_types=kinds, null_values=[], decimal_point=layout.decimal
        )

        check_quotes = cache(partial(_check_quotes, self.path, self.encoding, layout))
        texts = sorted(set(range(layout.fields)) - set(numbers))

        def tidy(cells: Any) -> Iterator[Any]:
            if any(_has_line_break(part) for at in texts for part in cells.column(at).chunks):
                check_quotes()
            if numbers:  # then no row is empty
                yield cells.rename_columns(self.names)
            else:
                yield from (_tidy(batch.columns, self.names) for batch in cells.to_batches())

        if at_once and self.encoding == "utf-8" and suffix_of(self.path) not in _OPENERS:
            # Each column of each block has a cost.
            read.block_size = max(read.block_size, _BYTES_A_COLUMN * layout.fields)
            read.use_threads = os.path.getsize(self.path) > read.block_size
            whole = None
            with suppress(arrow.ArrowInvalid), arrow.OSFile(os.fsencode(self.path)) as stream:
                whole = text.read_csv(stream, read, parse, convert)
            if whole is not None:  # or else the slower reader copes, or names the row
                yield from tidy(whole)
                return

        def judge_ragged(row: Any) -> str:
            return "error" if row.text.strip(f"{layout.delimiter} \t") else "skip"

        read.block_size, read.use_threads = _BLOCK_BYTES, False
        parse.invalid_row_handler = _lend(judge_ragged)
        with open_file(self.path, "rb") as stream:
            for batch in text.open_csv(_lend(_Loan(stream)), read, parse, convert):
                yield from tidy(arrow.Table.from_batches([batch]))


def suffix_of(path: PathLike) -> str:
    return os.path.splitext(path)[1].lower()


def plain_name(path: PathLike) -> str:
    """Return the path without any ending that marks it as compressed."""
    return os.path.splitext(path)[0] if suffix_of(path) in _OPENERS else os.fspath(path)


def open_file(path: PathLike, mode: str, **options: Any) -> Any:
    """Open a file that its name may mark as compressed."""
    return _OPENERS.get(suffix_of(path), open)(path, mode, **options)


@contextmanager
def reading(path: PathLike) -> Iterator[None]:
    """Report whatever is wrong with a file's content as a ValueError that names the file."""
    try:
        yield
    except UnicodeError as error:
        raise ValueError(f"cannot read {path}: save it as UTF-8 text ({error})") from None
    except FAULTS as error:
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


def _open_parquet(path: PathLike) -> Any:
    # Given a name, Arrow would also take it for an address. For a Python file, see _lend.
    with open(path, "rb"):
        return import_arrow(".parquet").ParquetFile(import_arrow().OSFile(os.fsencode(path)))


def _has_line_break(texts: Any) -> bool:
    characters = spans_of(texts)[1].tobytes() if len(texts) else b""
    return b"\n" in characters or b"\r" in characters


def _check_quotes(path: PathLike, encoding: str, layout: Layout) -> None:
    """Refuse a stray quote, which Arrow lets swallow the rows after it."""
    limit = csv.field_size_limit(2**31 - 1)
    try:
        with open_file(path, "rt", encoding=encoding, newline="") as text:
            lines = islice(text, layout.skipped_lines, None)
            rows = csv.reader(lines, delimiter=layout.delimiter, strict=True)
            while True:
                start = rows.line_num + 1
                try:
                    next(rows)
                except StopIteration:
                    return
                except csv.Error:
                    if rows.line_num > start:
                        raise ValueError(
                            f'line {layout.skipped_lines + start:,} opens a quote (") and does not '
                            "close it: put the cell in quotes, and double those inside it"
                        ) from None
    finally:
        csv.field_size_limit(limit)


def _tidy(columns: list[Any], names: list[str]) -> Any:
    """Trim the cells, turn empty ones into nulls, and drop empty rows and spare columns."""
    arrow = import_arrow()
    if all(map(_is_tidy, columns)) and len(columns) == len(names):
        return arrow.table(columns, names)
    compute, empty = import_arrow(".compute"), text_scalar(b"", arrow.string())
    cells, filled_cells, null = [], [], arrow.nulls(1, arrow.string())[0]
    for at, column in enumerate(map(compute.utf8_trim_whitespace, columns)):
        filled_cells.append(filled := compute.not_equal(column, empty))
        if at < len(names):
            cells.append(compute.if_else(filled, column, null) if filled.false_count else column)
        elif filled.true_count:
            raise ValueError(f"column {at + 1} starts empty, but has {column.filter(filled)[0]}")
    table = arrow.table(cells, names)
    if all(filled.false_count for filled in filled_cells):
        return table.filter(reduce(compute.or_, filled_cells))
    return table


def _is_tidy(column: Any) -> bool:
    """Tell quickly that no cell is empty or has a space at an end, or else say that one may."""
    if not len(column):
        return True
    offsets, characters = spans_of(column)
    if (offsets[1:] == offsets[:-1]).any():
        return False
    if characters.min() > ord(" "):
        return True
    ends = np.minimum(characters.take(offsets[:-1]), characters.take(offsets[1:] - 1))
    return bool(ends.min() > ord(" "))
