"""faiss's free functions."""

from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from shortlist._arrays import as_count, as_floats
from shortlist._runtime import available_cpus
from shortlist.compat import _common
from shortlist.compat.faiss._base import METRIC_L2, Floats
from shortlist.compat.faiss._kinds import IndexFlat
from shortlist.compat.faiss._labels import Ints
from shortlist.compat.faiss._store import threads

T = TypeVar("T")


def normalize_L2(x: Floats) -> None:
    """Scale each row of a float32 array to length 1, in place. Zero rows stay as they are."""
    if not isinstance(x, np.ndarray) or x.dtype != np.float32:
        raise TypeError("normalize_L2 works in place, so x must be a float32 array")
    _common.normalize(x)


def knn(xq: ArrayLike, xb: ArrayLike, k: int, metric: int = METRIC_L2) -> tuple[Floats, Ints]:
    """Search the rows `xb` exactly."""
    rows = as_floats(xb, "xb", ndim=2)
    index = IndexFlat(rows.shape[1], metric)
    index.add(rows)
    return index.search(xq, k)


def omp_set_num_threads(num_threads: int) -> None:
    """Limit the threads of every index of this module."""
    threads.count = as_count(num_threads, "num_threads")


def omp_get_max_threads() -> int:
    """Return the most threads that a call may use."""
    return threads.count or available_cpus()


def get_num_gpus() -> int:
    """Return 0: every index runs on the CPU."""
    return 0


def downcast_index(index: T) -> T:
    """Return `index`, which has its own class already."""
    return index


def swig_ptr(array: NDArray[Any]) -> NDArray[Any]:
    """Return `array`: selectors take it where faiss takes a pointer."""
    return array


def vector_to_array(vector: NDArray[Any]) -> NDArray[Any]:
    """Copy an `id_map`."""
    return np.array(vector)
