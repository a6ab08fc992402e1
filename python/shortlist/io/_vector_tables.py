"""Vectors in a table: which columns hold them, and their rows."""

import os
import re
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shortlist.io._layout import ID_NAME, Layout, is_number, refuse_total
from shortlist.io._table import Column, Table
from shortlist.io.tables import FAULTS, TableFile, open_file

_VALUES_PER_BLOCK = 1 << 20
# Arrow parses text faster than NumPy does, but takes long to start, and to set up each column.
_FEW_BYTES, _FEW_BYTES_A_COLUMN, _WIDE = 50_000, 30_000, 500
_BYTES_AT_ONCE = 1 << 26
_NUMBERED = re.compile(r"(\D*)(\d+)")
_LIST = re.compile(r"\[\s*[-+.\d]")


def matrices(
    file: TableFile, columns: Column | Iterable[Column] | None, block_rows: int
) -> Iterator[NDArray[Any]]:
    """Yield the rows in one block or more, which may be longer than `block_rows`."""
    given = [columns] if isinstance(columns, str | int) else columns
    chosen = vector_columns(file) if given is None else list(map(file.position, given))
    if not chosen:
        raise ValueError(f"{file.path} has no columns of numbers, only {file.names[:20]}")
    of_lists = len(chosen) == 1 and _content(file, chosen[0]) == "lists"
    size = os.path.getsize(file.path)
    at_once = size < _BYTES_AT_ONCE * (16 if block_rows == sys.maxsize else 1)
    done, dim, layout = 0, None, file.layout
    if layout and layout.rows and layout.fields == layout.width and not of_lists:
        if _suits_numpy(layout, chosen, size, at_once):
            blocks = _plain_blocks(file, layout, chosen, block_rows)
        else:
            tables = file.blocks(at_once=at_once, numbers=chosen)
            blocks = (_side_by_side(table, chosen) for table in tables)
        with suppress(*FAULTS):  # the general reader goes on from there, or names what is wrong
            for block in blocks:
                yield block
                done += len(block)
            return
    chosen = file.keep_only(chosen)
    for table in file.blocks(at_once=at_once and block_rows == sys.maxsize):
        matrix = table.vectors(chosen[0]) if of_lists else _side_by_side(table, chosen)
        if dim not in (None, matrix.shape[1]):
            raise ValueError(f"{file.path} has vectors of {dim} and of {matrix.shape[1]} numbers")
        if not done or done < len(matrix):
            yield matrix[done:]
        done, dim = max(0, done - len(matrix)), matrix.shape[1]


def _side_by_side(table: Table, chosen: list[int]) -> NDArray[np.float64]:
    cells = table.arrow if chosen == list(range(len(table.names))) else table.arrow.select(chosen)
    if len(table) and len(set(cells.schema.types)) == 1:
        with suppress(TypeError):  # they are text, or one is empty
            parts = [batch.to_tensor().to_numpy() for batch in cells.to_batches()]
            if len(parts) == 1:
                return parts[0].astype(np.float64, copy=False)
            return np.concatenate(parts, dtype=np.float64)
    return np.stack([table.numbers(column) for column in chosen], axis=1)


def _suits_numpy(layout: Layout, chosen: list[int], size: int, at_once: bool) -> bool:
    is_small = size < _FEW_BYTES + _FEW_BYTES_A_COLUMN * layout.fields
    is_span = chosen == list(range(chosen[0], chosen[-1] + 1))
    return is_span and layout.decimal == "." and (is_small or (len(chosen) > _WIDE and not at_once))


def _plain_blocks(
    file: TableFile, layout: Layout, chosen: list[int], block_rows: int
) -> Iterator[NDArray[np.float64]]:
    """Read neighbouring columns with NumPy."""
    before, after = chosen[0], layout.fields - chosen[-1] - 1
    record = np.dtype(
        [("labels", "U16", (before,)), ("values", "f8", (len(chosen),)), ("", "U1", (after,))]
    )
    rows = None if block_rows == sys.maxsize else _VALUES_PER_BLOCK // layout.fields + 1
    form: dict[str, Any] = {"delimiter": layout.delimiter, "quotechar": '"', "comments": None}
    with open_file(file.path, "rt", encoding=file.encoding, newline="") as text:
        lines = filter(str.strip, islice(text, layout.skipped_lines, None))
        records = np.empty(0, record)
        for first in lines:
            rest = chain([first.lstrip("\ufeff")], lines)
            records = np.loadtxt(rest, record, max_rows=rows, ndmin=1, **form)
            yield np.require(records["values"], None, ["C_CONTIGUOUS", "ALIGNED"])
    if len(records) and len(layout.rows) > 1:
        refuse_total([*records["labels"][-1], records["values"][-1, 0]])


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
    return [at for at in numeric if not ID_NAME.fullmatch(file.names[at])]


def _counts_up(cells: list[str]) -> bool:
    try:
        values = (float(cell.replace(",", ".")) for cell in cells)
        return all(second - first == 1 for first, second in pairwise(values))
    except ValueError:
        return False
