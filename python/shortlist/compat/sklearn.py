"""scikit-learn's neighbour estimators, for dense rows under Euclidean or cosine distance."""

from __future__ import annotations

from itertools import pairwise, starmap
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from shortlist._arrays import as_count, as_floats, as_share, require_choice
from shortlist._runtime import available_cpus, import_extra
from shortlist.compat._common import unsupported
from shortlist.index import ExactIndex, Index

if TYPE_CHECKING:
    from typing_extensions import Self

__all__ = ["KNeighborsTransformer", "NearestNeighbors"]

_sklearn = import_extra("sklearn", "sklearn")
_base = import_extra("sklearn.base", "sklearn")
_validation = import_extra("sklearn.utils.validation", "sklearn")

_METRICS = {
    "euclidean": "l2",
    "l2": "l2",
    "minkowski": "l2",
    "sqeuclidean": "l2",
    "cosine": "cosine",
}
_ALGORITHMS = ("auto", "brute", "kd_tree", "ball_tree")
_Found = tuple[NDArray[np.float64], NDArray[np.int64]]


class _Neighbors(_base.BaseEstimator):  # type: ignore[misc,name-defined]
    def _set(self, options: dict[str, Any]) -> None:
        for name in self._get_param_names():
            setattr(self, name, options[name])

    def fit(self, X: ArrayLike, y: None = None) -> Self:
        """Index the rows of `X`."""
        self._check_options()
        rows = _validation.validate_data(self, X, dtype=[np.float64, np.float32])
        metric = _METRICS[self.metric]
        # float32 would lose the differences between values far from 0, so those are moved. The new
        # origin is made of values of the data, which keeps whole numbers whole.
        sample = np.sort(rows[:: len(rows) // 256 + 1], axis=0)
        moved = metric == "l2" and rows.dtype == np.float64
        self._origin = sample[len(sample) // 2].copy() if moved else None
        exact = self.algorithm != "auto" or self.recall == 1
        index = (ExactIndex if exact else Index)(rows.shape[1], metric)
        index.add(self._moved(rows), threads=self._threads())
        self.index_, self.n_samples_fit_ = index, len(rows)
        self.effective_metric_ = "euclidean" if self.metric == "minkowski" else self.metric
        self.effective_metric_params_: dict[str, Any] = {}
        return self

    def _check_options(self) -> None:
        if not isinstance(self.metric, str) or self.metric not in _METRICS:
            raise unsupported(f"metric={self.metric!r}", f"use one of {', '.join(_METRICS)}")
        if self.metric_params or (self.metric == "minkowski" and self.p != 2):
            raise unsupported(f"p={self.p!r} with metric_params={self.metric_params!r}", "use p=2")
        require_choice(self.algorithm, "algorithm", _ALGORITHMS)
        as_share(self.recall, "recall")
        if self.n_neighbors is not None:
            as_count(self.n_neighbors, "n_neighbors")

    def _threads(self) -> int | None:
        if self.n_jobs is None or self.n_jobs >= 0:
            return self.n_jobs
        return max(available_cpus() + 1 + self.n_jobs, 1)

    def _moved(self, rows: NDArray[Any]) -> NDArray[np.float32]:
        return as_floats(rows if self._origin is None else rows - self._origin, "X", ndim=2)

    def _queries(self, X: ArrayLike | None) -> NDArray[np.float32]:
        """Return `X`, or else the fitted rows, as the index takes them."""
        _validation.check_is_fitted(self, "index_")
        if X is None:
            return self.index_.get(np.arange(self.n_samples_fit_))
        return self._moved(_validation.validate_data(self, X, reset=False))

    def _distances(self, distances: NDArray[np.float32]) -> NDArray[np.float64]:
        wide = distances.astype(np.float64)
        return wide**2 if self.effective_metric_ == "sqeuclidean" else wide

    def _nearest(self, X: ArrayLike | None, k: int) -> _Found:
        """With no `X`, find each fitted row's `k` nearest others."""
        queries, others = self._queries(X), X is None
        k = as_count(k, "n_neighbors")
        if k + others > self.n_samples_fit_:
            raise ValueError(
                f"Expected n_neighbors {'<' if others else '<='} n_samples_fit, but n_neighbors = "
                f"{k}, n_samples_fit = {self.n_samples_fit_}, n_samples = {len(queries)}"
            )
        ids, distances = self.index_.search(
            queries, k + others, recall=self.recall, threads=self._threads()
        )
        if others or self._are_fitted_rows(queries):
            _put_self_first(ids, distances)
        return self._distances(distances[:, others:]), np.ascontiguousarray(ids[:, others:])

    def _are_fitted_rows(self, queries: NDArray[np.float32]) -> bool:
        return len(queries) == self.n_samples_fit_ and np.array_equal(queries, self._queries(None))

    def kneighbors(
        self,
        X: ArrayLike | None = None,
        n_neighbors: int | None = None,
        return_distance: bool = True,
    ) -> Any:
        """Return the distances and indices of each query's neighbours, nearest first.

        With no `X` the queries are the fitted rows, and none is its own neighbour.
        """
        found = self._nearest(X, self.n_neighbors if n_neighbors is None else n_neighbors)
        return found if return_distance else found[1]

    def kneighbors_graph(
        self,
        X: ArrayLike | None = None,
        n_neighbors: int | None = None,
        mode: str = "connectivity",
    ) -> Any:
        """Return `kneighbors` as a CSR matrix, with rows in distance order and explicit zeros."""
        _check_mode(mode)
        distances, ids = self.kneighbors(X, n_neighbors)
        offsets = np.arange(len(ids) + 1) * ids.shape[1]
        return self._graph(distances.ravel(), ids.ravel(), offsets, mode)

    def _graph(
        self, distances: NDArray[Any], ids: NDArray[Any], offsets: NDArray[Any], mode: str
    ) -> Any:
        arrays = _sklearn.get_config().get("sparse_interface") == "sparray"
        values = distances if mode == "distance" else np.ones(len(ids))
        shape = (len(offsets) - 1, self.n_samples_fit_)
        return (sparse.csr_array if arrays else sparse.csr_matrix)((values, ids, offsets), shape)


class NearestNeighbors(_Neighbors):
    """Stands in for ``sklearn.neighbors.NearestNeighbors``.

    Parameters
    ----------
    n_neighbors : int
    radius : float
    algorithm : {"auto", "brute", "kd_tree", "ball_tree"}
        ``"auto"`` uses `shortlist.Index` at `recall`. The others search exactly.
    leaf_size : int
        Has no effect.
    metric : {"minkowski", "euclidean", "l2", "sqeuclidean", "cosine"}
    p : 2
    metric_params : None
    n_jobs : int, optional
        By default, every CPU.
    recall : float
        The share of the true neighbours to find, on average. 1 searches exactly.

    Attributes
    ----------
    index_ : shortlist.Index or shortlist.ExactIndex

    Examples
    --------
    >>> from shortlist.compat.sklearn import NearestNeighbors
    >>> NearestNeighbors(n_neighbors=1).fit([[0, 0], [3, 4]]).kneighbors([[3, 6]])
    (array([[2.]]), array([[1]]))
    """

    def __init__(
        self,
        *,
        n_neighbors: int = 5,
        radius: float = 1.0,
        algorithm: str = "auto",
        leaf_size: int = 30,
        metric: str = "minkowski",
        p: float = 2,
        metric_params: None = None,
        n_jobs: int | None = None,
        recall: float = 0.99,
    ) -> None:
        self._set(locals())

    def _within(self, X: ArrayLike | None, radius: float | None) -> tuple[NDArray[Any], ...]:
        queries = self._queries(X)
        radius = self.radius if radius is None else radius
        if self.effective_metric_ == "sqeuclidean" and radius > 0:
            radius **= 0.5
        ids, distances, offsets = self.index_.search_radius(
            queries, radius, recall=self.recall, threads=self._threads()
        )
        if X is None:
            others = ids != np.repeat(np.arange(len(queries)), np.diff(offsets))
            ids, distances = ids[others], distances[others]
            offsets = np.append(0, others.cumsum())[offsets]
        return self._distances(distances), ids, offsets

    def radius_neighbors(
        self,
        X: ArrayLike | None = None,
        radius: float | None = None,
        return_distance: bool = True,
        sort_results: bool = False,
    ) -> Any:
        """Return an array of distances and one of indices for each query, always nearest first."""
        *columns, offsets = self._within(X, radius)
        parts = list(starmap(slice, pairwise(offsets.tolist())))
        found = tuple(np.fromiter(map(column.__getitem__, parts), object) for column in columns)
        return found if return_distance else found[1]

    def radius_neighbors_graph(
        self,
        X: ArrayLike | None = None,
        radius: float | None = None,
        mode: str = "connectivity",
        sort_results: bool = False,
    ) -> Any:
        """Return `radius_neighbors` as a CSR matrix."""
        _check_mode(mode)
        distances, ids, offsets = self._within(X, radius)
        return self._graph(distances, ids, offsets, mode)


class KNeighborsTransformer(
    _base.ClassNamePrefixFeaturesOutMixin,  # type: ignore[misc,name-defined]
    _base.TransformerMixin,  # type: ignore[misc,name-defined]
    _Neighbors,
):
    """Stands in for ``sklearn.neighbors.KNeighborsTransformer``.

    In the graph of the fitted rows, each row's first entry is itself, even among duplicates.

    Parameters
    ----------
    mode : {"distance", "connectivity"}
        In distance mode a row has ``n_neighbors + 1`` entries, as in scikit-learn.
    n_neighbors, algorithm, leaf_size, metric, p, metric_params, n_jobs, recall
        See `NearestNeighbors`.
    """

    def __init__(
        self,
        *,
        mode: str = "distance",
        n_neighbors: int = 5,
        algorithm: str = "auto",
        leaf_size: int = 30,
        metric: str = "minkowski",
        p: float = 2,
        metric_params: None = None,
        n_jobs: int | None = None,
        recall: float = 0.99,
    ) -> None:
        self._set(locals())

    def _check_options(self) -> None:
        super()._check_options()
        _check_mode(self.mode)

    @property
    def _n_features_out(self) -> int:
        return self.n_samples_fit_

    def transform(self, X: ArrayLike) -> Any:
        """Return the graph from the rows of `X` to their neighbours among the fitted rows."""
        return self.kneighbors_graph(X, self.n_neighbors + (self.mode == "distance"), self.mode)


def _check_mode(mode: str) -> None:
    require_choice(mode, "mode", ("distance", "connectivity"))


def _put_self_first(ids: NDArray[np.int64], distances: NDArray[np.float32]) -> None:
    """Move row i to the front of its own results. If duplicates crowd it out, the last one goes."""
    rows = np.flatnonzero(ids[:, 0] != np.arange(len(ids)))
    kept = ids[rows] != rows[:, None]
    kept[kept.all(axis=1), -1] = False
    for column in (ids, distances):
        column[rows, 1:] = column[rows][kept].reshape(len(rows), ids.shape[1] - 1)
    ids[rows, 0], distances[:, 0] = rows, 0
