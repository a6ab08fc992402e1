"""The files of vectors and ids that commands read, and the options that describe them."""

import argparse
import os
import re
import zipfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shortlist import _archive, _files
from shortlist._arrays import as_floats, require_finite
from shortlist._runtime import import_extra, progress_bar
from shortlist.io import iter_vectors, read_table
from shortlist.io._layout import is_number
from shortlist.io._vector_tables import vector_columns
from shortlist.io.tables import TableFile, reading
from shortlist.io.vectors import HDF5, is_table

ROWS, QUERIES = ("train", "base"), ("test", "queries")
METRICS = ("cosine", "l2", "ip")
_METRICS = {"angular": "cosine", "euclidean": "l2", "dot": "ip"} | {name: name for name in METRICS}
_TABLE_OPTIONS = ("delimiter", "decimal", "header", "encoding")
_UNDER_A_TITLE = ": if that is a header below a title, rename it id, or delete the title"


def add_file_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("reading files").add_argument
    add("--key", help="the array in a .npz or HDF5 file")
    add("--columns", help="a table's columns of vectors: names, or 0-127 if it has no header")
    add("--id-column", metavar="NAME", help="a table's column of ids (default: any named id)")
    add_table_arguments(add)


def add_table_arguments(add: Callable[..., object]) -> None:
    add("--delimiter", help="if it cannot be told from the file")
    add("--decimal", help="the decimal mark, if it cannot be told from the file")
    add("--header", action=argparse.BooleanOptionalAction, help="whether a table has one")
    add("--encoding", help="default: utf-8")


def table_options(arguments: argparse.Namespace) -> dict[str, Any]:
    given = {name: getattr(arguments, name) for name in _TABLE_OPTIONS}
    return {name: value for name, value in given.items() if value is not None}


@contextmanager
def in_command_terms() -> Iterator[None]:
    """Have a reader's advice name the command's options, and not Python's."""
    try:
        yield
    except ValueError as error:
        text = re.sub(r"\bheader=False", "--no-header", str(error)).replace(
            "header=True", "--header"
        )
        text = re.sub(rf"\b(columns|{'|'.join(_TABLE_OPTIONS)})=", r"--\1 ", text)
        text = re.sub(r"\b(user|item)_column=", r"--\1-column", text)
        raise ValueError(text.replace("key must", "--key must").strip()) from None


def is_saved(path: str) -> bool:
    """Say whether shortlist wrote the file. Like a file of vectors, it may end in .npz."""
    if not zipfile.is_zipfile(path):
        return False
    with reading(path), _files.interpreting(), zipfile.ZipFile(path) as archive:
        return _archive.HEADER in archive.namelist()


