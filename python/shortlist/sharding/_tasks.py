"""What runs on the workers. Any task may be run again, if its worker dies."""

import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from shortlist import _files
from shortlist._arrays import as_count, as_numbers, require_choice
from shortlist.index import BaseIndex, load
from shortlist.index._kinds import KINDS
from shortlist.io.vectors import in_batches, iter_vectors

KIND = "ShardedIndex"
MANIFEST = "manifest.npz"
# `require_unchanged`, with its arguments. Each long task begins with it, to spare a round trip.
Check = Callable[[], None]


class Manifest(NamedTuple):
    """What the shards have in common, and each one's file name and rows, in order of id."""

    kind: str
    settings: dict[str, Any]
    shards: list[tuple[str, int]]

    def new_index(self) -> BaseIndex:
        require_choice(self.kind, "kind", KINDS)
        return KINDS[self.kind](**self.settings)

    @property
    def rows(self) -> int:
        return sum(rows for _, rows in self.shards)


def read_manifest(folder: Path) -> Manifest:
    stored = _files.read(folder / MANIFEST, [KIND]).settings
    with _files.interpreting():
        shards = [(Path(name).name, as_count(rows, "rows")) for name, rows in stored["shards"]]
        manifest = Manifest(stored["kind"], stored["settings"], shards)
        manifest.new_index()
    return manifest


def require_unchanged(folder: Path, known: Manifest | None) -> None:
    """Check that the folder has the index that the client knows, or none if it knows none."""
    if (read_manifest(folder) if (folder / MANIFEST).exists() else None) != known:
        if known is None:
            raise FileExistsError(f"{folder} already holds an index: add to it, or delete it")
        raise RuntimeError(f"the index in {folder} has changed since it was opened: open it again")


def write_manifest(folder: Path, known: Manifest | None, manifest: Manifest) -> None:
    folder.mkdir(parents=True, exist_ok=True)  # if there were no rows
    with _files.locked(folder / "manifest.lock", create=True):
        with suppress(FileNotFoundError):
            if read_manifest(folder) == manifest:  # by an earlier run of this task
                return
        require_unchanged(folder, known)
        _files.write(folder / MANIFEST, KIND, manifest._asdict(), {})


def shape_of(path: Path, check: Check, options: dict[str, Any]) -> tuple[int, int]:
    check()
    shapes = [block.shape for block in iter_vectors(path, **options)]
    return sum(rows for rows, _ in shapes), shapes[0][1]


@dataclass(frozen=True)
class ShardWriter:
    """Writes the shards of one build. Its token is in their names, so it overwrites no others."""

    folder: Path
    manifest: Manifest
    token: str
    shard_rows: int
    read_options: dict[str, Any]
    check: Check

    def __call__(self, source: Path | NDArray[Any], first_id: int) -> list[tuple[str, int]]:
        self.check()
        if isinstance(source, Path):
            blocks, label = iter_vectors(source, **self.read_options), str(source)
        else:
            blocks, label = iter([as_numbers(source, "source")]), "the array"
        self.folder.mkdir(parents=True, exist_ok=True)
        written = []
        for rows in in_batches(blocks, self.shard_rows):
            index, name = self.manifest.new_index(), f"shard-{first_id:012}-{self.token}.npz"
            try:
                index.add(rows, np.arange(first_id, first_id + len(rows)))
            except ValueError as error:
                raise ValueError(f"{label}, counting from id {first_id}: {error}") from None
            index.save(self.folder / name)
            written.append((name, len(rows)))
            first_id += len(rows)
        return written

    def discard(self) -> None:
        for path in self.folder.glob(f"shard-*-{self.token}.npz"):
            path.unlink(missing_ok=True)


class Shard:
    """A mapped shard. When Dask moves or spills it, only the path goes, and it is mapped again."""

    def __init__(self, path: Path, rows: int) -> None:
        self._path, self._rows, self._bytes = path, rows, os.path.getsize(path)

    @cached_property
    def index(self) -> BaseIndex:
        index = load(self._path, mmap=True)
        if len(index) != self._rows:
            message = f"{self._path} has {len(index):,} rows, and its manifest says {self._rows:,}"
            raise _files.FileFormatError(message)
        return index

    def __sizeof__(self) -> int:
        """Tell the scheduler what moving the shard really costs, so that searches come to it."""
        return self._bytes

    def __reduce__(self) -> tuple[Any, ...]:
        return Shard, (self._path, self._rows)


def open_shard(path: Path, rows: int) -> Shard:
    shard = Shard(path, rows)
    _ = shard.index
    return shard


class Call:
    """A method of a shard's index with its arguments, which Dask then has no need to look into."""

    def __init__(self, method: str, *arguments: Any, **options: Any) -> None:
        self._method, self._arguments, self._options = method, arguments, options

    def __call__(self, shard: Shard) -> Any:
        return getattr(shard.index, self._method)(*self._arguments, **self._options)
