"""Popularity, by itself and blended with a personal score."""

from dataclasses import KW_ONLY, dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shortlist._arrays import as_floats, as_real, require_finite
from shortlist._files import Arrays
from shortlist._ids import UNKNOWN, Rows
from shortlist.recommend._bpr import BPR
from shortlist.recommend._catalog import Catalog
from shortlist.recommend._factors import Factors
from shortlist.recommend._labels import held_out_labels
from shortlist.recommend._log import Interactions
from shortlist.recommend._model import nested_state, restore_nested
from shortlist.recommend._request import Filters, Lists, Request
from shortlist.recommend._serving import State, Top
from shortlist.recommend._vectors import VectorRecommender

_CANDIDATES = 100
_RIDGE = 1e-3


@dataclass(kw_only=True, eq=False)
class Popularity(VectorRecommender, kind="recommend.Popularity"):
    """Gives everyone the items with the most users. An item's score is that number.

    It knows no likeness between items, so `similar_items` returns the most popular of the others.
    """

    index: str = "exact"

    def _fit(self, log: Interactions, validation: Interactions | None) -> None:
        self._catalog = Catalog.of(log, explicit=False)

    def _make_vectors(self) -> tuple[Factors, Factors]:
        return np.ones((len(self._catalog.users), 1), np.float32), self._catalog.popularity[:, None]

    def _fold_in(self, histories: Lists, threads: int | None) -> Factors:
        return np.ones((len(histories.lengths), 1), np.float32)

    def _similar(self, rows: Rows, k: int, filters: Filters) -> Top:
        return self._most_popular(len(rows), k, filters, self.threads)

    def _score_pairs(self, rows: Rows, columns: Rows) -> NDArray[np.float32]:
        return np.where(columns == UNKNOWN, np.float32(0), self._catalog.popularity[columns])

    def _state(self) -> State:
        return {"options": self._options()}, self._catalog.to_arrays()

    @classmethod
    def _from_state(cls, settings: dict[str, Any], arrays: Arrays) -> "Popularity":
        model = cls(**settings["options"])
        model._catalog = Catalog.from_arrays(arrays, explicit=False)
        return model


@dataclass(eq=False)
class Blend(VectorRecommender, kind="recommend.Blend"):
    """A weighted sum of a model's score and the logarithm of popularity.

    Logistic regression learns the weights: among the items that the model or popularity would
    show, it tells those that users went on to choose. These labels are held out from a first fit
    of the model, which is then fitted again on everything. The sum is still an inner product, so
    it is served through an index.

    Parameters
    ----------
    model : VectorRecommender
        `BPR` by default. It is copied, not changed.
    holdout : float
        The share of each user's interactions that serves as labels: the latest, if there are times.
    index, recall, seed, threads
        See `VectorRecommender`.

    Attributes
    ----------
    model_ : VectorRecommender
        The fitted copy.
    weights_ : ndarray
        Those of the personal score and of ``log(1 + users of the item)``.
    """

    model: VectorRecommender = field(default_factory=BPR)
    _: KW_ONLY
    holdout: float = 0.2

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.model, VectorRecommender):
            raise TypeError(f"model must be a recommender such as BPR(), not {self.model!r}")
        self.holdout = as_real(self.holdout, "holdout", positive=True, below=1)

    def _fit(self, log: Interactions, validation: Interactions | None) -> None:
        self.weights_ = self._learn_weights(log)
        self.model_ = self.model._fitted(log, validation, self.threads)
        self._catalog = self.model_._catalog

    def _learn_weights(self, log: Interactions) -> NDArray[np.float32]:
        trial = held_out_labels(self.model, log, self.holdout, self.seed, self.threads)
        if trial is None:
            return np.array([1, 0], np.float32)
        model, _, truth = trial
        request = Request.parse(model._catalog, truth.users.ids, threads=self.threads)
        depth = min(_CANDIDATES, len(model._catalog.items))
        popular = model._most_popular(len(request.rows), depth, request.filters, self.threads)
        rows = np.sort(np.hstack([model._rank(request, depth).rows, popular.rows]), axis=1)
        kept = (np.diff(rows, prepend=UNKNOWN) != 0) & (request.liked.lengths > 0)[:, None]
        chosen = truth.labels(model._catalog.items.take(rows))[kept]
        if not 0 < chosen.sum() < len(chosen):
            return np.array([1, 0], np.float32)
        queries, items = np.nonzero(kept)[0], rows[kept].astype(np.int32)
        columns = model._score_pairs(request.rows[queries], items), _log_popularity(model)[items]
        # Only differences within one user's list decide its order.
        lengths = np.bincount(queries)[queries]
        centred = [column - np.bincount(queries, column)[queries] / lengths for column in columns]
        return _logistic_weights(np.array(centred), chosen)

    def _make_vectors(self) -> tuple[Factors, Factors]:
        items = self.model_.item_vectors_ * self.weights_[0]
        bias = _log_popularity(self.model_) * self.weights_[1]
        return _with_ones(self.model_.user_vectors_), np.column_stack([items, bias])

    def _fold_in(self, histories: Lists, threads: int | None) -> Factors:
        return _with_ones(self.model_._fold_in(histories, threads))

    def _traits(self) -> Factors:
        return self.model_._traits()

    def _similar(self, rows: Rows, k: int, filters: Filters) -> Top:
        return self.model_._similar(rows, k, filters)

    def _state(self) -> State:
        self._require_fitted()
        model, arrays = nested_state(self.model_)
        index, index_arrays = self._index_state()
        settings = {"options": self._options("model"), "model": model, "index": index}
        return settings, arrays | index_arrays | {"weights": self.weights_}

    @classmethod
    def _from_state(cls, settings: dict[str, Any], arrays: Arrays) -> "Blend":
        model = restore_nested(settings["model"], arrays)
        blend = cls(model, **settings["options"])
        blend.model_, blend._catalog = model, model._catalog
        blend.weights_ = as_floats(arrays["weights"], "weights", ndim=1).reshape(2)
        require_finite(blend.weights_, "weights")
        blend._restore_index(settings["index"], arrays)
        return blend


def _log_popularity(model: VectorRecommender) -> NDArray[np.float32]:
    return np.log1p(model._catalog.popularity)


def _with_ones(vectors: Factors) -> Factors:
    return np.column_stack([vectors, np.ones(len(vectors), np.float32)])


def _logistic_weights(columns: NDArray[np.float64], chosen: NDArray[Any]) -> NDArray[np.float32]:
    """Fit a logistic regression with an intercept, and return the weight of each of `columns`."""
    from scipy.optimize import minimize
    from scipy.special import expit

    spread = columns.std(axis=1, keepdims=True)
    spread[spread < 1e-12] = np.inf
    inputs = np.vstack([columns / spread, np.ones(len(chosen))])

    def loss(weights: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        logits = np.einsum("i,ij->j", weights, inputs)
        value = (np.logaddexp(0, logits) - chosen * logits).sum() + _RIDGE / 2 * weights @ weights
        return value, np.einsum("ij,j->i", inputs, expit(logits) - chosen) + _RIDGE * weights

    start = np.array([0, 0, np.log(chosen.mean())])
    weights = minimize(loss, start, jac=True, method="L-BFGS-B").x
    return (weights[:-1] / spread[:, 0]).astype(np.float32)
