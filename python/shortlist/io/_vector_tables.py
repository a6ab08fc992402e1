"""Vectors in a table: which columns hold them, and their rows."""

import re
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, islice, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shortlist.io._layout import Layout, is_number
from shortlist.io._table import Column, Table
from shortlist.io.tables import FAULTS, TableFile, open_file

_VALUES_PER_BLOCK = 1 << 20
_WIDE = 32  # columns from which NumPy reads text faster than Arrow
_NUMBERED = re.compile(r"(\D*)(\d+)")
_LIST = re.compile(r"\[\s*[-+.\d]")
_ID_NAME = re.compile(
    r"(?i:|id|index|label|key|unnamed: 0|__index_level_0__|.*[\W_]id)|.*[a-z]I[dD]"
)


def matrices(
    file: TableFile, columns: Column | Iterable[Column] | None, block_rows: int
) -> Iterator[NDArray[Any]]:
    """Yield the rows in one block or more, which may be longer than `block_rows`."""
    given = [columns] if isinstance(columns, str | int) else columns
    chosen = vector_columns(file) if given is None else list(map(file.position, given))
    if not chosen:
        raise ValueError(f"{file.path} has no columns of numbers, only {file.names[:20]}")
    of_lists = len(chosen) == 1 and _content(file, chosen[0]) == "lists"
    done, dim = 0, None
    if file.layout and not of_lists and _is_plain(file.layout, chosen):
        try:
            for block in _plain_blocks(file, file.layout, chosen, block_rows):
                yield block
                done += len(block)
            return
        except FAULTS:
            pass  # the general reader goes on from here, or names what is wrong
    chosen = file.keep_only(chosen)
    for table in file.blocks():
        matrix = np.array(table.vectors(chosen[0])) if of_lists else _side_by_side(table, chosen)
        if dim not in (None, matrix.shape[1]):
            raise ValueError(f"{file.path} has vectors of {dim} and of {matrix.shape[1]} numbers")
        if not done or done < len(matrix):
            yield matrix[done:]
        done, dim = max(0, done - len(matrix)), matrix.shape[1]


def _side_by_side(table: Table, chosen: list[int]) -> NDArray[np.float64]:
    return np.stack([table.numbers(column) for column in chosen], axis=1)


def _is_plain(layout: Layout, chosen: list[int]) -> bool:
    is_span = len(chosen) >= _WIDE and chosen == list(range(chosen[0], chosen[-1] + 1))
    return is_span and bool(layout.rows) and layout.decimal == "." and layout.fields == layout.width


def _plain_blocks(
    file: TableFile, layout: Layout, chosen: list[int], block_rows: int
) -> Iterator[NDArray[np.float64]]:
    """Read neighbouring columns with NumPy: Arrow's cost for each column dwarfs that of a row."""
    before, after = chosen[0], layout.fields - chosen[-1] - 1
    record = np.dtype(
        [("", "U1", (before,)), ("values", "f8", (len(chosen),)), ("", "U1", (after,))]
    )
    rows = None if block_rows == sys.maxsize else _VALUES_PER_BLOCK // layout.fields + 1
    form: dict[str, Any] = {"delimiter": layout.delimiter, "quotechar": '"', "comments": None}
    with open_file(file.path, "rt", encoding=file.encoding, newline="") as text:
        lines = filter(str.strip, islice(text, layout.skipped_lines, None))
        for first in lines:
            rest = chain([first.lstrip("\ufeff")], lines)
            records = np.loadtxt(rest, record, max_rows=rows, ndmin=1, **form)
            yield np.require(records["values"], None, ["C_CONTIGUOUS", "ALIGNED"])


def _content(file: TableFile, at: int) -> str:
    """Say whether a column holds "lists", "numbers" or "text". One number makes it numbers."""
    if not file.layout:
        kind = str(file.schema.field(at).type)
        if "list<" in kind:
            return "lists"
        if kind.startswith(("float", "double", "halffloat", "int", "uint")):
            return "numbers"
    lists = texts = 0
    for cell in file.first_cells(at):
        if cell[:1] == "[" and _LIST.match(cell):
            lists += 1
        elif is_number(cell):
            return "numbers"
        else:
            texts += 1
    return "text" if texts and not lists else "lists" if lists and not texts else "numbers"


def vector_columns(file: TableFile) -> list[int]:
    contents = [_content(file, at) for at in range(len(file.names))]
    if lists := [at for at, content in enumerate(contents) if content == "lists"]:
        if len(lists) > 1:
            names = [file.names[at] for at in lists]
            raise ValueError(f"{file.path} has several columns of lists, {names}: pass columns=")
        return lists
    numeric = [at for at, content in enumerate(contents) if content == "numbers"]
    if not file.has_header:
        for at in numeric[:1] + numeric[-1:]:
            cells = list(file.first_cells(at))
            if len(cells) >= 3 and len(cells) * len(numeric) >= 32 and _counts_up(cells):
                raise ValueError(
                    f"column {at} of {file.path} counts up, as ids would: pass columns="
                )
        return numeric
    matches = enumerate(map(_NUMBERED.fullmatch, file.names))
    numbered = sorted((int(match[2]), at, match[1].lower()) for at, match in matches if match)
    stem, count = (Counter(stem for *_, stem in numbered).most_common(1) or [("", 0)])[0]
    if count > 1 and 2 * count >= len(numeric):
        return [at for _, at, own in numbered if own == stem]
    return [at for at in numeric if not _ID_NAME.fullmatch(file.names[at])]


def _counts_up(cells: list[str]) -> bool:
    try:
        values = (float(cell.replace(",", ".")) for cell in cells)
        return all(second - first == 1 for first, second in pairwise(values))
    except ValueError:
        return False
