"""The (query, item) pairs that a click model has parameters for."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shortlist import _native
from shortlist._files import Arrays
from shortlist._ids import UNKNOWN, IdMap, Rows, as_ids
from shortlist.feedback._checks import Integers

# A file holds each pair as its query's row x 2^32 + its item's row.
_ITEM_BITS = 32
_ITEM_MASK = (1 << _ITEM_BITS) - 1
_NO_QUERIES, _ONLY_ROW = IdMap(np.empty(0, np.int64)), np.zeros((), np.int32)


class Pairs:
    """Distinct pairs, in order of query and then of item.

    Query row q has the items ``codes[starts[q] : starts[q + 1]]``. A code is a row of `names`, or
    with no names the item's own id, and is never negative. Without queries, their map is empty and
    every query's row is 0.
    """

    def __init__(
        self, queries: IdMap, starts: Integers, codes: Integers, names: IdMap | None
    ) -> None:
        self.queries, self._starts, self._codes, self._names = queries, starts, codes, names

    def __len__(self) -> int:
        return len(self._codes)

    def __reduce__(self) -> tuple[Any, ...]:
        return Pairs, (self.queries, self._starts, self._codes, self._names)

    def __setstate__(self, old: dict[str, IdMap]) -> None:
        """Open an earlier release's pickle, which has the pairs as a file does."""
        arrays = {name: old[name].to_array() for name in ("queries", "items", "keys")}
        vars(self).update(vars(self.from_arrays(arrays | {"pairs": arrays["keys"]})))

    @classmethod
    def factorize(cls, queries: Any, codes: Integers, names: IdMap | None) -> tuple["Pairs", Rows]:
        """Return the distinct pairs, and the number of each given one, flat. See `find`."""
        ids, rows = _NO_QUERIES, _ONLY_ROW
        if queries is not None:
            ids, rows = IdMap.factorize(queries, "queries")
        starts, distinct, numbers = _native.number_pairs(rows, codes, len(ids) or 1)
        return cls(ids, starts, distinct, names), numbers

    @classmethod
    def grid(cls, shape: tuple[int, ...]) -> "Pairs":
        """Return the cells of an (items,) or (queries, items) table, with ids that count from 0."""
        queries = IdMap(np.arange(shape[0])) if len(shape) == 2 else _NO_QUERIES
        rows, items = len(queries) or 1, shape[-1]
        return cls(queries, np.arange(rows + 1) * items, np.tile(np.arange(items), rows), None)

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> "Pairs":
        """Undo `to_arrays`, and check the result."""
        queries, items = (IdMap.from_array(arrays[name]) for name in ("queries", "items"))
        keys = arrays["pairs"].astype(np.int64, casting="safe", copy=False)
        if keys.ndim != 1 or not (keys[1:] > keys[:-1]).all():
            raise ValueError("the pairs are out of order")
        starts = keys.searchsorted(np.arange((len(queries) or 1) + 1) << _ITEM_BITS)
        rows = keys & _ITEM_MASK
        if starts[0] > 0 or starts[-1] < len(keys) or rows.max() >= len(items):
            raise ValueError("the pairs are out of range")
        if items.ids.dtype.kind == "i" and items.ids[0] >= 0:
            return cls(queries, starts, items.ids.take(rows), None)
        return cls(queries, starts, rows, items)

    def to_arrays(self) -> Arrays:
        rows = self._codes if self._names else self.items.rows(self._codes, "items")
        keys = self._by_pair(np.arange(len(self._starts) - 1) << _ITEM_BITS) | rows
        return {"pairs": keys, "queries": self.queries.to_array(), "items": self.items.to_array()}

    @cached_property
    def items(self) -> IdMap:
        return self._names or IdMap.factorize(self._codes, "items")[0]

    def query_ids(self) -> NDArray[Any] | None:
        return self._by_pair(self.queries.ids) if len(self.queries) else None

    def item_ids(self, entries: slice = slice(None)) -> NDArray[Any]:
        codes = self._codes[entries]
        return codes.copy() if self._names is None else self._names.ids.take(codes)

    def of_query(self, query: Any) -> slice:
        """Return where a query's pairs are."""
        row = int(self._query_rows(query))
        if row == UNKNOWN:
            raise KeyError(f"the model knows no items for the query {query!r}")
        return slice(self._starts.item(row), self._starts.item(row + 1))

    def find(self, queries: Any, items: Any, chosen: Integers | None = None) -> Rows:
        """Return where each pair is; an unknown one comes after the last.

        A query serves the whole of its row of `items`, or of ``items[chosen]``.
        """
        rows, codes = self._query_rows(queries), as_ids(items, "items")
        if self._names is not None:
            codes = self._names.rows(codes, "items")
        elif codes.dtype.kind != "i":
            codes = self.items.take(self.items.rows(codes, "items"))
        codes = codes if chosen is None else codes.take(chosen)
        if rows.shape != codes.shape[: rows.ndim]:
            raise ValueError(f"queries has shape {rows.shape}, but items has {codes.shape}")
        return self._table.find(rows, codes, len(self._codes))

    @cached_property
    def _table(self) -> _native.PairTable:
        return _native.PairTable(self._starts, self._codes)

    def _by_pair(self, by_query: NDArray[Any]) -> NDArray[Any]:
        return by_query.repeat(self._starts[1:] - self._starts[:-1])

    def _query_rows(self, queries: Any) -> Rows:
        if (queries is None) != (len(self.queries) == 0):
            had = "queries, so it needs them" if queries is None else "no queries, so pass None"
            raise ValueError(f"the model was made with {had}")
        return _ONLY_ROW if queries is None else self.queries.rows(queries, "queries")
