"""The arguments of `recommend`, translated from the caller's ids to rows."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from shortlist import _native
from shortlist._arrays import as_floats, require_finite, require_ndim
from shortlist._ids import UNKNOWN, IdMap, Rows, as_ids
from shortlist._queries import offsets_of
from shortlist.index._filters import IdLists
from shortlist.metrics._id_lists import as_lists, is_collection
from shortlist.recommend._catalog import Catalog, Matrix
from shortlist.recommend._log import Interactions, by_user_and_time, is_table


class Lists(NamedTuple):
    """A list of item rows for each user, with a value for each if known.

    It is a CSR matrix that keeps the order given, and costs nothing to make for a single user.
    """

    starts: NDArray[np.int64]
    items: Rows
    values: Any

    @classmethod
    def of_matrix(cls, matrix: Matrix) -> "Lists":
        return cls(matrix.indptr, matrix.indices, matrix.data)

    @classmethod
    def of_one(cls, items: Rows) -> "Lists":
        return cls(np.array((0, len(items))), items, None)

    @property
    def lengths(self) -> NDArray[np.int64]:
        return self.starts[1:] - self.starts[:-1]

    def to_matrix(self, columns: int) -> Matrix:
        parts: Any = self.values, self.items, self.starts
        return sparse.csr_array(parts, (len(self.starts) - 1, columns))

    def pattern(self, columns: int) -> _native.Pattern:
        """Return the lists, checked, as the training kernels take them."""
        return _native.Pattern(self.starts, self.items.astype(np.int32, copy=False), columns)

    def joined(self, other: "Lists") -> "Lists":
        """Return each list followed by its counterpart in `other`, without values."""
        if len(self.starts) == 2:
            items = np.concatenate([self.items, other.items])
        else:
            items = np.insert(self.items, np.repeat(self.starts[1:], other.lengths), other.items)
        return Lists(np.add(self.starts, other.starts, dtype=np.int64), items, None)

    def take(self, rows: NDArray[Any]) -> "Lists":
        """Return the lists of `rows`; an empty one for row -1."""
        if len(rows) == 1:
            row = rows.item()
            first, last = (0, 0) if row == UNKNOWN else self.starts[row : row + 2].tolist()
            return self._entries(np.array((0, last - first)), slice(first, last))
        firsts = self.starts[rows]
        lengths = np.where(rows == UNKNOWN, 0, self.starts[rows + 1] - firsts)
        starts = offsets_of(lengths)
        return self._entries(
            starts, np.repeat(firsts - starts[:-1], lengths) + np.arange(starts[-1])
        )

    def only(self, kept: NDArray[np.bool_]) -> "Lists":
        if np.count_nonzero(kept) == len(kept):
            return self
        return self._entries(offsets_of(kept)[self.starts], kept)

    def _entries(self, starts: NDArray[np.int64], which: Any) -> "Lists":
        return Lists(starts, self.items[which], None if self.values is None else self.values[which])


class Filters(NamedTuple):
    """Which item rows a search may return: `Lists`, or any form that an index takes."""

    allow: Any = None
    exclude: Any = None

    @classmethod
    def parse(
        cls, items: IdMap, count: int, allow: Any, exclude: Any, left_out: Lists | None
    ) -> "Filters":
        if allow is None and exclude is None:
            return cls(None, left_out)
        allowed = _filter(items, count, allow, "allow")
        excluded = _filter(items, count, exclude, "exclude")
        if excluded is not None and count == 1 and not isinstance(excluded, Lists):
            excluded = Lists.of_one(excluded)
        if isinstance(excluded, Lists):
            return cls(allowed, excluded if left_out is None else left_out.joined(excluded))
        if excluded is not None:
            # Repeating it in every user's list would take users x items of memory.
            kept = np.ones(len(items), bool)
            kept[excluded] = False
            if isinstance(allowed, Lists):
                allowed = allowed.only(kept[allowed.items])
            else:
                allowed = np.flatnonzero(kept) if allowed is None else allowed[kept[allowed]]
        return cls(allowed, left_out)

    def take(self, queries: NDArray[Any]) -> "Filters":
        return Filters(*(part.take(queries) if isinstance(part, Lists) else part for part in self))

    def for_index(self) -> list[Any]:
        return [IdLists(f.items, f.starts) if isinstance(f, Lists) else f for f in self]


class Request(NamedTuple):
    """A batch of users to be served."""

    users: NDArray[Any]  # the caller's ids
    rows: Rows  # -1 for a user unseen in training
    liked: Lists  # what a model would learn from, of the history in training and in `added`
    added: Lists | None  # the history that came with the call
    filters: Filters
    exact: bool
    threads: int | None

    @classmethod
    def parse(
        cls,
        catalog: Catalog,
        users: Any,
        *,
        history: Any = None,
        allow: Any = None,
        exclude: Any = None,
        exclude_seen: bool = True,
        exact: bool = False,
        threads: int | None = None,
    ) -> "Request":
        ids = as_ids(users, "users")
        require_ndim(ids, "users", (0, 1))
        ids = ids.reshape(-1)
        rows = catalog.users.rows(ids, "users")
        seen = Lists.of_matrix(catalog.seen).take(rows)
        added = None if history is None else _history(catalog, ids, history)
        if added is not None:
            seen = merged(catalog, seen, added)
        all_liked = added is None and catalog.feedback is catalog.seen
        liked = seen if all_liked else informative(catalog, seen)
        left_out = seen if exclude_seen else None
        filters = Filters.parse(catalog.items, len(ids), allow, exclude, left_out)
        return cls(ids, rows, liked, added, filters, exact, threads)

    def take(self, which: NDArray[Any]) -> "Request":
        """Return the request of the users at the rising positions `which`."""
        if len(which) == len(self.rows):
            return self
        return self._replace(
            users=self.users[which],
            rows=self.rows[which],
            liked=self.liked.take(which),
            added=self.added and self.added.take(which),
            filters=self.filters.take(which),
        )


def _is_flat(ids: Any) -> bool:
    """Tell one collection of ids from a collection for each user."""
    return not sparse.issparse(ids) and not (len(ids) and is_collection(next(iter(ids))))


def _per_user(items: IdMap, count: int, lists: Any, name: str) -> Lists:
    """Parse a list for each of `count` users. Items that the model does not know are dropped."""
    ids, starts, values = as_lists(lists, name)
    if len(starts) - 1 != count:
        raise ValueError(f"{name} has {len(starts) - 1} lists, but there are {count} queries")
    if values is not None:
        values = as_floats(values, name, ndim=1)
        require_finite(values, name)
    parsed = Lists(starts, items.rows(ids, name), values)
    kept = parsed.items != UNKNOWN
    return parsed.only(kept & (values != 0) if sparse.issparse(lists) else kept)


def _filter(items: IdMap, count: int, ids: Any, name: str) -> Any:
    if ids is None:
        return None
    if not (sparse.issparse(ids) or is_collection(ids)) or isinstance(ids, Mapping):
        raise TypeError(f"{name} must be a collection of ids, or one for each query, not {ids!r}")
    if _is_flat(ids):
        rows = items.rows(ids, name)
        return rows[rows != UNKNOWN]
    return _per_user(items, count, ids, name)


def informative(catalog: Catalog, seen: Lists) -> Lists:
    """Return the entries that a model learns from."""
    return seen if catalog.explicit else seen.only(seen.values > 0)


def merged(catalog: Catalog, *histories: Lists) -> Lists:
    """Merge histories of the same users as a log's rows are: in order, and each item once."""
    # SciPy would do this too, but its checks take longer than serving a user.
    width = len(catalog.items)
    firsts = np.arange(0, len(histories[0].starts) * width, width)
    keys = np.concatenate([firsts[:-1].repeat(each.lengths) + each.items for each in histories])
    order = keys.argsort(kind="stable")
    keys, values = keys[order], np.concatenate([each.values for each in histories])[order]
    if np.count_nonzero(is_repeat := keys[1:] == keys[:-1]):
        pairs = offsets_of(~is_repeat)
        values = np.bincount(pairs, values) / (np.bincount(pairs) if catalog.explicit else 1)
        keys, values = keys[np.append(True, ~is_repeat)], as_floats(values, "history", ndim=1)
    return Lists(keys.searchsorted(firsts), (keys % width).astype(np.int32), values)


