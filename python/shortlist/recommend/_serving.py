"""The one way from vectors to their best items: a search of one of the library's indexes."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from shortlist._arrays import require_choice
from shortlist._files import Arrays, nest, unnest
from shortlist._ids import IdMap
from shortlist.index import ExactIndex, Index, LSHIndex
from shortlist.recommend._request import Filters

INDEXES: dict[str, Any] = {"exact": ExactIndex, "learned": Index, "lsh": LSHIndex}
LARGEST_EXACT_CATALOG = 100_000
State = tuple[dict[str, Any], dict[str, NDArray[Any]]]
_ZERO, _ONE = np.zeros((), np.float32), np.ones((), np.float32)


class Recommendations(NamedTuple):
    """The best items for each user, best first; 1-D for a single user.

    Attributes
    ----------
    ids : ndarray of shape (users, k)
        The caller's own item ids. Past `counts` they are padding: -1, or "" among strings.
    scores : ndarray of shape (users, k)
        Higher is better; padding has ``-inf``.
    counts : ndarray of shape (users,)
        How many items each user has: `k`, unless fewer are eligible.
    """

    ids: NDArray[Any]
    scores: NDArray[np.float32]
    counts: NDArray[np.int64]


class Top(NamedTuple):
    """Item rows and scores of shape (queries, k), padded with -1 and -inf."""

    rows: NDArray[np.int64]
    scores: NDArray[np.float32]

    @classmethod
    def empty(cls, count: int, k: int) -> "Top":
        return cls(np.full((count, k), -1, np.int64), np.full((count, k), -np.inf, np.float32))

    @classmethod
    def joined(cls, parts: list["Top"], k: int) -> "Top":
        if len(parts) == 1:
            return parts[0]
        return cls(*map(np.concatenate, zip(cls.empty(0, k), *parts, strict=True)))

    def take(self, which: NDArray[Any]) -> "Top":
        """Return the results of the queries at the rising positions `which`."""
        return self if len(which) == len(self.rows) else Top(self.rows[which], self.scores[which])

    def widened(self, k: int) -> "Top":
        count, width = self.rows.shape
        if width == k:
            return self
        wide = Top.empty(count, k)
        wide.rows[:, :width], wide.scores[:, :width] = self
        return wide

    def named(self, items: IdMap | None, *, single: bool = False) -> Recommendations:
        ids = self.rows if items is None else items.take(self.rows)
        if single:
            counts: Any = np.int64(np.count_nonzero(self.rows + 1))
            return Recommendations(ids[0], self.scores[0], counts)
        return Recommendations(ids, self.scores, (self.rows >= 0).sum(axis=1))


def resolve_index(kind: str, items: int) -> str:
    if kind != "auto":
        require_choice(kind, "index", ("auto", *INDEXES))
        return kind
    return "exact" if items <= LARGEST_EXACT_CATALOG else "learned"


def build_index(
    kind: str,
    vectors: NDArray[Any],
    metric: str,
    threads: int | None,
    sample_queries: NDArray[Any] | None = None,
) -> Any:
    index = INDEXES[kind](vectors.shape[1], metric=metric)
    index.add(vectors, threads=threads)
    if kind != "exact" and sample_queries is not None:
        index.tune(sample_queries, threads=threads)
    return index


def search(index: Any, queries: Any, k: int, filters: Filters, **options: Any) -> Top:
    """Search, and turn distances into scores: the inner product, cosine or negated distance."""
    allow, exclude = filters.for_index()
    rows, scores = index.search(queries, k, allow=allow, exclude=exclude, **options)
    return Top(rows, np.subtract(_ONE if index.metric == "cosine" else _ZERO, scores, scores))


def index_state(index: Any) -> State:
    kind = next(name for name, cls in INDEXES.items() if isinstance(index, cls))
    settings, arrays = index._state()
    return {"kind": kind, "settings": settings}, nest("index", arrays)


def restore_index(settings: dict[str, Any], arrays: Arrays) -> Any:
    return INDEXES[settings["kind"]]._from_state(settings["settings"], unnest("index", arrays))
