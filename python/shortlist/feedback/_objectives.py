"""Counterfactual losses, as functions of log-probabilities, so that they suit any policy."""

import numpy as np
from numpy.typing import ArrayLike

from shortlist import _native
from shortlist._arrays import as_real
from shortlist.feedback._checks import Floats, as_finite, as_weights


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
    new = _as_column(log_probs, "log_probs")
    old = _as_column(logged_log_probs, "logged_log_probs", new)
    reward = _as_column(rewards, "rewards", new)
    variance_penalty = as_real(variance_penalty, "variance_penalty")
    kl_penalty = as_real(kl_penalty, "kl_penalty")
    cap = np.inf if clip is None else as_real(clip, "clip", positive=True)
    gradient = np.empty(len(new))
    return _native.ips_loss(new, old, reward, variance_penalty, kl_penalty, cap, gradient), gradient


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
    better = _as_column(better_log_ratios, "better_log_ratios")
    worse = _as_column(worse_log_ratios, "worse_log_ratios", better)
    kl_penalty = as_real(kl_penalty, "kl_penalty", positive=True)
    shares, gradient = None, np.empty(len(better))
    if weights is not None:
        shares = as_weights(weights, "weights", len(better), "pair")
        shares /= as_real(shares.sum(), "the sum of weights", positive=True)
    return _native.dpo_loss(better, worse, shares, kl_penalty, gradient), gradient


def _as_column(values: ArrayLike, name: str, first: Floats | None = None) -> Floats:
    column = as_finite(values, name, 1)
    if not len(column) or (first is not None and len(column) != len(first)):
        found = f"{name} has {len(column)}" + ("" if first is None else f", not {len(first)}")
        raise ValueError(f"the arrays must have one length, of at least 1, but {found}")
    return column
