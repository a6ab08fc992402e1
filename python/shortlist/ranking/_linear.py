"""A linear scoring function, trained on any objective."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from shortlist import _files
from shortlist._arrays import as_count, as_real
from shortlist._linear_scores import linear_scores
from shortlist._runtime import import_extra, progress_bar
from shortlist.ranking._objective import Objective, as_positive
from shortlist.ranking._ranker import Ranker, validation
from shortlist.ranking._regression import Regression

if TYPE_CHECKING:
    from typing_extensions import Self

Vector = NDArray[np.float64]


class LinearRanker(Ranker):
    """A linear model for any ranking objective, as a scikit-learn estimator.

    Features are standardised inside. An objective with an exact loss is minimised by L-BFGS.
    Lambdas and sampled gradients allow no line search, so they are followed by full-batch Adam.

    Parameters
    ----------
    objective, metric, objective_options, random_state, threads
        See `LambdaMART`.
    alpha : float
        The L2 penalty on the standardised coefficients. The loss is first divided by the sum of its
        hessians at zero, so that one value suits any objective and any amount of data.
    max_iter : int
        Adam's steps, or the most that L-BFGS may take.
    learning_rate : float
        Adam's first step, which shrinks to zero.

    Attributes
    ----------
    coef_ : ndarray
        A score is ``X @ coef_ + intercept_``.
    intercept_ : float
    n_iter_ : int
    """

    _KIND = "LinearRanker"

    def __init__(
        self,
        *,
        objective: str = "lambdarank",
        metric: str | None = None,
        objective_options: Mapping[str, Any] | None = None,
        alpha: float = 0.01,
        max_iter: int = 200,
        learning_rate: float = 0.05,
        random_state: Any = 0,
        threads: int | None = None,
    ) -> None:
        self.objective, self.metric, self.objective_options = objective, metric, objective_options
        self.alpha, self.max_iter, self.learning_rate = alpha, max_iter, learning_rate
        self.random_state, self.threads = random_state, threads

    def fit(
        self,
        X: Any,
        y: ArrayLike | None = None,
        qid: ArrayLike | None = None,
        group: ArrayLike | None = None,
        *,
        sample_weight: ArrayLike | None = None,
        query_weight: ArrayLike | None = None,
        propensity: ArrayLike | None = None,
        pairs: ArrayLike | None = None,
    ) -> Self:
        """Learn the coefficients. See `LambdaMART.fit`; here `X` must be finite numbers."""
        alpha = as_real(self.alpha, "alpha")
        steps = as_count(self.max_iter, "max_iter")
        rate = as_positive(self.learning_rate, "learning_rate")
        draft = self._draft()
        features = draft._features(X, reset=True)
        data = self._supervision(
            X,
            y,
            qid,
            group,
            query_weight,
            pairs,
            sample_weight=sample_weight,
            propensity=propensity,
        )
        objective = self._objective(data)
        problem = _Problem(features, objective, alpha)
        # On several threads BLAS would make the sums, and so the model, depend on their number.
        with _blas().limit(limits=1), progress_bar("Fitting", steps, "step") as advance:
            if objective.has_exact_loss:
                weights, draft.n_iter_ = _lbfgs(problem, steps, advance)
            else:
                weights, draft.n_iter_ = _adam(problem, steps, rate, advance), steps
        draft.coef_ = weights[:-1] / problem.scale
        draft.intercept_ = float(weights[-1] - problem.mean @ draft.coef_)
        return self._adopt(draft)

    def _converted(self, X: Any) -> Any:
        return validation.check_array(
            X, "csr", dtype=[np.float64, np.float32], ensure_min_samples=0, input_name="X"
        )

    def _predict(self, features: Any) -> Vector:
        if not isinstance(features, np.ndarray):
            return features @ self.coef_ + self.intercept_
        scores = linear_scores(features, self.coef_)
        scores += self.intercept_
        return scores

    def _arrays(self) -> _files.Arrays:
        scalars = {"intercept": np.array(self.intercept_), "steps": np.array(self.n_iter_)}
        return {"coef": self.coef_, **scalars}

    def _restore(self, arrays: _files.Arrays) -> None:
        self.coef_ = arrays["coef"].astype(np.float64).reshape(self.n_features_in_)
        self.intercept_, self.n_iter_ = float(arrays["intercept"]), int(arrays["steps"])


@cache
def _blas() -> Any:
    """Finding the loaded libraries takes milliseconds. scikit-learn has loaded SciPy's by now."""
    return import_extra("threadpoolctl", "ranking").ThreadpoolController().select(user_api="blas")


