"""Models of explicit ratings: what they share, and matrix factorisation.

A user's vector is (bias, 1, factors) and an item's is (1, bias, factors), so that one inner
product adds both biases, and one least-squares solver learns them with the factors.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shortlist import _native
from shortlist._arrays import as_real
from shortlist._ids import Rows
from shortlist.recommend._factors import Factors, pair_products, randomize, zeros
from shortlist.recommend._log import Interactions
from shortlist.recommend._request import Lists, Request
from shortlist.recommend._serving import Top
from shortlist.recommend._training import FactorModel

USER_BIAS, ITEM_BIAS = 0, 1
_STEPS = 3
_RATINGS_FOR_ERROR = 500_000  # enough to estimate the training error
_INITIAL_NORM = 0.3
# The default penalty, as a share of the top singular value that the errors would have by chance.
_SHARE_OF_CHANCE = 0.72


class Side:
    """The centred ratings by user, or by item. `bias` is the column of that side's own bias."""

    def __init__(self, ratings: Lists, others: int, mean: float, bias: int) -> None:
        self.pattern, self.bias = ratings.pattern(others), bias
        self.targets = ratings.values - np.float32(mean)
        self.counts = ratings.lengths.astype(np.float64)


@dataclass(kw_only=True, eq=False)
class RatingModel(FactorModel):
    """The base class of the models that predict ratings.

    Attributes
    ----------
    mean_ : float
        The mean rating, which is added to every inner product; 0 without biases.
    spread_, lowest_, highest_ : float
        The ratings' root mean square about `mean_`, and their range.
    """

    factors: int = 30
    regularization: float | None = None
    biases: bool = True
    bias_regularization: float = 4.0

    _explicit = True
    _learned = (*FactorModel._learned, "mean_", "spread_", "lowest_", "highest_")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.regularization is not None:
            self.regularization = as_real(self.regularization, "regularization")
        self.biases = bool(self.biases)
        self.bias_regularization = as_real(self.bias_regularization, "bias_regularization")

    def predict(self, users: Any, items: Any, *, clip: bool = True) -> NDArray[np.float32]:
        """Return the rating that each user would give each item. Either may be one id.

        Parameters
        ----------
        users, items : id or array_like of ids
            What is unknown of one that was unseen in training is taken as average.
        clip : bool
            Keep predictions within the range of the training ratings.
        """
        ratings = super().predict(users, items)
        if clip and (ratings.ndim or not self.lowest_ <= ratings <= self.highest_):
            return ratings.clip(np.float32(self.lowest_), np.float32(self.highest_))
        return ratings

    def rmse(self, users: Any, items: Any = None, ratings: Any = None) -> float:
        """Return the root mean squared error on held-out ratings, in any form that `fit` takes."""
        log = Interactions(users, items, ratings)
        if log.values is None or len(log) == 0:
            raise ValueError("the held-out data has no ratings")
        return root_mean_square(self.predict(log.users, log.items) - log.values)

    @property
    def _latent(self) -> slice:
        return slice(2 if self.biases else 0, self._width)

    def _is_weighted(self) -> bool:
        return False

    def _columns(self) -> int:
        return self.factors + 2 * self.biases

    def _validator(self, validation: Interactions) -> Callable[[], float]:
        return lambda: self.rmse(validation)

    def _traits(self) -> Factors:
        return self._item_factors[:, self._latent]

    def _start(self) -> tuple[Side, Side]:
        ratings = self._catalog.seen
        self.lowest_, self.highest_ = float(ratings.data.min()), float(ratings.data.max())
        self.mean_ = float(ratings.data.mean(dtype=np.float64)) if self.biases else 0.0
        sides = (
            Side(Lists.of_matrix(ratings), ratings.shape[1], self.mean_, USER_BIAS),
            Side(Lists.of_matrix(ratings.tocsc()), ratings.shape[0], self.mean_, ITEM_BIAS),
        )
        self.spread_ = root_mean_square(sides[0].targets)
        # Busy rows decide the spectrum of the errors, unless the penalty is weighted against them.
        if self._is_weighted():
            self._chance = sum(float(side.counts.mean()) ** -0.5 for side in sides)
        else:
            self._chance = sum(float((side.counts**2).sum() / ratings.nnz) ** 0.5 for side in sides)
        return sides

    def _set_regularization(self, errors: NDArray[np.float32]) -> None:
        """Take the given penalty, or one in proportion to the present training error."""
        if self.regularization is not None:
            self.regularization_ = self.regularization
        else:
            noise = max(root_mean_square(errors), self.spread_ / 1000)
            self.regularization_ = _SHARE_OF_CHANCE * self._chance * noise

    def _errors(self, side: Side, users: Factors) -> NDArray[np.float32]:
        predictions = _native.sampled_product(side.pattern, users, self._item_factors, self.threads)
        return np.subtract(side.targets, predictions, out=predictions)

    def _solve(
        self,
        side: Side,
        solved: Factors,
        fixed: Factors,
        steps: int,
        threads: int | None,
        *,
        only_biases: bool = False,
    ) -> None:
        """Improve the rows of one side, against those of the other."""
        penalty, per_entry, mobility = np.zeros((3, solved.shape[1]), np.float32)
        if not only_biases:
            (per_entry if self._is_weighted() else penalty)[self._latent] = self.regularization_
            # Squared factors have the unit of the ratings, and the constant 1 has none.
            mobility[self._latent] = 1 / (self.spread_ or 1)
        if self.biases:
            solved[:, 1 - side.bias] = 1
            penalty[side.bias], mobility[side.bias] = self.bias_regularization, 1
        _native.solve_factors(
            solved,
            fixed,
            side.pattern,
            None,
            side.targets,
            None,
            penalty,
            per_entry,
            mobility,
            steps,
            threads,
        )

    def _fold_in(self, histories: Lists, threads: int | None) -> Factors:
        factors = zeros(len(histories.lengths), self._width)
        side = Side(histories, len(self._item_factors), self.mean_, USER_BIAS)
        self._solve(side, factors, self._fixed_items, 2 * self._width, threads)
        return factors[:, : self._width]

    def _top(self, request: Request, k: int) -> Top:
        rows, scores = super()._top(request, k)
        return Top(rows, scores + np.float32(self.mean_))

    def _score_pairs(self, rows: Rows, columns: Rows) -> NDArray[np.float32]:
        users, items = self._vectors
        return pair_products(users, rows, items, columns, self._strangers) + np.float32(self.mean_)

    @cached_property
    def _strangers(self) -> tuple[Factors, Factors]:
        """The vectors of an unknown user and item, which still pick up the other's bias."""
        user, item = np.zeros((2, self._width), np.float32)
        if self.biases:
            user[ITEM_BIAS] = item[USER_BIAS] = 1
        return user, item


