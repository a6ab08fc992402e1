"""Counterfactual losses, as functions of log-probabilities, so that they suit any policy."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from shortlist import _native
from shortlist._arrays import as_real, extremes
from shortlist.feedback._checks import Floats, as_finite, as_weights

# A line search may try a wild policy. Its loss must be huge but finite, squares and all.
_LARGEST_LOG_WEIGHT = 100.0
_LARGEST_EXPONENT = 700


def ips_loss(
    log_probs: ArrayLike,
    logged_log_probs: ArrayLike,
    rewards: ArrayLike,
    *,
    variance_penalty: float = 0.0,
    kl_penalty: float = 0.0,
    clip: float | None = None,
) -> tuple[float, Floats]:
    """Return minus the penalised IPS estimate of a policy's reward, and its gradient.

    With w the ratio of the policy's probability to the logged one, the loss is
    ``-mean(w r) + variance_penalty * sqrt(var(w r) / (pages - 1)) + kl_penalty * KL``.
    KL(policy || logging policy) is estimated by mean(w ln w - w + 1): unbiased, and never negative.

    Parameters
    ----------
    log_probs, logged_log_probs : arrays (pages,)
        Of each logged ranking, under the new policy and under the one that showed it.
    rewards : array (pages,)
        Subtract their mean, or a policy can gain by favouring whatever was logged.
    variance_penalty, kl_penalty : float
    clip : float, optional
        Cap w at this, except in the KL term.

    Returns
    -------
    loss : float
    gradient : array (pages,)
        By `log_probs`.
    """
    new, old, reward = _columns(
        log_probs=log_probs, logged_log_probs=logged_log_probs, rewards=rewards
    )
    variance_penalty = as_real(variance_penalty, "variance_penalty")
    kl_penalty = as_real(kl_penalty, "kl_penalty")
    cap = np.inf if clip is None else as_real(clip, "clip", positive=True)
    count = len(new)
    log_weights = new - old
    if extremes(log_weights)[1] > _LARGEST_LOG_WEIGHT:
        np.minimum(log_weights, _LARGEST_LOG_WEIGHT, out=log_weights)
    weights = np.exp(log_weights, out=None if kl_penalty else log_weights)

    gradient = (weights if clip is None else np.minimum(weights, cap)) * reward  # so far, the terms
    mean = float(np.add.reduce(gradient)) / count
    loss = -mean
    slopes: Any = -1 / count
    if variance_penalty and (spread := math.sqrt(_native.power_sums(gradient, mean)[0] / count)):
        scale = variance_penalty / math.sqrt(count - 1)
        loss += scale * spread
        slopes += (gradient - mean) * (scale / (count * spread))
    gradient *= slopes
    if clip is not None:
        gradient *= weights < cap
    if kl_penalty:
        loss += kl_penalty * float(np.mean(weights * (log_weights - 1) + 1))
        gradient += kl_penalty / count * weights * log_weights
    return loss, gradient


def dpo_loss(
    better_log_ratios: ArrayLike,
    worse_log_ratios: ArrayLike,
    *,
    kl_penalty: float = 1.0,
    weights: ArrayLike | None = None,
) -> tuple[float, Floats]:
    """Return the loss of direct preference optimisation, and its gradient.

    It is the mean of ``ln(1 + exp(-kl_penalty * (better - worse)))``. If preferences follow the
    Bradley-Terry model of a reward, its optimum is that of `ips_loss` with the same penalty: the
    reference policy, reweighted by exp(reward / kl_penalty).

    Parameters
    ----------
    better_log_ratios, worse_log_ratios : arrays (pairs,)
        Each ranking's log-probability under the policy, minus that under the reference policy.
    kl_penalty : float
        Larger values keep closer to the reference.
    weights : array (pairs,), optional

    Returns
    -------
    loss : float
    gradient : array (pairs,)
        By `better_log_ratios`. That by `worse_log_ratios` is its negative.
    """
    better, worse = _columns(better_log_ratios=better_log_ratios, worse_log_ratios=worse_log_ratios)
    kl_penalty = as_real(kl_penalty, "kl_penalty", positive=True)
    shares: Any = 1 / len(better)
    if weights is not None:
        shares = as_weights(weights, "weights", len(better), "pair")
        shares /= as_real(shares.sum(), "the sum of weights", positive=True)
    margins = worse - better
    margins *= kl_penalty
    if extremes(margins)[1] > _LARGEST_EXPONENT:
        losses = np.logaddexp(0, margins)  # several times as slow
        chances = -np.expm1(-losses)
    else:
        chances = np.exp(margins, out=margins)
        losses = np.log1p(chances)
        chances /= 1 + chances
    chances *= -kl_penalty * shares
    return float(np.add.reduce(losses) * shares if weights is None else losses @ shares), chances


def _columns(**named: ArrayLike) -> list[Floats]:
    columns = [as_finite(values, name, 1) for name, values in named.items()]
    if len(lengths := set(map(len, columns))) > 1 or 0 in lengths:
        found = ", ".join(f"{name} has {len(c)}" for name, c in zip(named, columns, strict=True))
        raise ValueError(f"the arrays must have one length, of at least 1, but {found}")
    return columns
