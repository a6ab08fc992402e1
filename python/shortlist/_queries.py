"""The one place where rows are grouped into queries."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from shortlist import _native
from shortlist._arrays import as_numbers, extremes, require_all, require_ndim, require_within
from shortlist._ids import as_id_column, as_ids, distinct


def offsets_of(sizes: Any) -> NDArray[np.int64]:
    """Return where each of consecutive lists starts, and where the last one ends."""
    offsets = np.zeros(len(sizes) + 1, np.int64)
    offsets[1:] = sizes
    return np.add.accumulate(offsets, out=offsets)


def _edges_of_runs(values: NDArray[Any]) -> NDArray[np.intp]:
    is_edge = np.empty(len(values) + 1, bool)
    is_edge[0] = is_edge[-1] = True
    np.not_equal(values[1:], values[:-1], out=is_edge[1:-1])
    return is_edge.nonzero()[0]


@dataclass(eq=False)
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
            numbers = np.arange(shape[0] + 1)
            return cls(shape, numbers * shape[1], numbers[:-1])
        if qid is not None:
            is_text = isinstance(qid, np.ndarray) and qid.dtype.kind == "U"  # slow to convert whole
            return cls._of_ids(shape, qid if is_text else as_id_column(qid, "qid"))
        if group is None:
            return cls(shape, np.array([0, shape[0]]), np.zeros(1, np.int64))
        sizes = as_numbers(group, "group")
        require_ndim(sizes, "group", 1)
        if sizes.dtype.kind != "i":
            whole = (sizes >= 0) & (sizes < 2.0**53) & (sizes == np.floor(sizes))
            require_all(whole, sizes, "group", "counts of rows", "query")
            sizes = sizes.astype(np.int64)
        if (offsets := _native.offsets_of_sizes(sizes, shape[0])) is None:
            require_all(sizes >= 0, sizes, "group", "counts of rows", "query")
            raise ValueError(
                f"the sizes in group add up to {sizes.sum(dtype=np.float64):,.0f}, "
                f"but there are {shape[0]:,} rows"
                + ("; to give each row's query, use qid" if sizes.shape == shape else "")
            )
        return cls(shape, offsets, np.arange(len(sizes)))

    @classmethod
    def _of_ids(cls, shape: tuple[int, ...], qid: NDArray[Any]) -> "Queries":
        if qid.shape != shape:
            raise ValueError(
                f"qid must have shape {shape}, one for each row, not {qid.shape}; "
                "to give the queries' sizes, use group"
            )
        # Work on runs of one id, where they are few and are quicker to find than the ids to hash.
        edges = None if qid.dtype.kind == "O" else _edges_of_runs(qid)
        if edges is None or len(edges) > len(qid) // 2 + 1:
            ids, codes = distinct(qid, "qid")
        else:
            heads = as_ids(qid[edges[:-1]], "qid")
            if not np.count_nonzero(heads[1:] <= heads[:-1]):
                return cls(shape, edges, heads)
            ids, codes = distinct(heads, "qid")
            if len(ids) == len(heads):
                return cls(shape, edges, heads)
            codes = codes.repeat(edges[1:] - edges[:-1])
        offsets, order = _native.group_rows(codes.astype(np.int32, copy=False), len(ids))
        return cls(shape, offsets, ids, order)

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def sizes(self) -> NDArray[np.int64]:
        return self.offsets[1:] - self.offsets[:-1]

    def grouped(self, values: NDArray[Any]) -> NDArray[Any]:
        """Return the caller's rows flat, with each query's together."""
        return values.reshape(-1) if self.order is None else values.take(self.order)

    def ungrouped(self, values: NDArray[Any]) -> NDArray[Any]:
        """Undo `grouped`."""
        return values.reshape(self.shape) if self.order is None else values.take(self._positions)

    def spread(self, per_query: NDArray[Any]) -> NDArray[Any]:
        """Return each of the caller's rows' value of `per_query`."""
        return self.ungrouped(per_query.repeat(self.sizes))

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

    def checked_pairs(self, pairs: ArrayLike) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """Return (better row, worse row) pairs of two rows of one query, and each one's query."""
        rows = as_numbers(pairs, "pairs")
        if rows.size == 0:
            rows = np.empty((0, 2), np.int64)
        if rows.ndim != 2 or rows.shape[1] != 2 or rows.dtype.kind not in "iu":
            raise ValueError(
                "pairs must be integers of shape (pairs, 2): (better row, worse row), "
                f"not {rows.dtype} of shape {rows.shape}"
            )
        checked = np.ascontiguousarray(rows, np.int64)
        queries = _native.queries_of_pairs(checked, self.of_rows())
        if extremes(queries)[0] < 0:
            count, first = self.offsets[-1], queries.argmin()
            require_within(rows, 0, count - 1, "pairs", f"rows below {count}", "pair")
            better, worse = rows.T
            require_all(better != worse, better, "pairs", "of two different rows", "pair")
            raise ValueError(f"pair {first} joins rows {rows[first]} of different queries")
        return checked, queries

    @cached_property
    def _positions(self) -> NDArray[np.intp]:
        positions = np.empty(self.shape, np.intp)
        positions[self.order] = np.arange(len(positions))
        return positions


Qid = ArrayLike | Queries | None
