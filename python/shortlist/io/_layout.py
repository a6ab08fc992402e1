"""Where the table is in a delimited text file, judged from its first lines."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import cache, partial
from itertools import count
from typing import Any, NamedTuple

_LINES, _LONG_ROWS, _LONG_LINE = 200, 8, 160
# A comma also turns up inside numbers, and a space inside anything, so they are tried last.
_DELIMITERS = "\t;|, "
_NUMBER = re.compile(r"[-+]?(\d[\d.,]*|[.,]\d+)(e[-+]?\d+)?|[-+]?(nan|inf)|\[.*\]", re.I | re.S)
_DECIMAL_COMMA = re.compile(r"[-+]?\d*,\d+([eE][-+]?\d+)?")
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")
_TOTAL = re.compile(r"((grand|sub)[ -]?)?(totals?|sum|summe|gesamt) ?:?", re.I)
ID_NAME = re.compile(
    r"(?i:|id|index|label|key|unnamed: 0|__index_level_0__|.*[\W_]id)|.*[a-z]I[dD]"
)


class Layout(NamedTuple):
    delimiter: str
    decimal: str
    skipped_lines: int  # titles and the header
    names: list[str] | None
    fields: int  # on each line, with the empty ones that a spreadsheet leaves at its end
    width: int  # without them
    has_rows: bool
    rows: list[list[str]]  # the first below the header, each up to its last filled cell


class _Row(NamedTuple):
    first_line: int
    end_line: int
    fields: int
    cells: list[str]  # up to the last that is filled


def is_number(text: str) -> bool:
    return _NUMBER.fullmatch(text) is not None


def refuse_total(last_row: Iterable[Any]) -> None:
    """Refuse a table that ends as a spreadsheet's sums do: in a label, and then numbers."""
    cells = filter(None, (str(cell).strip() for cell in last_row if cell is not None))
    if _TOTAL.fullmatch(label := next(cells, "")) and any(map(is_number, cells)):
        raise ValueError(
            f"its last row, {label!r}, seems to sum up the others: delete it, or if it is data, "
            "move it up"
        )


def first_lines(text: Iterable[str]) -> list[str]:
    """Take a sample, of fewer lines if the rows are long. An empty string marks the file's end."""
    lines, long_rows, characters, is_in_quotes = [], 0, 0, False
    for line in text:
        lines.append(line.lstrip("\ufeff"))
        characters += len(line)
        was_in_quotes, is_in_quotes = is_in_quotes, is_in_quotes != line.count('"') % 2
        long_rows += len(line) > _LONG_LINE and not (was_in_quotes or is_in_quotes)
        is_enough = long_rows >= _LONG_ROWS and characters > _LINES * _LONG_LINE
        if len(lines) == _LINES or (is_enough and not is_in_quotes):
            return lines
    return [*lines, ""]


def find_layout(
    lines: Sequence[str], delimiter: str | None, header: bool | None, decimal: str | None
) -> Layout:
    """Work out whichever of the options are None."""
    rows_by = cache(partial(_filled_rows, lines))
    delimiter = delimiter or _find_delimiter("".join(lines), rows_by)
    rows = rows_by(delimiter)
    if not rows:
        raise ValueError("it is empty")
    rows = rows[_title_rows(rows) :]
    top = rows[0]
    if header is None:
        header = _is_header(top.cells, [row.cells for row in rows[1:]])
    body = rows[1:] if header else rows
    if decimal is None:
        cells = (cell for row in body if "," in "".join(row.cells) for cell in row.cells)
        commas = filter(_DECIMAL_COMMA.fullmatch, cells)
        decimal = "," if any(not _THOUSANDS.fullmatch(cell) for cell in commas) else "."
    fields = _usual([row.fields for row in body or rows])
    width = min(fields, max(len(row.cells) for row in rows))
    sample = [row.cells for row in body]
    if not header:
        return Layout(delimiter, decimal, top.first_line, None, fields, width, True, sample)
    if len(top.cells) > fields or top.fields < width:
        raise ValueError(f"its header has {len(top.cells)} fields, but its rows have {fields}")
    names = top.cells + [""] * (width - len(top.cells))
    has_rows = bool(body) or lines[-1] != ""
    return Layout(delimiter, decimal, top.end_line, names, fields, width, has_rows, sample)


