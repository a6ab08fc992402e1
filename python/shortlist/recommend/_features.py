"""What a pipeline knows of users and items, from which `cpp/recommend/features` describes a pair.

Time is counted in interactions: a moment is the number of rows of the log up to it. So a window
holds the same amount of evidence whatever the unit, and a stray date cannot stretch the scale.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shortlist import _native
from shortlist._files import Arrays
from shortlist._ids import UNKNOWN
from shortlist.recommend._catalog import row_of_entries
from shortlist.recommend._log import Interactions, by_user_and_time
from shortlist.recommend._request import Request
from shortlist.recommend._serving import Top
from shortlist.recommend._stages import Candidates
from shortlist.recommend._vectors import VectorRecommender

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
            latest.shape == (users, _native.LATEST_ITEMS)
            and timeline.latest_moments.shape == (users,)
            and all(array.dtype.kind == "i" for array in arrays.values())
            and UNKNOWN <= latest.min() <= latest.max() < items
            and events[0] >= 0
            and events[-1] < items * len(events)
            and (events[:-1] <= events[1:]).all()
        ):
            raise ValueError("the timeline does not match the model")
        return timeline


def _newest(starts: NDArray[np.int64], items: NDArray[Any]) -> NDArray[np.int32]:
    """Return the last entries of each list, newest first."""
    owners = row_of_entries(starts)
    age = starts[1:][owners] - 1 - np.arange(len(items))
    recent = age < _native.LATEST_ITEMS
    newest = np.full((len(starts) - 1, _native.LATEST_ITEMS), UNKNOWN, np.int32)
    newest[owners[recent], age[recent]] = items[recent]
    return newest


@dataclass(frozen=True, eq=False)
class Features:
    model: VectorRecommender
    timeline: Timeline | None

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Leave out a pickle's cached tables, which an earlier release laid out differently."""
        vars(self).update(model=state["model"], timeline=state["timeline"])

    def describe(self, request: Request, top: Top) -> Candidates:
        (starts, liked, _), timeline = request.liked, self.timeline
        times = None
        if timeline is not None:
            times = (*_last_visits(timeline, request), self._directions, *self._events)
        rows, scores, ranks, qid, table = _native.describe_candidates(
            *top,
            (starts, liked.astype(np.int32, copy=False), self._log_popularity, self._mean_values),
            times,
            request.threads,
        )
        ids = self.model._catalog.items.take(rows)
        return Candidates(request.users[qid], ids, scores, ranks, qid, table)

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
        directions = np.array(self.model._traits(), order="C")
        _native.normalize_rows(directions)
        return directions

    @cached_property
    def _events(self) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """The timeline's events, and where each item's start."""
        assert self.timeline is not None
        events = self.timeline.events
        return events, events.searchsorted(np.arange(len(self._log_popularity) + 1) * len(events))


def _last_visits(
    timeline: Timeline, request: Request
) -> tuple[NDArray[np.int32], NDArray[np.int64]]:
    """Return each user's latest items and moment. Whoever is new or adds a history is here now."""
    latest = timeline.latest_items.take(request.rows, axis=0)
    moments, is_here = timeline.latest_moments.take(request.rows), request.rows == UNKNOWN
    latest[is_here] = UNKNOWN
    if request.added is not None:
        is_here |= request.added.lengths > 0
        both = np.hstack([_newest(request.added.starts, request.added.items), latest])
        order = np.argsort(both == UNKNOWN, axis=1, kind="stable")
        latest = np.take_along_axis(both, order[:, : latest.shape[1]], axis=1)
    moments[is_here] = len(timeline.events) - 1
    return latest, moments
