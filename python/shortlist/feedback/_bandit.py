"""What the bandits share: choosing pages, learning from them, and keeping their state."""

import threading
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from shortlist import _files, _native
from shortlist._arrays import as_count, as_floats, extremes, require_all, require_ndim
from shortlist._ids import IdMap, as_ids
from shortlist.feedback._checks import (
    Floats,
    as_clicks,
    as_finite,
    as_probabilities,
    require_distinct,
    require_shape,
)

AnyBandit = TypeVar("AnyBandit", bound="Bandit")
_NO_FEATURES = np.empty((1, 0, 0))


class Bandit:
    """The interface of `UCB`, `TopKUCB`, `PBMUCB`, `CascadeUCB` and `LinearUCB`.

    `update` needs only a page and its clicks. So feedback may come late, in batches, out of order
    or never, and a bandit can be started from an old log. Threads may share a bandit.

    Attributes
    ----------
    k : int
        The length of a page.
    """

    _takes_fractions = True  # whether a reward may lie between 0 and 1

    def __init__(
        self, core: _native.Bandit, k: int, items: IdMap | None, options: dict[str, Any]
    ) -> None:
        """`options` are the constructor's arguments, in a form that JSON can hold."""
        self._core, self._k, self._items, self._options = core, k, items, options
        self._lock = threading.Lock()

    @property
    def k(self) -> int:
        return self._k

    @property
    def rounds_(self) -> int:
        """How many pages `update` has been given."""
        return int(self._state()["rounds"].item())

    def select(self, features: ArrayLike | None = None, *, size: int | None = None) -> NDArray[Any]:
        """Choose a page to show.

        Parameters
        ----------
        features : array (candidates, dimensions) or (pages, candidates, dimensions)
            For `LinearUCB` only, whose pages hold row numbers of the candidates.
        size : int, optional
            Choose this many pages.

        Returns
        -------
        array (k,) or (pages, k) of item ids, top first
        """
        context = self._as_features(features)
        if size is None and features is not None and np.ndim(features) == 3:
            size = len(context)
        pages = 1 if size is None else as_count(size, "size")
        rankings = np.empty(self._k if size is None else (pages, self._k), np.int64)
        if features is not None:
            _require_pages(context, pages)
            as_count(context.shape[1], "the number of candidates", least=self._k)
        with self._lock:
            self._core.select(context, rankings)
        return rankings if self._items is None else self._items.ids[rankings]

    def update(self, rankings: Any, clicks: ArrayLike, features: ArrayLike | None = None) -> None:
        """Learn from pages that were shown. If any is refused, nothing is learned.

        Parameters
        ----------
        rankings : array (ranks,) or (pages, ranks) of item ids
            Pages may be shorter than `k`, and -1 or "" marks an empty slot. If `k` is 1, a
            column holds one page in each row.
        clicks : array in the same shape
            Each page's final outcome: send a page once, when its clicks are in.
        features : array, optional
            For `LinearUCB`: what `select` was given for these pages.
        """
        context = self._as_features(features)
        ids, rewards = (
            as_ids(rankings, "rankings"),
            as_floats(clicks, "clicks", ndim=(0, 1, 2), dtype=np.float64),
        )
        if ids.shape != rewards.shape and (self.k > 1 or ids.size != rewards.size):
            require_shape(rewards, "clicks", ids.shape, "rankings")
        if ids.size == 0:
            return
        ids = ids.reshape((-1, 1) if self._k == 1 else (1, -1)) if ids.ndim < 2 else ids
        if ids.ndim > 2 or ids.shape[1] > self._k:
            require_ndim(ids, "rankings", (1, 2))
            as_count(ids.shape[1], "the length of a page", most=self._k)
        _require_pages(context, len(ids))
        rows, count = self._rows(ids, context)
        with self._lock:
            if self._core.learn(context, rows, rewards, count, self._takes_fractions):
                return
        rewards = as_probabilities(rewards.reshape(ids.shape), "clicks", 2)
        if not self._takes_fractions:
            as_clicks(rewards, "clicks", 2)
        require_distinct(rows, "rankings")
        require_all((rows >= 0) | (rewards == 0), rewards, "clicks", "0 in empty slots")

    def save(self, file: _files.File) -> None:
        """Write the bandit to a path or a binary file. It will go on exactly where it was."""
        _files.write(file, f"feedback.{type(self).__name__}", self._options, self._state())

    @classmethod
    def load(cls: type[AnyBandit], file: _files.File) -> AnyBandit:
        """Read what `save` wrote."""
        _, options, state = _files.read(file, [f"feedback.{cls.__name__}"])
        with _files.interpreting():
            state = {name: as_finite(array, name, 1) for name, array in state.items()}
            return _rebuild(cls, options, state)

    def __reduce__(self) -> tuple[Any, ...]:
        return _rebuild, (type(self), self._options, self._state())

    def _state(self) -> dict[str, Floats]:
        with self._lock:
            return self._core.get_state()

    def _as_features(self, features: ArrayLike | None) -> Floats:
        """Return (pages, candidates, dimensions), where a single page may serve all."""
        if features is not None:
            raise TypeError(f"{type(self).__name__} takes no features: use LinearUCB")
        return _NO_FEATURES

    def _rows(self, ids: NDArray[Any], context: Floats) -> tuple[NDArray[Any], int]:
        """Return the items' numbers, with -1 for an empty slot, and how many items there are."""
        assert self._items is not None
        rows = self._items.rows(ids, "rankings")
        if extremes(rows)[0] < 0:
            self._items.known_rows(ids[ids != ("" if ids.dtype == object else -1)], "rankings")
        return rows.astype(np.int64), len(self._items.ids)

    def _restore(self, state: dict[str, Floats]) -> None:
        self._core.set_state(state)


def _require_pages(context: Floats, pages: int) -> None:
    if len(context) not in (1, pages):
        raise ValueError(f"features is for {len(context)} pages, not {pages}")


def _rebuild(cls: type[AnyBandit], options: dict[str, Any], state: dict[str, Floats]) -> AnyBandit:
    bandit = cls(**options)
    bandit._restore(state)
    return bandit
