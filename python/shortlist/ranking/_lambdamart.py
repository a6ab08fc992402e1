"""Boosted trees: LightGBM grows them from our gradients."""

from __future__ import annotations

import sys
import warnings
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from shortlist import _files
from shortlist._arrays import as_count, require_choice
from shortlist._runtime import available_cpus, import_extra, progress_bar
from shortlist.metrics._evaluation import Evaluator
from shortlist.ranking._forest import forget, quick_scores
from shortlist.ranking._objective import Floats, Objective, as_positive
from shortlist.ranking._ranker import Ranker, Supervision, validation
from shortlist.ranking._tree_text import checked_trees

if TYPE_CHECKING:
    from typing_extensions import Self

_STEPS_WORTH_THREADS = 20_000  # rows x trees
_NOT_IN_JSON = ("interval", "date", "time", "period", "decimal")  # as pandas infers a type
_TREE_PARAMETERS = (
    "learning_rate",
    "num_leaves",
    "max_depth",
    "min_child_samples",
    "min_child_weight",
    "subsample",
    "colsample_bytree",
    "reg_alpha",
    "reg_lambda",
)
# LightGBM would accept these, and then ignore them or overrule the ranker's own parameters.
_OWN_PARAMETERS = (
    *("objective", "metric", "num_iterations", "early_stopping_round", "seed", "num_threads"),
    *("label_gain", "sigmoid", "lambdarank_truncation_level", "lambdarank_norm", "eval_at"),
    "boosting",
    *_TREE_PARAMETERS,
)