def parse_history(catalog: Catalog, count: int, lists: Any) -> Lists:
    """Parse a history for each of `count` users."""
    if not sparse.issparse(lists) and not all(map(is_collection, lists)):
        raise TypeError("history must hold a collection of items for each user")
    return _with_values(catalog, _per_user(catalog.items, count, lists, "history"))


def _history(catalog: Catalog, users: NDArray[Any], history: Any) -> Lists:
    if isinstance(history, Interactions) or is_table(history):
        return _with_values(catalog, _from_log(catalog.items, users, Interactions(history)))
    if not (sparse.issparse(history) or is_collection(history)):
        raise TypeError(f"history must hold a collection of items for each user, not {history!r}")
    if isinstance(history, Mapping) and all(map(is_collection, history.values())):
        history = [history.get(user, ()) for user in users.tolist()]
    elif len(users) == 1 and _is_flat(history):
        if not isinstance(history, Mapping):
            rows = _filter(catalog.items, 1, history, "history")
            return _with_values(catalog, Lists.of_one(rows))
        history = [history]
    return parse_history(catalog, len(users), history)


def _with_values(catalog: Catalog, lists: Lists) -> Lists:
    if lists.values is not None:
        return lists
    if catalog.explicit and len(lists.items):
        raise ValueError("this model needs ratings in history: {item: rating} for each user")
    return lists._replace(values=np.ones(len(lists.items), np.float32))


def _from_log(items: IdMap, users: NDArray[Any], log: Interactions) -> Lists:
    owners, rows = IdMap.factorize(log._users, "history's users")
    order, starts = by_user_and_time(rows, log.times)
    lists = Lists(starts, items.rows(log.items, "history's items"), log.values)._entries(
        starts, order
    )
    return lists.only(lists.items != UNKNOWN).take(owners.rows(users, "users"))