def _find_delimiter(text: str, rows_by: Callable[[str], list[_Row]]) -> str:
    """Take the first that splits most rows, unless a later one fits the lines better.

    A mark within cells, as in ``1,Up,Comedy|Drama``, may split most rows too. But it splits them
    unevenly, or leaves the header whole, to be passed over as a title.
    """
    best, best_misfit = ",", None  # a table of one column is read with the comma
    for tried in filter(text.__contains__, _DELIMITERS):
        if tried == " " and best_misfit is not None:
            break
        rows = rows_by(tried)
        if _usual([len(row.cells) for row in rows]) < 2:
            continue
        rows = rows[_title_rows(rows) :]
        fields = _usual([row.fields for row in rows])
        start, uneven = rows[0].first_line, sum(row.fields != fields for row in rows)
        if best_misfit is None or (
            start <= best_misfit[0] and uneven <= best_misfit[1] and (start, uneven) != best_misfit
        ):
            best, best_misfit = tried, (start, uneven)
            cells = (cell for row in rows for cell in row.cells)
            if best_misfit == (0, 0) or (
                tried in "\t;" and any(map(_DECIMAL_COMMA.fullmatch, cells))
            ):
                break  # nothing fits better; or the commas, however even, are decimal marks
    return best


def _filled_rows(lines: Sequence[str], delimiter: str) -> list[_Row]:
    reader = csv.reader(lines, delimiter=delimiter)
    rows, line = [], 0
    try:
        for fields in reader:
            cells = list(map(str.strip, fields))
            while cells and not cells[-1]:
                cells.pop()
            if cells:
                rows.append(_Row(line, reader.line_num, len(fields), cells))
            line = reader.line_num
    except csv.Error:  # with the wrong delimiter, a line can be too long for one field
        pass
    return rows


def _usual(counts: list[int]) -> int:
    """Return the commonest count. The later rows decide a tie, since titles come first."""
    return Counter(reversed(counts)).most_common(1)[0][0] if counts else 0


def _title_rows(rows: list[_Row]) -> int:
    """Count the leading rows of text that are too short to be the header or data."""
    usual = _usual([len(row.cells) for row in rows])
    if usual == 1:  # a header is as short as a title, so only its name can mark it
        texts = [at for at, row in enumerate(rows) if not all(map(is_number, row.cells))]
        *titles, header = texts or [0]
        is_above_numbers = len(titles) == header < len(rows) - 1
        return header if is_above_numbers and ID_NAME.fullmatch(rows[header].cells[0]) else 0
    full = next(at for at, row in enumerate(rows) if len(row.cells) >= usual)
    header_follows = not any(map(is_number, rows[full].cells))
    for at, row in enumerate(rows[:full]):
        mostly_filled = 2 * len(row.cells) > usual and row.fields >= usual
        if not header_follows and (mostly_filled or is_number(row.cells[0])):
            return at  # its last cells are empty
    return full


def _is_header(top: list[str], below: list[list[str]]) -> bool:
    """Tell a header by its holding no number, or only the numbers of its columns."""
    numbers = list(filter(_NUMBER.fullmatch, top))
    if not numbers:
        if 2 * sum(any(map(is_number, row[len(top) :])) for row in below) > len(below):
            raise ValueError("its first row has an empty cell above numbers: pass header=")
        return True
    counting = map(str, count(int(numbers[0] == "1")))
    numbered = len(numbers) > 1 and all(map(str.__eq__, numbers, counting))
    for at, cell in enumerate(top if len(numbers) < len(top) else []):
        column = [] if is_number(cell) else [row[at] for row in below if at < len(row) and row[at]]
        if column and all(map(is_number, column)):
            if numbered:
                return True
            if cell.upper() not in ("", "NA", "N/A", "NULL"):
                raise ValueError(f"its first row has {cell!r} above numbers: pass header=")
    if numbered and top == numbers and top[0] == "0":  # the default names of a data frame's columns
        if all(cell.isdigit() for row in below for cell in row):
            raise ValueError("its first row, 0, 1, ..., may be a header or data: pass header=")
        return True
    return False
