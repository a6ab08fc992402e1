"""A faiss index that holds rows of its own, and has the settings that a file keeps."""

from typing import Any

import numpy as np

from shortlist import _files
from shortlist._arrays import as_count
from shortlist.compat import _common
from shortlist.compat._dials import Effort
from shortlist.compat.faiss._base import METRIC_INNER_PRODUCT, METRIC_L2, Index
from shortlist.compat.faiss._parameters import SearchParameters
from shortlist.compat.faiss._store import Store
from shortlist.index import BaseIndex


def as_metric(metric: int) -> str:
    if metric not in (METRIC_L2, METRIC_INNER_PRODUCT):
        raise _common.unsupported(
            f"faiss metric {metric!r}", "use METRIC_L2 or METRIC_INNER_PRODUCT"
        )
    return "l2" if metric == METRIC_L2 else "ip"


class RowIndex(Index):
    __slots__ = ("_arguments",)

    def __init__(
        self, index: BaseIndex, arguments: tuple[int | None, ...], *, labelled: bool = False
    ) -> None:
        """`arguments` are those that the subclass is made with again, when it is loaded."""
        super().__init__(Store(index), labelled)
        self._arguments = [None if value is None else int(value) for value in arguments]

    def _effort(self, k: int, params: SearchParameters | None) -> Effort:
        return None, None

    def _dials(self) -> dict[str, int]:
        return {}

    def _turn(self, name: str, value: int) -> None:
        """Set one of `_dials`."""
        raise _common.unsupported(f"the parameter {name!r} of {type(self).__name__}")

    def _state(self) -> _common.State:
        store = self._store
        own = {"arguments": self._arguments, "dials": self._dials(), "trained": store.trained}
        settings, arrays = _common.pack(store.index, own)
        if self._labelled and store.labels is not None:
            arrays["labels"] = store.labels.padded  # whole, in case rows are being added
        return settings, arrays

    @classmethod
    def _from_state(cls, settings: dict[str, Any], arrays: _files.Arrays) -> "RowIndex":
        self = cls(*settings["arguments"])
        store = self._store
        index = _common.unpack(settings, arrays, self.d, store.index.metric)
        numbers = index.ids()
        store.use(index, int(numbers.max(initial=-1)) + 1)
        if store.end > 2 * store.count + 1:
            raise ValueError("the rows' numbers are too far apart")
        if self._labelled and "labels" in arrays:
            store.label(arrays["labels"][numbers])
        elif self._labelled and store.count < store.end:  # it was saved from under an IndexIDMap
            store.label(np.arange(store.count))
        store.trained = bool(settings["trained"])
        for name, value in settings["dials"].items():
            self._turn(name, as_count(value, name))
        return self
