"""Matrix completion under the nuclear norm, by accelerated proximal gradient descent."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from shortlist import _native
from shortlist._arrays import as_real
from shortlist.recommend._factors import Factors, padded
from shortlist.recommend._ratings import USER_BIAS, RatingModel, Side, root_mean_square


class _SparsePlusLowRank(NamedTuple):
    """The matrix ``entries + left @ right.T``, which is never formed."""

    side: Side
    entries: NDArray[np.float32]
    left: Factors
    right: Factors

    def times(self, basis: NDArray[Any], threads: int | None) -> Factors:
        product = padded(self.left @ (self.right.T @ basis))
        _native.add_sparse_product(product, self.side.pattern, self.entries, padded(basis), threads)
        return product[:, : basis.shape[1]]


@dataclass(kw_only=True, eq=False)
class NuclearNorm(RatingModel, kind="recommend.NuclearNorm"):
    """Completes the matrix of ratings with one of small nuclear norm, which tends to low rank.

    It minimises half the squared error on the known ratings plus `regularization` times the sum of
    the singular values. The problem is convex, and has the optimum of `MatrixFactorization` with
    the same `regularization`, provided that `factors` is no less than that optimum's rank.

    Parameters
    ----------
    factors : int
        The highest rank allowed.
    epochs : int
        The most proximal steps.
    tolerance : float
        Stop once ten steps lower the objective by less than this share.
    regularization, biases, bias_regularization
        See `MatrixFactorization`.
    patience : int
        With validation data, stop after so many checks without a better RMSE, 10 steps apart.
    index, recall, seed, threads
        See `VectorRecommender`.
    """

    epochs: int = 300
    tolerance: float = 1e-4

    _epochs_per_check = 10

    def __post_init__(self) -> None:
        super().__post_init__()
        self.tolerance = as_real(self.tolerance, "tolerance")

    @property
    def singular_values_(self) -> NDArray[np.float32]:
        """Those that the threshold left above 0, largest first."""
        values = np.square(self._traits()).sum(axis=0)
        return values[values > 0]

    def _epochs(self) -> Iterator[None]:
        by_user, by_item = self._start()
        ratings, users, items = self._catalog.seen, self._user_factors, self._item_factors
        numbered = sparse.csr_array(
            (np.arange(ratings.nnz), ratings.indices, ratings.indptr), ratings.shape
        )
        in_item_order = numbered.T.tocsr().data
        rank = min(self.factors, *ratings.shape)
        left, right = users[:, self._latent][:, :rank], items[:, self._latent][:, :rank]
        if self.biases:
            items[:, USER_BIAS] = 1
        basis = np.random.default_rng(self.seed).standard_normal(right.shape, np.float32)
        last_left, last_right, last_errors = left.copy(), right.copy(), by_user.targets
        objectives: list[float] = []
        streak = 0
        for _ in range(self.epochs):
            if self.biases:
                self._solve(by_user, users, items, 1, self.threads, only_biases=True)
                self._solve(by_item, items, users, 1, self.threads, only_biases=True)
            errors = self._errors(by_user, users)
            self._set_regularization(errors)
            objectives.append(self._objective(errors))
            if len(objectives) > 10 and np.ptp(objectives[-11:]) <= self.tolerance * objectives[-1]:
                return
            # Momentum starts afresh whenever it has carried the objective uphill.
            streak = streak + 1 if streak == 0 or objectives[-1] <= objectives[-2] else 1
            push = np.float32((streak - 1) / (streak + 2))
            ahead_left = np.hstack([(1 + push) * left, -push * last_left])
            ahead_right = np.hstack([right, last_right])
            gradient_step = (1 + push) * errors - push * last_errors
            last_left, last_right, last_errors = left.copy(), right.copy(), errors

            # The basis carries over, so one round of subspace iteration a step keeps up with it.
            matrix = _SparsePlusLowRank(by_user, gradient_step, ahead_left, ahead_right)
            transposed = _SparsePlusLowRank(
                by_item, gradient_step[in_item_order], ahead_right, ahead_left
            )
            span = np.linalg.qr(matrix.times(basis, self.threads))[0]
            basis, values, turn = np.linalg.svd(
                transposed.times(span, self.threads), full_matrices=False
            )
            roots = np.sqrt(np.maximum(values - np.float32(self.regularization_), 0))
            left[:], right[:] = span @ turn.T * roots, basis * roots
            yield

    def _objective(self, errors: NDArray[np.float32]) -> float:
        """Return what the steps minimise, but for the penalty on the biases, which moves little."""
        squares = root_mean_square(errors) ** 2 * len(errors)
        norm = float(self.singular_values_.sum(dtype=np.float64))
        if self.regularization is not None:
            return squares / 2 + self.regularization * norm
        # A penalty in proportion to the error minimises the error's norm, not half its square.
        return squares / (self.regularization_ or 1) + norm
