"""The (query, item) pairs that a click model has parameters for."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shortlist._arrays import extremes
from shortlist._files import Arrays
from shortlist._ids import UNKNOWN, IdMap, Rows, as_ids
from shortlist.feedback._checks import Integers

_ITEM_BITS = 32
_ITEM_MASK = (1 << _ITEM_BITS) - 1


@dataclass(frozen=True, eq=False)
class Pairs:
    """Distinct pairs, each as its query's row x 2^32 + its item's row.

    Without queries, that map is empty and every query's row is 0.
    """

    queries: IdMap
    items: IdMap
    keys: IdMap

    @classmethod
    def factorize(cls, queries: Any, items: NDArray[Any]) -> tuple["Pairs", Rows]:
        """Return the distinct pairs, and the number of each given one. See `find`."""
        query_ids, query_rows = IdMap(np.empty(0, np.int64)), np.zeros((), np.int32)
        if queries is not None:
            query_ids, query_rows = IdMap.factorize(queries, "queries")
        if _fit_in_keys(items):  # then only the distinct pairs' items need rows
            by_id, numbers = IdMap.factorize(_keys(query_rows, items), "pairs")
            item_ids, item_rows = IdMap.factorize(by_id.ids & _ITEM_MASK, "items")
            return cls(query_ids, item_ids, IdMap(by_id.ids & ~_ITEM_MASK | item_rows)), numbers
        item_ids, item_rows = IdMap.factorize(items, "items")
        keys, numbers = IdMap.factorize(_keys(query_rows, item_rows), "pairs")
        return cls(query_ids, item_ids, keys), numbers

    @classmethod
    def grid(cls, shape: tuple[int, ...]) -> "Pairs":
        """Return the cells of an (items,) or (queries, items) table, with ids that count from 0."""
        queries, items = np.arange(shape[0] if len(shape) == 2 else 0), np.arange(shape[-1])
        keys = np.add.outer(queries << _ITEM_BITS, items).ravel() if len(queries) else items
        return cls(IdMap(queries), IdMap(items), IdMap(keys))

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> "Pairs":
        """Undo `to_arrays`, and check the result."""
        queries, items = (IdMap.from_array(arrays[name]) for name in ("queries", "items"))
        keys = arrays["pairs"].astype(np.int64, casting="safe")
        in_range = (keys >> _ITEM_BITS < max(len(queries), 1)) & (keys & _ITEM_MASK < len(items))
        if keys.ndim != 1 or not (np.diff(keys, prepend=-1) > 0).all() or not in_range.all():
            raise ValueError("the pairs are out of order or of range")
        return cls(queries, items, IdMap(keys))

    def to_arrays(self) -> Arrays:
        queries, items = self.queries.to_array(), self.items.to_array()
        return {"pairs": self.keys.ids, "queries": queries, "items": items}

    def query_ids(self) -> NDArray[Any] | None:
        return self.queries.ids[self.keys.ids >> _ITEM_BITS] if len(self.queries) else None

    def item_ids(self, entries: slice = slice(None)) -> NDArray[Any]:
        return self.items.ids[self.keys.ids[entries] & _ITEM_MASK]

    def of_query(self, query: Any) -> slice:
        """Return where a query's pairs are."""
        row = int(self._query_rows(query))
        if row == UNKNOWN:
            raise KeyError(f"the model knows no items for the query {query!r}")
        return slice(*self.keys.ids.searchsorted([row << _ITEM_BITS, (row + 1) << _ITEM_BITS]))

    def find(self, queries: Any, items: Any) -> Rows:
        """Return where each pair is, or -1. A query serves the whole of its row of `items`."""
        query_rows, items = self._query_rows(queries), as_ids(items, "items")
        if _fit_in_keys(items) and self._keys_by_id is not None:
            return self._keys_by_id.rows(_keys(query_rows, items), "pairs")
        return self.keys.rows(_keys(query_rows, self.items.rows(items, "items")), "pairs")

    def find_all(self, other: "Pairs") -> Rows:
        """Like `find`, but each distinct id is looked up only once."""
        queries = np.atleast_1d(self._query_rows(other.queries.ids if len(other.queries) else None))
        items, keys = self.items.rows(other.items.ids, "items"), other.keys.ids
        return self.keys.rows(_keys(queries[keys >> _ITEM_BITS], items[keys & _ITEM_MASK]), "pairs")

    @cached_property
    def _keys_by_id(self) -> IdMap | None:
        """The keys with each item's id in place of its row, which saves looking that up."""
        if not _fit_in_keys(self.items.ids):
            return None
        return IdMap(self.keys.ids & ~_ITEM_MASK | self.item_ids())

    def _query_rows(self, queries: Any) -> Rows:
        if (queries is None) != (len(self.queries) == 0):
            had = "queries, so it needs them" if queries is None else "no queries, so pass None"
            raise ValueError(f"the model was made with {had}")
        return np.zeros((), np.int32) if queries is None else self.queries.rows(queries, "queries")


def _fit_in_keys(items: NDArray[Any]) -> bool:
    if items.dtype.kind != "i":
        return False
    low, high = extremes(items)
    return low >= 0 and high <= _ITEM_MASK


def _keys(queries: Rows, items: NDArray[Any]) -> Integers:
    """A key is negative if either id is unknown."""
    if queries.shape != items.shape[: queries.ndim]:
        raise ValueError(f"queries has shape {queries.shape}, but items has {items.shape}")
    keys = (queries.astype(np.int64) << _ITEM_BITS).repeat(items.size // max(queries.size, 1))
    keys |= items.reshape(-1)
    return keys.reshape(items.shape)