class VectorFile:
    """A file's vectors and ids. Of several arrays, it takes the first of `keys` that there is."""

    def __init__(
        self, path: str, arguments: argparse.Namespace, keys: Sequence[str] = ROWS
    ) -> None:
        self.path, self._table_options = path, table_options(arguments)
        self.names, self._distance = _describe(path)
        key = arguments.key or next((key for key in keys if key in self.names), None)
        if key is None and len(self.names) > 1:
            raise ValueError(f"{path} has the arrays {', '.join(self.names)}: choose with --key")
        columns = arguments.columns and _parse_columns(arguments.columns)
        self._id_column: int | None = None
        if is_table(path):
            with in_command_terms():
                columns = self._find_columns(arguments.id_column, columns)
        elif arguments.id_column is not None:
            raise ValueError(f"--id-column applies to tables, not to {path}")
        self._options = {"key": key, "columns": columns, **self._table_options}

    def _find_columns(self, id_column: str | None, columns: list[Any] | None) -> list[Any] | None:
        table = TableFile(self.path, **self._table_options)
        self._id_column = table.find("id") if id_column is None else table.position(id_column)
        if self._id_column is None or columns:
            return columns
        every = vector_columns(table) if table.has_header else range(len(table.names))
        return [at for at in every if at != self._id_column]

    def metric(self, given: str | None) -> str:
        """Return the metric that was given, or else the one that the file names, or cosine."""
        if given is None and self._distance not in _METRICS:
            raise ValueError(f"{self.path} is for {self._distance!r} distance: choose a --metric")
        return given or _METRICS[self._distance]

    @cached_property
    def ids(self) -> NDArray[Any] | None:
        """The id column's integers or strings, if there is one."""
        if self._id_column is None:
            return None
        file = TableFile(self.path, **self._table_options)
        [column] = file.keep_only([self._id_column])
        parts = [table.ids(column) for table in file.blocks()]
        if any(part.dtype == object for part in parts):
            parts = [part.astype(str) for part in parts]
        return np.concatenate(parts)

    def raw_blocks(self) -> Iterator[NDArray[Any]]:
        with in_command_terms(), progress_bar(self.path, 0, "row") as advance:
            for block in iter_vectors(self.path, **self._options):
                yield block
                advance(len(block))

    def blocks(self) -> Iterator[NDArray[np.float32]]:
        """Yield the rows in blocks, each checked to be finite. No rows are an error."""
        done = 0
        for block in self.raw_blocks():
            rows = as_floats(block, self.path, ndim=2)
            if not len(rows):
                raise ValueError(f"{self.path} has no rows")
            require_finite(rows, self.path, first_row=done)
            yield rows
            done += len(rows)

    def read(self) -> NDArray[np.float32]:
        blocks = list(self.blocks())
        return blocks[0] if len(blocks) == 1 else np.concatenate(blocks)


def _describe(path: str) -> tuple[list[str], str]:
    """Return the names of the file's arrays, and of its distance if it gives one."""
    with open(path, "rb") as stream:
        if is_saved(path):
            raise ValueError(f"{path} is an index or a model, not a file of vectors")
        with reading(path):
            if path.lower().endswith(HDF5):
                with import_extra("h5py", "io").File(stream, "r") as file:
                    return list(file), np.array(file.attrs.get("distance", "cosine"), str).item()
            if path.lower().endswith(".npz"):
                with np.lib.npyio.NpzFile(stream) as arrays:
                    return arrays.files, str(arrays.get("metric", "cosine"))
    return [], "cosine"


def _parse_columns(text: str) -> list[str]:
    """Split at commas, and spell out ranges. A table with no header has numbers for names."""
    columns: list[str] = []
    for part in text.split(","):
        ends = re.fullmatch(r"(\d{1,5})-(\d{1,5})", part.strip())
        columns += map(str, range(int(ends[1]), int(ends[2]) + 1)) if ends else [part]
    if not columns:
        raise ValueError(f"--columns {text} names no columns")
    return columns


def read_ids(path: str) -> NDArray[np.int64]:
    """Read a .npy array of integers, or a table with one column or with one named id."""
    if path.lower().endswith(".npy"):
        with reading(path), open(path, "rb") as stream:
            return integer_ids(np.lib.format.read_array(stream).ravel(), path)
    if not os.path.getsize(path):
        return np.empty(0, np.int64)
    with in_command_terms():
        table = read_table(path)
        ids = table.ids(0 if len(table.names) == 1 else "id")
        is_headed = len(ids) and not is_number(str(ids[0])) and is_number(str(ids[-1]))
        return integer_ids(ids, path, _UNDER_A_TITLE if is_headed else "")


def integer_ids(ids: NDArray[Any], path: str, advice: str = "") -> NDArray[np.int64]:
    if ids.dtype.kind not in "iu" and len(ids):
        example = next(
            (key for key in map(str, ids) if not re.fullmatch(r"0|[1-9]\d*", key)), ids[0]
        )
        raise ValueError(f"ids must be integers, but {path} has {str(example)!r}{advice}")
    return ids.astype(np.int64)
