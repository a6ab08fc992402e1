"""A click log in any layout, brought into the one that the models read."""

from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from shortlist import _native
from shortlist._arrays import as_count, extremes, require_all, require_ndim
from shortlist._ids import IdMap, Rows, as_ids
from shortlist._topk import topk
from shortlist.feedback._checks import as_clicks, as_integers, require_shape
from shortlist.feedback._pairs import Pairs

MOST_RANKS = 100_000
MOST_IMPRESSIONS = 2**31 - 1
Log = TypeVar("Log", bound="Impressions")


class Impressions:
    """A `ClickLog` before its pairs are numbered, which a fitted model has no use for."""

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
        self.n_ranks = int(extremes(self.ranks)[1]) + 1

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

        if queries is not None:
            queries = as_ids(queries, "queries")
            if queries.shape not in (self.shape, self.shape[:1], (len(items), 1)[: items.ndim]):
                raise ValueError(f"queries has shape {queries.shape}, but items has {self.shape}")
            queries = queries if queries.shape == self.shape else queries.reshape(-1)
        if not isinstance(self._source, slice):
            if queries is not None:
                queries = queries.take(self._source // (items.size // queries.size))
            items = self._gather(items)
        self._take_ids(queries, items)

    @classmethod
    def from_frame(
        cls: type[Log],
        frame: Any,
        *,
        query: str | None = "query",
        item: str = "item",
        click: str | None = "click",
        position: str = "position",
        page: str | None = "page",
        first_position: int = 1,
    ) -> Log:
        """Read a pandas or Polars DataFrame, an Arrow table or a dict, with a row an impression.

        Parameters
        ----------
        frame : table
        query, item, click, position, page : str
            The names of its columns. The click and page columns may be absent, unless they are
            given other names. Pass ``query=None`` for a log without queries.
        first_position : int
            The position of the top of a page.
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

    def to_layout(self, values: NDArray[Any], empty: float = 0) -> NDArray[Any]:
        """Put one value for each impression back in the shape and order of `items`."""
        if isinstance(self._source, slice):
            return values.reshape(self.shape)
        result = np.full(self.shape, empty, values.dtype)
        result.reshape(-1)[self._source] = values
        return result

    def _take_ids(self, queries: NDArray[Any] | None, items: NDArray[Any]) -> None:
        self._ids = queries, items

    def _find_in(self, known: Pairs) -> Rows:
        """Return where each impression's pair is, or -1."""
        return known.find(*self._ids).reshape(-1)

    def _to_native(self, pairs: Rows) -> _native.ClickLog:
        return _native.ClickLog(pairs, self.ranks, self.clicks, self.starts)

    def _means_by_rank(self, values: NDArray[np.float64]) -> NDArray[np.float64]:
        if len(self.shape) == 2 and isinstance(self._source, slice):
            return np.einsum("ij->j", values.reshape(self.shape)) / self.shape[0]
        with np.errstate(invalid="ignore"):
            return np.bincount(self.ranks, values) / np.bincount(self.ranks)

    def _gather(self, values: NDArray[Any]) -> NDArray[Any]:
        return values.reshape(-1)[self._source]

    def _arrange_pages(self, items: NDArray[Any]) -> None:
        pages, width = items.shape
        as_count(width, "the number of ranks", most=MOST_RANKS)
        self.starts = np.arange(0, items.size + 1, width)
        empty = items == ("" if items.dtype == object else -1)
        if count := np.count_nonzero(empty):
            if count == items.size:
                raise ValueError("every slot of items is empty")
            self._source = np.flatnonzero(~empty)
            self.starts = self._source.searchsorted(self.starts)
        self.ranks = self._gather(np.arange(width, dtype=np.int32)[None].repeat(pages, axis=0))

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
            self._source = topk(places, len(places), largest=False)
            self.ranks = self._gather(self.ranks)
            if len(repeats := np.flatnonzero(np.diff(self._gather(places)) == 0)):
                one, other = self._source[repeats[0] : repeats[0] + 2]
                raise ValueError(f"rows {one} and {other} have the same page and position")


class ClickLog(Impressions):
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

    def __repr__(self) -> str:
        return f"<ClickLog of {len(self):,} impressions of {self.n_pairs:,} pairs>"

    def _take_ids(self, queries: NDArray[Any] | None, items: NDArray[Any]) -> None:
        self.distinct, numbers = Pairs.factorize(queries, items)
        self.pairs, self.n_pairs = numbers.reshape(-1), len(self.distinct.keys)

    def _find_in(self, known: Pairs) -> Rows:
        return known.find_all(self.distinct).take(self.pairs)


def as_log(
    kind: type[Log], first: Any, items: Any, clicks: ArrayLike | None, columns: dict[str, Any]
) -> Log:
    """Return the log that a model's method was given, in whichever form."""
    if items is not None:
        return kind(first, items, clicks, **columns)
    if clicks is None and isinstance(first, kind) and not columns:
        return first
    if clicks is None and (isinstance(first, dict) or hasattr(first, "columns")):
        return kind.from_frame(first, **columns)
    raise TypeError("pass queries, items and clicks; or a table; or a ClickLog alone")
