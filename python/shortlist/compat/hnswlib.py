"""hnswlib's interface. A label is the row's id in the index underneath."""

import threading
from collections.abc import Callable
from itertools import compress, count, filterfalse, islice
from typing import Any, ClassVar, NoReturn

import numpy as np
from numpy.typing import ArrayLike, NDArray

from shortlist import _files, _native, index
from shortlist._arrays import as_count, require_choice, require_finite
from shortlist._runtime import available_cpus
from shortlist.compat import _common
from shortlist.compat._dials import for_ef
from shortlist.index._filters import Ids

__all__ = ["BFIndex", "Index"]

_LABEL = np.dtype(np.uint64)
_MOST_MOVING = 1024
_SAVED = ("M", "ef_construction", "ef", "max_elements", "added", "replaces")
_Found = tuple[NDArray[np.int64], NDArray[np.float32]]


class Index:
    """Stands in for ``hnswlib.Index``, on `shortlist.Index`.

    Parameters
    ----------
    space : {"l2", "ip", "cosine"}
        Distances are squared Euclidean, 1 - inner product, and 1 - cosine.
    dim : int

    Examples
    --------
    >>> from shortlist.compat import hnswlib
    >>> index = hnswlib.Index("l2", 2)
    >>> index.init_index(max_elements=10)
    >>> index.add_items([[0, 0], [3, 4]], ids=[7, 8])
    >>> index.knn_query([0, 0], k=2)
    (array([[7, 8]], dtype=uint64), array([[ 0., 25.]], dtype=float32))
    """

    __slots__ = (
        "_M",
        "__weakref__",
        "_added",
        "_changing",
        "_deleted",
        "_ef",
        "_ef_construction",
        "_elements",
        "_index",
        "_max_elements",
        "_moving",
        "_replaces",
        "_space",
        "_threads",
    )
    _KIND: ClassVar[str] = "hnswlib.Index"
    _ENGINE: ClassVar[type[index.BaseIndex]] = index.Index

    def __init__(self, space: str, dim: int) -> None:
        if space not in ("l2", "ip", "cosine"):
            raise RuntimeError(f"space must be 'l2', 'ip' or 'cosine', not {space!r}")
        self._space = space
        self._index = self._ENGINE(dim, space)
        # Rows marked as deleted leave the index, and wait in `_deleted` in case they are unmarked.
        # They move together, either way, just before a call that would notice.
        self._moving: dict[int, bool] = {}  # whether each is to end up deleted
        self._deleted: dict[int, NDArray[np.float32]] = {}
        self._M = self._ef_construction = self._max_elements = self._added = self._elements = 0
        self._ef, self._replaces = 10, False
        self._threads: int | None = None
        self._changing = threading.Lock()

    def init_index(
        self,
        max_elements: int,
        M: int = 16,
        ef_construction: int = 200,
        random_seed: int = 100,
        allow_replace_deleted: bool = False,
    ) -> None:
        """Set the capacity. A larger `M` raises the recall that each `ef` stands for."""
        if self._M:
            raise RuntimeError("The index is already initiated.")
        self._max_elements, self._ef_construction, self._M = (
            as_count(max_elements, "max_elements", least=0),
            as_count(ef_construction, "ef_construction"),
            as_count(M, "M"),
        )
        self._replaces = bool(allow_replace_deleted)

    def add_items(
        self,
        data: ArrayLike,
        ids: Ids | None = None,
        num_threads: int = -1,
        replace_deleted: bool = False,
    ) -> None:
        """Add rows, replacing any with the same labels. If it fails, it adds none."""
        if not self._M:
            raise RuntimeError("call init_index or load_index before add_items")
        if replace_deleted and not self._replaces:
            raise RuntimeError("replace_deleted needs allow_replace_deleted=True in init_index")
        rows = self._index._as_rows(data, "data").reshape(-1, self.dim)
        given = len(rows)
        with self._changing:
            self._settle()
            numbered = np.arange(self._added, self._added + given) if ids is None else ids
            labels = _common.as_labels(numbered, "ids").ravel()
            if len(labels) != given:
                raise ValueError(f"data has {given} rows, but there are {len(labels)} ids")
            last = dict(zip(labels.tolist(), range(given), strict=True))
            if len(last) < given:
                require_finite(rows, "data")  # while rows have the caller's numbers
                rows, labels = rows[list(last.values())], np.array(list(last))
            revived = last.keys() & self._deleted.keys()
            present = sum(map(self._index.__contains__, last)) if len(self._index) else 0
            new = len(last) - len(revived) - present
            reused = min(new, len(self._deleted) - len(revived)) if replace_deleted else 0
            elements = self._elements + new - reused
            if elements > self._max_elements:
                raise RuntimeError(
                    "The number of elements exceeds the specified limit "
                    f"of {self._max_elements}: call resize_index"
                )
            threads = num_threads if num_threads > 0 else self._threads
            spare = filterfalse(revived.__contains__, reversed(self._deleted))
            dropped, added = [*revived, *islice(spare, reused)], self._added + given

            def note() -> None:
                self._added, self._elements = added, elements
                for label in dropped:
                    self._deleted.pop(label, None)

            _common.in_step(
                self._index, lambda: self._index.upsert(rows, labels, threads=threads), note
            )

    def knn_query(
        self,
        data: ArrayLike,
        k: int = 1,
        num_threads: int = -1,
        filter: Callable[[int], bool] | None = None,
    ) -> tuple[NDArray[np.uint64], NDArray[np.float32]]:
        """Return the labels and distances of each query's `k` nearest rows that pass `filter`."""
        queries = data if type(data) is np.ndarray else self._index._as_rows(data, "data")
        if queries.ndim == 1:
            queries = queries[None]
        if k == 0:
            return np.empty((len(queries), 0), _LABEL), np.empty((len(queries), 0), np.float32)
        self._catch_up()
        # The count of rows ever added is at hand, and errs towards recall.
        recall, probes = for_ef(self._ef, self._M, self._added, k, self._index)
        threads = num_threads if num_threads > 0 else self._threads
        if filter is None:
            ids, distances = self._index.search(
                queries, k, recall=recall, probes=probes, threads=threads
            )
        else:
            ids, distances = self._filtered(
                queries, k, filter, recall=recall, probes=probes, threads=threads
            )
        if ids.size and ids.item(-1) < 0:
            raise RuntimeError(
                "Cannot return the results in a contiguous 2D array: "
                f"k is {k}, but only {np.count_nonzero(ids[-1] >= 0)} elements are eligible"
            )
        if self._space == "l2":
            _native.to_squares(distances)
        elif self._space == "ip":
            _native.to_one_less_products(distances)
        return ids.view(_LABEL), distances

    def _filtered(
        self, queries: NDArray[Any], k: int, admits: Callable[[int], bool], **options: Any
    ) -> _Found:
        """Ask `admits` about the nearest rows only, while that takes fewer calls than all rows."""
        wanted = 6 * k
        while 0 < 4 * wanted * len(queries) < len(self._index):
            ids, distances = self._index.search(queries, wanted, **options)
            kept = [
                list(islice(compress(count(row * wanted), map(admits, labels)), k))
                for row, labels in enumerate(ids.tolist())
            ]
            if min(map(len, kept)) == k:
                places = np.array(kept)
                return ids.take(places), distances.take(places)
            wanted *= 4
        allowed = np.fromiter(filter(admits, self._index.ids().tolist()), np.int64)
        return self._index.search(queries, k, allow=allowed, **options)

    def mark_deleted(self, label: int) -> None:
        """Leave a row out of searches. It still counts as an element."""
        self._mark(label, True)

    def unmark_deleted(self, label: int) -> None:
        """Undo `mark_deleted`."""
        self._mark(label, False)

    def _mark(self, label: int, deleted: bool) -> None:
        with self._changing:
            outside = label in self._deleted
            if not (outside or label in self._index):
                raise RuntimeError(f"Label not found: {label!r}")
            if self._moving.get(label, outside) == deleted:
                state = "already" if deleted else "not"
                raise RuntimeError(f"The element with label {label} is {state} deleted")
            if len(self._moving) >= _MOST_MOVING:
                self._settle()
            self._moving[int(label)] = deleted

    def _catch_up(self) -> None:
        if self._moving:
            with self._changing:
                self._settle()

    def _settle(self) -> None:
        """Move the rows that have been marked or unmarked. The caller holds `_changing`.

        A row arrives before it leaves, so after Ctrl-C the next call can finish the job.
        """
        moving, deleted = self._moving, self._deleted
        if not moving:
            return
        if coming := sorted(label for label in moving if not moving[label] and label in deleted):
            self._index.upsert([deleted[label] for label in coming], coming, threads=self._threads)
            for label in coming:
                del deleted[label]
        if going := [label for label in moving if moving[label] and label in self._index]:
            deleted.update(zip(going, self._index.get(going), strict=True))
            self._index.remove(going, threads=self._threads)
        moving.clear()

    def get_items(self, ids: Ids | None = None, return_type: str = "numpy") -> Any:
        """Return the rows with these labels; under cosine, at length 1."""
        require_choice(return_type, "return_type", ("numpy", "list"))
        labels = _common.as_labels([] if ids is None else ids, "ids", (1,))
        self._catch_up()
        try:
            rows = self._index.get(labels)
        except KeyError as error:
            raise RuntimeError(f"Label not found: {error.args[0]}") from None
        if self._space == "cosine":
            _common.normalize(rows)
        return rows if return_type == "numpy" else rows.tolist()

    def get_ids_list(self) -> list[int]:
        """Return every label, those marked as deleted included."""
        with self._changing:
            self._settle()
            labels: list[int] = self._index.ids().tolist()
            labels.extend(self._deleted)
        return labels

    def resize_index(self, new_size: int) -> None:
        """Change the capacity. Memory follows the rows, so this costs nothing."""
        if as_count(new_size, "new_size", least=0) < self.element_count:
            raise RuntimeError(f"Cannot resize to {new_size}: {self.element_count} elements exist")
        self._max_elements = int(new_size)

    def set_ef(self, ef: int) -> None:
        """Trade speed for recall."""
        self._ef = as_count(ef, "ef", least=0)

    def set_num_threads(self, num_threads: int) -> None:
        """Set the threads of calls that name none; -1 for every CPU."""
        self._threads = _common.as_threads(as_count(num_threads, "num_threads", least=-1))

    def get_current_count(self) -> int:
        """Count the elements, those marked as deleted included."""
        return self._elements

    def get_max_elements(self) -> int:
        """Return the capacity."""
        return self._max_elements

    space = property(lambda self: self._space, doc="As given.")
    dim = property(lambda self: self._index.dim, doc="The length of each row.")
    M = property(lambda self: self._M, doc="As given to `init_index`.")
    ef_construction = property(
        lambda self: self._ef_construction, doc="As given. It has no effect."
    )
    ef = property(lambda self: self._ef, set_ef, doc="See `set_ef`.")
    num_threads = property(
        lambda self: self._threads or available_cpus(),
        set_num_threads,
        doc="See `set_num_threads`.",
    )
    element_count = property(get_current_count)
    max_elements = property(get_max_elements)

    def save_index(self, path_to_index: _files.File) -> None:
        """Write the index atomically, in shortlist's format."""
        with self._changing:
            self._settle()
            state = _common.pack(
                self._index,
                {name: getattr(self, f"_{name}") for name in _SAVED},
                deleted_labels=np.array(list(self._deleted), np.int64),
                deleted_rows=np.array(list(self._deleted.values()), np.float32),
            )
        _files.write(path_to_index, self._KIND, *state)

    def load_index(
        self, path_to_index: _files.File, max_elements: int = 0, allow_replace_deleted: bool = False
    ) -> None:
        """Open what `save_index` wrote. For a file of hnswlib's own, see `from_hnswlib`."""
        max_elements = as_count(max_elements, "max_elements", least=0)
        self._load(path_to_index)
        self._replaces = bool(allow_replace_deleted)
        if max_elements and max_elements >= self.element_count:
            self._max_elements = max_elements

    def _load(self, file: _files.File | memoryview) -> None:
        settings, arrays = _common.read(file, self._KIND)
        with _files.interpreting():
            loaded = _common.unpack(settings, arrays, self.dim, self._space)
            rows = arrays["deleted_rows"].reshape(-1, self.dim)
            deleted = dict(zip(arrays["deleted_labels"].tolist(), rows, strict=True))
            counts = {name: as_count(int(settings[name]), name, least=0) for name in _SAVED}
        # hnswlib numbers new rows from the count again. So do we, unless that would replace some.
        elements = len(loaded) + len(deleted)
        if counts["added"] > elements > max([loaded.ids().max(initial=-1), *deleted]):
            counts["added"] = elements
        with self._changing:
            self._index, self._moving, self._deleted = loaded, {}, deleted
            self._elements = elements
            for name, value in counts.items():
                setattr(self, f"_{name}", value)

    def __setstate__(self, state: bytes | tuple[bytes, int | None]) -> None:
        content, self._threads = (state, None) if isinstance(state, bytes) else state
        self._load(memoryview(content))

    def __reduce__(self) -> tuple[Any, ...]:
        return (
            type(self),
            (self._space, self.dim),
            (_files.to_bytes(self.save_index), self._threads),
        )

    def index_file_size(self) -> int:
        """Return the bytes that `save_index` would write, by writing them to memory."""
        return len(_files.to_bytes(self.save_index))

    def __repr__(self) -> str:
        return f"<shortlist.compat.{self._KIND}(space={self._space!r}, dim={self.dim})>"


class BFIndex(Index):
    """Stands in for ``hnswlib.BFIndex``, on `shortlist.ExactIndex`."""

    __slots__ = ()
    _KIND = "hnswlib.BFIndex"
    _ENGINE = index.ExactIndex

    def delete_vector(self, label: int) -> None:
        """Remove a row for good, if it is there."""

        def note() -> None:
            self._elements = len(self._index) + len(self._deleted)

        with self._changing:
            self._settle()
            if label in self._index:
                _common.in_step(
                    self._index, lambda: self._index.remove(label, threads=self._threads), note
                )


def __getattr__(name: str) -> NoReturn:
    _common.refuse_attribute("hnswlib", name)
