"""Ids, and the filters made of them, in the forms that the engine takes."""

from collections.abc import Iterable, Iterator, Set
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from shortlist import _native
from shortlist._arrays import require_ndim

Ids: TypeAlias = ArrayLike | Iterable[int]
# Ids for every query, or for each one a list, a row of a 2-D array or a row of a sparse matrix.
Filter: TypeAlias = Any
_Lists: TypeAlias = tuple[NDArray[np.int64], NDArray[np.int64]]


class IdLists(NamedTuple):
    """A filter in the engine's own form: query ``i`` has ``ids[offsets[i]:offsets[i + 1]]``."""

    ids: NDArray[Any]
    offsets: NDArray[Any]


def as_ids(values: Any, name: str, ndim: tuple[int, ...] = (0, 1)) -> NDArray[np.int64]:
    if (plain := _native.plain_integers(values)) is not None and plain.ndim in ndim:
        return plain
    if isinstance(values, IdSet):
        return values._native.ids()
    array = np.asarray(list(values) if isinstance(values, Set | Iterator) else values)
    require_ndim(array, name, ndim)
    if array.dtype == bool and array.size:
        raise TypeError(f"{name} takes ids, not a boolean mask: pass ids[mask]")
    if array.dtype == object:  # a column of Python integers, or integers too large for int64
        array = np.array(array.tolist())
    if array.size and array.dtype.kind not in "iu":
        raise TypeError(f"{name} must be integers that fit int64, not {array.dtype}")
    if array.size and array.dtype == np.uint64 and array.max() >= 2**63:
        raise ValueError(f"{name} must fit int64, which {array.max()} does not")
    return np.require(array, np.int64, ["C_CONTIGUOUS", "ALIGNED"])


class IdSet:
    """Ids prepared once, to be passed as ``allow`` or ``exclude`` to many searches.

    It stays right as the index changes: the first search after a change looks the ids up again.

    Examples
    --------
    >>> import shortlist as sl
    >>> index = sl.ExactIndex(1, metric="l2")
    >>> _ = index.add([[0], [1], [2]])
    >>> index.search([0], k=1, allow=sl.IdSet([1, 2])).ids
    array([1])
    """

    __slots__ = ("_native",)

    def __init__(self, ids: Ids) -> None:
        self._native = _native.IdSet(as_ids(ids, "ids"))

    def __reduce__(self) -> tuple[Any, ...]:
        return IdSet, (self._native.ids(),)


def as_filter(given: Filter, name: str, queries: int) -> _native.IdSet | _Lists | None:
    if given is None:
        return None
    if isinstance(given, IdLists):
        return given
    if isinstance(given, IdSet):
        return given._native
    if isinstance(given, Iterator):
        given = list(given)
    if hasattr(given, "tocsr"):
        ids, offsets = sparse_lists(given, name)
    elif _is_ragged(given):
        lists = [as_ids(ids, f"each entry of {name}", (1,)) for ids in given]
        ids, offsets = np.concatenate(lists), np.cumsum([0, *map(len, lists)])
    else:
        ids = as_ids(given, name, (0, 1, 2))
        if ids.ndim < 2:
            return _native.IdSet(ids)
        offsets = np.arange(len(ids) + 1) * ids.shape[1]
    if len(offsets) - 1 != queries:
        raise ValueError(f"{name} has ids for {len(offsets) - 1} queries, but there are {queries}")
    return ids, offsets


def _is_ragged(given: Any) -> bool:
    if not isinstance(given, list | tuple) and getattr(given, "dtype", None) != np.dtype(object):
        return False
    first = next(iter(given), None)
    return isinstance(first, IdSet | Iterable) and getattr(first, "ndim", 1) > 0


def sparse_lists(matrix: Any, name: str) -> _Lists:
    """Take each row's ids to be the columns where it is not zero."""
    rows = matrix.tocsr()
    if not rows.data.all():
        rows = rows.copy()
        rows.eliminate_zeros()
    return as_ids(rows.indices, name), as_ids(rows.indptr, name)
