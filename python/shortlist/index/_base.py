"""The interface that every index shares."""

import io
import math
from collections.abc import Iterator
from numbers import Real
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from shortlist import _files, _native
from shortlist._arrays import as_count, as_floats
from shortlist._runtime import progress_bar
from shortlist.index._filters import Filter, IdLists, Ids, as_filter, as_ids
from shortlist.index._learning import Learner
from shortlist.index._results import (
    DuplicatePairs,
    IndexStats,
    NeighborGraph,
    RadiusResult,
    SearchResult,
)

if TYPE_CHECKING:
    from typing_extensions import Self

MOST_DIMENSIONS = 65_536
MOST_NEIGHBORS = _native.MOST_NEIGHBORS
_MOST_PROBES = 2**31

_VALUES_PER_BLOCK = 2**21


class BaseIndex:
    """Rows under integer ids, and the searches among them. See `Index` for the default kind.

    Any mix of calls may come from any number of threads. A call that fails, or is interrupted,
    changes nothing. ``threads=None`` uses the CPUs that the process may use, if the job is large
    enough; results never depend on it.
    """

    __slots__ = ("__weakref__", "_dim", "_engine", "_metric")
    _KIND: ClassVar[str]
    _engine: _native.Engine

    def __init__(self, dim: int, metric: str) -> None:
        self._dim = as_count(dim, "dim", most=MOST_DIMENSIONS)
        if metric not in ("l2", "cosine", "ip"):
            raise ValueError(f"metric must be 'l2', 'cosine' or 'ip', not {metric!r}")
        self._metric = metric

    def _start(
        self,
        *,
        small: bool = False,
        exact: bool = False,
        normals: NDArray[np.float32] | None = None,
        bits: int = 0,
    ) -> None:
        metric = getattr(_native.Distance, self._metric)
        self._engine = _native.Engine(self._dim, metric, small, exact, normals, bits)

    @property
    def dim(self) -> int:
        """The length of each row."""
        return self._dim

    @property
    def metric(self) -> str:
        """``"l2"`` (Euclidean), ``"cosine"`` (1 - cosine) or ``"ip"`` (negated inner product)."""
        return self._metric

    def __len__(self) -> int:
        return self._engine.size()

    def __contains__(self, key: Any) -> bool:
        return hasattr(key, "__index__") and 0 <= key < 2**63 and self._engine.contains(key)

    def ids(self) -> NDArray[np.int64]:
        """Return the ids of all rows, in the order that the rows came."""
        return self._engine.ids()

    def get(self, ids: Ids) -> NDArray[np.float32]:
        """Return the rows with these ids as they were added, or raise `KeyError`."""
        return self._engine.get(as_ids(ids, "ids", (0, 1, 2)))

    def add(
        self, vectors: ArrayLike, ids: Ids | None = None, *, threads: int | None = None
    ) -> NDArray[np.int64]:
        """Add one row or many, and return their ids. They are searchable on return.

        Parameters
        ----------
        vectors : array of shape (n, dim) or (dim,)
        ids : non-negative integers, optional
            None of them may be in the index. By default they count up from the largest id that
            the index has ever held.
        threads : int, optional
        """
        return self._insert(vectors, None if ids is None else as_ids(ids, "ids"), False, threads)

    def upsert(
        self, vectors: ArrayLike, ids: Ids, *, threads: int | None = None
    ) -> NDArray[np.int64]:
        """Add rows, replacing those whose ids are in the index already."""
        return self._insert(vectors, as_ids(ids, "ids"), True, threads)

    def _insert(
        self, vectors: ArrayLike, ids: NDArray[np.int64] | None, replace: bool, threads: int | None
    ) -> NDArray[np.int64]:
        rows = self._as_rows(vectors, "vectors").reshape(-1, self._dim)
        return self._engine.add(rows, ids, replace, Learner, as_threads(threads))

    def remove(self, ids: Ids, *, threads: int | None = None) -> None:
        """Remove the rows with these ids, or raise `KeyError` and remove none."""
        self._engine.remove(as_ids(ids, "ids"), Learner, as_threads(threads))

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
        """Find each query's `k` nearest rows. Distances are exact, and ties go to the lower id.

        Parameters
        ----------
        queries : array of shape (n, dim) or (dim,)
        k : int
        recall : float, default 0.95
            The share of the true neighbours to find, on average over queries. 1 searches exactly.
        probes : int, optional
            A fixed number of buckets to scan, in place of `recall`.
        allow, exclude : optional
            Ids: one flat collection or `IdSet` for every query, or for each query an entry of a
            list, a row of a 2-D array, or the non-zero columns of a row of a sparse matrix.
            Ids that are not in the index are passed over.
        threads : int, optional

        Returns
        -------
        SearchResult
            ``ids`` and ``distances`` of shape (n, k) or (k,).
        """
        # The engine takes the usual arguments as they are, and returns None for any others.
        if allow is None and (exclude is None or type(exclude) is IdLists):
            found = self._engine.search(
                queries, k, recall, probes, None, exclude, threads, SearchResult
            )
            if found is not None:
                return found
        rows = self._as_rows(queries, "queries")
        allow, exclude = _as_filters(allow, exclude, rows.size // self._dim)
        found = self._engine.search(rows, k, recall, probes, allow, exclude, threads, SearchResult)
        if found is not None:
            return found
        k, dial = as_count(k, "k", most=MOST_NEIGHBORS), _as_dial(recall, probes)
        return self._engine.search(
            rows, k, *dial, allow, exclude, as_threads(threads), SearchResult
        )

    def search_radius(
        self,
        queries: ArrayLike,
        radius: float,
        *,
        recall: float | None = None,
        probes: int | None = None,
        allow: Filter = None,
        exclude: Filter = None,
        threads: int | None = None,
    ) -> RadiusResult:
        """Find all rows at a distance of at most `radius`. The options are those of `search`."""
        rows = self._as_rows(queries, "queries").reshape(-1, self._dim)
        return RadiusResult(
            *self._engine.search_radius(
                rows,
                self._as_radius(radius),
                *_as_dial(recall, probes),
                False,
                *_as_filters(allow, exclude, len(rows)),
                as_threads(threads),
            )
        )

    def knn_graph(
        self, k: int = 10, *, recall: float | None = None, threads: int | None = None
    ) -> NeighborGraph:
        """Find each row's `k` nearest other rows."""
        k = as_count(k, "k", most=MOST_NEIGHBORS)
        parts = []
        for ids, rows in self._blocks("linking rows"):
            found = self.search(rows, k, recall=recall, exclude=ids[:, None], threads=threads)
            parts.append((ids, *found))
        return NeighborGraph(*map(np.concatenate, zip(*parts, strict=True)))

    def near_duplicates(
        self, radius: float, *, recall: float | None = None, threads: int | None = None
    ) -> DuplicatePairs:
        """Find the pairs of rows at a distance of at most `radius`."""
        pairs, distances = [], []
        for ids, rows in self._blocks("comparing rows"):
            found = self.search_radius(rows, radius, recall=recall, threads=threads)
            sources = np.repeat(ids, np.diff(found.offsets))
            others = sources != found.ids
            pairs.append(np.sort(np.column_stack([sources, found.ids])[others], axis=1))
            distances.append(found.distances[others])
        distinct, first = np.unique(np.concatenate(pairs), axis=0, return_index=True)
        return DuplicatePairs(distinct, np.concatenate(distances)[first])

    def _blocks(self, task: str) -> Iterator[tuple[NDArray[np.int64], NDArray[np.float32]]]:
        """Yield the ids and rows in one block or more, less any that are removed meanwhile."""
        all_ids = self.ids()
        with progress_bar(task, len(all_ids), "row") as advance:
            for ids in np.array_split(all_ids, len(all_ids) * self._dim // _VALUES_PER_BLOCK + 1):
                rows, present = self._engine.get_present(ids)
                yield ids[present], rows[present]
                advance(len(ids))

    def tune(self, sample_queries: ArrayLike, *, threads: int | None = None) -> None:
        """Measure the effort for each recall on these queries, and not on the index's own rows.

        Give 500 or more, drawn as real queries are. Up to 2,000 are kept, to measure again as the
        index changes, and are saved with it.
        """
        rows = self._as_rows(sample_queries, "sample_queries").reshape(-1, self._dim)
        self._engine.tune(rows, as_threads(threads))

    def stats(self) -> IndexStats:
        """Return the index's size, memory and bucket balance."""
        found = self._engine.statistics()
        sizes = found["bucket_sizes"].astype(np.float64)
        spread = np.sort(sizes)[[0, len(sizes) // 2, -1]] if sizes.any() else np.zeros(3)
        return IndexStats(
            found["rows"],
            found["removed"],
            found["bytes"],
            len(sizes),
            found["tables"],
            found["sketch_bits"],
            int(spread[0]),
            int(spread[1]),
            int(spread[2]),
            float(np.sum(sizes**2) * len(sizes) / sizes.sum() ** 2) if sizes.any() else 0.0,
            found["sample_queries"],
        )

    def __repr__(self) -> str:
        stats = self.stats()
        settings = ", ".join(f"{name}={value!r}" for name, value in self._settings().items())
        text = f"{self._KIND}({settings}): {stats.rows:,} rows, {stats.memory_bytes / 1e6:,.1f} MB"
        if stats.buckets:
            text += f", {stats.buckets:,} buckets, imbalance {stats.imbalance:.2f}"
        return f"<{text}>"

    def save(self, file: _files.File) -> None:
        """Write the index to a binary file object, or atomically to a path. See `load`."""
        _files.write(file, self._KIND, *self._state())

    def __reduce__(self) -> tuple[Any, ...]:
        return self._from_bytes, (_files.to_bytes(self.save),)

    @classmethod
    def _from_bytes(cls, content: bytes) -> "Self":
        return cls._from_state(*_files.read(io.BytesIO(content), [cls._KIND])[1:])

    def _settings(self) -> dict[str, Any]:
        """Return the constructor's arguments."""
        return {"dim": self._dim, "metric": self._metric}

    def _state(self) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
        """Return a snapshot, which later changes do not touch."""
        return self._settings(), self._engine.save()

    @classmethod
    def _from_state(cls, settings: dict[str, Any], arrays: _files.Arrays) -> "Self":
        """Return an index that reads `arrays` in place, and never writes to them."""
        with _files.interpreting():
            index = cls._empty(settings, arrays)
            index._engine.load(dict(arrays))
        return index

    @classmethod
    def _empty(cls, settings: dict[str, Any], arrays: _files.Arrays) -> "Self":
        return cls(**settings)

    def _as_rows(self, values: ArrayLike, name: str) -> NDArray[np.float32]:
        rows = as_floats(values, name, ndim=(1, 2))
        if rows.shape == (0,):
            return rows.reshape(0, self._dim)
        if rows.shape[-1] != self._dim:
            raise ValueError(
                f"{name} has {rows.shape[-1]} values a row, but the index has dim={self._dim}"
            )
        return rows

    def _as_radius(self, radius: float) -> float:
        if not isinstance(radius, Real) or math.isnan(radius):
            raise ValueError(f"radius must be a number, not {radius!r}")
        if radius < 0 and self._metric != "ip":
            raise ValueError(f"radius must not be negative under {self._metric}: {radius}")
        return float(radius)


def _as_dial(recall: float | None, probes: int | None) -> tuple[float | None, int | None]:
    if probes is not None:
        if recall is not None:
            raise ValueError("give recall or probes, not both")
        return None, min(as_count(probes, "probes"), _MOST_PROBES)
    if recall is None:
        return None, None
    if isinstance(recall, bool) or not isinstance(recall, Real) or not 0 < recall <= 1:
        raise ValueError(f"recall must be above 0 and at most 1, not {recall!r}")
    return float(recall), None


def _as_filters(allow: Filter, exclude: Filter, queries: int) -> tuple[Any, Any]:
    return as_filter(allow, "allow", queries), as_filter(exclude, "exclude", queries)


def as_threads(threads: int | None) -> int | None:
    return None if threads is None else min(as_count(threads, "threads"), 2**31)
