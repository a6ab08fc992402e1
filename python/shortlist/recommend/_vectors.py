"""Recommenders whose score is the inner product of a user's vector and an item's."""

from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shortlist._arrays import as_share, require_choice, require_ndim
from shortlist._files import Arrays
from shortlist._ids import Rows
from shortlist.recommend import _serving
from shortlist.recommend._factors import Factors, pair_products
from shortlist.recommend._model import Recommender
from shortlist.recommend._request import Filters, Lists, Request, informative, merged, parse_history
from shortlist.recommend._serving import State, Top

_TUNING_QUERIES = 1000


@dataclass(kw_only=True, eq=False)
class VectorRecommender(Recommender):
    """The base class of the recommenders that are served through an index of item vectors.

    Parameters
    ----------
    index : {"auto", "exact", "learned", "lsh"}
        `ExactIndex`, `Index` or `LSHIndex`. By default the first up to 100,000 items, and the
        second beyond. It is built on first use, and saved with the model.
    recall : float
        The share of the exact results that an approximate index aims to return.
    seed, threads
        See `Recommender`.
    """

    index: str = "auto"
    recall: float = 0.95

    def __post_init__(self) -> None:
        super().__post_init__()
        require_choice(self.index, "index", ("auto", *_serving.INDEXES))
        self.recall = as_share(self.recall, "recall")

    def predict(self, users: Any, items: Any) -> NDArray[np.float32]:
        """Return the score of each (user, item) pair. Either may be one id for all pairs.

        Parameters
        ----------
        users, items : id or array_like of ids
            One that was unseen in training has zero factors.
        """
        rows = self._catalog.users.rows(users, "users")
        columns = self._catalog.items.rows(items, "items")
        if rows.shape != columns.shape or rows.ndim > 1:
            require_ndim(rows, "users", (0, 1))
            require_ndim(columns, "items", (0, 1))
            if rows.ndim and columns.ndim:
                raise ValueError(f"users has {len(rows)} rows, but items has {len(columns)}")
            rows, columns = np.broadcast_arrays(rows, columns)
        return self._score_pairs(rows, columns)[()]

    def fold_in(self, history: Any) -> Factors:
        """Return vectors for new users, fitted to the item vectors as they stand.

        `recommend` does this itself for users who come with a `history`.

        Parameters
        ----------
        history : list or sparse matrix
            For each user, a list of items or an ``{item: value}``.

        Returns
        -------
        ndarray
            Rows like those of `user_vectors_`.
        """
        count = history.shape[0] if hasattr(history, "shape") else len(history)
        lists = merged(self._catalog, parse_history(self._catalog, count, history))
        return self._fold_in(informative(self._catalog, lists), self.threads)

    @property
    def user_vectors_(self) -> Factors:
        """A row for each of `user_ids_`."""
        return self._vectors[0]

    @property
    def item_vectors_(self) -> Factors:
        """A row for each of `item_ids_`."""
        return self._vectors[1]

    @abstractmethod
    def _make_vectors(self) -> tuple[Factors, Factors]:
        """Return the vectors of the users and of the items."""

    @abstractmethod
    def _fold_in(self, histories: Lists, threads: int | None) -> Factors: ...

    def _traits(self) -> Factors:
        """Return the part of the item vectors that says what an item is like: no biases."""
        return self.item_vectors_

    @cached_property
    def _vectors(self) -> tuple[Factors, Factors]:
        self._require_fitted()
        users, items = (
            vectors.view() if vectors.strides[1] == 4 else vectors.astype(np.float32, "C")
            for vectors in self._make_vectors()
        )
        users.flags.writeable = items.flags.writeable = False  # the indexes hold copies
        return users, items

    @cached_property
    def _indexes(self) -> dict[tuple[str, str], Any]:
        return {}

    def _forget_vectors(self) -> None:
        for name in ("_vectors", "_indexes"):
            self.__dict__.pop(name, None)

    def _index(self, metric: str, exact: bool = False) -> Any:
        kind = "exact" if exact else _serving.resolve_index(self.index, len(self._catalog.items))
        if (kind, metric) not in self._indexes:
            if metric == "ip":
                index = self._item_index(kind)
            else:
                index = _serving.build_index(kind, self._traits(), metric, self.threads)
            self._indexes[kind, metric] = index
        return self._indexes[kind, metric]

    def _item_index(self, kind: str) -> Any:
        users = self.user_vectors_[:: -(-len(self.user_vectors_) // _TUNING_QUERIES)]
        return _serving.build_index(kind, self.item_vectors_, "ip", self.threads, users)

    def _queries(self, request: Request) -> Factors:
        queries = self._vectors[0][request.rows]
        if request.added is not None:
            # Whoever has a history but no row is among these.
            (changed,) = request.added.lengths.nonzero()
            queries[changed] = self._fold_in(request.take(changed).liked, request.threads)
        return queries

    def _top(self, request: Request, k: int) -> Top:
        index = self._index("ip", request.exact)
        return _serving.search(
            index,
            self._queries(request),
            k,
            request.filters,
            recall=self.recall,
            threads=request.threads,
        )

    def _similar(self, rows: Rows, k: int, filters: Filters) -> Top:
        return _serving.search(
            self._index("cosine"),
            self._traits()[rows],
            k,
            filters,
            recall=self.recall,
            threads=self.threads,
        )

    def _score_pairs(self, rows: Rows, columns: Rows) -> NDArray[np.float32]:
        users, items = self._vectors
        return pair_products(users, rows, items, columns)

    def _index_state(self) -> State:
        """Return what to store of the index: nothing of an exact one, which is quickly made."""
        if _serving.resolve_index(self.index, len(self._catalog.items)) == "exact":
            return {}, {}
        return _serving.index_state(self._index("ip"))

    def _restore_index(self, settings: dict[str, Any], arrays: Arrays) -> None:
        if settings:
            index = _serving.restore_index(settings, arrays)
            count, dim = self.item_vectors_.shape
            same_space = (index.dim, index.metric) == (dim, "ip")
            if not (same_space and np.array_equal(index.ids(), np.arange(count))):
                raise ValueError("the index does not match the item vectors")
            self._indexes[settings["kind"], "ip"] = index
