"""Estimating what a new policy would earn, from the log of an old one."""

import math
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from shortlist import _native
from shortlist._arrays import as_count, as_real, extremes
from shortlist._ids import IdMap
from shortlist.feedback._checks import (
    Floats,
    as_finite,
    as_probabilities,
    as_propensities,
    require_shape,
)


class Estimate(NamedTuple):
    """A policy's expected reward for a page.

    Attributes
    ----------
    value, low, high : float
        The estimate and its confidence interval. The interval is unbounded if the log shows no
        variation at all, as when none of the rows that count was clicked.
    standard_error : float
    effective_sample_size : float
        How many pages of the new policy's own would be as informative; the least of the ranks'.
    by_position : array
        Each rank's part of `value`; a single part for whole rankings.
    """

    value: float
    low: float
    high: float
    standard_error: float
    effective_sample_size: float
    by_position: Floats


def ips(
    rewards: ArrayLike,
    propensities: ArrayLike,
    target: ArrayLike,
    *,
    clip: float | None = None,
    pages: Any = None,
    confidence: float = 0.95,
) -> Estimate:
    """Estimate by inverse propensity scoring: the mean of reward x target / propensity.

    It is unbiased if the old policy could have shown all that the new one can.

    Parameters
    ----------
    rewards : array (pages,) or (pages, ranks)
        Clicks, or what they were worth.
    propensities : array (pages,) or (pages, ranks)
        The old policy's probability of each whole ranking; or, by position, of each item being
        at its rank. The second has far less variance, but assumes that an item's reward does not
        depend on its neighbours.
    target : array in the shape of `propensities`
        The new policy's probability of the same. For a fixed ranking, ``shown == ranking``.
    clip : float, optional
        Cap the weights at this. It lowers the variance at the price of a bias. The interval is
        still for the policy's true value, so it does not narrow.
    pages : column of ids, optional
        Rows with the same id are added up and count as one observation. Use it for a log with a
        row for each impression.
    confidence : float
        The level of the interval.

    Returns
    -------
    Estimate

    Examples
    --------
    >>> ips([1, 0, 0, 1], propensities=[0.5] * 4, target=[1, 0, 0, 1]).value
    1.0
    """
    return _clipped(_Log.of(rewards, propensities, target), clip, pages, confidence)


def snips(
    rewards: ArrayLike,
    propensities: ArrayLike,
    target: ArrayLike,
    *,
    clip: float | None = None,
    pages: Any = None,
    confidence: float = 0.95,
) -> Estimate:
    """Estimate by self-normalised IPS: each rank's weights are scaled to a mean of 1.

    The estimate stays within the range of the rewards, and shifts with them. Its bias shrinks
    like 1 / pages.

    Parameters
    ----------
    rewards, propensities, target, clip, pages, confidence
        See `ips`.

    Returns
    -------
    Estimate
    """
    log = _Log.of(rewards, propensities, target, normalised=True)
    return _clipped(log, clip, pages, confidence)


def doubly_robust(
    rewards: ArrayLike,
    propensities: ArrayLike,
    target: ArrayLike,
    predicted: ArrayLike,
    predicted_target: ArrayLike,
    *,
    clip: float | None = None,
    pages: Any = None,
    confidence: float = 0.95,
) -> Estimate:
    """Estimate by a reward model, and correct it by IPS on the model's errors.

    It is unbiased if either the propensities or the model are right. Fit the model on other
    pages than these.

    Parameters
    ----------
    rewards, propensities, target, clip, pages, confidence
        See `ips`.
    predicted : array in the shape of `rewards`
        The model's reward for what was shown, such as a click model's `predict`.
    predicted_target : array in the shape of `rewards`
        The model's expected reward for what the new policy would have shown instead.

    Returns
    -------
    Estimate
    """
    log, shape = _Log.of(rewards, propensities, target), np.shape(rewards)
    shown = _as_rewards(predicted, "predicted", log.logged, shape)
    instead = _as_rewards(predicted_target, "predicted_target", log.logged, shape)
    log = _Log(log.rewards - shown, log.logged, log.target, False, instead)
    return _clipped(log, clip, pages, confidence)


