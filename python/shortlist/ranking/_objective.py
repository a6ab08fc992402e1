"""What every ranking loss shares: grouping, weights, and the form of its result."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from shortlist import _native
from shortlist._arrays import as_column, as_weights, require_all
from shortlist._queries import Queries

Floats = NDArray[np.float32]
Solution = tuple[Floats, NDArray[np.float64] | None]


class Loss(NamedTuple):
    """Each query's loss, and each row's derivatives of their sum.

    Attributes
    ----------
    values : ndarray of shape (queries,)
    grad, hess : ndarray of float32
        In the order and shape of the scores.
    """

    values: NDArray[np.float64]
    grad: Floats
    hess: Floats


def as_positive(value: float, name: str) -> float:
    if not 1e-6 <= value <= 1e6:
        raise ValueError(f"{name} must be between 1e-6 and 1e6, not {value}")
    return float(value)


class Objective(ABC):
    """A ranking loss on fixed labels. Call it with scores to get ``(grad, hess)``.

    Every objective takes `query_weight`, one for each query in order of first appearance, which
    scales that query's loss, and `sample_weight`, one for each row, which scales that row's own
    gradient and hessian as LightGBM does, and leaves the loss values alone.

    Attributes
    ----------
    queries : Queries
        The grouping, with ``ids`` and ``sizes``.
    has_exact_loss : bool
        Whether ``grad`` is the exact gradient of one continuous function of the scores, so that a
        line search may be used.
    """

    def __init__(
        self,
        queries: Queries,
        sample_weight: ArrayLike | None,
        query_weight: ArrayLike | None,
        threads: int | None,
        *,
        has_exact_loss: bool,
    ) -> None:
        self.queries, self._threads = queries, threads
        self.has_exact_loss = has_exact_loss and sample_weight is None
        self._query_weight = self._row_weight = None
        weight = None
        if sample_weight is not None:
            weight = as_weights(sample_weight, "sample_weight", queries.shape, "row")
        if query_weight is not None:
            self._query_weight = as_weights(query_weight, "query_weight", (len(queries),), "query")
            weight = queries.spread(self._query_weight) * (1 if weight is None else weight)
        if weight is not None:
            self._row_weight = weight.astype(np.float32)

    def __call__(self, scores: ArrayLike) -> tuple[Floats, Floats]:
        """Return the loss's gradient and hessian at each row, as float32 in the rows' order."""
        return self._differentiate(scores, with_loss=False)[1:]

    def loss(self, scores: ArrayLike) -> Loss:
        """Return each query's loss as well as the gradient and hessian."""
        values, grad, hess = self._differentiate(scores, with_loss=True)
        return Loss(
            values if self._query_weight is None else values * self._query_weight, grad, hess
        )

    @abstractmethod
    def _solve(self, scores: NDArray[Any], with_loss: bool) -> Solution:
        """For grouped scores, return a (2, rows) array of derivatives and each query's loss."""

    def _differentiate(self, scores: ArrayLike, with_loss: bool) -> tuple[Any, Floats, Floats]:
        scores = as_column(scores, "scores", self.queries.shape)
        try:
            derivatives, values = self._solve(self.queries.grouped(scores), with_loss)
        except ValueError:  # the kernels notice a bad score, but do not know the caller's row
            limit = np.float64(_native.SCORE_LIMIT)
            in_range = np.abs(scores.astype(np.float64)) < limit
            require_all(in_range, scores, "scores", f"finite and within ±{limit:g}")
            raise
        grad, hess = self.queries.ungrouped(derivatives[0]), self.queries.ungrouped(derivatives[1])
        if self._row_weight is not None:
            grad *= self._row_weight
            hess *= self._row_weight
        return values, grad, hess