class LambdaMART(Ranker):
    """Gradient-boosted trees for any ranking objective, as a scikit-learn estimator.

    Parameters
    ----------
    objective : str
        One of the names of `make_objective`.
    metric : str, optional
        What to train for, such as ``"err@10"`` or ``"ap"``, if the objective has a metric; also
        what `score` and early stopping measure. By default training follows LightGBM's NDCG, and
        they measure NDCG@10. ``"mrr"`` is trained with AP's lambdas, which generalise better;
        ``objective_options={"metric": "mrr"}`` takes its own.
    objective_options : dict, optional
        Other options of the objective, such as ``truncation``, ``preset`` or ``gain``.
    n_estimators, learning_rate, num_leaves, max_depth, min_child_samples, min_child_weight, \
subsample, colsample_bytree, reg_alpha, reg_lambda
        As in ``LGBMRanker``, with its defaults. `subsample` draws anew for each tree.
    lightgbm_params : dict, optional
        Any other tree parameters of LightGBM, such as ``max_bin`` or ``monotone_constraints``.
    early_stopping_rounds : int, optional
        Stop after this many trees bring no gain on the validation queries, and keep the best.
    validation_fraction : float
        The share of queries held out for early stopping when `fit` gets no `eval_set`.
    importance_type : {"gain", "split"}
        What `feature_importances_` adds up.
    random_state : int, RandomState or None
        Fixes the model, at any thread count.
    threads : int, optional
        At most this many; all CPUs by default.

    Attributes
    ----------
    booster_ : lightgbm.Booster
    n_estimators_ : int
        The number of trees kept.
    validation_scores_ : ndarray
        The metric on the validation queries after each tree; empty if there were none.
    feature_importances_ : ndarray
        Each feature's share of the total.
    """

    _KIND = "LambdaMART"

    def __init__(
        self,
        *,
        objective: str = "lambdarank",
        metric: str | None = None,
        objective_options: Mapping[str, Any] | None = None,
        n_estimators: int = 100,
        learning_rate: float = 0.1,
        num_leaves: int = 31,
        max_depth: int = -1,
        min_child_samples: int = 20,
        min_child_weight: float = 1e-3,
        subsample: float = 1.0,
        colsample_bytree: float = 1.0,
        reg_alpha: float = 0.0,
        reg_lambda: float = 0.0,
        lightgbm_params: Mapping[str, Any] | None = None,
        early_stopping_rounds: int | None = None,
        validation_fraction: float = 0.1,
        importance_type: str = "gain",
        random_state: Any = 0,
        threads: int | None = None,
    ) -> None:
        self.objective, self.metric, self.objective_options = objective, metric, objective_options
        self.n_estimators, self.learning_rate = n_estimators, learning_rate
        self.num_leaves, self.max_depth = num_leaves, max_depth
        self.min_child_samples, self.min_child_weight = min_child_samples, min_child_weight
        self.subsample, self.colsample_bytree = subsample, colsample_bytree
        self.reg_alpha, self.reg_lambda = reg_alpha, reg_lambda
        self.lightgbm_params, self.importance_type = lightgbm_params, importance_type
        self.early_stopping_rounds = early_stopping_rounds
        self.validation_fraction = validation_fraction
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
        eval_set: tuple[Any, ...] | None = None,
    ) -> Self:
        """Grow the trees.

        Parameters
        ----------
        X : array, sparse matrix or DataFrame
            A row for each (query, item). NaN is a missing value, and a pandas category is
            categorical. A column named ``qid`` gives the queries, and is never a feature.
        y, qid, group, sample_weight, query_weight, propensity, pairs
            The labels, and the rest as in `lambdarank`. Rows may come in any order.
        eval_set : tuple, optional
            Validation data: ``(X, y, qid)``, or ``(X, y)`` if that X has a ``qid`` column.

        Returns
        -------
        self
        """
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
        try:
            draft._grow(features, data, eval_set)
        except self._import_extras().basic.LightGBMError as error:
            raise ValueError(f"LightGBM refused the data or the parameters: {error}") from error
        return self._adopt(draft)

    @property
    def booster_(self) -> Any:
        forget(self._booster)  # the caller may be about to change its trees
        return self._booster

    @booster_.setter
    def booster_(self, booster: Any) -> None:
        self.__dict__["booster_"] = booster

    @property
    def _booster(self) -> Any:
        if "booster_" not in vars(self):
            raise AttributeError("this LambdaMART has no booster_ yet: call fit first")
        return vars(self)["booster_"]

    @property
    def n_estimators_(self) -> int:
        validation.check_is_fitted(self)
        return self._booster.num_trees()

    @property
    def feature_importances_(self) -> NDArray[np.float64]:
        validation.check_is_fitted(self)
        require_choice(self.importance_type, "importance_type", ("gain", "split"))
        totals = self._booster.feature_importance(self.importance_type)
        return totals / (totals.sum() or 1)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    @staticmethod
    def _import_extras() -> Any:
        return import_extra("lightgbm", "ranking")

    def _grow(self, features: Any, data: Supervision, eval_set: tuple[Any, ...] | None) -> None:
        lightgbm = self._import_extras()
        settings, rounds = self._settings(), as_count(self.n_estimators, "n_estimators")
        if self.early_stopping_rounds is not None:
            as_count(self.early_stopping_rounds, "early_stopping_rounds")
        objective = self._objective(data)  # checks every row, under the caller's row numbers
        # LightGBM never sees the queries, so the rows need no sorting.
        training = lightgbm.Dataset(features, params=settings)
        held_out = evaluator = None
        if eval_set is None and self.early_stopping_rounds is not None:
            chosen = self._validation_queries(data)
            evaluator = self._evaluator(data.of_queries(chosen))
            objective = self._objective(data.of_queries(~chosen))
            is_held = data.queries.spread(chosen)
            training.construct()  # or else its subsets would not know the categories' values
            training, held_out = (
                training.subset(np.flatnonzero(rows).tolist()) for rows in (~is_held, is_held)
            )

        booster = self.booster_ = lightgbm.Booster(settings, training)
        if eval_set is not None:
            if not isinstance(eval_set, tuple) or len(eval_set) not in (2, 3):
                raise TypeError("eval_set must be one tuple: (X, y, qid)")
            rows, labels, qid = (*eval_set, None)[:3]
            evaluator = self._evaluator(self._supervision(rows, labels, qid, None))
            held_out = training.create_valid(self._features(rows, reset=False), params=settings)
        if held_out is not None:
            booster.add_valid(held_out, "validation")
        if not any(map(training.feature_num_bin, range(features.shape[1]))):
            warnings.warn(
                "no tree can be grown, so every score is 0: the features are constant, or "
                f"min_child_samples={self.min_child_samples} is too high for so few rows",
                stacklevel=3,
            )
            rounds = 0
        kept = self._boost(booster, rounds, objective, evaluator)
        # Going through text drops the training data, and the trees past the best.
        self.booster_ = lightgbm.Booster(model_str=booster.model_to_string(num_iteration=kept))

    def _boost(
        self, booster: Any, rounds: int, objective: Objective, evaluator: Evaluator | None
    ) -> int:
        """Add trees, and return how many of them to keep."""
        history: list[float] = []
        best, best_trees, patience = 0, 0, self.early_stopping_rounds or rounds
        with progress_bar("Boosting", rounds, "tree") as advance:
            for done in range(rounds):
                booster.update(fobj=lambda scores, _: tuple(map(_summable, objective(scores))))
                advance(1)
                if evaluator is None:
                    continue
                [result] = booster.eval_valid(lambda s, _: ("", *evaluator(s).values(), True))
                history.append(result[2])
                if done == 0 or history[done] > history[best]:
                    best, best_trees = done, booster.num_trees()
                if done - best >= patience:
                    break
        self.validation_scores_ = np.array(history)
        return best_trees if self.early_stopping_rounds else booster.num_trees()

    def _validation_queries(self, data: Supervision) -> NDArray[np.bool_]:
        filled = np.flatnonzero(data.queries.sizes)
        if not 0 < self.validation_fraction < 1 or len(filled) < 2:
            raise ValueError(
                "early stopping needs an eval_set, or at least 2 queries and a validation_fraction "
                f"between 0 and 1, not {len(filled)} and {self.validation_fraction}"
            )
        count = np.clip(round(self.validation_fraction * len(filled)), 1, len(filled) - 1)
        chosen = np.random.default_rng(self._seed()).choice(filled, count, replace=False)
        return np.isin(np.arange(len(data.queries)), chosen)

    def _settings(self) -> dict[str, Any]:
        as_count(self.num_leaves, "num_leaves", least=2)
        as_positive(self.learning_rate, "learning_rate")
        extra = dict(self.lightgbm_params or {})
        # LightGBM only logs a name that it does not know, and has no public list of its names.
        aliases = self._import_extras().basic._ConfigAliases._get_all_param_aliases()
        main_name = {alias: name for name, group in aliases.items() for alias in group}
        own = {main_name[name] for name in _OWN_PARAMETERS}
        for name in extra:
            if name not in main_name:
                raise ValueError(f"lightgbm_params has {name!r}, which LightGBM does not know")
            if main_name[name] in own:
                raise ValueError(
                    f"lightgbm_params cannot set {name!r}: use LambdaMART's own parameters"
                )
        extra = {main_name[name]: value for name, value in extra.items()}
        return {
            **{name: getattr(self, name) for name in _TREE_PARAMETERS},
            "objective": "none",
            "metric": "None",
            "verbosity": -1,
            "seed": self._seed(),
            "num_threads": self._thread_count(),
            "bagging_freq": int(self.subsample < 1),
            **extra,
        }

    def _thread_count(self) -> int:
        return available_cpus() if self.threads is None else as_count(self.threads, "threads")

    def _converted(self, X: Any) -> Any:
        has_categories = hasattr(X, "iloc") and any(dtype == "category" for dtype in X.dtypes)
        is_later_table = hasattr(X, "columns") and "booster_" in vars(self)
        # LightGBM would take a category's values for its codes, or the other way round.
        if is_later_table and has_categories != self._had_categories():
            raise ValueError(
                f"X has {'a' if has_categories else 'no'} column of pandas categories, unlike "
                "the table that the trees learn from: give the columns the same types"
            )
        if has_categories:
            return _storable(X)
        return validation.check_array(
            X, "csr", dtype=[np.float64, np.float32], ensure_all_finite=False, ensure_min_samples=0
        )

    def _had_categories(self) -> bool:
        # An earlier release lost them if it held queries out, but not the names from `_storable`.
        return bool(self._booster.pandas_categorical) or self._booster.feature_name()[0] == "x0"

    def _predict(self, features: Any) -> NDArray[np.float64]:
        is_lent = sys.getrefcount(vars(self)["booster_"]) > 2  # this ranker's, and the argument
        if (scores := quick_scores(self._booster, features, self.threads, is_lent)) is not None:
            return scores
        is_brief = features.shape[0] * self._booster.num_trees() < _STEPS_WORTH_THREADS
        threads = 1 if is_brief else self._thread_count()
        return self._booster.predict(features, raw_score=True, num_threads=threads)

    def _arrays(self) -> _files.Arrays:
        trees = np.frombuffer(self._booster.model_to_string().encode(), np.uint8)
        return {"trees": trees, "validation_scores": self.validation_scores_}

    def _restore(self, arrays: _files.Arrays) -> None:
        text = checked_trees(arrays["trees"].tobytes().decode(), self.n_features_in_)
        self.booster_ = self._import_extras().Booster(model_str=text)
        self.validation_scores_ = arrays["validation_scores"].astype(np.float64)


def _storable(frame: Any) -> Any:
    """Replace what LightGBM cannot write down: some column names, and some kinds of category."""
    frame = frame.set_axis([f"x{at}" for at in range(frame.shape[1])], axis=1)
    for name, dtype in frame.dtypes.items():
        if dtype == "category" and dtype.categories.inferred_type.startswith(_NOT_IN_JSON):
            frame[name] = frame[name].cat.rename_categories(str)
    return frame


def _summable(values: Floats) -> Floats:
    """Round in place to the finest grid on which every float64 sum of the values is exact.

    The order of LightGBM's sums then has no effect, so the trees are the same at any thread count
    without its slower deterministic mode. With a million rows the grid is 2^-33 of the largest.
    """
    _, exponent = np.frexp(max(values.max(), -values.min()))
    step = np.float32(2.0 ** max(int(exponent) + len(values).bit_length() - 53, -126))
    values /= step
    np.rint(values, out=values)
    values *= step
    return values