def _standardized(features: Any) -> tuple[Any, Vector, Vector]:
    """Return the scaled rows, and the columns' means and scales. Only dense rows are centred."""
    if not isinstance(features, np.ndarray):
        scaler = import_extra("sklearn.preprocessing", "ranking").StandardScaler(with_mean=False)
        return scaler.fit_transform(features.astype(np.float64)), scaler.mean_, scaler.scale_
    # Measured from the first row, a constant column is exactly 0.
    rows = features - features[0]
    mean = np.einsum("ij->j", rows, dtype=np.float64) / len(rows)
    rows -= mean.astype(rows.dtype)
    scale = np.sqrt(np.einsum("ij,ij->j", rows, rows, dtype=np.float64) / len(rows))
    scale[scale <= 16 * np.finfo(np.float64).eps * np.abs(features[0])] = 1
    rows /= scale.astype(rows.dtype)
    return rows.astype(np.float32, copy=False), mean + features[0], scale


class _Problem:
    """The penalised loss as a function of standardised coefficients, and an intercept last."""

    def __init__(self, features: Any, objective: Objective, alpha: float) -> None:
        is_dense = isinstance(features, np.ndarray)
        self._rows, self.mean, self.scale = _standardized(features)
        # Sparse rows cannot be centred, so their means are taken off the products, in float64.
        self._centre = np.zeros_like(self.mean) if is_dense else self.mean / self.scale
        self._objective, self._alpha = objective, alpha
        self._curvature = objective(np.zeros(features.shape[0]))[1].sum(dtype=np.float64) or 1.0
        self.start = np.zeros(features.shape[1] + 1)

    def gradient(self, weights: Vector) -> Vector:
        return self._pulled_back(self._objective(self._scores(weights))[0], weights)

    def loss_and_gradient(self, weights: Vector) -> tuple[float, Vector]:
        values, grad, _ = self._objective.loss(self._scores(weights))
        penalty = self._alpha / 2 * weights[:-1] @ weights[:-1]
        return values.sum() / self._curvature + penalty, self._pulled_back(grad, weights)

    def _scores(self, weights: Vector) -> NDArray[Any]:
        offset = float(weights[-1] - self._centre @ weights[:-1])
        return self._rows @ weights[:-1].astype(self._rows.dtype) + offset

    def _pulled_back(self, grad: NDArray[np.float32], weights: Vector) -> Vector:
        total = grad.sum(dtype=np.float64)
        slopes = (grad @ self._rows - total * self._centre) / self._curvature
        # Only a pointwise loss can tell one intercept from another.
        shift = total / self._curvature if isinstance(self._objective, Regression) else 0
        return np.append(slopes + self._alpha * weights[:-1], shift)


def _lbfgs(problem: _Problem, steps: int, advance: Callable[[int], object]) -> tuple[Vector, int]:
    from scipy.optimize import minimize

    result = minimize(  # type: ignore[call-overload, unused-ignore]
        problem.loss_and_gradient,
        problem.start,
        jac=True,
        method="L-BFGS-B",
        callback=lambda _: advance(1),
        # Any finer, and the last line searches spend 40 passes on float32's rounding noise.
        options={"maxiter": steps, "ftol": 3e-8, "gtol": 1e-5},
    )
    return result.x, result.nit


def _adam(problem: _Problem, steps: int, rate: float, advance: Callable[[int], object]) -> Vector:
    momentum, memory = 0.9, 0.99
    weights, mean, square = problem.start, problem.start, problem.start
    for step in range(1, steps + 1):
        gradient = problem.gradient(weights)
        mean = momentum * mean + (1 - momentum) * gradient
        square = memory * square + (1 - memory) * gradient**2
        # The floor keeps rounding noise in a constant feature's gradient from becoming a step.
        direction = mean / (1 - momentum**step) / (np.sqrt(square / (1 - memory**step)) + 1e-5)
        weights = weights - rate * (1 - (step - 1) / steps) * direction
        advance(1)
    return weights
