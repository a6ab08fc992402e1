"""The one way that commands print results, and check where they will save."""

import argparse
import csv
import json
import math
import os
import sys
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

_BLOCK_ROWS = 100_000


def add_format_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--format", choices=("table", "csv", "jsonl"), default="table")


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
    if not rows:
        return
    lines = [list(rows[0]), *(list(row.values()) for row in rows)]
    if form == "jsonl":
        for row in rows:
            print(json.dumps({key: _for_json(value) for key, value in row.items()}))
    elif form == "csv":
        writer = csv.writer(sys.stdout, lineterminator="\n")
        writer.writerows(map(for_spreadsheet, line) for line in lines[not header :])
    else:
        cells = [list(map(_for_terminal, line)) for line in lines]
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        sides = ["<" if isinstance(value, str) else ">" for value in lines[1]]
        for line in cells[not header :]:
            padded = map("{:{}{}}".format, line, sides, widths)
            print("  ".join(padded).rstrip())


def print_columns(columns: Mapping[str, NDArray[Any]], form: str, *, header: bool = True) -> None:
    """Print arrays of one length side by side, in blocks so that memory does not grow with them."""
    count = len(next(iter(columns.values())))
    if header and not count and form != "jsonl":
        print(("," if form == "csv" else "  ").join(columns))
    for start in range(0, count, _BLOCK_ROWS):
        cells = [_as_list(values[start : start + _BLOCK_ROWS]) for values in columns.values()]
        rows = [dict(zip(columns, row, strict=True)) for row in zip(*cells, strict=True)]
        print_rows(rows, form, header=header and not start)


def _as_list(values: NDArray[Any]) -> list[Any]:
    """Give a float32 its own shortest digits: 0.1, not 0.10000000149011612."""
    return list(map(float, map(str, values))) if values.dtype == np.float32 else values.tolist()


def _for_json(value: Any) -> Any:
    return None if isinstance(value, float) and not math.isfinite(value) else value


def for_spreadsheet(value: Any) -> Any:
    is_formula = isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r"))
    return f"'{value}" if is_formula else value


def _for_terminal(value: Any) -> str:
    text = f"{value:.4f}" if isinstance(value, float) else "" if value is None else str(value)
    return text if text.isprintable() else repr(text)
