"""An algorithm for the ann-benchmarks and VIBE harnesses. docs/migrating.md has its config.yml."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from shortlist._arrays import require_choice
from shortlist.compat._common import unsupported
from shortlist.index._kinds import KINDS

__all__ = ["Shortlist"]

_METRICS = {
    "euclidean": "l2",
    "angular": "cosine",
    "cosine": "cosine",
    "normalized": "cosine",
    "ip": "ip",
}


class Shortlist:
    """Has the methods of both harnesses' ``BaseANN``. Only `batch_query` uses several threads.

    Parameters
    ----------
    metric : {"euclidean", "angular", "cosine", "normalized", "ip"}
    kind : {"Index", "LSHIndex", "ExactIndex"}
    """

    def __init__(self, metric: str, kind: str = "Index") -> None:
        if metric not in _METRICS:
            raise unsupported(f"the metric {metric!r}", f"use one of {', '.join(_METRICS)}")
        require_choice(kind, "kind", KINDS)
        self._metric, self._kind, self._recall = _METRICS[metric], kind, 0.95

    def fit(self, X: NDArray[Any]) -> None:
        """Index the rows of `X`."""
        self._index = KINDS[self._kind](X.shape[1], self._metric)
        self._index.add(X, threads=1)

    def fit_ood(self, X: NDArray[Any], X_learn: NDArray[Any], X_learn_neighbors: Any) -> None:
        """Take VIBE's sample of queries, which are drawn differently from the rows."""
        self.fit(X)
        self._index.tune(X_learn, threads=1)

    def set_query_arguments(self, recall: float) -> None:
        """Set the recall to ask for."""
        self._recall = float(recall)

    def query(self, q: NDArray[Any], n: int) -> NDArray[np.int64]:
        """Return the ids of the `n` rows nearest to `q`."""
        ids = self._index.search(q, n, recall=self._recall)[0]
        return ids if ids.item(-1) >= 0 else ids[ids >= 0]

    def batch_query(self, X: NDArray[Any], n: int) -> None:
        """Search for each row of `X`, and keep the ids for `get_batch_results`."""
        self._found = self._index.search(X, n, recall=self._recall)[0][:, : len(self._index)]

    def get_batch_results(self) -> NDArray[np.int64]:
        """Return what `batch_query` found."""
        return self._found

    def get_memory_usage(self) -> float:
        """Return the process's kilobytes, by psutil, which both harnesses install."""
        import psutil  # type: ignore[import-untyped,unused-ignore]

        return psutil.Process().memory_info().rss / 1024

    def get_additional(self) -> dict[str, Any]:
        """Return no further figures."""
        return {}

    def done(self) -> None:
        """Free the index."""
        self.__dict__.pop("_index", None)

    def __str__(self) -> str:
        return f"shortlist.{self._kind}(recall={self._recall})"
