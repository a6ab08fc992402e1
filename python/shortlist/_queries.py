"""The one place where rows are grouped into queries."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from shortlist._arrays import as_numbers, require_ndim
from shortlist._ids import IdMap, as_ids

_NATIVE_TYPES = tuple(map(np.dtype, (np.float32, np.float64, np.int32, np.int64)))


def as_column(values: ArrayLike, name: str, shape: tuple[int, ...] | None = None) -> NDArray[Any]:
    """Return one number for each row, in a type that the ranking kernels read."""
    array = as_numbers(values, name)
    if shape is not None and array.shape != shape:
        raise ValueError(f"{name} must have shape {shape}, one for each row, not {array.shape}")
    require_ndim(array, name, (1, 2))
    dtype = np.float32 if array.itemsize < 4 else np.float64
    return np.require(array, array.dtype if array.dtype in _NATIVE_TYPES else dtype, ["C", "A"])


def as_weights(values: ArrayLike, name: str, shape: tuple[int, ...], unit: str) -> NDArray[Any]:
    """Return finite, non-negative weights, one for each `unit`."""
    weights = as_numbers(values, name)
    if weights.shape != shape:
        raise ValueError(
            f"{name} must have shape {shape}, one for each {unit}, not {weights.shape}"
        )
    weights = weights.astype(np.float64, order="C")
    require_all((weights >= 0) & (weights < 1e30), weights, name, "finite and not negative", unit)
    return weights


def require_all(
    valid: NDArray[np.bool_], values: NDArray[Any], name: str, rule: str, unit: str = "row"
) -> None:
    """Raise an error that shows the first of `values` that is not `valid`."""
    if not valid.all():
        first = int(np.argmin(valid))
        where = np.unravel_index(first, valid.shape)[0]
        raise ValueError(f"{name} must be {rule}, but {unit} {where} has {values.flat[first]}")


def offsets_of(sizes: ArrayLike) -> NDArray[np.int64]:
    """Return where each of consecutive lists starts, and where the last one ends."""
    return np.concatenate([[0], np.cumsum(sizes, dtype=np.int64)])


@dataclass(frozen=True, eq=False)
class Queries:
    """Rows grouped by query. Queries are numbered in the order in which they first appear.

    >>> queries = Queries.of((3,), qid=["b", "a", "b"])
    >>> queries.ids.tolist(), queries.sizes.tolist(), queries.grouped(np.array([7, 8, 9])).tolist()
    (['b', 'a'], [2, 1], [7, 9, 8])
    """

    shape: tuple[int, ...]
    """The shape of the caller's arrays."""
    offsets: NDArray[np.int64]
    """Where each query starts among the grouped rows, and where the last one ends."""
    ids: NDArray[Any]
    """Each query's ``qid``, or its number."""
    order: NDArray[np.intp] | None = None
    """The caller's row at each grouped position; None if the rows came grouped."""

    @classmethod
    def of(cls, shape: tuple[int, ...], qid: Any = None, group: Any = None) -> "Queries":
        """Group by `qid`, by the sizes in `group`, by line for a 2-D shape, or as one query.

        `qid` may be a grouping that was made already.
        """
        if isinstance(qid, cls) and qid.shape == shape and group is None:
            return qid
        if qid is not None and group is not None:
            raise ValueError("give qid (each row's query) or group (the queries' sizes), not both")
        if len(shape) == 2:
            if qid is not None or group is not None:
                raise ValueError(
                    f"each line of a 2-D array (here {shape}) is a query: "
                    "flatten it to use qid or group"
                )
            return cls(shape, np.arange(shape[0] + 1) * shape[1], np.arange(shape[0]))
        if qid is not None:
            is_text = isinstance(qid, np.ndarray) and qid.dtype.kind == "U"  # slow to convert whole
            return cls._of_ids(shape, qid if is_text else as_ids(qid, "qid"))
        sizes = as_numbers(shape if group is None else group, "group")
        require_ndim(sizes, "group", 1)
        whole = (sizes >= 0) & (sizes == np.floor(sizes))
        require_all(whole, sizes, "group", "counts of rows", "query")
        if (total := sizes.sum(dtype=np.float64)) != shape[0]:
            raise ValueError(
                f"the sizes in group add up to {total:,.0f}, but there are {shape[0]:,} rows"
                + ("; to give each row's query, use qid" if sizes.shape == shape else "")
            )
        return cls(shape, offsets_of(sizes), np.arange(len(sizes)))

    @classmethod
    def _of_ids(cls, shape: tuple[int, ...], qid: NDArray[Any]) -> "Queries":
        if qid.shape != shape:
            raise ValueError(
                f"qid must have shape {shape}, one for each row, not {qid.shape}; "
                "to give the queries' sizes, use group"
            )
        # Work on runs of one id: there are few of them unless the rows are shuffled.
        is_edge = np.ones(len(qid) + 1, bool)
        np.not_equal(qid[1:], qid[:-1], out=is_edge[1:-1])
        edges = np.flatnonzero(is_edge)
        heads = as_ids(qid[edges[:-1]], "qid")
        if (heads[1:] > heads[:-1]).all():
            return cls(shape, edges, heads)
        distinct, codes = IdMap.factorize(heads, "qid")
        if len(distinct) == len(heads):
            return cls(shape, edges, heads)
        first_run = np.full(len(distinct), len(heads))
        np.minimum.at(first_run, codes, np.arange(len(heads)))
        by_appearance = np.argsort(first_run)
        query_of_row = np.repeat(np.argsort(by_appearance)[codes], np.diff(edges))
        # Distinct keys make the default sort stable, and it is several times the quickest.
        order = np.sort(query_of_row * len(qid) + np.arange(len(qid))) % len(qid)
        return cls(shape, offsets_of(np.bincount(query_of_row)), distinct.ids[by_appearance], order)

    def __len__(self) -> int:
        return len(self.ids)

    @cached_property
    def sizes(self) -> NDArray[np.int64]:
        return np.diff(self.offsets)

    def grouped(self, values: NDArray[Any]) -> NDArray[Any]:
        """Return the caller's rows flat, with each query's together."""
        return values.reshape(-1) if self.order is None else values.take(self.order)

    def ungrouped(self, values: NDArray[Any]) -> NDArray[Any]:
        """Undo `grouped`."""
        return values.reshape(self.shape) if self.order is None else values.take(self._positions)

    def spread(self, per_query: NDArray[Any]) -> NDArray[Any]:
        """Return each of the caller's rows' value of `per_query`."""
        return self.ungrouped(np.repeat(per_query, self.sizes))

    def of_rows(self) -> NDArray[np.intp]:
        """Return the number of each of the caller's rows' query, flat."""
        return self.spread(np.arange(len(self))).reshape(-1)

    def totals(self, grouped: NDArray[Any]) -> NDArray[np.float64]:
        """Return the sum of each query's grouped rows."""
        sums = np.add.reduceat(np.append(grouped, 0.0), self.offsets[:-1], dtype=np.float64)
        return np.where(self.sizes > 0, sums, 0)

    def means(self, values: NDArray[Any]) -> NDArray[np.float64]:
        """Return the mean of each query's rows, which are in the caller's order."""
        return self.totals(self.grouped(values)) / np.maximum(self.sizes, 1)

    def checked_pairs(self, pairs: ArrayLike) -> NDArray[np.int64]:
        """Return (better row, worse row) pairs, each of two rows of one query."""
        rows = as_numbers(pairs, "pairs")
        if rows.size == 0:
            return np.empty((0, 2), np.int64)
        if rows.ndim != 2 or rows.shape[1] != 2 or rows.dtype.kind not in "iu":
            raise ValueError(
                "pairs must be integers of shape (pairs, 2): (better row, worse row), "
                f"not {rows.dtype} of shape {rows.shape}"
            )
        count = self.offsets[-1]
        require_all((rows >= 0) & (rows < count), rows, "pairs", f"rows below {count}", "pair")
        better, worse = rows.T
        require_all(better != worse, better, "pairs", "of two different rows", "pair")
        query = self.of_rows()
        if (apart := np.flatnonzero(query[better] != query[worse])).size:
            raise ValueError(f"pair {apart[0]} joins rows {rows[apart[0]]} of different queries")
        return np.ascontiguousarray(rows, np.int64)

    @cached_property
    def _positions(self) -> NDArray[np.intp]:
        positions = np.empty(self.shape, np.intp)
        positions[self.order] = np.arange(len(positions))
        return positions


Qid = ArrayLike | Queries | None
