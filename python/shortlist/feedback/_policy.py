"""Plackett-Luce policies whose scores are linear in features, trained on logged pages."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from shortlist import _files
from shortlist._arrays import as_count, as_numbers, as_real, require_all, require_ndim
from shortlist._linear_scores import linear_scores
from shortlist._queries import Queries
from shortlist._runtime import progress_bar
from shortlist.feedback._checks import (
    Floats,
    Integers,
    as_finite,
    as_propensities,
    require_shape,
)
from shortlist.feedback._likelihood import LoggedRankings
from shortlist.feedback._objectives import dpo_loss, ips_loss

AnyPolicy = TypeVar("AnyPolicy", bound="Policy")
Loss = Callable[[Floats], tuple[float, Floats]]  # from the rows' scores, with its gradient


class Policy:
    """The interface of `IPSPolicy` and `DPOPolicy`.

    `X` has a row for each candidate of each query, grouped by `qid` or `group` as in `lambdarank`.
    A ranking lists row numbers of `X`, top first, and -1 pads its end. Sort by `predict` for the
    best single ranking, or sample ``PlackettLuce(predict(X))`` to go on exploring.

    Attributes
    ----------
    coef_ : array (features,)
    """

    def __init__(self, l2: float | None, iterations: int, **options: float | None) -> None:
        self._options: dict[str, Any] = {
            "l2": l2,
            "iterations": as_count(iterations, "iterations"),
            **options,
        }
        self._coef: Floats | None = None

    @property
    def coef_(self) -> Floats:
        if self._coef is None:
            raise ValueError(f"this {type(self).__name__} has no parameters yet: call fit first")
        return self._coef

    def predict(self, X: ArrayLike) -> Floats:
        """Score each row of a (rows, features) array."""
        features = as_numbers(X, "X")
        require_ndim(features, "X", 2)
        require_shape(features, "X", (len(features), len(self.coef_)), "the fitted features")
        return linear_scores(features, self.coef_)

    def log_prob(
        self, X: ArrayLike, rankings: ArrayLike, *, qid: Any = None, group: Any = None
    ) -> Floats:
        """Return each ranking's log-probability. Its exponential is the `target` of `ips`."""
        scores = self.predict(X)
        queries = Queries.of(scores.shape, qid, group)
        return LoggedRankings.of(queries, rankings, "rankings").log_prob(scores)

    def save(self, file: _files.File) -> None:
        """Write the policy to a path or a binary file."""
        _files.write(file, f"feedback.{type(self).__name__}", self._options, {"coef": self.coef_})

    @classmethod
    def load(cls: type[AnyPolicy], file: _files.File) -> AnyPolicy:
        """Read what `save` wrote."""
        _, options, arrays = _files.read(file, [f"feedback.{cls.__name__}"])
        with _files.interpreting():
            policy = cls(**options)
            policy._coef = as_finite(arrays["coef"], "coef", 1)
        return policy

    def _minimize(self, features: Floats, loss: Loss, start: Floats, l2: float) -> Floats:
        """Run L-BFGS. The L2 penalty pulls towards `start`, which imitates the old policy."""
        from scipy import optimize

        minimize: Any = optimize.minimize
        iterations = self._options["iterations"]

        def penalised(shift: Floats) -> tuple[float, Floats]:
            value, gradient = loss(features @ (start + shift))
            return value + l2 / 2 * float(shift @ shift), gradient @ features + l2 * shift

        with progress_bar(f"Fitting {type(self).__name__}", iterations, "step") as advance:
            result = minimize(
                penalised,
                np.zeros_like(start),
                jac=True,
                method="L-BFGS-B",
                callback=lambda _: advance(1),
                options={"maxiter": iterations, "ftol": 1e-7},
            )
        return start + result.x


