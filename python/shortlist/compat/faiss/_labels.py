"""The table from row numbers to the ids that a faiss user sees."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from numpy.typing import NDArray

from shortlist import _native

Ints = NDArray[np.int64]
NONE = -1


class Labels:
    """A growing array of ids. Unlike shortlist's own, they may repeat or be negative.

    `padded` ends in -1, so that indexing it with a search's result keeps the padding.
    """

    __slots__ = ("_rows", "count", "padded")

    def __init__(self, values: Ints) -> None:
        self.padded, self.count = np.append(values, NONE).astype(np.int64, copy=False), len(values)
        self._rows: _native.IdTable | None = None

    @property
    def values(self) -> Ints:
        return self.padded[: self.count]

    @contextmanager
    def appending(self, new: Ints) -> Iterator[None]:
        """Append `new` if the block succeeds. A search meanwhile finds them in `padded`."""
        start, end = self.count, self.count + len(new)
        if end >= len(self.padded):
            self.padded = np.append(self.values, np.full(len(new) + start // 2 + 1, NONE))
        self.padded[start:end] = new
        yield
        self.count = end
        if self._rows is not None:
            self._rows.extend(new)

    def rows(self, ids: Ints) -> Ints:
        """Return the last row that has each id, or -1."""
        if self._rows is None:
            table = _native.IdTable(strings=False)
            table.extend(self.values)
            self._rows = table
        return self._rows.find(ids).astype(np.int64)
