"""The interface that every recommender shares."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, ClassVar, TypeVar

import numpy as np
from numpy.typing import NDArray

from shortlist import _files
from shortlist._arrays import as_count, require_ndim
from shortlist._ids import Rows
from shortlist.metrics import Evaluation
from shortlist.recommend._catalog import Catalog
from shortlist.recommend._evaluate import evaluate
from shortlist.recommend._log import Interactions
from shortlist.recommend._page import Row, lay_out
from shortlist.recommend._request import Filters, Lists, Request
from shortlist.recommend._serving import Recommendations, State, Top, build_index, search

Model = TypeVar("Model", bound="Recommender")

# The classes that a file may name, by their `kind`.
KINDS: dict[str, Any] = {}
_SERVING_SETTINGS = ("threads", "index", "recall")


class Saved(ABC):
    """A dataclass of settings that can be written to a file, under the `kind` its class gives."""

    _kind: ClassVar[str]
    __dataclass_fields__: ClassVar[dict[str, Any]]

    def __init_subclass__(cls, kind: str | None = None) -> None:
        if kind is not None:
            cls._kind, KINDS[kind] = kind, cls

    def __setattr__(self, name: str, value: Any) -> None:
        if not (name in self.__dataclass_fields__ or name.startswith("_") or name.endswith("_")):
            raise AttributeError(f"{type(self).__name__} has no setting {name!r}")
        is_setting = name in self.__dataclass_fields__
        if is_setting and name not in _SERVING_SETTINGS and "_catalog" in self.__dict__:
            raise AttributeError(
                f"the model was fitted with its {name}: for another, fit "
                f"dataclasses.replace(model, {name}=...)"
            )
        super().__setattr__(name, value)

    def save(self, file: _files.File) -> None:
        """Write to a path or a binary file, without pickle. `shortlist.recommend.load` reads it."""
        _files.write(file, self._kind, *self._state())

    @classmethod
    def load(cls, file: _files.File, **functions: Any) -> Any:
        """Like `shortlist.recommend.load`, for a file that holds this class."""
        kinds = [kind for kind, each in KINDS.items() if issubclass(each, cls)]
        stored = _files.read(file, kinds)
        needed = stored.settings.get("functions", [])
        if sorted(functions) != needed:
            wanted = ", ".join(f"{name}=" for name in needed) or "no function"
            raise TypeError(f"a file holds no code; to load this one, pass {wanted}")
        with _files.interpreting():
            return KINDS[stored.kind]._from_state(stored.settings, stored.arrays, **functions)

    def _options(self, *leaving_out: str) -> dict[str, Any]:
        """Return the settings to store. `threads` belongs to the machine, so it is not one."""
        names = [field.name for field in fields(self)]
        return {
            name: getattr(self, name) for name in names if name not in ("threads", *leaving_out)
        }

    @abstractmethod
    def _state(self) -> State: ...

    @classmethod
    @abstractmethod
    def _from_state(cls, settings: dict[str, Any], arrays: _files.Arrays) -> Any: ...


def load(file: _files.File, **functions: Any) -> Any:
    """Open a saved recommender or pipeline. No code is run from the file.

    Parameters
    ----------
    file : str, path-like or binary file
    **functions
        The functions that a pipeline was made with, again: `ranker`, `features` or `encode`.
    """
    return Saved.load(file, **functions)


@dataclass(kw_only=True, eq=False)
class Recommender(Saved):
    """The base class of the recommenders.

    A subclass is a dataclass of its settings. It learns in `_fit`, which sets `_catalog`, and
    serves users who have a history in `_top`.

    Parameters
    ----------
    seed : int
        Fixes the model, at any number of threads.
    threads : int, optional
        At most this many; all CPUs by default.
    """

    seed: int = 0
    threads: int | None = None

    def __post_init__(self) -> None:
        self.seed = as_count(self.seed, "seed", least=0, most=2**64 - 1)
        self.threads = None if self.threads is None else as_count(self.threads, "threads")

    def fit(
        self: Model,
        users: Any,
        items: Any = None,
        values: Any = None,
        *,
        times: Any = None,
        validation: Any = None,
    ) -> Model:
        """Learn from a log, from scratch. If that fails, the model stays as it was.

        Parameters
        ----------
        users, items, values, times
            The log's columns, or in `users` the whole of it: see `Interactions`.
        validation : Interactions, DataFrame, sparse matrix or tuple of columns, optional
            Held-out interactions. Training stops once it no longer improves on them, and keeps
            its best epoch.
        """
        log = Interactions(users, items, values, times)
        return self._become(
            self._fitted(log, None if validation is None else Interactions(validation))
        )

    def recommend(
        self,
        users: Any,
        k: int = 10,
        *,
        history: Any = None,
        allow: Any = None,
        exclude: Any = None,
        exclude_seen: bool = True,
        exact: bool = False,
        threads: int | None = None,
    ) -> Recommendations:
        """Return the best `k` items for one user, or for each of a batch.

        A user unseen in training is served from `history`, or without one from popularity.

        Parameters
        ----------
        users : id or array_like of ids
        k : int
        history : optional
            Interactions since training, oldest first. For each user a list of items or an
            ``{item: value}``, in a list or keyed by user; or a sparse matrix with a row for each
            user asked for; or a DataFrame or `Interactions`. The model is not changed.
        allow, exclude : optional
            Item ids. A flat collection serves every user; a list of collections, a 2-D array or a
            sparse matrix gives one for each. An empty `allow` admits nothing.
        exclude_seen : bool
            Leave out what the user met in training or in `history`.
        exact : bool
            Score every item, even if the catalogue is served through an approximate index.
        threads : int, optional
            The model's own by default.

        Returns
        -------
        Recommendations
        """
        k = as_count(k, "k")
        request = Request.parse(
            self._catalog,
            users,
            history=history,
            allow=allow,
            exclude=exclude,
            exclude_seen=exclude_seen,
            exact=exact,
            threads=self.threads if threads is None else threads,
        )
        top = self._rank(request, min(k, len(self._catalog.items)))
        return top.widened(k).named(self._catalog.items, single=_is_single(users))

    def similar_items(
        self, items: Any, k: int = 10, *, allow: Any = None, exclude: Any = None
    ) -> Recommendations:
        """Return the `k` other items nearest to each of `items`, by the cosine of their factors.

        Parameters
        ----------
        items : id or array_like of ids
            An unknown one is a KeyError.
        k, allow, exclude
            As for `recommend`.

        Returns
        -------
        Recommendations
        """
        k, known = as_count(k, "k"), self._catalog.items
        rows = known.known_rows(items, "items")
        require_ndim(rows, "items", (0, 1))
        rows = rows.reshape(-1)
        themselves = Lists(np.arange(len(rows) + 1), rows, None)
        filters = Filters.parse(known, len(rows), allow, exclude, themselves)
        top = self._similar(rows, min(k, len(known)), filters)
        return top.widened(k).named(known, single=_is_single(items))

    def evaluate(
        self, test: Any, k: int = 10, *, metrics: str | Iterable[str] | None = None, **options: Any
    ) -> Evaluation:
        """Rank all items for the users in `test`: see `shortlist.recommend.evaluate`."""
        return evaluate(self, test, k, metrics=metrics, **options)

    def page(
        self, user: Any, categories: Mapping[Any, Any], rows: int = 5, k: int = 10, **options: Any
    ) -> list[Row]:
        """Lay out one user's page: a row for each of the best categories, with no item twice.

        Parameters
        ----------
        user : id
        categories : mapping
            From an item to its category, or to a collection of them. Other items are left out.
        rows, k : int
            At most so many rows, of at most so many items, filled from the user's best
            ``4 * rows * k``.
        **options
            For `recommend`.

        Returns
        -------
        list of Row
            The best row first, and in each the best item first.
        """
        rows, k = as_count(rows, "rows"), as_count(k, "k")
        if not _is_single(user):
            raise TypeError("a page is for one user: pass one id")
        depth = min(4 * rows * k, len(self._catalog.items))
        return lay_out(self.recommend(user, depth, **options), categories, rows, k)

    @property
    def user_ids_(self) -> NDArray[Any]:
        """The users seen in training, sorted."""
        return self._catalog.users.ids

    @property
    def item_ids_(self) -> NDArray[Any]:
        """The items seen in training, sorted."""
        return self._catalog.items.ids

    @cached_property
    def _catalog(self) -> Catalog:
        raise NotFittedError(f"this {type(self).__name__} has not been fitted: call fit first")

    @abstractmethod
    def _fit(self, log: Interactions, validation: Interactions | None) -> None: ...

    @abstractmethod
    def _top(self, request: Request, k: int) -> Top:
        """Return the best items for users who all have a history."""

    @abstractmethod
    def _similar(self, rows: Rows, k: int, filters: Filters) -> Top: ...

    def _require_fitted(self) -> Catalog:
        return self._catalog

    def _fitted(
        self: Model, log: Interactions, validation: Interactions | None, threads: int | None = None
    ) -> Model:
        """Return a new model with the same settings, but for any `threads`, fitted to `log`."""
        fresh = replace(self, threads=threads or self.threads)
        fresh._fit(log, validation)
        return fresh

    def _become(self: Model, other: Model) -> Model:
        self.__dict__ = other.__dict__
        return self

    def _rank(self, request: Request, k: int) -> Top:
        warm = request.liked.lengths > 0
        if np.count_nonzero(warm) == len(warm):
            return self._top(request, k)
        top = Top.empty(len(warm), k)
        if warm.any():
            top.rows[warm], top.scores[warm] = self._top(request.take(np.flatnonzero(warm)), k)
        cold = request.take(np.flatnonzero(~warm))
        top.rows[~warm], top.scores[~warm] = self._most_popular(
            len(cold.rows), k, cold.filters, request.threads
        )
        return top

    def _most_popular(self, count: int, k: int, filters: Filters, threads: int | None) -> Top:
        queries = np.ones((count, 1), np.float32)
        return search(self._popularity_index, queries, k, filters, threads=threads)

    @cached_property
    def _popularity_index(self) -> Any:
        return build_index("exact", self._catalog.popularity[:, None], "ip", self.threads)


def nested_state(model: Recommender) -> State:
    """Return a model's state as a part of another's."""
    settings, arrays = model._state()
    return {"kind": model._kind, "settings": settings}, _files.nest("model", arrays)


def restore_nested(settings: dict[str, Any], arrays: _files.Arrays) -> Any:
    return KINDS[settings["kind"]]._from_state(settings["settings"], _files.unnest("model", arrays))


class NotFittedError(ValueError, AttributeError):
    """A model was used before `fit`."""


def _is_single(ids: Any) -> bool:
    return isinstance(ids, str) or getattr(ids, "ndim", None) == 0 or not hasattr(ids, "__len__")