def _standardized(X: ArrayLike, qid: Any, group: Any) -> tuple[Floats, Floats, Queries]:
    """Return the features, centred in each query and of unit spread; their scales; the queries."""
    from scipy.sparse import csr_array

    features = as_finite(X, "X", 2)
    as_count(features.size, "the size of X")
    queries = Queries.of(features.shape[:1], qid, group)
    rows = queries.grouped(np.arange(len(features)))
    means = csr_array((np.ones(len(rows)), rows, queries.offsets)) @ features
    means /= np.maximum(queries.sizes, 1)[:, None]
    centred = means.take(queries.of_rows(), axis=0)
    np.subtract(features, centred, out=centred)
    spreads = np.sqrt(np.einsum("ij,ij->j", centred, centred) / len(centred))
    # What is constant in every query cannot change a ranking, and leaves only rounding error.
    varies = spreads > 1e-12 * np.abs(means).max(axis=0)
    scales = np.divide(1, spreads, out=np.zeros_like(spreads), where=varies)
    centred *= scales
    return centred, scales, queries


def _advantages(rewards: Floats, queries: Integers) -> Floats:
    """Return each page's reward, less the mean of its query's other pages and one average page.

    Without this, a policy gains by raising the weights of easy queries, whatever it ranks.
    """
    others = np.bincount(queries, rewards)[queries] - rewards + rewards.mean()
    return rewards - others / np.bincount(queries)[queries]


class IPSPolicy(Policy):
    """Maximises the IPS estimate of its reward, less a penalty for straying from the evidence.

    It first imitates the logging policy, where weights are near 1, and then minimises `ips_loss`
    on the rewards less their query's mean. See `Policy` for the data's form.

    Parameters
    ----------
    variance_penalty : float
        How many standard errors to subtract from the estimate.
    kl_penalty : float
        What a unit of KL divergence from the logging policy costs, in reward.
    clip : float or None
        The largest importance weight. A low one keeps a few lucky pages from deciding the fit.
    l2 : float, optional
        The penalty on moving the weights of standardised features, for rewards of unit spread.
        By default it yields to the evidence: 0.3 over the number of logged queries, at most 0.01.
    iterations : int
        The most L-BFGS steps.
    """

    def __init__(
        self,
        *,
        variance_penalty: float = 1.0,
        kl_penalty: float = 0.0,
        clip: float | None = 5.0,
        l2: float | None = None,
        iterations: int = 100,
    ) -> None:
        super().__init__(
            None if l2 is None else as_real(l2, "l2"),
            iterations,
            variance_penalty=as_real(variance_penalty, "variance_penalty"),
            kl_penalty=as_real(kl_penalty, "kl_penalty"),
            clip=None if clip is None else as_real(clip, "clip", positive=True),
        )

    def fit(
        self,
        X: ArrayLike,
        rankings: ArrayLike,
        rewards: ArrayLike,
        propensities: ArrayLike,
        *,
        qid: Any = None,
        group: Any = None,
    ) -> "IPSPolicy":
        """Learn from logged pages, and return the policy.

        Parameters
        ----------
        X : array (rows, features)
        rankings : array (pages, k)
        rewards : array (pages,) or (pages, k)
            Each page's reward; or each rank's, if no item affects those above it. That has far less
            variance, since a reward is weighted only by the top of its page.
        propensities : array (pages,)
            The logging policy's probability of each whole ranking.
        qid, group : optional
            Each row's query, or the sizes of consecutive queries.
        """
        features, scales, queries = _standardized(X, qid, group)
        logged = LoggedRankings.of(queries, rankings, "rankings")
        count = as_count(len(logged), "the number of pages")
        old = np.log(as_propensities(propensities, "propensities", 1))
        require_shape(old, "propensities", (count,), "rankings")
        reward = as_finite(rewards, "rewards", (1, 2))
        require_shape(reward, "rewards", np.shape(rankings)[: reward.ndim], "rankings")
        reward = reward.reshape(count, -1)
        if np.ptp(whole := reward.sum(axis=1)) == 0:
            raise ValueError("every page has the same reward, so there is nothing to learn")
        unit = _advantages(whole, logged.queries).std()
        options = {name: self._options[name] for name in ("variance_penalty", "clip")}

        if (l2 := self._options["l2"]) is None:
            l2 = min(0.01, 0.3 / int(np.count_nonzero(np.bincount(logged.queries))))

        def imitation(scores: Floats) -> tuple[float, Floats]:
            gradient = logged.gradient(scores, np.full(count, -1 / count))
            return -float(logged.log_prob(scores).mean()), gradient

        start = self._minimize(features, imitation, np.zeros(len(scales)), l2)
        # The ranks are taken in spans that double. Below a span the new policy is deemed to go on
        # as the imitation does, which changes no reward above and cancels most of the weight.
        imitated = features @ start
        misfit, k = old - logged.log_prob(imitated), reward.shape[1]
        spans = []
        for first, end in pairwise([0, *(2**power for power in range(k.bit_length() - 1)), k]):
            top = logged if end == k else logged.top(end)
            gains = _advantages(reward[:, first:end].sum(axis=1), logged.queries) / unit
            kl_penalty = self._options["kl_penalty"] / unit if end == k else 0
            spans.append((top, misfit + top.log_prob(imitated), gains, kl_penalty))

        def counterfactual(scores: Floats) -> tuple[float, Floats]:
            total, gradient = 0.0, np.zeros(len(scores))
            for top, before, gains, kl_penalty in spans:
                now = top.log_prob(scores)
                loss, slopes = ips_loss(now, before, gains, kl_penalty=kl_penalty, **options)
                total += loss
                gradient += top.gradient(scores, slopes)
            return total, gradient

        self._coef = self._minimize(features, counterfactual, start, l2) * scales
        return self


