"""A click log in any layout, brought into the one that the models read."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from shortlist import _native
from shortlist._arrays import as_count, require_ndim
from shortlist._ids import IdMap, as_ids
from shortlist._queries import require_all
from shortlist.feedback._checks import as_clicks, as_integers, require_shape
from shortlist.feedback._pairs import Pairs

MOST_RANKS = 100_000
MOST_IMPRESSIONS = 2**31 - 1


class ClickLog:
    """What was shown, where, and what was clicked.

    Every method of a click model takes one of these, or the arguments to build one. Build it
    yourself to name a table's columns, or to prepare a large log once for several calls.

    Parameters
    ----------
    queries : array of ids, or None
        One for each page or for each impression. A query may as well be a user or a segment.
        With None, an item is equally attractive on every page.
    items : array of ids
        Integers or strings. Either (pages, ranks), where -1 or "" marks an empty slot, or a
        column with a row for each impression, in any order.
    clicks : array of 0 and 1, optional
        In the shape of `items`. Not needed to predict or to simulate.
    positions : column of integers
        For columns only: where each impression was shown.
    pages : column of ids, optional
        For columns only: the page of each impression. The cascade, UBM and DBN need it.
    first_position : int
        The number that `positions` gives to the top of a page.
    """

    def __init__(
        self,
        queries: Any,
        items: Any,
        clicks: ArrayLike | None = None,
        *,
        positions: ArrayLike | None = None,
        pages: Any = None,
        first_position: int = 1,
    ) -> None:
        is_nested = isinstance(items, list) and items and isinstance(items[0], list)
        if is_nested and any(len(page) != len(items[0]) for page in items):
            raise ValueError('the pages of items differ in length: pad them with -1 or ""')
        items = as_ids(items, "items")
        require_ndim(items, "items", (1, 2))
        as_count(items.size, "the number of impressions", most=MOST_IMPRESSIONS)
        self.shape = items.shape
        self.has_pages = items.ndim == 2 or pages is not None
        # Where each impression stands in the flattened input.
        self._source: NDArray[np.intp] | slice = slice(None)
        if items.ndim == 1:
            self._arrange_columns(positions, pages, first_position)
        elif positions is None and pages is None:
            self._arrange_pages(items)
        else:
            raise ValueError("positions= and pages= go with columns, but items is 2-D")
        self.n_ranks = int(self.ranks.max()) + 1

        self.has_clicks = clicks is not None
        self.clicks = np.empty(0, np.uint8)
        if clicks is not None:
            clicks = as_clicks(clicks, "clicks", items.ndim)
            require_shape(clicks, "clicks", self.shape, "items")
            self.clicks = self._gather(clicks)
            if len(self) < clicks.size:
                require_all(
                    self.to_layout(self.clicks) == clicks, clicks, "clicks", "0 in empty slots"
                )

        item_ids, item_rows = IdMap.factorize(self._gather(items), "items")
        query_ids, query_rows = self._number_queries(queries)
        self.pairs = np.empty(len(self), np.int32)
        keys = _native.number_pairs(query_rows, item_rows, self.pairs)
        self.distinct, self.n_pairs = Pairs(query_ids, item_ids, keys), len(keys)

    @classmethod
    def from_frame(
        cls,
        frame: Any,
        *,
        query: str | None = "query",
        item: str = "item",
        click: str | None = "click",
        position: str = "position",
        page: str | None = "page",
        first_position: int = 1,
    ) -> "ClickLog":
        """Read a pandas or Polars DataFrame, an Arrow table or a dict, with a row an impression.

        The options name its columns. The click and page columns may be absent, unless they are
        given other names. Pass ``query=None`` for a log without queries.
        """
        names = list(getattr(frame, "column_names", getattr(frame, "columns", frame)))

        def column(role: str, name: str | None) -> Any:
            if name in names:
                return frame[name]
            if name is None or (name == role and role in ("click", "page")):
                return None
            raise ValueError(
                f"the table has no column {name!r}, only {names}: "
                f"name the right one with ClickLog.from_frame(table, {role}=...)"
            )

        return cls(
            column("query", query),
            column("item", item),
            column("click", click),
            positions=column("position", position),
            pages=column("page", page),
            first_position=first_position,
        )

    def __len__(self) -> int:
        return len(self.ranks)

    def __repr__(self) -> str:
        return f"<ClickLog of {len(self):,} impressions of {self.n_pairs:,} pairs>"

    def to_layout(self, values: NDArray[Any], empty: float = 0) -> NDArray[Any]:
        """Put one value for each impression back in the shape and order of `items`."""
        if isinstance(self._source, slice):
            return values.reshape(self.shape)
        result = np.full(self.shape, empty, values.dtype)
        result.reshape(-1)[self._source] = values
        return result

    def native(self) -> _native.ClickLog:
        """Return the log in the form that the click models' kernels read."""
        return _native.ClickLog(self.pairs, self.ranks, self.clicks, self.starts)

    @cached_property
    def clicks_above(self) -> NDArray[np.int32]:
        """For each impression, how many clicks its page had above it."""
        before = np.cumsum(self.clicks, dtype=np.int32) - self.clicks
        return before - np.repeat(before.take(self.starts[:-1], mode="clip"), np.diff(self.starts))

    def _gather(self, values: NDArray[Any]) -> NDArray[Any]:
        return values.reshape(-1)[self._source]

    def _arrange_pages(self, items: NDArray[Any]) -> None:
        pages, width = items.shape
        as_count(width, "the number of ranks", most=MOST_RANKS)
        shown = items != ("" if items.dtype == object else -1)
        self.starts = np.arange(pages + 1) * width
        if not shown.all():
            if not shown.any():
                raise ValueError("every slot of items is empty")
            self._source = np.flatnonzero(shown)
            self.starts[1:] = np.cumsum(shown.sum(axis=1))
        self.ranks = self._gather(np.tile(np.arange(width, dtype=np.int32), pages))

    def _arrange_columns(self, positions: ArrayLike | None, pages: Any, first: int) -> None:
        if positions is None:
            raise ValueError("items is a column, so give positions=; or pass (pages, ranks) arrays")
        first = as_count(first, "first_position", least=0)
        name = f"positions (which count from first_position={first})"
        positions = as_integers(positions, name, 1, first, first + MOST_RANKS - 1)
        require_shape(positions, "positions", self.shape, "items")
        self.ranks = (positions - first).astype(np.int32)
        if pages is None:  # any split will do for the models that accept this
            self.starts = np.append(np.arange(0, len(self), 1024), len(self))
            return
        page_rows = IdMap.factorize(pages, "pages")[1]
        require_shape(page_rows, "pages", self.shape, "items")
        self.starts = np.append(0, np.cumsum(np.bincount(page_rows)))
        places = page_rows * np.int64(MOST_RANKS) + self.ranks
        if not (places[:-1] < places[1:]).all():
            self._source = np.argsort(places, kind="stable")
            self.ranks = self._gather(self.ranks)
            if len(repeats := np.flatnonzero(np.diff(self._gather(places)) == 0)):
                one, other = self._source[repeats[0] : repeats[0] + 2]
                raise ValueError(f"rows {one} and {other} have the same page and position")

    def _number_queries(self, queries: Any) -> tuple[IdMap, NDArray[np.int32]]:
        if queries is None:
            return IdMap(np.empty(0, np.int64)), np.zeros(len(self), np.int32)
        ids, rows = IdMap.factorize(queries, "queries")
        if rows.shape not in (self.shape, self.shape[:1], (self.shape[0], 1)[: len(self.shape)]):
            raise ValueError(f"queries has shape {rows.shape}, but items has {self.shape}")
        if rows.shape != self.shape:
            rows = np.repeat(rows, self.shape[1])
        return ids, self._gather(rows)


def as_log(first: Any, items: Any, clicks: ArrayLike | None, columns: dict[str, Any]) -> ClickLog:
    """Return the log that a model's method was given, in whichever form."""
    if items is not None:
        return ClickLog(first, items, clicks, **columns)
    if clicks is None and isinstance(first, ClickLog) and not columns:
        return first
    if clicks is None and (isinstance(first, dict) or hasattr(first, "columns")):
        return ClickLog.from_frame(first, **columns)
    raise TypeError("pass queries, items and clicks; or a table; or a ClickLog alone")
