"""Estimating what a new policy would earn, from the log of an old one."""

from collections.abc import Callable
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from shortlist._arrays import as_count, as_real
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

    Examples
    --------
    >>> ips([1, 0, 0, 1], propensities=[0.5] * 4, target=[1, 0, 0, 1]).value
    1.0
    """
    reward, weights = _weigh(rewards, propensities, target)
    return _clipped(lambda w: (w * reward,) * 2, weights, clip, pages, confidence)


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
    like 1 / pages. The parameters are those of `ips`.
    """
    reward, weights = _weigh(rewards, propensities, target)

    def normalised(weights: Floats) -> tuple[Floats, Floats]:
        weights = weights / weights.mean(axis=0)
        terms = weights * reward
        means = terms.mean(axis=0)
        return terms, means + weights * (reward - means)

    return _clipped(normalised, weights, clip, pages, confidence)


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
    pages than these. The remaining parameters are those of `ips`.

    Parameters
    ----------
    predicted : array in the shape of `rewards`
        The model's reward for what was shown, such as a click model's `predict`.
    predicted_target : array in the shape of `rewards`
        The model's expected reward for what the new policy would have shown instead.
    """
    reward, weights = _weigh(rewards, propensities, target)
    shape = np.shape(rewards)
    shown = _as_rewards(predicted, "predicted", weights, shape)
    instead = _as_rewards(predicted_target, "predicted_target", weights, shape)
    errors = reward - shown
    return _clipped(lambda w: (instead + w * errors,) * 2, weights, clip, pages, confidence)


def _weigh(rewards: ArrayLike, propensities: ArrayLike, target: ArrayLike) -> tuple[Floats, Floats]:
    """Return rewards and weights, with a column for each rank or one for the whole ranking."""
    logged = as_propensities(propensities, "propensities", (1, 2))
    new = as_probabilities(target, "target", (1, 2))
    require_shape(new, "target", logged.shape, "propensities")
    as_count(logged.size, "the number of propensities")
    weights = (new / logged).reshape(len(logged), -1)
    if not (covered := weights.any(axis=0)).all():
        where = f" in column {covered.argmin()}" if logged.ndim == 2 else ""
        raise ValueError(f"target is 0 on every row{where}: the log has nothing that it would show")
    shape = logged.shape if logged.ndim == 2 else (len(logged), *np.shape(rewards)[1:])
    return _as_rewards(rewards, "rewards", weights, shape), weights


def _as_rewards(values: ArrayLike, name: str, weights: Floats, shape: tuple[int, ...]) -> Floats:
    array = as_finite(values, name, (1, 2))
    require_shape(array, name, shape, "the log")
    array = array.reshape(len(array), -1)
    return array if array.shape == weights.shape else array.sum(axis=1, keepdims=True)


def _clipped(
    terms_of: Callable[[Floats], tuple[Floats, ...]],
    weights: Floats,
    clip: float | None,
    pages: Any,
    confidence: float,
) -> Estimate:
    def estimate(weights: Floats) -> Estimate:
        terms, influence = terms_of(weights)
        return _estimate(terms, influence, weights, pages, confidence)

    if clip is None:
        return estimate(weights)
    capped = estimate(np.minimum(weights, as_real(clip, "clip", positive=True)))
    # An interval around a biased estimate would be narrow, and would miss the policy's value.
    value, unbiased = capped.value, estimate(weights)
    return capped._replace(low=min(unbiased.low, value), high=max(unbiased.high, value))


def _estimate(
    terms: Floats, influence: Floats, weights: Floats, pages: Any, confidence: float
) -> Estimate:
    """`terms` add up to the estimate, which varies as the sum of `influence` does."""
    confidence = as_real(confidence, "confidence", positive=True, below=1)
    samples: NDArray[Any] = influence @ np.ones(influence.shape[1])
    rows = len(samples)
    if pages is not None:
        page_rows = IdMap.factorize(pages, "pages")[1]
        require_shape(page_rows, "pages", (rows,), "the log")
        samples = np.bincount(page_rows, samples)
    count = len(samples)
    parts = np.einsum("ij->j", terms) / count
    error, below, above = _interval(samples, confidence)
    sizes = np.einsum("ij->j", weights) ** 2 / np.einsum("ij,ij->j", weights, weights)
    value = float(parts.sum())
    size = float(sizes.min()) * count / rows
    return Estimate(value, value - below, value + above, error, size, parts)


def _interval(samples: Floats, confidence: float) -> tuple[float, float, float]:
    """Return the standard error of a mean, and how far its interval reaches below and above.

    Weighted clicks are very skewed: a log that missed the rare large terms has both a low mean and
    a low variance, so a symmetric interval falls short. Hall's (1992) cubic transformation of the
    t statistic removes that effect to first order.
    """
    count = len(samples)
    if np.ptp(samples) == 0:
        return np.inf, np.inf, np.inf
    deviations = samples - samples.mean()
    spread = np.sqrt(deviations @ deviations / (count - 1))
    deviations /= spread
    skew = (deviations * deviations) @ deviations / count**1.5
    z = NormalDist().inv_cdf((1 + confidence) / 2)
    shifted = np.array([z, -z]) - skew / 6
    root = np.cbrt(1 + skew * shifted)
    below, above = 3 * shifted / (root * root + root + 1) * [1, -1]  # 3 (root - 1) / skew
    error = float(spread / np.sqrt(count))
    return error, float(error * below), float(error * above)
