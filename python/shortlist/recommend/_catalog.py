"""What a fitted model knows of its users and items: their ids, and who has seen what."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from shortlist import _native
from shortlist._files import Arrays
from shortlist._ids import IdMap, Rows
from shortlist._queries import offsets_of
from shortlist.recommend._log import Interactions

Matrix = Any  # a canonical scipy.sparse.csr_array of float32


def to_matrix(
    rows: NDArray[Any],
    columns: NDArray[Any],
    values: NDArray[Any] | None,
    shape: tuple[int, int],
    *,
    average: bool = False,
) -> Matrix:
    """Gather entries into a matrix. Repeated ones are added up, or averaged."""
    data: Any = np.ones(len(rows), np.float32) if values is None else values
    matrix = sparse.csr_array((data, (rows, columns)), shape=shape)
    if average and matrix.nnz < len(rows):
        matrix.data /= to_matrix(rows, columns, None, shape).data
    return matrix


def only(matrix: Matrix, kept: NDArray[np.bool_]) -> Matrix:
    """Return the matrix with just the entries that `kept` marks."""
    if kept.all():
        return matrix
    starts = offsets_of(kept)[matrix.indptr]
    return sparse.csr_array((matrix.data[kept], matrix.indices[kept], starts), matrix.shape)


def row_of_entries(starts: NDArray[Any]) -> Rows:
    return np.arange(len(starts) - 1, dtype=np.int32).repeat(starts[1:] - starts[:-1])


@dataclass(frozen=True, eq=False)
class Catalog:
    users: IdMap
    items: IdMap
    seen: Matrix
    explicit: bool  # whether the values are ratings, which count whatever their sign

    @classmethod
    def of(cls, log: Interactions, *, explicit: bool) -> "Catalog":
        if len(log) == 0:
            raise ValueError("there are no interactions to learn from")
        if explicit and log.values is None:
            raise ValueError("this model needs ratings: fit(users, items, ratings)")
        users, rows = IdMap.factorize(log._users, "users")
        items, columns = IdMap.factorize(log._items, "items")
        seen = to_matrix(rows, columns, log.values, (len(users), len(items)), average=explicit)
        if not np.isfinite(seen.data).all():
            raise ValueError("the values of a repeated pair overflow float32: scale them down")
        catalog = cls(users, items, seen, explicit)
        if catalog.feedback.nnz == 0:
            raise ValueError("no interaction has a value above 0, so there is nothing to learn")
        return catalog

    @cached_property
    def feedback(self) -> Matrix:
        """The entries of `seen` that a model learns from."""
        return self.seen if self.explicit else only(self.seen, self.seen.data > 0)

    @cached_property
    def popularity(self) -> NDArray[np.float32]:
        """How many users each item has."""
        return np.bincount(self.feedback.indices, minlength=len(self.items)).astype(np.float32)

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        return {
            "users": self.users.to_array(),
            "items": self.items.to_array(),
            "seen_starts": self.seen.indptr.astype(np.int64),
            "seen_items": self.seen.indices.astype(np.int32, copy=False),
            "seen_values": self.seen.data,
        }

    @classmethod
    def from_arrays(cls, arrays: Arrays, *, explicit: bool) -> "Catalog":
        users, items = IdMap.from_array(arrays["users"]), IdMap.from_array(arrays["items"])
        starts, columns = arrays["seen_starts"], arrays["seen_items"]
        _native.Pattern(starts, columns, len(items))  # checks what SciPy's native code relies on
        if len(columns) < 2**31:  # or SciPy would widen the columns to match
            starts = starts.astype(np.int32)
        parts = arrays["seen_values"], columns, starts
        seen = sparse.csr_array(parts, (len(users), len(items)), np.float32)
        if not (seen.has_canonical_format and np.isfinite(seen.data).all()):
            raise ValueError("the seen items are out of order, or have no finite value")
        return cls(users, items, seen, explicit)