class DPOPolicy(Policy):
    """Learns from pairs of rankings by direct preference optimisation; see `dpo_loss`.

    See `Policy` for the data's form, and `preference_pairs` to make pairs from clicks.

    Parameters
    ----------
    kl_penalty : float
        Larger values keep closer to the reference policy.
    l2 : float
        The penalty on moving the weights of standardised features.
    iterations : int
        The most L-BFGS steps.
    """

    def __init__(self, *, kl_penalty: float = 1.0, l2: float = 1e-3, iterations: int = 100) -> None:
        kl_penalty = as_real(kl_penalty, "kl_penalty", positive=True)
        super().__init__(as_real(l2, "l2"), iterations, kl_penalty=kl_penalty)

    def fit(
        self,
        X: ArrayLike,
        better: ArrayLike,
        worse: ArrayLike,
        weights: ArrayLike | None = None,
        *,
        reference: ArrayLike | None = None,
        qid: Any = None,
        group: Any = None,
    ) -> "DPOPolicy":
        """Learn from preferences, and return the policy.

        Parameters
        ----------
        X : array (rows, features)
        better, worse : arrays (pairs, k)
        weights : array (pairs,), optional
        reference : array (rows,), optional
            The scores of the Plackett-Luce policy to stay close to. By default it is uniform.
        qid, group : optional
            Each row's query, or the sizes of consecutive queries.
        """
        features, scales, queries = _standardized(X, qid, group)
        winners = LoggedRankings.of(queries, better, "better")
        losers = LoggedRankings.of(queries, worse, "worse")
        require_shape(np.asarray(worse), "worse", np.shape(better), "better")
        same = winners.queries == losers.queries
        require_all(same, np.asarray(worse)[:, 0], "worse", "rows of better's query", "pair")
        as_count(len(same), "the number of pairs")
        old = np.zeros(len(features)) if reference is None else as_finite(reference, "reference", 1)
        require_shape(old, "reference", features.shape[:1], "X")
        old_winners, old_losers = winners.log_prob(old), losers.log_prob(old)

        def preference(scores: Floats) -> tuple[float, Floats]:
            loss, slopes = dpo_loss(
                winners.log_prob(scores) - old_winners,
                losers.log_prob(scores) - old_losers,
                kl_penalty=self._options["kl_penalty"],
                weights=weights,
            )
            return loss, winners.gradient(scores, slopes) - losers.gradient(scores, slopes)

        start: Any = np.zeros(len(scales))
        if reference is not None:
            from scipy.sparse.linalg import lsqr

            start = lsqr(features, old - queries.spread(queries.means(old)), conlim=3e4)[0]
        self._coef = self._minimize(features, preference, start, self._options["l2"]) * scales
        return self