class _Log(NamedTuple):
    """Arrays of one shape: (rows,) for whole rankings, or (rows, ranks)."""

    rewards: Floats
    logged: Floats
    target: Floats
    normalised: bool
    unweighted: Floats | None = None  # what is added to the weighted rewards

    @classmethod
    def of(
        cls,
        rewards: ArrayLike,
        propensities: ArrayLike,
        target: ArrayLike,
        normalised: bool = False,
    ) -> "_Log":
        logged = as_propensities(propensities, "propensities", (1, 2))
        new = as_probabilities(target, "target", (1, 2))
        require_shape(new, "target", logged.shape, "propensities")
        as_count(logged.size, "the number of propensities")
        return cls(_as_rewards(rewards, "rewards", logged), logged, new, normalised)


def _as_rewards(
    values: ArrayLike, name: str, logged: Floats, shape: tuple[int, ...] | None = None
) -> Floats:
    array = as_finite(values, name, (1, 2))
    require_shape(array, name, shape or logged.shape + array.shape[logged.ndim :], "the log")
    return array if array.ndim == logged.ndim else array @ np.ones(array.shape[1])


def _clipped(log: _Log, clip: float | None, pages: Any, confidence: float) -> Estimate:
    confidence = as_real(confidence, "confidence", positive=True, below=1)
    if pages is not None:
        pages = IdMap.factorize(pages, "pages")[1]
        require_shape(pages, "pages", log.logged.shape[:1], "the log")
    unbiased = _estimate(log, math.inf, pages, confidence)
    if clip is None:
        return unbiased
    capped = _estimate(log, as_real(clip, "clip", positive=True), pages, confidence)
    # An interval around a biased estimate would be narrow, and would miss the policy's value.
    value = capped.value
    return capped._replace(low=min(unbiased.low, value), high=max(unbiased.high, value))


def _estimate(log: _Log, cap: float, page_of_row: Any, confidence: float) -> Estimate:
    rows = len(log.logged)
    samples: Any = np.empty(rows)  # the estimate varies as their mean does
    sums = np.empty((2, log.logged.size // rows))
    _native.weigh_rewards(*log[:3], cap, log.normalised, samples, sums)
    parts, sizes = sums[0], sums[1].tolist()
    if min(sizes) == 0:
        where = f" in column {sizes.index(0)}" if log.logged.ndim == 2 else ""
        raise ValueError(f"target is 0 on every row{where}: the log has nothing that it would show")
    if (added := log.unweighted) is not None:
        samples += added if added.ndim == 1 else added @ np.ones(len(parts))
        parts += np.einsum("i...->...", added)
    if page_of_row is not None:
        samples = np.bincount(page_of_row, samples)
    parts /= len(samples)
    value = sum(parts.tolist())
    error, below, above = _interval(samples, value, confidence)
    size = min(sizes) * len(samples) / rows
    return Estimate(value, value - below, value + above, error, size, parts)


def _interval(samples: Floats, mean: float, confidence: float) -> tuple[float, float, float]:
    """Return the standard error of a mean, and how far its interval reaches below and above.

    Weighted clicks are very skewed: a log that missed the rare large terms has both a low mean and
    a low variance, so a symmetric interval falls short. Hall's (1992) cubic transformation of the
    t statistic removes that effect to first order.
    """
    count, (low, high) = len(samples), extremes(samples)
    squares, cubes = _native.power_sums(samples, mean)
    spread = math.sqrt(squares / max(count - 1, 1))
    if low == high or spread**3 == 0:
        return math.inf, math.inf, math.inf
    error, skew = spread / math.sqrt(count), cubes / spread**3 / count**1.5

    def reach(z: float) -> float:
        shifted = z - skew / 6
        cube = 1 + skew * shifted
        root = math.copysign(abs(cube) ** (1 / 3), cube)
        return error * 3 * shifted / (root * root + root + 1)  # 3 (root - 1) / skew

    z = NormalDist().inv_cdf((1 + confidence) / 2)
    return error, reach(z), -reach(-z)
