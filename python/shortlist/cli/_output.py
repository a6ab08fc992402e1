"""The one way that commands print results, and check where they will save."""

import argparse
import json
import math
import os
import re
import sys
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shortlist import _native

_BLOCK_ROWS = 100_000
_DECIMALS = 4
_NEEDS_QUOTES = re.compile(r'[,"\r\n]|^$')


def add_format_argument(parser: argparse.ArgumentParser, default: str = "table") -> None:
    parser.add_argument("--format", choices=("table", "csv", "jsonl"), default=default)


def note(text: str) -> None:
    print(text, file=sys.stderr)


def check_output(output: str, inputs: Sequence[str]) -> None:
    """Fail before the work, not after it."""
    if os.path.isdir(output) or not os.path.isdir(os.path.dirname(output) or "."):
        raise ValueError(f"cannot save to {output}: give a file in a folder that exists")
    if os.path.exists(output) and any(os.path.samefile(output, path) for path in inputs):
        raise ValueError(f"saving to {output} would overwrite the data")


def print_rows(rows: Sequence[Mapping[str, Any]], form: str, *, header: bool = True) -> None:
    """Print rows that have the same keys, and hold strings, Python numbers or None."""
    if rows:
        columns = {name: np.array([row[name] for row in rows], object) for name in rows[0]}
        print_columns(columns, form, header=header)


def print_columns(columns: Mapping[str, NDArray[Any]], form: str, *, header: bool = True) -> None:
    """Print arrays of one length side by side, in blocks so that memory does not grow with them."""
    names, spell = list(columns), _SPELLINGS[form]
    if form == "jsonl":
        keys = [f"{', ' if at else '{'}{json.dumps(name)}: " for at, name in enumerate(names)]
        between = [*keys, "}\n"]
    else:
        between = ["", *["," if form == "csv" else "  "] * (len(names) - 1), "\n"]
    for start in range(0, len(columns[names[0]]) or 1, _BLOCK_ROWS):
        block = [values[start : start + _BLOCK_ROWS] for values in columns.values()]
        cells = [_cells(values, spell) for values in block]
        titles = list(map(spell, names))
        widths = list(map(_width, titles, block, cells)) if form == "table" else [0] * len(names)
        widths[-1] = max(widths[-1], 0)  # no line ends in padding
        if header and not start and form != "jsonl":
            sys.stdout.write(_native.format_lines([[t] for t in titles], between, widths, None))
        decimals = _DECIMALS if form == "table" else None
        sys.stdout.write(_native.format_lines(cells, between, widths, decimals))


def _cells(values: NDArray[Any], spell: Callable[[Any], str]) -> NDArray[Any] | list[str]:
    """Return numbers that native code spells as `spell` would, or else the cells' text."""
    if values.dtype == np.int64 or (values.dtype == np.float32 and np.isfinite(values).all()):
        return np.ascontiguousarray(values)
    is_text = len(values) and isinstance(values[0], str)
    return list(map(cache(spell) if is_text else spell, values.tolist()))  # ids repeat


def _width(title: str, values: NDArray[Any], cells: NDArray[Any] | list[str]) -> int:
    """Return a table column's width, which is negative for text, since that goes on the left."""
    if not isinstance(cells, list):
        ends = (cells.min(), cells.max()) if len(cells) else ()
        cells = [_for_terminal(end.item()) for end in ends]
    width = max(map(len, [title, *cells]))
    return -width if len(values) and isinstance(values[0], str) else width


def _for_json(value: Any) -> str:
    return json.dumps(None if isinstance(value, float) and not math.isfinite(value) else value)


def _for_spreadsheet(value: Any) -> str:
    if not isinstance(value, str):
        return "" if value is None else str(value)
    text = f"'{value}" if value.startswith(("=", "+", "-", "@", "\t", "\r")) else value
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text


def _for_terminal(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.{_DECIMALS}f}"
    text = "" if value is None else str(value)
    return text if text.isprintable() else repr(text)


_SPELLINGS = {"table": _for_terminal, "csv": _for_spreadsheet, "jsonl": _for_json}
