"""What a pipeline tells its ranker about a user and a candidate item.

Time is counted in interactions: a moment is the number of rows of the log up to it. So a window
holds the same amount of evidence whatever the unit, and a stray date cannot stretch the scale.

A saved ranker depends on the order and meaning of these features. To change them, store a version.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shortlist import _native
from shortlist._files import Arrays
from shortlist._ids import UNKNOWN
from shortlist.recommend._catalog import row_of_entries
from shortlist.recommend._factors import pair_products
from shortlist.recommend._log import Interactions, by_user_and_time
from shortlist.recommend._request import Request
from shortlist.recommend._serving import Top
from shortlist.recommend._vectors import VectorRecommender

_RECENT = (1, 3, 10, 30)  # a candidate is compared with so many of the user's latest items
_WINDOWS = (0.01, 0.05, 0.25)  # shares of the log, over which recent popularity is counted
_PRIOR_COUNT = 5


@dataclass(frozen=True, eq=False)
class Timeline:
    """When things happened in the training log."""

    latest_items: NDArray[np.int32]  # of each user, newest first, padded with -1
    latest_moments: NDArray[np.int64]  # of each user
    events: NDArray[np.int64]  # item * (rows of the log) + moment, sorted

    @classmethod
    def of(cls, model: VectorRecommender, log: Interactions) -> "Timeline | None":
        if log.times is None:
            return None
        users = model._catalog.users.rows(log.users, "users")
        items = model._catalog.items.rows(log.items, "items")
        _, instant, counts = np.unique(log.times, return_inverse=True, return_counts=True)
        moments = (counts.cumsum() - 1)[instant]
        order, starts = by_user_and_time(users, log.times)
        events = np.sort(items.astype(np.int64) * len(log) + moments)
        return cls(_newest(starts, items[order]), moments[order[starts[1:] - 1]], events)

    @classmethod
    def from_arrays(cls, model: VectorRecommender, arrays: Arrays) -> "Timeline | None":
        if not arrays:
            return None
        users, items = model._catalog.seen.shape
        timeline = cls(**arrays)
        latest, events = timeline.latest_items, timeline.events
        if not (
            latest.shape == (users, max(_RECENT))
            and timeline.latest_moments.shape == (users,)
            and all(array.dtype.kind == "i" for array in arrays.values())
            and UNKNOWN <= latest.min() <= latest.max() < items
            and np.array_equal(
                np.unique(events // len(events)), np.unique(model._catalog.seen.indices)
            )
        ):
            raise ValueError("the timeline does not match the model")
        return timeline

    def count_until(self, items: NDArray[Any], moments: Any) -> NDArray[np.int64]:
        """Return how many events are of earlier items, or of these items up to these moments."""
        return np.searchsorted(
            self.events, items * len(self.events) + np.maximum(moments, -1), "right"
        )


def _newest(starts: NDArray[np.int64], items: NDArray[Any]) -> NDArray[np.int32]:
    """Return the last entries of each list, newest first."""
    owners = row_of_entries(starts)
    age = starts[1:][owners] - 1 - np.arange(len(items))
    recent = age < max(_RECENT)
    newest = np.full((len(starts) - 1, max(_RECENT)), UNKNOWN, np.int32)
    newest[owners[recent], age[recent]] = items[recent]
    return newest


@dataclass(frozen=True, eq=False)
class Features:
    model: VectorRecommender
    timeline: Timeline | None

    def columns(self, request: Request, top: Top) -> list[NDArray[Any]]:
        """Return each feature, with a value for each candidate of `top`."""
        present = top.rows != UNKNOWN
        queries, items = np.nonzero(present)[0], top.rows[present]
        liked, lengths = request.liked, request.liked.lengths
        owners = row_of_entries(liked.starts)
        totals = np.bincount(owners, self._log_popularity[liked.items], len(lengths))
        usual_popularity = totals / np.maximum(lengths, 1)
        columns = [
            top.scores[present] * (lengths > 0)[queries],  # or it would be a count of users
            np.log1p(lengths)[queries],
            self._log_popularity[items],
            self._log_popularity[items] - usual_popularity[queries],
            self._mean_values[items],
        ]
        if self.timeline is not None:
            columns += self._likeness(self.timeline, request, queries, items)
            columns += self._freshness(self.timeline, request, queries, items)
        return columns

    def _likeness(
        self, timeline: Timeline, request: Request, queries: NDArray[Any], items: NDArray[Any]
    ) -> list[NDArray[Any]]:
        """The mean cosine of the candidate to the user's latest items."""
        latest = np.where(
            request.rows[:, None] == UNKNOWN, UNKNOWN, timeline.latest_items[request.rows]
        )
        if request.added is not None:
            both = np.hstack([_newest(request.added.starts, request.added.items), latest])
            order = np.argsort(both == UNKNOWN, axis=1, kind="stable")
            latest = np.take_along_axis(both, order, axis=1)
        columns, tastes = [], np.zeros((len(latest), self._directions.shape[1]), np.float32)
        known = np.maximum((latest != UNKNOWN).cumsum(axis=1, dtype=np.float32), 1)
        for start, end in pairwise((0, *_RECENT)):
            tastes += self._directions[latest[:, start:end]].sum(axis=1)
            mean = tastes / known[:, end - 1 : end]
            columns.append(pair_products(mean, queries, self._directions, items))
        return columns

    def _freshness(
        self, timeline: Timeline, request: Request, queries: NDArray[Any], items: NDArray[Any]
    ) -> list[NDArray[Any]]:
        """The candidate's age and recent popularity, when the user was last here and at the end."""
        length = len(timeline.events)
        here_now = request.rows == UNKNOWN
        if request.added is not None:
            here_now |= request.added.lengths > 0
        moments = np.where(here_now, length - 1, timeline.latest_moments[request.rows])[queries]
        columns = [1 - moments / length, (moments - self._first_moments[items]) / length]
        # Searches in rising order find their place in the cache.
        order = np.argsort(items * length + moments)
        lately = np.empty((len(_WINDOWS), len(items)))
        lately[:, order] = _lately(timeline, items[order], moments[order])
        both = np.vstack([lately, self._lately_at_end[:, items]])
        return [*columns, *both, *(both - self._log_popularity[items])]

    @cached_property
    def _log_popularity(self) -> NDArray[np.float32]:
        return np.log1p(self.model._catalog.popularity)

    @cached_property
    def _mean_values(self) -> NDArray[np.float64]:
        """Each item's mean rating or strength, drawn towards that of all items."""
        seen = self.model._catalog.seen
        values = seen.data - seen.data.mean(dtype=np.float64)
        counts = np.bincount(seen.indices, minlength=seen.shape[1])
        return np.bincount(seen.indices, values, seen.shape[1]) / (counts + _PRIOR_COUNT)

    @cached_property
    def _directions(self) -> NDArray[np.float32]:
        """The items' unit vectors, and then zeros for row -1."""
        directions = np.ascontiguousarray(np.pad(self.model._traits(), [(0, 1), (0, 0)]))
        _native.normalize_rows(directions)
        return directions

    @cached_property
    def _first_moments(self) -> NDArray[np.int64]:
        """An item that the model knows only by its features is as new as can be."""
        assert self.timeline is not None
        items, events = np.arange(len(self._log_popularity)), self.timeline.events
        firsts = events.take(self.timeline.count_until(items, -1), mode="clip")
        return np.where(firsts // len(events) == items, firsts % len(events), len(events) - 1)

    @cached_property
    def _lately_at_end(self) -> NDArray[np.float64]:
        assert self.timeline is not None
        items = np.arange(len(self._log_popularity))
        return _lately(self.timeline, items, len(self.timeline.events) - 1)


def _lately(timeline: Timeline, items: NDArray[Any], moments: Any) -> NDArray[np.float64]:
    """Return the logarithm of the items' events in each window that ends at `moments`."""
    until = timeline.count_until(items, moments)
    spans = [round(share * len(timeline.events)) for share in _WINDOWS]
    return np.log1p([until - timeline.count_until(items, moments - span) for span in spans])
