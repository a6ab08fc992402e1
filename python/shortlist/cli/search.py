"""Find the nearest rows of a saved index to each query.

Prints a line for each neighbour: the query's id or its row number from 0, the rank from 1, the
row's id, and the distance.
"""

import argparse
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shortlist._arrays import as_count
from shortlist.cli._input import QUERIES, VectorFile, add_file_arguments, read_ids
from shortlist.cli._output import add_format_argument, print_columns
from shortlist.index import BaseIndex, IdSet, load
from shortlist.io.vectors import in_batches

_RESULTS_PER_BLOCK = 100_000


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("index", help="what `shortlist build` saved")
    add("queries", nargs="?", help="a file of vectors; of several arrays, test or queries")
    add("--like", type=int, nargs="+", metavar="ID", help="search with these rows of the index")
    add = parser.add_mutually_exclusive_group().add_argument
    add("-k", type=int, help="neighbours for each query (default: 10)")
    add("--radius", type=float, help="find every row within this distance")
    add = parser.add_mutually_exclusive_group().add_argument
    add("--recall", type=float, help="default: 0.95; 1 is exact")
    add("--probes", type=int, help="a fixed number of buckets to scan")
    add = parser.add_argument
    add("--allow", metavar="FILE", help="return only these ids: .npy, or one a line")
    add("--exclude", metavar="FILE", help="never return these ids")
    add("--threads", type=int)
    add_format_argument(parser)
    add_file_arguments(parser)


def run(arguments: argparse.Namespace) -> None:
    if (arguments.queries is None) == (arguments.like is None):
        raise ValueError("give either a file of queries or --like")
    index = load(arguments.index, mmap=True)
    k = min(10 if arguments.k is None else as_count(arguments.k, "-k"), len(index) or 1)
    options = {name: getattr(arguments, name) for name in ("recall", "probes", "threads")}
    for name in ("allow", "exclude"):
        if (path := getattr(arguments, name)) is not None:
            options[name] = IdSet(read_ids(path))

    for at, (names, queries) in enumerate(_queries(arguments, index, _RESULTS_PER_BLOCK // k or 1)):
        if arguments.radius is None:
            ids, distances = index.search(queries, k, **options)
            found = ids >= 0
            ids, distances, counts = ids[found], distances[found], found.sum(axis=1)
        else:
            ids, distances, offsets = index.search_radius(queries, arguments.radius, **options)
            counts = np.diff(offsets)
        ranks = np.arange(len(ids)) - np.repeat(np.cumsum(counts) - counts, counts) + 1
        columns = {"query": np.repeat(names, counts), "rank": ranks, "id": ids}
        print_columns(columns | {"distance": distances}, arguments.format, header=at == 0)


def _queries(
    arguments: argparse.Namespace, index: BaseIndex, block_rows: int
) -> Iterator[tuple[NDArray[Any], NDArray[np.float32]]]:
    """Yield blocks of queries, each after what to call them."""
    if arguments.like:
        ids = [as_count(key, "--like", least=0, most=2**63 - 1) for key in arguments.like]
        yield np.array(ids), index.get(ids)
        return
    file, done = VectorFile(arguments.queries, arguments, QUERIES), 0
    for block in in_batches(file.blocks(), block_rows):
        numbers = np.arange(done, done := done + len(block))
        yield numbers if file.ids is None else file.ids[numbers], block
