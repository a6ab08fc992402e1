"""The table from row numbers to the ids that a faiss user sees."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from shortlist import _native
from shortlist.compat import _common

Ints = NDArray[np.int64]
NONE = -1


class Labels:
    """A growing array of ids. Unlike shortlist's own, they may repeat or be negative.

    `padded` ends in -1, so that indexing it with a search's result keeps the padding.
    """

    __slots__ = ("_rows", "count", "padded")

    def __init__(self, values: Ints) -> None:
        self.padded, self.count = np.concatenate([values, [NONE]], dtype=np.int64), len(values)
        self._rows: _native.IdTable | None = None

    @property
    def values(self) -> Ints:
        return self.padded[: self.count]

    def prepare(self, new: Ints) -> None:
        """Put `new` after the values, where a search that meets their rows finds them."""
        start, end = self.count, self.count + len(new)
        if end >= len(self.padded):
            self.padded = np.concatenate([self.values, np.full(len(new) + start // 2 + 1, NONE)])
        self.padded[start:end] = new

    def accept(self, count: int) -> None:
        """Take in the `count` values that were prepared."""
        self.count += count
        if self._rows is not None:
            self._rows.extend(self.padded[self.count - count : self.count])

    def rows(self, ids: Ints) -> Ints:
        """Return the last row that has each id, or -1."""
        if self._rows is None:
            self._rows = table_of(self.values)
        return self._rows.find(ids).astype(np.int64)


def table_of(ids: Ints) -> _native.IdTable:
    table = _native.IdTable(False)
    table.extend(ids)
    return table


def as_labels(values: Any, name: str) -> Ints:
    """Take ids as faiss does, in which the upper half of uint64 comes back negative."""
    if type(values) is np.ndarray and values.dtype == np.uint64:
        values = values.view(np.int64)
    return _common.as_labels(values, name, (1,))
