"""Counterfactual losses, as functions of log-probabilities, so that they suit any policy."""

import numpy as np
from numpy.typing import ArrayLike

from shortlist._arrays import as_count, as_real
from shortlist.feedback._checks import Floats, as_finite, as_weights, require_shape

# A line search may try a wild policy. Its loss must be huge but finite, squares and all.
_LARGEST_LOG_WEIGHT = 100.0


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
    log_weights = np.minimum(new - old, _LARGEST_LOG_WEIGHT)
    weights = np.exp(log_weights)

    terms = np.minimum(weights, cap) * reward
    loss, slopes = -terms.mean(), np.full(count, -1 / count)
    if variance_penalty and (spread := terms.std()) > 0:
        scale = variance_penalty / np.sqrt(count - 1)
        loss += scale * spread
        slopes += scale * (terms - terms.mean()) / (count * spread)
    gradient = slopes * terms * (weights < cap)

    loss += kl_penalty * np.mean(weights * (log_weights - 1) + 1)
    return float(loss), gradient + kl_penalty / count * weights * log_weights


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
    shares = as_weights(weights, "weights", len(better), "pair")
    shares = shares / as_real(shares.sum(), "the sum of weights", positive=True)
    losses = np.logaddexp(0, kl_penalty * (worse - better))
    return float(shares @ losses), kl_penalty * shares * np.expm1(-losses)


def _columns(**named: ArrayLike) -> list[Floats]:
    columns = [as_finite(values, name, 1) for name, values in named.items()]
    first = next(iter(named))
    as_count(len(columns[0]), f"the length of {first}")
    for name, column in zip(named, columns, strict=True):
        require_shape(column, name, columns[0].shape, first)
    return columns
