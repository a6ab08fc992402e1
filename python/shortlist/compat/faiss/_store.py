"""The rows behind a faiss index, and the two kinds of id that faiss knows them by.

In the shortlist index a row's id is its *number*, which counts up and is never used again. Its
*position* is how many rows before it are left, and its *label* is the caller's own id. While no row
is removed and no label is given, the three are the same, and results pass straight through.
Methods take `labelled`, which says whether an id is a label or a position.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from shortlist.compat._common import in_step
from shortlist.compat.faiss._labels import NONE, Ints, Labels
from shortlist.compat.faiss._parameters import IDSelector, IDSelectorArray
from shortlist.index import BaseIndex, IdSet


@dataclass(slots=True)
class _Threads:
    count: int | None = None


threads = _Threads()


class Store:
    __slots__ = ("_filter", "_gaps", "_live", "count", "end", "index", "labels", "trained")

    def __init__(self, index: BaseIndex) -> None:
        self.trained = True
        self.use(index, len(index))

    def use(self, index: BaseIndex, end: int, labels: Labels | None = None) -> None:
        """Start afresh from `index`, whose numbers are below `end`."""
        self._forget()
        self.index, self.count, self.end, self.labels = index, len(index), end, labels

    def _forget(self) -> None:
        """Drop what was worked out from the rows, and is wrong once some are removed."""
        self._live: Ints | None = None
        self._gaps: tuple[Ints, Ints] | None = None
        self._filter: tuple[object, IdSet] | None = None

    def reset(self) -> None:
        self.use(self._empty_index(), 0)

    def _empty_index(self) -> BaseIndex:
        return type(self.index)(**self.index._settings())

    def label(self, ids: Ints) -> Labels:
        """Give each row its label, in order."""
        table = np.full(self.end, NONE)
        table[self.index.ids()] = ids
        self.labels = Labels(table)
        return self.labels

    def live_labels(self) -> Ints:
        """Return each row's label. They are kept, for a loop that reads one at a time."""
        if self.labels is not None and self.count == self.end:
            return self.labels.values
        if self._live is None or len(self._live) != self.count:
            self._live = self.ids_of(self.index.ids(), True)
        return self._live

    def _removed(self) -> tuple[Ints, Ints]:
        """Return the numbers of the removed rows, and how many rows are left before each."""
        if self._gaps is None:
            gone, numbers = np.ones(self.end, bool), self.index.ids()
            gone[numbers[: numbers.searchsorted(len(gone))]] = False  # more may be on their way in
            removed = gone.nonzero()[0]
            self._gaps = removed, removed - np.arange(len(removed))
        return self._gaps

    def ids_of(self, numbers: Ints, labelled: bool) -> Ints:
        """-1 stays as it is."""
        if labelled and (labels := self.labels) is not None:
            return labels.padded[numbers]
        if self.count == self.end:
            return numbers
        return numbers - self._removed()[0].searchsorted(numbers)

    def numbers_of(self, ids: Ints, labelled: bool) -> Ints:
        """An unknown id gives a number that no row has, and a repeated label its last row's."""
        if labelled and (labels := self.labels) is not None:
            return labels.rows(ids)
        if self.count == self.end:
            return ids
        return ids + self._removed()[1].searchsorted(ids, "right")

    def add(self, rows: NDArray[np.float32], ids: Ints | None) -> None:
        """Add rows under these labels, or else under their positions."""
        count, end, labels = self.count + len(rows), self.end + len(rows), self.labels
        numbers = np.arange(self.end, end)
        if labels is None and ids is not None and (self.count < self.end or (ids != numbers).any()):
            labels = self.label(np.arange(self.count))
        if labels is not None:
            labels.prepare(numbers + (self.count - self.end) if ids is None else ids)

        def note() -> None:
            if labels is not None:
                labels.count = end
            self.end, self.count, self.trained = end, count, True

        in_step(self.index, lambda: self.index.add(rows, numbers, threads=threads.count), note)

    def _selected(self, selector: IDSelector, labelled: bool) -> Ints:
        if labelled and self.labels is not None:
            labels = self.labels.values
            numbers = selector._admits(labels).nonzero()[0]
            return numbers if self.count == self.end else numbers[labels[numbers] != NONE]
        numbers = self.index.ids()
        return numbers[selector._admits(np.arange(len(numbers)))]

    def allowed(self, selector: IDSelector, labelled: bool) -> Ints | IdSet:
        """Return the numbers that `selector` admits. They are kept for the next search."""
        if isinstance(selector, IDSelectorArray) and (self.labels is None or not labelled):
            return self.numbers_of(selector._ids, False)
        key, kept = (selector._key(), labelled, self.end), self._filter
        if kept is None or kept[0] != key:
            self._filter = kept = key, IdSet(self._selected(selector, labelled))
        return kept[1]

    def remove(self, selector: IDSelector, labelled: bool) -> int:
        """Remove the rows that `selector` admits, and count them."""
        numbers = self._selected(selector, labelled)
        if not len(numbers):
            return 0
        if labelled and self.labels is None:
            self.label(np.arange(self.count))
        count = self.count - len(numbers)

        def note() -> None:
            if self.labels is not None:
                if self.count == self.end:  # `live_labels` has handed them out
                    self.labels.padded = self.labels.padded.copy()
                self.labels.padded[numbers] = NONE
            self.count = count
            self._forget()

        if 2 * count < self.end:
            self._keep_only(np.setdiff1d(self.index.ids(), numbers, assume_unique=True))
        else:
            in_step(self.index, lambda: self.index.remove(numbers, threads=threads.count), note)
        return len(numbers)

    def _keep_only(self, numbers: Ints) -> None:
        """Number these rows afresh, or the table of labels would grow for ever."""
        index, labels = self._empty_index(), self.labels
        index.add(self.index.get(numbers), threads=threads.count)
        self.use(index, len(numbers), labels and Labels(labels.padded[numbers]))
