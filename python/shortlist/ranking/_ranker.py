"""What the rankers share: the estimator protocol, their objective, scoring and files."""

from __future__ import annotations

import numbers
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from shortlist import _files
from shortlist._arrays import as_column, as_weights
from shortlist._queries import Queries
from shortlist._runtime import import_extra
from shortlist.metrics._conventions import Measure
from shortlist.metrics._evaluation import Evaluator
from shortlist.ranking._named import make_objective, options_of
from shortlist.ranking._objective import Objective
from shortlist.ranking._pairwise import UNWEIGHTED, PairPreferences

if TYPE_CHECKING:
    from typing_extensions import Self

sklearn_base = import_extra("sklearn.base", "ranking")
validation = import_extra("sklearn.utils.validation", "ranking")

QID_COLUMN = "qid"
_METRIC_OPTIONS = ("gain", "threshold", "top_grade")
_NO_QUERIES = (
    "each row's query is needed: pass qid= or group=, or give X a 'qid' column. Inside "
    "GridSearchCV or cross_val_score, qid reaches score() only after "
    "sklearn.set_config(enable_metadata_routing=True)"
)


@dataclass(frozen=True)
class Supervision:
    """What a ranker learns from, apart from the features."""

    labels: NDArray[Any] | None
    queries: Queries
    by_row: dict[str, NDArray[Any]]
    query_weight: NDArray[Any] | None = None
    pairs: ArrayLike | None = None

    def of_queries(self, chosen: NDArray[np.bool_]) -> Supervision:
        rows = self.queries.spread(chosen)
        qid = self.queries.of_rows()[rows]
        return Supervision(
            None if self.labels is None else self.labels[rows],
            Queries.of(qid.shape, qid),
            {name: values[rows] for name, values in self.by_row.items()},
            None
            if self.query_weight is None
            else self.query_weight[chosen & (self.queries.sizes > 0)],
        )


