"""Selectors of ids, and the options of one search."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shortlist.compat.faiss._labels import Ints, Labels, as_labels

Mask = NDArray[np.bool_]


class IDSelector(ABC):
    """A set of ids, for `remove_ids` or ``SearchParameters(sel=...)``."""

    @abstractmethod
    def _admits(self, ids: Ints) -> Mask: ...

    def _key(self) -> object:
        """Return a value that is equal to an earlier one only if the set is the same."""
        return self

    def is_member(self, id: int) -> bool:
        """Tell whether `id` is in the set."""
        return bool(self._admits(np.array([id], np.int64))[0])


def _array(arguments: tuple[Any, ...]) -> Any:
    """Take ``(array)``, or the older ``(size, swig_ptr(array))``."""
    if len(arguments) not in (1, 2):
        raise TypeError("a selector takes an array, or a size and an array")
    return arguments[0] if len(arguments) == 1 else arguments[1][: arguments[0]]


class IDSelectorArray(IDSelector):
    """The ids in an array. As in faiss, it follows later changes to an int64 array."""

    def __init__(self, *ids: Any) -> None:
        self._ids = as_labels(_array(ids), "ids")

    def _admits(self, ids: Ints) -> Mask:
        return ids == self._ids[0] if len(self._ids) == 1 else Labels(self._ids).rows(ids) >= 0

    def _key(self) -> object:
        return IDSelectorArray, self._ids.tobytes()


class IDSelectorBatch(IDSelectorArray):
    """The ids in an array, which is copied."""

    def __init__(self, *ids: Any) -> None:
        self._ids = as_labels(_array(ids), "ids").copy()

    def _key(self) -> object:
        return self


class IDSelectorBitmap(IDSelector):
    """The ids whose bits are set, as in ``np.packbits(mask, bitorder="little")``.

    As in faiss, it follows later changes to the array.
    """

    def __init__(self, *bitmap: Any) -> None:
        self._bitmap = np.asarray(_array(bitmap))
        if self._bitmap.dtype != np.uint8:
            raise TypeError(f"a bitmap must be of uint8, not {self._bitmap.dtype}: use np.packbits")

    def _admits(self, ids: Ints) -> Mask:
        # Unsigned, a negative id is past the end too, where the last bit is never set.
        bits = np.unpackbits(self._bitmap, count=8 * self._bitmap.size + 1, bitorder="little")
        return bits.view(bool)[np.minimum(ids.view(np.uint64), len(bits) - 1).view(np.int64)]

    def _key(self) -> object:
        return IDSelectorBitmap, self._bitmap.tobytes()


@dataclass(eq=False)
class IDSelectorRange(IDSelector):
    """The ids from `imin` up to, and not including, `imax`."""

    imin: int
    imax: int
    assume_sorted: bool = False

    def _admits(self, ids: Ints) -> Mask:
        return (ids >= self.imin) & (ids < self.imax)

    def _key(self) -> object:
        return IDSelectorRange, self.imin, self.imax


class IDSelectorAll(IDSelector):
    """Every id."""

    def _admits(self, ids: Ints) -> Mask:
        return np.ones(len(ids), bool)


@dataclass(eq=False)
class IDSelectorNot(IDSelector):
    """The ids that are not in `sel`."""

    sel: IDSelector

    def _admits(self, ids: Ints) -> Mask:
        return ~self.sel._admits(ids)

    def _key(self) -> object:
        return IDSelectorNot, self.sel._key()


@dataclass(eq=False)
class _Pair(IDSelector):
    lhs: IDSelector
    rhs: IDSelector

    def _key(self) -> object:
        return type(self), self.lhs._key(), self.rhs._key()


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
