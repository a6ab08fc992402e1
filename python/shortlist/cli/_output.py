"""The one way that commands print results."""

import argparse
import csv
import json
import math
import sys
from collections.abc import Mapping, Sequence
from typing import Any


def add_format_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--format", choices=("table", "csv", "jsonl"), default="table")


def print_rows(rows: Sequence[Mapping[str, Any]], form: str) -> None:
    """Print rows that have the same keys, and hold strings, Python numbers or None."""
    if not rows:
        return
    lines = [list(rows[0]), *(list(row.values()) for row in rows)]
    if form == "jsonl":
        for row in rows:
            print(json.dumps({key: _for_json(value) for key, value in row.items()}))
    elif form == "csv":
        writer = csv.writer(sys.stdout, lineterminator="\n")
        writer.writerows(map(_for_spreadsheet, line) for line in lines)
    else:
        cells = [list(map(_for_terminal, line)) for line in lines]
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        sides = ["<" if isinstance(value, str) else ">" for value in lines[1]]
        for line in cells:
            padded = map("{:{}{}}".format, line, sides, widths)
            print("  ".join(padded).rstrip())


def _for_json(value: Any) -> Any:
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _for_spreadsheet(value: Any) -> Any:
    is_formula = isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r"))
    return f"'{value}" if is_formula else value


def _for_terminal(value: Any) -> str:
    text = f"{value:.4f}" if isinstance(value, float) else "" if value is None else str(value)
    return text if text.isprintable() else repr(text)
