"""Selectors of ids, and the options of one search."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shortlist.compat.faiss._labels import Ints, Labels
from shortlist.index._filters import as_ids

Mask = NDArray[np.bool_]


class IDSelector(ABC):
    """A set of ids, for `remove_ids` or ``SearchParameters(sel=...)``. It never changes."""

    @abstractmethod
    def _admits(self, ids: Ints) -> Mask: ...

    def is_member(self, id: int) -> bool:
        """Tell whether `id` is in the set."""
        return bool(self._admits(np.array([id], np.int64))[0])


def _array(arguments: tuple[Any, ...]) -> Any:
    """Take ``(array)``, or the older ``(size, swig_ptr(array))``."""
    if len(arguments) not in (1, 2):
        raise TypeError("a selector takes an array, or a size and an array")
    return arguments[0] if len(arguments) == 1 else arguments[1][: arguments[0]]


class IDSelectorBatch(IDSelector):
    """The ids in an array."""

    def __init__(self, *ids: Any) -> None:
        self._ids = as_ids(_array(ids), "ids", (1,)).copy()

    def _admits(self, ids: Ints) -> Mask:
        return ids == self._ids[0] if len(self._ids) == 1 else np.isin(ids, self._ids)


IDSelectorArray = IDSelectorBatch


class IDSelectorBitmap(IDSelector):
    """The ids whose bits are set, as in ``np.packbits(mask, bitorder="little")``."""

    def __init__(self, *bitmap: Any) -> None:
        self._bits = np.unpackbits(_array(bitmap), bitorder="little").view(bool)

    def _admits(self, ids: Ints) -> Mask:
        admitted = (ids >= 0) & (ids < len(self._bits))
        admitted[admitted] = self._bits[ids[admitted]]
        return admitted


@dataclass(frozen=True)
class IDSelectorRange(IDSelector):
    """The ids from `imin` up to, and not including, `imax`."""

    imin: int
    imax: int
    assume_sorted: bool = False

    def _admits(self, ids: Ints) -> Mask:
        return (ids >= self.imin) & (ids < self.imax)


class IDSelectorAll(IDSelector):
    """Every id."""

    def _admits(self, ids: Ints) -> Mask:
        return np.ones(len(ids), bool)


@dataclass(frozen=True)
class IDSelectorNot(IDSelector):
    """The ids that are not in `sel`."""

    sel: IDSelector

    def _admits(self, ids: Ints) -> Mask:
        return ~self.sel._admits(ids)


@dataclass(frozen=True)
class _Pair(IDSelector):
    lhs: IDSelector
    rhs: IDSelector


class IDSelectorAnd(_Pair):
    """The ids in both `lhs` and `rhs`."""

    def _admits(self, ids: Ints) -> Mask:
        return self.lhs._admits(ids) & self.rhs._admits(ids)


class IDSelectorOr(_Pair):
    """The ids in `lhs` or `rhs`."""

    def _admits(self, ids: Ints) -> Mask:
        return self.lhs._admits(ids) | self.rhs._admits(ids)


class IDSelectorXOr(_Pair):
    """The ids in just one of `lhs` and `rhs`."""

    def _admits(self, ids: Ints) -> Mask:
        return self.lhs._admits(ids) ^ self.rhs._admits(ids)


@dataclass(frozen=True)
class Translated(IDSelector):
    """The positions whose `labels` are in `sel`."""

    sel: IDSelector
    labels: Labels

    def _admits(self, ids: Ints) -> Mask:
        return self.sel._admits(self.labels.padded[ids])


@dataclass(kw_only=True, slots=True)
class SearchParameters:
    """Restricts a search to the ids in `sel`."""

    sel: IDSelector | None = None


@dataclass(kw_only=True, slots=True)
class SearchParametersIVF(SearchParameters):
    """Also overrides the index's `nprobe`."""

    nprobe: int = 1


@dataclass(kw_only=True, slots=True)
class SearchParametersHNSW(SearchParameters):
    """Also overrides the index's `efSearch`."""

    efSearch: int = 16
