"""Add files of vectors to a saved index.

Unless ids are given, they count up from the largest that the index has held. The file is replaced
only once every row is in.
"""

import argparse

from shortlist import _files
from shortlist.cli._indexing import Rows, add_row_arguments
from shortlist.cli._output import print_rows
from shortlist.index import load


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("index", help="what `shortlist build` saved")
    parser.add_argument("--upsert", action="store_true", help="replace rows whose ids are there")
    add_row_arguments(parser)


def run(arguments: argparse.Namespace) -> None:
    with _files.locked(arguments.index):
        index, rows = load(arguments.index, mmap=True), Rows(arguments)
        if arguments.upsert and rows.ids is None:
            raise ValueError("--upsert needs ids: give --ids or --id-column")
        summary = rows.add_to(index, upsert=arguments.upsert)
        index.save(arguments.index)
    print_rows([summary], arguments.format)