@dataclass(kw_only=True, eq=False)
class MatrixFactorization(RatingModel, kind="recommend.MatrixFactorization"):
    """Predicts a rating as the mean, plus the user's and the item's biases, plus ``user @ item``.

    It minimises the squared error on the known ratings plus L2 penalties, by alternating least
    squares. A pair that is rated more than once has the mean of its ratings.

    Parameters
    ----------
    factors : int
        With the two biases, the default fills two cache lines.
    epochs : int
    regularization : float, optional
        The penalty on the squared factors. By default 0.72 of the top singular value that random
        errors of the current size would have, so that it suits any scale and any level of noise.
    weighted : bool
        Multiply each user's and item's penalty by its number of ratings, as a stochastic gradient
        step on each rating would.
    biases : bool
        Without them there is no mean either.
    bias_regularization : float
        The penalty on the squared biases: as if each had so many more ratings of average value.
    patience : int
        With validation data, stop after so many epochs without a better RMSE.
    index, recall, seed, threads
        See `VectorRecommender`.

    Examples
    --------
    >>> users, items, ratings = [1, 1, 2, 2, 3], ["a", "b", "a", "b", "a"], [5, 1, 4, 2, 5]
    >>> model = MatrixFactorization().fit(users, items, ratings)
    >>> bool(model.predict(3, "a") > model.predict(3, "b"))
    True
    """

    epochs: int = 10
    weighted: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        self.weighted = bool(self.weighted)

    def _is_weighted(self) -> bool:
        return self.weighted

    def _epochs(self) -> Iterator[None]:
        by_user, by_item = self._start()
        users, items = self._user_factors, self._item_factors
        norm = _INITIAL_NORM * self.spread_**0.5
        randomize(items, self._latent, norm, np.random.default_rng(self.seed))
        if self.biases:
            items[:, USER_BIAS] = 1
        stride = len(by_user.targets) // _RATINGS_FOR_ERROR + 1
        sample = by_user
        if stride > 1:
            some = Lists.of_matrix(self._catalog.seen[::stride])
            sample = Side(some, len(items), self.mean_, USER_BIAS)
        for _ in range(self.epochs):
            self._set_regularization(self._errors(sample, np.ascontiguousarray(users[::stride])))
            self._solve(by_user, users, items, _STEPS, self.threads)
            self._solve(by_item, items, users, _STEPS, self.threads)
            yield


def root_mean_square(values: NDArray[Any]) -> float:
    return float(np.sqrt(np.einsum("i,i", values, values, dtype=np.float64) / len(values)))
