"""What is known of users or items besides their interactions. It needs no PyTorch."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from shortlist._arrays import as_floats, require_finite, require_ndim
from shortlist._files import Arrays
from shortlist._ids import UNKNOWN, IdMap
from shortlist._queries import offsets_of
from shortlist.recommend._request import Lists


def is_dense(values: Any) -> bool:
    return not sparse.issparse(values)


def as_feature_matrix(values: Any, count: int) -> Any:
    """Return a copy of `values` in float32: a dense array, or canonical CSR with no zeros."""
    if not is_dense(values):
        require_ndim(values, "features", 2)
        matrix: Any = sparse.csr_array(values.astype(np.float32), copy=True)
        matrix.sum_duplicates()
        matrix.eliminate_zeros()
        if not np.isfinite(matrix.data).all():
            row = np.searchsorted(matrix.indptr, np.isfinite(matrix.data).argmin(), "right") - 1
            raise ValueError(f"features has a NaN or an infinity in row {row}")
    else:
        values = values.cpu() if hasattr(values, "cpu") else values
        matrix = as_floats(values, "features", ndim=2).copy()
        require_finite(matrix, "features")
    if matrix.shape[0] != count:
        raise ValueError(f"features has {matrix.shape[0]} rows, but there are {count} ids")
    if matrix.size == 0:
        raise ValueError("features has no values")
    return matrix


class Features:
    """A row of numbers for each of some users or items.

    Parameters
    ----------
    ids : array_like
        The caller's own, each once. They need not all be in the log, nor the log's all here.
    values : array_like or sparse matrix of shape (ids, features)

    Examples
    --------
    >>> Features.from_tags({"fig": ["fruit", "sweet"], "leek": ["green"]})
    <Features: 3 for each of 2 ids>
    """

    def __init__(self, ids: Any, values: Any) -> None:
        self._ids, rows = IdMap.factorize(ids, "ids")
        require_ndim(rows, "ids", 1)
        if len(self._ids) < len(rows):
            twice = self._ids.ids.item(int(np.bincount(rows).argmax()))
            raise ValueError(f"ids must be distinct, but {twice!r} is repeated")
        self._values = as_feature_matrix(values, len(rows))[np.argsort(rows)]

    @classmethod
    def from_tags(cls, tags: Mapping[Any, Any]) -> "Features":
        """Give each id a 1 for each of its tags: one integer or string, or a collection of them."""
        lists = [
            [own] if isinstance(own, str) or not hasattr(own, "__iter__") else list(set(own))
            for _, own in tags.items()
        ]
        names, columns = IdMap.factorize([tag for own in lists for tag in own], "tags")
        parts = np.ones(len(columns)), columns, offsets_of([len(own) for own in lists])
        return cls(list(tags.keys()), sparse.csr_array(parts, (len(lists), len(names))))

    def __repr__(self) -> str:
        return f"<Features: {self._values.shape[1]:,} for each of {len(self._ids):,} ids>"

    def joined(self, known: IdMap, name: str) -> IdMap:
        """Return the map of the `known` ids and of those here."""
        new = self._ids.ids[known.rows(self._ids.ids, f"the ids of {name}") == UNKNOWN]
        return IdMap.factorize([*known.ids.tolist(), *new.tolist()], name)[0] if len(new) else known

    def of(self, ids: IdMap) -> Any:
        """Return a row for each of `ids`. An id that has none gets the mean, or if sparse zeros."""
        values = self._values
        if is_dense(values):
            values = np.vstack([values, values.mean(axis=0, dtype=np.float64).astype(np.float32)])
        else:
            values = values.copy()
            values.resize(values.shape[0] + 1, values.shape[1])
        return values[self._ids.rows(ids.ids, "ids")]

    def _to_arrays(self) -> dict[str, NDArray[Any]]:
        values = self._values
        if is_dense(values):
            return {"ids": self._ids.to_array(), "values": values}
        return {
            "ids": self._ids.to_array(),
            "values": values.data,
            "columns": values.indices.astype(np.int32),
            "starts": values.indptr.astype(np.int64),
            "shape": np.array(values.shape, np.int64),
        }

    @classmethod
    def _from_arrays(cls, arrays: Arrays) -> "Features":
        values: Any = arrays["values"]
        if "shape" in arrays:
            parts = values, arrays["columns"], arrays["starts"]
            values = sparse.csr_array(parts, tuple(arrays["shape"].tolist()), copy=True)
            # Checks the structure, before SciPy's native code relies on it.
            Lists.of_matrix(values).pattern(values.shape[1])
        return cls(IdMap.from_array(arrays["ids"]).ids, values)
