"""What the commands that make or change an index share."""

import argparse
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shortlist.cli._input import VectorFile, add_file_arguments, integer_ids, read_ids
from shortlist.cli._output import add_format_argument
from shortlist.index import BaseIndex, ExactIndex, Index, LSHIndex
from shortlist.io.vectors import in_batches

KINDS = ("learned", "small", "lsh", "exact")
# An index learns its buckets again as it grows, so a few large additions beat many small ones.
_VALUES_PER_ADD = 2**27


def new_index(kind: str, dim: int, metric: str, **hashing: Any) -> BaseIndex:
    if kind == "lsh":
        return LSHIndex(dim, metric, **hashing)
    if hashing:
        raise ValueError(f"--{next(iter(hashing))} applies only to --kind lsh")
    return ExactIndex(dim, metric) if kind == "exact" else Index(dim, metric, small=kind == "small")


def add_row_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "vectors", nargs="+", help=".npy, .npz, .fvecs, .fbin, HDF5, Parquet, CSV..."
    )
    ids = parser.add_mutually_exclusive_group()
    ids.add_argument("--ids", metavar="FILE", help="an integer for each row: .npy, or one a line")
    ids.add_argument("--count-ids", action="store_true", help="pass over a table's id column")
    parser.add_argument("--threads", type=int)
    add_format_argument(parser)
    add_file_arguments(parser)


class Rows:
    """The rows of a command's files, with their ids if they have any."""

    def __init__(self, arguments: argparse.Namespace) -> None:
        self.files = [VectorFile(path, arguments) for path in arguments.vectors]
        self.ids = None if arguments.count_ids else _ids_of(self.files, arguments.ids)
        self._threads = arguments.threads
        blocks = self._blocks()
        first = next(blocks)
        self.dim: int = first.shape[1]
        self._unread = chain([first], blocks)

    def _blocks(self) -> Iterator[NDArray[np.float32]]:
        dim = None
        for file in self.files:
            for block in file.blocks():
                if block.shape[1] != (dim := dim or block.shape[1]):
                    first = self.files[0].path
                    raise ValueError(
                        f"{file.path} has {block.shape[1]} values a row, {first} {dim}"
                    )
                yield block

    def add_to(self, index: BaseIndex, *, upsert: bool = False) -> dict[str, int]:
        """Add the rows, and return a summary."""
        parts, done = [], 0
        for rows in in_batches(self._unread, _VALUES_PER_ADD // self.dim):
            ids: Any = None if self.ids is None else self.ids[done : done + len(rows)]
            done += len(rows)
            if ids is None or len(ids) == len(rows):
                add = index.upsert if upsert else index.add
                parts.append(add(rows, ids, threads=self._threads))
        if self.ids is not None and len(self.ids) != done:
            raise ValueError(f"there are {done:,} vectors but {len(self.ids):,} ids")
        added = np.concatenate(parts)
        span = {"lowest_id": int(added.min()), "highest_id": int(added.max())}
        return {"added": done, **span, "rows": len(index), "dim": self.dim}


def _ids_of(files: Sequence[VectorFile], path: str | None) -> NDArray[np.int64] | None:
    if path is not None:
        return read_ids(path)
    advice = ": use --count-ids to number the rows instead"
    parts = [integer_ids(file.ids, file.path, advice) for file in files if file.ids is not None]
    if 0 < len(parts) < len(files):
        raise ValueError(f"only some of the files have a column of ids{advice}")
    return np.concatenate(parts) if parts else None