class Ranker(sklearn_base.BaseEstimator, ABC):  # type: ignore[misc, name-defined]
    """A scikit-learn estimator whose predictions order the rows of each query."""

    __metadata_request__fit: ClassVar = {"qid": True}
    __metadata_request__score: ClassVar = {"qid": True}

    objective: str
    metric: str | None
    objective_options: Mapping[str, Any] | None
    random_state: Any
    threads: int | None

    def predict(self, X: Any) -> NDArray[np.float64]:
        """Return a score for each row of `X`, given as to `fit`. Higher ranks first."""
        if self._takes_as_it_is(X):  # scikit-learn's checks take longer than scoring a shortlist
            features = X
        else:
            validation.check_is_fitted(self)
            features = self._features(X, reset=False)
        return self._predict(features) if features.shape[0] else np.empty(0)

    def score(
        self,
        X: Any,
        y: ArrayLike,
        qid: ArrayLike | None = None,
        group: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> float:
        """Return the mean over queries of the ranker's `metric`, or of NDCG@10 if it has none.

        With `sample_weight`, a query counts for the mean weight of its rows.
        """
        data = self._supervision(X, y, qid, group)
        weight = None
        if sample_weight is not None:
            rows = as_weights(sample_weight, "sample_weight", data.queries.shape, "row")
            weight = data.queries.means(rows)
        [value] = self._evaluator(data)(self.predict(X)).means(weight).values()
        return value

    def save(self, file: _files.File) -> None:
        """Save to a path, atomically, or to a binary file object. Nothing is pickled."""
        validation.check_is_fitted(self)
        names = getattr(self, "feature_names_in_", None)
        settings = {
            "parameters": {name: _plain(value, name) for name, value in self.get_params().items()},
            "features": self.n_features_in_,
            "feature_names": None if names is None else names.tolist(),
        }
        _files.write(file, self._KIND, settings, self._arrays())

    @classmethod
    def load(cls, file: _files.File) -> Self:
        """Open a ranker of this class that `save` wrote."""
        return cls._from_stored(_files.read(file, [cls._KIND]))

    @classmethod
    def _from_stored(cls, stored: _files.Stored) -> Self:
        cls._import_extras()
        with _files.interpreting():
            ranker = cls(**stored.settings["parameters"])
            ranker.n_features_in_ = int(stored.settings["features"])
            if (names := stored.settings["feature_names"]) is not None:
                ranker.feature_names_in_ = np.array(names, object).reshape(ranker.n_features_in_)
            ranker._restore(stored.arrays)
        return ranker

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.target_tags.required = True
        return tags

    _KIND: ClassVar[str]

    @staticmethod
    def _import_extras() -> None:
        """Raise now if a package is missing, lest that be taken for a damaged file."""

    @abstractmethod
    def _converted(self, X: Any) -> Any: ...

    @abstractmethod
    def _predict(self, features: Any) -> NDArray[np.float64]: ...

    @abstractmethod
    def _arrays(self) -> _files.Arrays: ...

    @abstractmethod
    def _restore(self, arrays: _files.Arrays) -> None: ...

    def _takes_as_it_is(self, X: Any) -> bool:
        return (
            type(X) is np.ndarray
            and X.shape[1:] == (getattr(self, "n_features_in_", None),)
            and X.dtype in (np.float32, np.float64)
            and not hasattr(self, "feature_names_in_")
        )

    def _features(self, X: Any, *, reset: bool) -> Any:
        # A ranker from an earlier release may have learned from an Arrow table's qid.
        if QID_COLUMN in _names(X) and QID_COLUMN not in getattr(self, "feature_names_in_", ()):
            names = [name for name in _names(X) if name != QID_COLUMN]
            X = X.select(names) if hasattr(type(X), "column_names") else X[names]
        features = self._converted(X)
        named = X if hasattr(X, "columns") else features
        validation.validate_data(self, named, reset=reset, skip_check_array=True)
        if reset and features.shape[0] == 0:
            raise ValueError("X has no rows to learn from")
        return features

    def _draft(self) -> Self:
        """Return an unfitted twin. Fitting that first leaves this ranker whole if `fit` fails."""
        return type(self)(**self.get_params())

    def _adopt(self, draft: Self) -> Self:
        self.__dict__.pop("feature_names_in_", None)
        self.__dict__.update(
            {name: value for name, value in vars(draft).items() if name[-1] == "_"}
        )
        return self

    @staticmethod
    def _supervision(
        X: Any,
        y: ArrayLike | None,
        qid: ArrayLike | None,
        group: ArrayLike | None,
        query_weight: ArrayLike | None = None,
        pairs: ArrayLike | None = None,
        **by_row: ArrayLike | None,
    ) -> Supervision:
        if (y is None) == (pairs is None):
            raise ValueError("a ranker needs labels y, or else pairs= with y=None")
        if qid is None and group is None and QID_COLUMN in _names(X):
            qid = X[QID_COLUMN]
        if qid is None and group is None and pairs is None:
            raise ValueError(_NO_QUERIES)
        shape = (X.shape[0] if hasattr(X, "shape") else len(X),)
        queries = Queries.of(shape, qid, group)
        if query_weight is not None:
            query_weight = as_weights(query_weight, "query_weight", (len(queries),), "query")
        given = {name: as_column(v, name, shape) for name, v in by_row.items() if v is not None}
        labels = None if y is None else as_column(y, "y", shape)
        return Supervision(labels, queries, given, query_weight, pairs)

    def _objective(self, data: Supervision) -> Objective:
        options: dict[str, Any] = {"query_weight": data.query_weight, "threads": self.threads}
        options |= {**data.by_row, **(self.objective_options or {})}
        if data.pairs is not None:
            if self.objective not in UNWEIGHTED:
                raise ValueError("to learn from pairs, set objective='ranknet' or 'hinge'")
            queries = data.queries
            return PairPreferences(
                data.pairs, queries.shape, queries, None, self.objective, **options
            )
        # An objective that has no metric leaves it, and its options, to scoring and early stopping.
        known = options_of(self.objective)
        options = {k: v for k, v in options.items() if k in known or k not in _METRIC_OPTIONS}
        if self.metric is not None:
            metric, (name, k) = self.metric, Measure.parse(self.metric)
            if name == "mrr" and self.objective == "lambdarank":
                # MRR's own lambdas are content once one relevant row leads each query, which trees
                # soon achieve by rote. AP is MRR where one row is relevant, and learns from all.
                metric = "ap" if k is None else f"ap@{k}"
            if "metric" in known:
                options.setdefault("metric", metric)
        if "seed" in known:
            options.setdefault("seed", self._seed())
        assert data.labels is not None
        return make_objective(self.objective, data.labels, data.queries, **options)

    def _evaluator(self, data: Supervision) -> Evaluator:
        if data.labels is None:
            raise ValueError("a metric needs labels, and pairs give none")
        options = self.objective_options or {}
        shared = {name: options[name] for name in _METRIC_OPTIONS if name in options}
        metric = self.metric or "ndcg@10"
        if options.get("k") is not None and Measure.parse(self.metric or "ndcg").k is None:
            metric = f"{self.metric or 'ndcg'}@{options['k']}"
        return Evaluator(data.labels, data.queries, None, metric, threads=self.threads, **shared)

    def _seed(self) -> int:
        if isinstance(self.random_state, numbers.Integral):
            return int(self.random_state) % 2**31
        return int(validation.check_random_state(self.random_state).randint(2**31 - 1))


def _names(X: Any) -> Any:
    """Return a table's column names. Arrow's `columns` are the data."""
    return X.column_names if hasattr(type(X), "column_names") else getattr(X, "columns", ())


def _plain(value: Any, name: str) -> Any:
    """Return a parameter in JSON's types."""
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, Mapping):
        return {key: _plain(item, name) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item, name) for item in value]
    if isinstance(value, np.random.RandomState):  # spent in fitting; the model does not need it
        return None
    if value is None or isinstance(value, str | int | float):
        return value
    raise TypeError(f"{name} holds {value!r}, which cannot be saved without pickle")
