"""What runs on the client."""

import os
from collections.abc import Callable, Iterator, Mapping, Set
from functools import partial
from itertools import accumulate
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple
from uuid import uuid4

import numpy as np
from numpy.typing import ArrayLike, NDArray

from shortlist._arrays import as_count, require_ndim
from shortlist._queries import Queries
from shortlist._runtime import import_extra, progress_bar
from shortlist._topk import topk
from shortlist.index import SearchResult
from shortlist.index._filters import Filter, Ids, as_ids
from shortlist.io.tables import PathLike
from shortlist.sharding import _tasks
from shortlist.sharding._tasks import Call, Check, Manifest, ShardWriter

if TYPE_CHECKING:
    from typing_extensions import Self

_VALUES_PER_SHARD = 2**28  # a gibibyte of float32


class _Parts(NamedTuple):
    """The files or delayed chunks that one task each will index, and the rows in each."""

    sources: list[Any]
    counts: list[int]
    dim: int
    shard_rows: int
    options: dict[str, Any]
    check: Check


def _distributed() -> Any:
    return import_extra("distributed", "dask")


def _divide(
    client: Any,
    source: Any,
    shard_rows: int | None,
    read_options: Mapping[str, Any] | None,
    check: Check,
) -> _Parts:
    options = dict(read_options or {})
    most = shard_rows if shard_rows is None else as_count(shard_rows, "shard_rows")
    if isinstance(source, import_extra("dask.array", "dask").Array):
        if options:
            raise ValueError("read_options applies to files, not to an array")
        require_ndim(source, "source", 2)
        if np.isnan(source.shape).any():
            raise ValueError("the array's length is unknown: call its compute_chunk_sizes()")
        array = source.rechunk({0: most, 1: -1} if most else {1: -1})
        sources, counts, dim = list(array.to_delayed()[:, 0]), list(array.chunks[0]), array.shape[1]
    else:
        paths = [source] if isinstance(source, str | os.PathLike) else source
        paths = sorted(paths) if isinstance(paths, Set) else list(paths)
        if not paths or not all(isinstance(path, str | os.PathLike) for path in paths):
            raise TypeError("source must be a Dask array, or the paths of one or more files")
        sources = [Path(path).absolute() for path in paths]
        # Each file's ids follow from the lengths of those before it.
        shape_of = partial(_tasks.shape_of, check=check, options=options)
        shapes = client.gather(client.map(shape_of, sources, pure=False))
        counts, dim = [rows for rows, _ in shapes], shapes[0][1]
        for path, (_, own) in zip(sources, shapes, strict=True):
            if own != dim:
                raise ValueError(f"{path} has rows of {own} values, and {sources[0]} of {dim}")
    return _Parts(sources, counts, dim, most or _VALUES_PER_SHARD // max(dim, 1), options, check)


class ShardedIndex:
    """Shards in a folder, searched by the workers of a Dask cluster. `build` makes one.

    A row's id is its number in the order that the rows were given.

    Parameters
    ----------
    client : dask.distributed.Client
    folder : str or path-like
        The same path on every worker. The client need not see it.
    """

    def __init__(self, client: Any, folder: PathLike) -> None:
        self._start(client, folder)
        manifest = self._on_a_worker(_tasks.read_manifest, self._folder)
        self._open(manifest, self._begin_opening(manifest.shards))

    def _start(self, client: Any, folder: PathLike) -> None:
        if not isinstance(client, _distributed().Client):
            raise TypeError(f"client must be a dask.distributed.Client, not {client!r}")
        self._client, self._folder = client, Path(folder).absolute()
        self._shards: list[Any] = []

    def _begin_opening(self, shards: list[tuple[str, int]]) -> list[Any]:
        paths, rows = [self._folder / name for name, _ in shards], [rows for _, rows in shards]
        return self._client.map(_tasks.open_shard, paths, rows, pure=False)

    def _open(self, manifest: Manifest, new: list[Any]) -> None:
        self._wait(new, "opening shards")
        self._manifest, self._shards = manifest, self._shards + new
        self._empty = manifest.new_index()

    @classmethod
    def build(
        cls,
        client: Any,
        source: Any,
        folder: PathLike,
        metric: str = "cosine",
        *,
        kind: str = "Index",
        shard_rows: int | None = None,
        read_options: Mapping[str, Any] | None = None,
        **settings: Any,
    ) -> "Self":
        """Have the workers index the rows of `source`, and open the result.

        Parameters
        ----------
        client : dask.distributed.Client
        source : Dask array of shape (n, dim), or one path or several
            The files are any that `shortlist.io.read_vectors` takes, and the workers must see them.
        folder : str or path-like
            It is made if need be, and must not hold an index.
        metric : {"cosine", "l2", "ip"}
        kind : {"Index", "LSHIndex", "ExactIndex"}
        shard_rows : int, optional
            The most rows in a shard: by default, those that take 1 GiB as float32. No shard spans
            two files, or by default two chunks; given this, an array is rechunked to it.
        read_options : mapping, optional
            For `read_vectors`, such as ``{"key": "train"}``.
        **settings
            For each shard's constructor, such as ``small=True``.
        """
        self = cls.__new__(cls)
        self._start(client, folder)
        # An index's own account of its settings is checked, complete, and fit for JSON.
        checked = (
            Manifest(kind, {"dim": 1, "metric": metric, **settings}, []).new_index()._settings()
        )
        check = partial(_tasks.require_unchanged, self._folder, None)
        parts = _divide(client, source, shard_rows, read_options, check)
        self._extend(None, Manifest(kind, checked | {"dim": parts.dim}, []), parts)
        return self

    def add(
        self,
        source: Any,
        *,
        shard_rows: int | None = None,
        read_options: Mapping[str, Any] | None = None,
    ) -> range:
        """Add rows as new shards, as `build` does, and return their ids. A failure adds none.

        Parameters
        ----------
        source, shard_rows, read_options
            As for `build`.
        """
        before = self._manifest
        check = partial(_tasks.require_unchanged, self._folder, before)
        self._extend(before, before, _divide(self._client, source, shard_rows, read_options, check))
        return range(before.rows, len(self))

    def _extend(self, known: Manifest | None, manifest: Manifest, parts: _Parts) -> None:
        if parts.dim != (dim := manifest.new_index().dim):
            raise ValueError(
                f"the rows have {parts.dim} values, but the index's dimension is {dim}"
            )
        writer = ShardWriter(
            self._folder, manifest, uuid4().hex[:12], parts.shard_rows, parts.options, parts.check
        )
        write = import_extra("dask", "dask").delayed(
            writer, name="build-" + writer.token, traverse=False
        )
        first_ids = accumulate(parts.counts, initial=manifest.rows)
        futures = self._client.compute(list(map(write, parts.sources, first_ids)))
        try:
            self._wait(futures, "building shards")
            shards = [shard for written in self._client.gather(futures) for shard in written]
        except BaseException:
            self._client.cancel(futures)
            self._on_a_worker(writer.discard)
            raise
        manifest = manifest._replace(shards=manifest.shards + shards)
        opening = self._begin_opening(shards)
        self._on_a_worker(_tasks.write_manifest, self._folder, known, manifest)
        self._open(manifest, opening)

    def _on_a_worker(self, task: Callable[..., Any], *arguments: Any) -> Any:
        return self._client.submit(partial(task, *arguments), pure=False).result()

    def _wait(self, futures: list[Any], task: str) -> None:
        """Wait for all, without fetching what they hold, or raise the first failure."""
        with progress_bar(task, len(futures), "task") as advance:
            for future in _distributed().as_completed(futures, loop=self._client.loop):
                if future.status in ("error", "cancelled"):
                    future.result()
                advance(1)

    @property
    def dim(self) -> int:
        """The length of each row."""
        return self._empty.dim

    @property
    def metric(self) -> str:
        """As for `Index`."""
        return self._empty.metric

    @property
    def paths(self) -> list[Path]:
        """The shards' files, in the order of their ids. `shortlist.load` opens each."""
        return [self._folder / name for name, _ in self._manifest.shards]

    def __len__(self) -> int:
        return self._manifest.rows

    def __repr__(self) -> str:
        return (
            f"<ShardedIndex({str(self._folder)!r}): {len(self):,} rows, {len(self.paths)} shards>"
        )

    def search(
        self,
        queries: ArrayLike,
        k: int = 10,
        *,
        recall: float | None = None,
        probes: int | None = None,
        allow: Filter = None,
        exclude: Filter = None,
        threads: int | None = None,
    ) -> SearchResult:
        """Search every shard as `Index.search` does, and merge. `probes` counts in each shard.

        It returns only when every shard has answered.

        Parameters
        ----------
        queries, k, recall, probes, allow, exclude, threads
            As for `Index.search`.

        Returns
        -------
        SearchResult
        """
        rows = self._empty._as_rows(queries, "queries")
        allow, exclude = (list(f) if isinstance(f, Iterator) else f for f in (allow, exclude))
        options: dict[str, Any] = {"allow": allow, "exclude": exclude, "threads": threads}
        options |= {"recall": recall, "probes": probes}
        padding = self._empty.search(rows, k, **options)  # so mistakes are caught here
        if not self._shards:
            return padding
        call = Call("search", rows, k, **options)
        found = self._client.gather(self._client.map(call, self._shards, key="search", pure=False))
        ids, distances = (np.concatenate(part, axis=-1) for part in zip(*found, strict=True))
        # The shards are in the order of their ids, so topk's ties go to the lower id.
        best = topk(np.where(ids < 0, np.nan, distances), k, largest=False)
        return SearchResult(*(np.take_along_axis(part, best, -1) for part in (ids, distances)))

    def get(self, ids: Ids) -> NDArray[np.float32]:
        """Return the rows with these ids, or raise `KeyError`."""
        wanted = as_ids(ids, "ids", (0, 1, 2))
        flat = wanted.ravel()
        if len(unknown := flat[(flat < 0) | (flat >= len(self))]):
            raise KeyError(f"id {unknown[0]} is not in the index")
        ends = np.cumsum([rows for _, rows in self._manifest.shards])
        homes = Queries.of(flat.shape, np.searchsorted(ends, flat, side="right"))
        parts = np.split(homes.grouped(flat), homes.offsets[1:-1])
        futures = [
            self._client.submit(Call("get", part), self._shards[home], pure=False)
            for home, part in zip(homes.ids.tolist(), parts, strict=False)
        ]
        rows = np.empty((len(flat), self.dim), np.float32)
        if futures:
            rows[homes.grouped(np.arange(len(flat)))] = np.concatenate(self._client.gather(futures))
        return rows.reshape(*wanted.shape, self.dim)
