"""Distributions over rankings. A ranking lists item numbers, top first, and may stop after k."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from shortlist import _native
from shortlist._arrays import (
    as_column,
    as_count,
    as_numbers,
    as_real,
    extremes,
    require_finite,
    require_within,
)
from shortlist._queries import Queries
from shortlist._topk import topk
from shortlist.feedback._checks import (
    Floats,
    Integers,
    Seed,
    as_finite,
    as_integers,
    as_weights,
    native_seed,
    require_shape,
)
from shortlist.feedback._likelihood import LoggedRankings, as_rankings

_BLOCK = 1 << 18  # values held at once by the loops below


class RankingDistribution(ABC):
    """The interface of `PlackettLuce`, `Mallows` and `Thurstone`."""

    _shape: tuple[int, ...]  # (items,) or (lists, items)

    def sample(
        self,
        size: int | None = None,
        *,
        k: int | None = None,
        seed: Seed = None,
        threads: int | None = None,
    ) -> Integers:
        """Draw rankings.

        Parameters
        ----------
        size : int, optional
            How many to draw from each list. By default one, with no axis for it.
        k : int, optional
            Stop after this many ranks. By default a ranking holds every item.
        seed : int or Generator, optional
        threads : int, optional
            At most this many. The draws do not depend on it.

        Returns
        -------
        ndarray of shape ([size,] [lists,] k)
        """
        shape = (*self._shape[:-1], self._length(k))
        if size is not None:
            shape = (as_count(size, "size", least=0), *shape)
        rankings = np.empty(shape, np.int64)
        self._draw(rankings, seed, threads)
        return rankings

    def marginals(
        self, k: int | None = None, *, samples: int = 10_000, seed: Seed = None
    ) -> Floats:
        """Estimate each item's chance of each rank by sampling, as ([lists,] items, k)."""
        k, samples = self._length(k), as_count(samples, "samples")
        lists = math.prod(self._shape[:-1])
        cells = lists * self._shape[-1] * k
        first_cells = np.arange(0, cells, cells // lists)[:, None] + np.arange(k)
        counts: Any = 0
        step, first_seed = max(_BLOCK, cells) // (lists * k), native_seed(seed)
        for done in range(0, samples, step):
            drawn = self.sample(min(step, samples - done), k=k, seed=first_seed ^ done)
            counts += np.bincount((first_cells + drawn * k).ravel(), minlength=cells)
        return counts.reshape(*self._shape, k) / samples

    def _length(self, k: int | None) -> int:
        return self._shape[-1] if k is None else as_count(k, "k", most=self._shape[-1])

    @abstractmethod
    def _draw(self, rankings: Integers, seed: Seed, threads: int | None) -> None:
        """Fill the last axis again and again, taking the lists in turn."""


def _as_scores(scores: ArrayLike) -> NDArray[Any]:
    array = as_column(scores, "scores")
    if array.dtype.kind != "f":
        array = array.astype(np.float64)
    if not array.size:
        raise ValueError(f"scores must not be empty, but has shape {array.shape}")
    require_finite(array, "scores")
    return array


class PlackettLuce(RankingDistribution):
    """Each rank picks one of the remaining items, in proportion to exp(score).

    Parameters
    ----------
    scores : array (items,) or (lists, items)
        Divide them by a temperature to explore more or less. They are not copied.

    Examples
    --------
    >>> policy = PlackettLuce(np.log([6, 3, 1]))
    >>> round(float(np.exp(policy.log_prob([0, 1]))), 2)  # 6/10 x 3/4
    0.45
    >>> policy.sample(5, k=2, seed=0).shape
    (5, 2)
    """

    def __init__(self, scores: ArrayLike) -> None:
        self._scores = _as_scores(scores)
        self._shape = self._scores.shape

    def log_prob(self, rankings: ArrayLike) -> Floats:
        """Return the log-probability of each ranking's first ranks, in any shape `sample` gives."""
        logged, shape = self._logged(rankings)
        return logged.log_prob(self._doubles()).reshape(shape)[()]

    def gradient(self, rankings: ArrayLike, weights: ArrayLike | None = None) -> Floats:
        """Differentiate the sum of weight x `log_prob` by the scores.

        With sampled rankings, and their rewards over their number as weights, this estimates the
        gradient of the expected reward.
        """
        logged, shape = self._logged(rankings)
        factors = np.ones(shape) if weights is None else as_numbers(weights, "weights")
        require_shape(factors, "weights", shape, "rankings")
        factors = as_finite(factors.reshape(-1), "weights", 1)
        return logged.gradient(self._doubles(), factors)

    def _doubles(self) -> Floats:
        return self._scores.astype(np.float64, copy=False)

    def _logged(self, rankings: ArrayLike) -> tuple[LoggedRankings, tuple[int, ...]]:
        array = as_numbers(rankings, "rankings")
        *batch, items = self._shape
        if array.ndim < len(self._shape) or list(array.shape[-len(self._shape) : -1]) != batch:
            raise ValueError(f"rankings has shape {array.shape}, but scores has {self._shape}")
        shape, lists = array.shape[:-1], math.prod(batch)
        rows = as_rankings(array.reshape(math.prod(shape), array.shape[-1]), "rankings", items)
        of_page = np.zeros(len(rows), np.int64)
        if lists > 1:
            of_page = np.arange(len(rows)) % lists
            rows = np.where(rows < 0, -1, rows + of_page[:, None] * items)
        return LoggedRankings(self._queries, rows, of_page), shape

    @cached_property
    def _queries(self) -> Queries:
        return Queries.of(self._shape)

    def _draw(self, rankings: Integers, seed: Seed, threads: int | None) -> None:
        _native.sample_plackett_luce(self._scores, native_seed(seed), threads, rankings)


class Thurstone(RankingDistribution):
    """Sorts scores plus noise. It has no density in closed form.

    Parameters
    ----------
    scores : array (items,) or (lists, items)
    scale : float or array (items,)
        The noise's standard deviation. One for all items is Thurstone's case V.
    noise : callable, optional
        ``noise(generator, shape)`` draws the noise, in place of a standard Gaussian.
    """

    def __init__(
        self,
        scores: ArrayLike,
        scale: ArrayLike = 1.0,
        *,
        noise: Callable[[np.random.Generator, Any], ArrayLike] | None = None,
    ) -> None:
        self._scores = _as_scores(scores)
        self._shape = self._scores.shape
        self._scale: float | Floats
        if isinstance(scale, float) or np.ndim(scale) == 0:
            self._scale = as_real(as_numbers(scale, "scale").item(), "scale")
        else:
            self._scale = as_weights(scale, "scale", self._shape[-1], "item")
        self._noise = noise

    def _draw(self, rankings: Integers, seed: Seed, threads: int | None) -> None:
        random, items = np.random.default_rng(seed), self._shape[-1]
        scores, rankings = self._scores.reshape(-1, items), rankings.reshape(-1, rankings.shape[-1])
        step = max(_BLOCK // items, 1)
        for first in range(0, len(rankings), step):
            block = rankings[first : first + step]
            shape = (len(block), items)
            if self._noise is None:
                noisy = random.standard_normal(shape)
            else:
                noisy = as_finite(self._noise(random, shape), "the noise", 2).copy()
                require_shape(noisy, "the noise", shape, "what was asked for")
            noisy *= self._scale
            lists = 0 if len(scores) == 1 else np.arange(first, first + len(block)) % len(scores)
            noisy += scores[lists]
            block[:] = topk(noisy, block.shape[1], threads=threads)


class Mallows(RankingDistribution):
    """A ranking's probability falls by exp(-dispersion) for each pair that it swaps.

    Sampling and the density are exact, and take O(k log n) for each ranking.

    Parameters
    ----------
    center : array (items,)
        The most likely ranking: the numbers 0 to n - 1 in any order.
    dispersion : float
        0 is uniform; larger values keep closer to the centre.
    """

    def __init__(self, center: ArrayLike, dispersion: float) -> None:
        count = as_count(np.size(center), "the length of center")
        self._center = as_integers(center, "center", 1, 0, count - 1).copy()
        self._places = np.full(count, -1)
        self._places[self._center] = np.arange(count)
        if extremes(self._places)[0] < 0:
            raise ValueError(f"center has an item twice, and lacks item {self._places.argmin()}")
        self._dispersion = as_real(dispersion, "dispersion")
        self._shape = (count,)

    def log_prob(self, rankings: ArrayLike) -> Floats:
        """Return the log-probability of each ranking's first ranks."""
        rows = as_rankings(np.atleast_2d(rankings), "rankings", len(self._center))
        require_within(rows, 0, math.inf, "rankings", "free of padding")
        places, k = self._places[rows], rows.shape[1]
        # An item passes over all that the centre puts before it, but for those already ranked.
        distances = _native.items_passed_over(places)
        choices, theta = len(self._center) - np.arange(k), self._dispersion
        sums = np.expm1(-theta * choices) / np.expm1(-theta) if theta else choices
        return (-theta * distances - np.log(sums).sum()).reshape(np.shape(rankings)[:-1])[()]

    def _draw(self, rankings: Integers, seed: Seed, threads: int | None) -> None:
        count = len(self._center)
        _native.sample_mallows(self._dispersion, count, native_seed(seed), threads, rankings)
        rankings[...] = self._center.take(rankings)
