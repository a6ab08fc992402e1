"""Distributions over rankings. A ranking lists item numbers, top first, and may stop after k."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from shortlist import _native, metrics
from shortlist._arrays import as_count, as_floats, as_numbers, as_real, require_finite
from shortlist._queries import Queries, require_all
from shortlist._topk import topk
from shortlist.feedback._checks import (
    Floats,
    Integers,
    Seed,
    as_finite,
    as_integers,
    native_seed,
    require_distinct,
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
        """Draw rankings, of shape ([size,] [lists,] k). By default they hold every item."""
        k = self._length(k)
        shape = (*(() if size is None else (as_count(size, "size", least=0),)), *self._shape[:-1])
        rankings = np.empty((math.prod(shape), k), np.int64)
        self._draw(rankings, seed, threads)
        return rankings.reshape(*shape, k)

    def marginals(
        self, k: int | None = None, *, samples: int = 10_000, seed: Seed = None
    ) -> Floats:
        """Estimate each item's chance of each rank by sampling, as ([lists,] items, k)."""
        k, samples = self._length(k), as_count(samples, "samples")
        lists, random = math.prod(self._shape[:-1]), np.random.default_rng(seed)
        counts = np.zeros(lists * self._shape[-1] * k)
        first_cells = np.arange(lists)[:, None] * self._shape[-1] * k + np.arange(k)
        step = max(_BLOCK, len(counts)) // (lists * k)
        for done in range(0, samples, step):
            drawn = self.sample(min(step, samples - done), k=k, seed=random).reshape(-1, lists, k)
            counts += np.bincount((first_cells + drawn * k).ravel(), minlength=len(counts))
        return counts.reshape(*self._shape, k) / samples

    def _length(self, k: int | None) -> int:
        return self._shape[-1] if k is None else as_count(k, "k", most=self._shape[-1])

    @abstractmethod
    def _draw(self, rankings: Integers, seed: Seed, threads: int | None) -> None:
        """Fill the rows, taking the lists in turn."""


def _as_scores(scores: ArrayLike) -> NDArray[Any]:
    array = as_numbers(scores, "scores")
    dtype = np.float32 if array.dtype == np.float32 else np.float64
    array = as_floats(array, "scores", ndim=(1, 2), dtype=dtype)
    as_count(array.size, "the number of scores")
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
        return logged.log_prob(self._flat_scores()).reshape(shape)[()]

    def gradient(self, rankings: ArrayLike, weights: ArrayLike | None = None) -> Floats:
        """Differentiate the sum of weight x `log_prob` by the scores.

        With sampled rankings, and their rewards over their number as weights, this estimates the
        gradient of the expected reward.
        """
        logged, shape = self._logged(rankings)
        factors = np.ones(shape) if weights is None else as_numbers(weights, "weights")
        require_shape(factors, "weights", shape, "rankings")
        factors = as_finite(factors.reshape(-1), "weights", 1)
        return logged.gradient(self._flat_scores(), factors).reshape(self._shape)

    def _flat_scores(self) -> Floats:
        return self._scores.astype(np.float64, copy=False).reshape(-1)

    def _logged(self, rankings: ArrayLike) -> tuple[LoggedRankings, tuple[int, ...]]:
        array = as_numbers(rankings, "rankings")
        *batch, items = self._shape
        if array.ndim < len(self._shape) or list(array.shape[-len(self._shape) : -1]) != batch:
            raise ValueError(f"rankings has shape {array.shape}, but scores has {self._shape}")
        shape, lists = array.shape[:-1], math.prod(batch)
        rows = as_integers(
            array.reshape(math.prod(shape), array.shape[-1]), "rankings", 2, -1, items - 1
        )
        rows = np.where(rows < 0, -1, rows + (np.arange(len(rows)) % lists * items)[:, None])
        queries = Queries.of((lists * items,), group=np.full(lists, items))
        return LoggedRankings(queries, rows, "rankings"), shape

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
        self._scale = as_finite(np.atleast_1d(scale), "scale", 1)
        require_all(self._scale >= 0, self._scale, "scale", "at least 0")
        if np.ndim(scale):
            require_shape(self._scale, "scale", self._shape[-1:], "the items")
        self._noise = noise or np.random.Generator.standard_normal

    def _draw(self, rankings: Integers, seed: Seed, threads: int | None) -> None:
        random, scores = np.random.default_rng(seed), np.atleast_2d(self._scores)
        step = max(_BLOCK // scores.shape[1], 1)
        for first in range(0, len(rankings), step):
            block = rankings[first : first + step]
            shape = (len(block), scores.shape[1])
            noise = as_finite(self._noise(random, shape), "the noise", 2)
            require_shape(noise, "the noise", shape, "what was asked for")
            noisy = noise * self._scale
            noisy += scores[np.arange(first, first + len(block)) % len(scores)]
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
        require_distinct(self._center[None], "center")
        self._places = np.argsort(self._center)
        self._dispersion = as_real(dispersion, "dispersion")
        self._shape = (count,)

    def log_prob(self, rankings: ArrayLike) -> Floats:
        """Return the log-probability of each ranking's first ranks."""
        rows = as_rankings(np.atleast_2d(rankings), "rankings", len(self._center))
        require_all(rows >= 0, rows, "rankings", "free of padding")
        places, k = self._places[rows], rows.shape[1]
        # An item passes over all that the centre puts before it, but for those already ranked.
        distances = places.sum(axis=1)
        if k > 1 and len(rows):
            tau = metrics.kendall(places, np.broadcast_to(np.arange(k), rows.shape), per_query=True)
            distances = distances - np.rint((1 + tau) * k * (k - 1) / 4)
        choices, theta = len(self._center) - np.arange(k), self._dispersion
        sums = np.expm1(-theta * choices) / np.expm1(-theta) if theta else choices
        return (-theta * distances - np.log(sums).sum()).reshape(np.shape(rankings)[:-1])[()]

    def _draw(self, rankings: Integers, seed: Seed, threads: int | None) -> None:
        count = len(self._center)
        _native.sample_mallows(self._dispersion, count, native_seed(seed), threads, rankings)
        rankings[:] = self._center[rankings]
