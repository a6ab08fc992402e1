"""A click log in any layout, brought into the one that the models read."""

from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from shortlist import _native
from shortlist._arrays import as_count, extremes, require_all, require_ndim
from shortlist._ids import IdMap, Rows, as_ids
from shortlist._topk import topk
from shortlist.feedback._checks import Integers, as_clicks, as_integers, require_shape
from shortlist.feedback._pairs import Pairs

MOST_RANKS = 100_000
MOST_IMPRESSIONS = 2**31 - 1
Log = TypeVar("Log", bound="Impressions")
_NO_CLICKS, _FULL_PAGES = np.empty(0, np.uint8), np.empty(0, np.int64)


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
        names, items, has_gaps = _encoded(items)
        require_ndim(items, "items", (1, 2))
        self._count = as_count(items.size, "the number of impressions", most=MOST_IMPRESSIONS)
        self.shape = items.shape
        self.has_pages = items.ndim == 2 or pages is not None
        # Where each impression stands in the flattened input; None if all do where they came.
        self._source: NDArray[np.intp] | None = None
        if items.ndim == 1:
            self._arrange_columns(positions, pages, first_position)
        elif positions is None and pages is None:
            self._arrange_pages(items, has_gaps)
        else:
            raise ValueError("positions= and pages= go with columns, but items is 2-D")

        self.has_clicks = clicks is not None
        self.clicks = _NO_CLICKS
        if clicks is not None:
            clicks = as_clicks(clicks, "clicks", items.ndim)
            require_shape(clicks, "clicks", self.shape, "items")
            self.clicks = self._gather(clicks)
            if has_gaps:
                require_all(
                    self.to_layout(self.clicks) == clicks, clicks, "clicks", "0 in empty slots"
                )

        if queries is not None:
            queries = as_ids(queries, "queries")
            if queries.shape not in (self.shape[:1], self.shape, (len(items), 1)[: items.ndim]):
                raise ValueError(f"queries has shape {queries.shape}, but items has {self.shape}")
            queries = queries if queries.shape == self.shape else queries.reshape(-1)
        if self._source is not None:
            if queries is not None:
                queries = queries.take(self._source // (items.size // queries.size))
            items = self._gather(items)
        self._take_ids(queries, items, names)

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
        return self._count

    def to_layout(self, values: NDArray[Any], empty: float = 0) -> NDArray[Any]:
        """Put one value for each impression back in the shape and order of `items`."""
        if self._source is None:
            return values.reshape(self.shape)
        result = np.full(self.shape, empty, values.dtype)
        result.reshape(-1)[self._source] = values
        return result

    def _take_ids(self, queries: NDArray[Any] | None, codes: Integers, names: IdMap | None) -> None:
        self._ids: Any = (queries, codes) if names is None else (queries, names.ids, codes)

    def _find_in(self, known: Pairs) -> Rows:
        """Return where each impression's pair is."""
        return known.find(*self._ids).reshape(-1)

    def _to_native(self, pairs: Rows) -> _native.ClickLog:
        return _native.ClickLog(pairs, self.ranks, self.clicks, self.starts)

    def _at_ranks(self, by_rank: NDArray[Any]) -> NDArray[Any]:
        """Return each impression's entry of `by_rank`."""
        if not len(self.starts):
            return by_rank[None, : self.n_ranks].repeat(self.shape[0], axis=0).reshape(-1)
        return by_rank.take(self.ranks)

    def _means_by_rank(self, values: NDArray[np.float64]) -> NDArray[np.float64]:
        if not len(self.starts):
            return np.einsum("ij->j", values.reshape(self.shape)) / self.shape[0]
        with np.errstate(invalid="ignore"):
            return np.bincount(self.ranks, values) / np.bincount(self.ranks)

    def _gather(self, values: NDArray[Any]) -> NDArray[Any]:
        return values.reshape(-1) if self._source is None else values.take(self._source)

    def _arrange_pages(self, codes: Integers, has_gaps: bool) -> None:
        """Full pages have no `starts`, and share the `ranks` of one, as in click_log.hpp."""
        width = self.n_ranks = as_count(codes.shape[1], "the number of ranks", most=MOST_RANKS)
        self.starts, self.ranks = _FULL_PAGES, np.arange(width, dtype=np.int32)
        if has_gaps:
            self._source = np.flatnonzero(codes >= 0)
            if not (count := len(self._source)):
                raise ValueError("every slot of items is empty")
            self._count, self.ranks = count, self._gather(self._at_ranks(self.ranks))
            self.starts = self._source.searchsorted(np.arange(0, codes.size + 1, width))
            self.n_ranks = int(extremes(self.ranks)[1]) + 1

    def _arrange_columns(self, positions: ArrayLike | None, pages: Any, first: int) -> None:
        if positions is None:
            raise ValueError("items is a column, so give positions=; or pass (pages, ranks) arrays")
        first = as_count(first, "first_position", least=0)
        name = f"positions (which count from first_position={first})"
        positions = as_integers(positions, name, 1, first, first + MOST_RANKS - 1)
        require_shape(positions, "positions", self.shape, "items")
        self.ranks = (positions - first).astype(np.int32)
        self.n_ranks = int(extremes(self.ranks)[1]) + 1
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

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _count=len(state["pairs"]))
        if isinstance(state["_source"], slice):  # as an earlier release had it
            self._source = None

    def _take_ids(self, queries: NDArray[Any] | None, codes: Integers, names: IdMap | None) -> None:
        self.distinct, self.pairs = Pairs.factorize(queries, codes, names)
        self.n_pairs = len(self.distinct)

    def _find_in(self, known: Pairs) -> Rows:
        return known.find(self.distinct.query_ids(), self.distinct.item_ids()).take(self.pairs)


def _encoded(items: Any) -> tuple[IdMap | None, Integers, bool]:
    """Return names and codes as `Pairs` has them, and whether a slot is empty: its code is -1."""
    if getattr(getattr(items, "dtype", None), "kind", "") not in ("O", "U", "T"):
        items = as_ids(items, "items")
        if items.dtype.kind == "i":
            codes = items.astype(np.int64, order="C", copy=not items.flags.aligned)
            if (least := extremes(codes)[0]) >= 0 or (least == -1 and codes.ndim == 2):
                return None, codes, least < 0
    names, rows = IdMap.factorize(items, "items")
    codes = rows.astype(np.int64)
    is_gap = names.ids == ("" if names.ids.dtype == object else -1)
    if codes.ndim != 2 or not is_gap.any():
        return names, codes, False
    return IdMap(names.ids[~is_gap]), np.where(is_gap, -1, np.cumsum(~is_gap) - 1)[codes], True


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
