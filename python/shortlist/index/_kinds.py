"""The three indexes, and `load`."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from shortlist import _files
from shortlist._arrays import as_count
from shortlist.index._base import BaseIndex, as_threads
from shortlist.index._results import SearchResult

if TYPE_CHECKING:
    from typing_extensions import Self

MOST_TABLES = 1024
MOST_BITS = 64
_DEFAULT_TABLES = 8


class Index(BaseIndex):
    """The fast default: buckets learned from the rows, and learned again as the rows change.

    Parameters
    ----------
    dim : int
    metric : {"cosine", "l2", "ip"}
    small : bool
        Keep one byte for each value, and not the float32 rows. `get` and the distances then come
        from the quantised rows.

    Examples
    --------
    >>> import numpy as np
    >>> import shortlist as sl
    >>> vectors = np.random.default_rng(0).standard_normal((5000, 32))
    >>> index = sl.Index(32, metric="cosine")
    >>> _ = index.add(vectors)
    >>> index.search(vectors[7], k=1)
    SearchResult(ids=array([7]), distances=array([0.], dtype=float32))
    """

    __slots__ = ("_small",)
    _KIND = "Index"

    def __init__(self, dim: int, metric: str = "cosine", *, small: bool = False) -> None:
        super().__init__(dim, metric)
        if small not in (False, True):
            raise TypeError(f"small must be True or False, not {small!r}")
        self._small = bool(small)
        self._start(small=self._small)

    @property
    def small(self) -> bool:
        """Whether only the quantised rows are kept."""
        return self._small

    def _settings(self) -> dict[str, Any]:
        return {**super()._settings(), "small": self._small}


class ExactIndex(BaseIndex):
    """Every search is exact, whatever `recall` or `probes` it is given.

    Parameters
    ----------
    dim : int
    metric : {"cosine", "l2", "ip"}
    """

    __slots__ = ()
    _KIND = "ExactIndex"

    def __init__(self, dim: int, metric: str = "cosine") -> None:
        super().__init__(dim, metric)
        self._start(exact=True)


class LSHIndex(BaseIndex):
    """Locality-sensitive hashing: tables of random hyperplanes, probed by the query's margins.

    Normals are independent Gaussians, and each bias puts its plane through the rows' mean. Rows
    with the same code always share a bucket, and so do rare codes that agree on their first bits.

    Parameters
    ----------
    dim : int
    metric : {"cosine", "l2", "ip"}
    bits : int, optional
        The most bits in a code, up to 64. By default, as many as it takes to keep buckets small.
    tables : int, optional
        Up to 1,024. The default is 8.
    seed : int
        Of the normals.
    """

    __slots__ = ("_bits", "_normals", "_seed")
    _KIND = "LSHIndex"

    def __init__(
        self,
        dim: int,
        metric: str = "cosine",
        *,
        bits: int | None = None,
        tables: int | None = None,
        seed: int = 0,
    ) -> None:
        super().__init__(dim, metric)
        self._bits = None if bits is None else as_count(bits, "bits", most=MOST_BITS)
        tables = _DEFAULT_TABLES if tables is None else as_count(tables, "tables", most=MOST_TABLES)
        self._seed = as_count(seed, "seed", least=0)
        shape = (tables, self._bits or MOST_BITS, self._dim)
        self._use(np.random.default_rng(self._seed).standard_normal(shape, np.float32))

    def _use(self, normals: NDArray[np.float32]) -> None:
        self._normals = normals
        bits = normals.shape[1]
        self._start(normals=np.pad(normals, [(0, 0), (0, MOST_BITS - bits), (0, 0)]), bits=bits)

    @property
    def bits(self) -> int:
        """The bits in a code: as given, or as many as the fullest bucket has needed."""
        return self._bits or self._engine.statistics()["hash_bits"]

    @property
    def tables(self) -> int:
        """The number of hash tables."""
        return len(self._normals)

    @property
    def seed(self) -> int:
        """The seed that the normals were drawn from."""
        return self._seed

    def near(
        self, queries: ArrayLike, radius: float, *, threads: int | None = None
    ) -> SearchResult:
        """Find some row within `radius` of each query, by the classic LSH query.

        It looks in the query's own bucket of each table in turn, and stops at the first that has
        such a row. `lsh_parameters` sizes the tables for a chance of failure.

        Returns
        -------
        SearchResult
            One id and distance for each query: -1 and ``inf`` where it found none.
        """
        rows = self._as_rows(queries, "queries")
        found, distances, offsets = self._engine.search_radius(
            rows.reshape(-1, self._dim),
            self._as_radius(radius),
            None,
            None,
            True,
            None,
            None,
            as_threads(threads),
        )
        result = SearchResult(
            np.full(rows.shape[:-1], -1), np.full(rows.shape[:-1], np.inf, np.float32)
        )
        succeeded = np.diff(offsets).reshape(rows.shape[:-1]) > 0
        result.ids[succeeded], result.distances[succeeded] = found, distances
        return result

    def _settings(self) -> dict[str, Any]:
        own = {"bits": self._bits, "tables": self.tables, "seed": self._seed}
        return {**super()._settings(), **own}

    def _state(self) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
        settings, arrays = super()._state()
        return settings, {**arrays, "normals": self._normals}

    @classmethod
    def _empty(cls, settings: dict[str, Any], arrays: _files.Arrays) -> "Self":
        normals = arrays["normals"]
        if normals.shape != (settings["tables"], settings["bits"] or MOST_BITS, settings["dim"]):
            raise ValueError(f"the normals have shape {normals.shape}")
        index = cls(**{**settings, "tables": 1})
        index._use(np.array(normals, np.float32))  # another NumPy may draw others from the seed
        return index


KINDS: dict[str, type[BaseIndex]] = {kind._KIND: kind for kind in (Index, LSHIndex, ExactIndex)}


def load(file: _files.File, *, mmap: bool = False) -> BaseIndex:
    """Open an index that `save` wrote, of whichever kind it is. Loading never runs code.

    Parameters
    ----------
    file : path or binary file object
    mmap : bool
        Map the file instead of reading it, so that processes share its pages. Changing the index
        copies what it must, and never touches the file.

    Raises
    ------
    FileFormatError
        If the file is damaged, or is not an index.
    """
    kind, settings, arrays = _files.read(file, KINDS, mmap=mmap)
    return KINDS[kind]._from_state(settings, arrays)
