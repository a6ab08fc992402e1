"""Alternating least squares for implicit feedback (Hu, Koren and Volinsky, 2008)."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from shortlist import _native
from shortlist._arrays import as_count, as_real
from shortlist.recommend._catalog import Matrix
from shortlist.recommend._factors import Factors, randomize, zeros
from shortlist.recommend._request import Lists
from shortlist.recommend._training import FactorModel

_INITIAL_NORM = 0.1


@dataclass(kw_only=True, eq=False)
class ALS(FactorModel, kind="recommend.ALS"):
    """Matrix factorisation of implicit feedback, in which unobserved pairs are weak negatives.

    It minimises, over all users and items, ``confidence * (liked - user @ item)^2`` plus
    `regularization` times the squared factors. An observed pair has ``liked = 1`` and
    ``confidence = 1 + alpha * value``; any other has 0 and 1. Repeated pairs add their values.

    Parameters
    ----------
    factors : int
    epochs : int
    alpha : float, optional
        By default such that the mean confidence is about ``1.5 / sqrt(density)``.
    regularization : float, optional
        By default a quarter of the mean confidence, times the sum of the square roots of the items
        per user and of the users per item.
    steps : int
        Steps of conjugate gradients for each user and item in an epoch.
    patience : int
        With validation data, stop after so many epochs without improvement.
    index, recall, seed, threads
        See `VectorRecommender`.

    Attributes
    ----------
    alpha_ : float
        The value that was used. See `FactorModel` for the rest.
    """

    alpha: float | None = None
    regularization: float | None = None
    steps: int = 3

    _learned = (*FactorModel._learned, "alpha_")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.alpha is not None:
            self.alpha = as_real(self.alpha, "alpha")
        if self.regularization is not None:
            self.regularization = as_real(self.regularization, "regularization")
        self.steps = as_count(self.steps, "steps")

    def _epochs(self) -> Iterator[None]:
        liked = self._catalog.feedback
        self._choose_weights(liked)
        users, items = self._user_factors, self._item_factors
        randomize(items, slice(self.factors), _INITIAL_NORM, np.random.default_rng(self.seed))
        by_user = _Side(self, Lists.of_matrix(liked), items)
        by_item = _Side(self, Lists.of_matrix(liked.tocsc()), users)
        for _ in range(self.epochs):
            by_user.solve(users, _gram(items, self.threads), self.steps, self.threads)
            by_item.solve(items, _gram(users, self.threads), self.steps, self.threads)
            yield

    def _choose_weights(self, liked: Matrix) -> None:
        users, items = liked.shape
        mean = float(liked.data.mean(dtype=np.float64))
        sparsity = users * items / liked.nnz
        self.alpha_ = 1.5 * sparsity**0.5 / mean if self.alpha is None else self.alpha
        # A penalty wipes out the singular values below it. Those of chance are of this order.
        chance = (1 + self.alpha_ * mean) * (
            (liked.nnz / users) ** 0.5 + (liked.nnz / items) ** 0.5
        )
        self.regularization_ = chance / 4 if self.regularization is None else self.regularization

    def _fold_in(self, histories: Lists, threads: int | None) -> Factors:
        factors = zeros(len(histories.lengths), self._width)
        side = _Side(self, histories, self._fixed_items)
        side.solve(factors, self._item_gram, 2 * self._width, threads)
        return factors[:, : self._width]

    @cached_property
    def _item_gram(self) -> Factors:
        return _gram(self._fixed_items, self.threads)


class _Side:
    """The least-squares problems of all users, or all items, against the `fixed` others."""

    def __init__(self, model: ALS, liked: Lists, fixed: Factors) -> None:
        self._pattern, self._fixed = liked.pattern(len(fixed)), fixed
        self._extra_confidence = liked.values * np.float32(model.alpha_)
        self._confidence = self._extra_confidence + np.float32(1)
        self._by_column = np.empty((3, fixed.shape[1]), np.float32)
        self._by_column.T[:] = model.regularization_, 0, 1

    def solve(self, solved: Factors, gram: Factors, steps: int, threads: int | None) -> None:
        # The Gram matrix gives every pair a confidence of 1, so only the observed need a visit.
        penalty, per_entry, mobility = self._by_column
        _native.solve_factors(
            solved,
            self._fixed,
            self._pattern,
            self._extra_confidence,
            self._confidence,
            gram,
            penalty,
            per_entry,
            mobility,
            steps,
            threads,
        )


def _gram(factors: Factors, threads: int | None) -> Factors:
    gram = zeros(factors.shape[1], factors.shape[1])
    _native.factor_gram(gram, factors, threads)
    return gram
