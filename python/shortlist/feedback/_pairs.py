"""The (query, item) pairs that a click model has parameters for."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from shortlist._files import Arrays
from shortlist._ids import UNKNOWN, IdMap
from shortlist.feedback._checks import Integers

_ITEM_BITS = 32
_ITEM_MASK = (1 << _ITEM_BITS) - 1


class Pairs(NamedTuple):
    """Distinct pairs, each as its query's row x 2^32 + its item's row.

    Without queries, that map is empty and every query's row is 0. Searches need sorted keys.
    """

    queries: IdMap
    items: IdMap
    keys: Integers

    @classmethod
    def grid(cls, shape: tuple[int, ...]) -> "Pairs":
        """Return the cells of an (items,) or (queries, items) table, with ids that count from 0."""
        queries, items = np.arange(shape[0] if len(shape) == 2 else 0), np.arange(shape[-1])
        keys = np.add.outer(queries << _ITEM_BITS, items).ravel() if len(queries) else items
        return cls(IdMap(queries), IdMap(items), keys)

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> "Pairs":
        """Undo `to_arrays`, and check the result."""
        queries, items = (IdMap.from_array(arrays[name]) for name in ("queries", "items"))
        keys = arrays["pairs"].astype(np.int64, casting="safe")
        in_range = (keys >> _ITEM_BITS < max(len(queries), 1)) & (keys & _ITEM_MASK < len(items))
        if keys.ndim != 1 or not (np.diff(keys, prepend=-1) > 0).all() or not in_range.all():
            raise ValueError("the pairs are out of order or of range")
        return cls(queries, items, keys)

    def to_arrays(self) -> Arrays:
        queries, items = self.queries.to_array(), self.items.to_array()
        return {"pairs": self.keys, "queries": queries, "items": items}

    def sorted(self) -> tuple["Pairs", Integers]:
        """Return the pairs in order, and where each of them was."""
        order = np.argsort(self.keys)
        return self._replace(keys=self.keys[order]), order

    def query_ids(self) -> NDArray[Any] | None:
        return self.queries.ids[self.keys >> _ITEM_BITS] if len(self.queries) else None

    def item_ids(self) -> NDArray[Any]:
        return self.items.ids[self.keys & _ITEM_MASK]

    def items_of(self, query: Any) -> NDArray[Any]:
        row = int(self._query_rows(query))
        if row == UNKNOWN:
            raise KeyError(f"the model knows no items for the query {query!r}")
        first, end = np.searchsorted(self.keys, [row << _ITEM_BITS, (row + 1) << _ITEM_BITS])
        return self._replace(keys=self.keys[first:end]).item_ids()

    def find(self, queries: Any, items: Any) -> Integers:
        """Return where each pair is, or -1. A query serves the whole of its row of `items`."""
        query_rows, item_rows = self._query_rows(queries), self.items.rows(items, "items")
        if query_rows.shape != item_rows.shape[: query_rows.ndim]:
            raise ValueError(
                f"queries has shape {query_rows.shape}, but items has {item_rows.shape}"
            )
        return self._find_rows(query_rows.T, item_rows.T).T

    def find_all(self, other: "Pairs") -> Integers:
        """Like `find`, but each distinct id is looked up only once."""
        queries = np.atleast_1d(self._query_rows(other.queries.ids if len(other.queries) else None))
        items = self.items.rows(other.items.ids, "items")
        return self._find_rows(queries[other.keys >> _ITEM_BITS], items[other.keys & _ITEM_MASK])

    def _query_rows(self, queries: Any) -> NDArray[np.int32]:
        if (queries is None) != (len(self.queries) == 0):
            had = "queries, so it needs them" if queries is None else "no queries, so pass None"
            raise ValueError(f"the model was made with {had}")
        return np.zeros((), np.int32) if queries is None else self.queries.rows(queries, "queries")

    def _find_rows(self, queries: NDArray[np.int32], items: NDArray[np.int32]) -> Integers:
        keys = queries.astype(np.int64) << _ITEM_BITS | items  # negative if either is unknown
        entries = np.searchsorted(self.keys[:-1], keys)
        return np.where(self.keys[entries] == keys, entries, UNKNOWN)
