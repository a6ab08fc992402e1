"""Index files of vectors, and save the index.

The rows' ids count up from 0, unless a table has a column named id, or --id-column or --ids gives
them. Open the result with `shortlist search`, or with shortlist.load.
"""

import argparse
import os

from shortlist.cli._indexing import KINDS, Rows, add_row_arguments, new_index
from shortlist.cli._input import METRICS, is_saved
from shortlist.cli._output import check_output, print_rows

_HASHING = ("bits", "tables", "seed")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("-o", "--output", required=True, metavar="INDEX", help="where to save the index")
    add("--metric", choices=METRICS, help="default: what the file names, or else cosine")
    add("--kind", choices=KINDS, default="learned", help="default: learned; small keeps only bytes")
    for name in _HASHING:
        add(f"--{name}", type=int, help="of --kind lsh")
    add_row_arguments(parser)


def run(arguments: argparse.Namespace) -> None:
    output = arguments.output
    check_output(output, arguments.vectors)
    if os.path.exists(output) and os.path.getsize(output) and not is_saved(output):
        raise ValueError(f"{output} exists, and is not an index: choose another name, or delete it")
    rows = Rows(arguments)
    metric = rows.files[0].metric(arguments.metric)
    hashing = {name: value for name in _HASHING if (value := getattr(arguments, name)) is not None}
    index = new_index(arguments.kind, rows.dim, metric, **hashing)
    summary = rows.add_to(index)
    index.save(output)
    print_rows([{**summary, "metric": metric}], arguments.format)
