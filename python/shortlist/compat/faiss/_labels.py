"""The table from row numbers to the ids that a faiss user sees."""

import threading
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

    __slots__ = ("_filling", "_rows", "count", "padded")

    def __init__(self, values: Ints) -> None:
        self.padded, self.count = np.concatenate([values, [NONE]], dtype=np.int64), len(values)
        self._rows, self._filling = _native.IdTable(False), threading.Lock()

    @property
    def values(self) -> Ints:
        return self.padded[: self.count]

    def prepare(self, new: Ints) -> None:
        """Put `new` after the values, where a search finds them. Raising `count` takes them in."""
        start, end = self.count, self.count + len(new)
        if end >= len(self.padded):
            self.padded = np.concatenate([self.values, np.full(len(new) + start // 2 + 1, NONE)])
        self.padded[start:end] = new

    def rows(self, ids: Ints) -> Ints:
        """Return the last row that has each id, or -1."""
        if self._rows.rows < self.count:
            with self._filling:
                self._rows.extend(self.values[self._rows.rows :])
        return self._rows.find(ids).astype(np.int64)


def as_labels(values: Any, name: str) -> Ints:
    """Take ids as faiss does, in which the upper half of uint64 comes back negative."""
    if type(values) is np.ndarray and values.dtype == np.uint64:
        values = values.view(np.int64)
    return _common.as_labels(values, name, (1,))
