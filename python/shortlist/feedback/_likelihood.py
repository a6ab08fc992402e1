"""Logged rankings, checked once and then scored under Plackett-Luce many times."""

import numpy as np
from numpy.typing import ArrayLike

from shortlist import _native
from shortlist._arrays import extremes, require_all
from shortlist._queries import Queries
from shortlist.feedback._checks import Floats, Integers, as_integers, require_distinct

_NOTHING = np.empty(0)


def as_rankings(rankings: ArrayLike, name: str, count: int) -> Integers:
    """Return (pages, k) of distinct numbers below `count`, where -1 may pad the end of a page."""
    rows = as_integers(rankings, name, 2, -1, count - 1)
    if rows.shape[1] == 0:
        raise ValueError(f"{name} must have at least one rank, but has shape {rows.shape}")
    if extremes(rows)[0] < 0:
        require_all(rows[:, 0] >= 0, rows[:, 0], name, "filled at the first rank")
        in_order = (rows[:, :-1] >= 0) | (rows[:, 1:] < 0)
        require_all(in_order, rows[:, :-1], name, "padded only at the end of a page")
    require_distinct(rows, name)
    return rows


class LoggedRankings:
    """Pages of grouped positions, and the query of each, all of whose rows were candidates."""

    def __init__(self, grouping: Queries, rows: Integers, queries: Integers) -> None:
        self._grouping, self._rows, self.queries = grouping, rows, queries

    @classmethod
    def of(cls, queries: Queries, rankings: ArrayLike, name: str) -> "LoggedRankings":
        """Check pages of the caller's row numbers."""
        count = int(queries.offsets[-1])
        rows = as_rankings(rankings, name, count)
        query = queries.of_rows()[rows]
        same = (query == query[:, :1]) | (rows < 0)
        require_all(same, rows, name, "rows of one query on each page", "page")
        if queries.order is not None:
            rows = np.append(queries.ungrouped(np.arange(count)), -1)[rows]
        return cls(queries, rows, np.ascontiguousarray(query[:, 0], np.int64))

    def top(self, k: int) -> "LoggedRankings":
        """Return the pages cut after `k` ranks."""
        return LoggedRankings(self._grouping, np.ascontiguousarray(self._rows[:, :k]), self.queries)

    def __len__(self) -> int:
        return len(self._rows)

    def log_prob(self, scores: Floats) -> Floats:
        result = np.empty(len(self._rows))
        self._run(scores, _NOTHING, result, _NOTHING)
        return result

    def gradient(self, scores: Floats, weights: Floats) -> Floats:
        """Differentiate the sum of weight x log-probability by each row's score."""
        gradient = np.zeros(scores.size)
        self._run(scores, weights, _NOTHING, gradient)
        return self._grouping.ungrouped(gradient)

    def _run(self, scores: Floats, weights: Floats, logs: Floats, gradient: Floats) -> None:
        offsets, grouped = self._grouping.offsets, self._grouping.grouped(scores)
        _native.plackett_luce(offsets, self.queries, self._rows, grouped, weights, logs, gradient)
