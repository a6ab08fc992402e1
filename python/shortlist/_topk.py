"""The best k scores of each row."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from shortlist import _native
from shortlist._arrays import as_count, as_numbers


def topk(
    scores: ArrayLike, k: int, largest: bool = True, threads: int | None = None
) -> NDArray[np.int64]:
    """Find the positions of the `k` best scores along the last axis, best first.

    The result is the first `k` of a stable sort: ties go to the lower position. NaN ranks last
    in either direction.

    Parameters
    ----------
    scores : array_like of shape (..., n)
        Floats of up to 64 bits, integers or booleans. They are compared exactly.
    k : int
        From 0 to n.
    largest : bool
        Whether the largest score is the best, or the smallest.
    threads : int, optional
        The most threads to use. By default, every available CPU.

    Returns
    -------
    ndarray of int64, of shape (..., k)

    Examples
    --------
    >>> sl.topk([0.1, 0.7, float("nan"), 0.7, 0.4], 3)
    array([1, 3, 4])
    >>> sl.topk([[5, 1, 3], [2, 9, 4]], 2, largest=False)
    array([[1, 2],
           [0, 2]])
    """
    # Most input is ready for the kernel, and checks made here would take as long as a short row.
    best = _native.topk(scores, k, largest, threads)
    if best is None:
        array = _for_kernel(as_numbers(scores, "scores"))
        best = _native.topk(
            array, as_count(k, "k", least=0, most=array.shape[-1]), largest, threads
        )
        assert best is not None
    return best


def _for_kernel(array: NDArray[Any]) -> NDArray[Any]:
    """Convert scores to a type that the kernel reads, keeping their order."""
    if not array.ndim:
        raise ValueError("scores must be an array, not a single number")
    if array.itemsize > 8:
        raise TypeError(f"scores must have at most 64 bits, not be {array.dtype}")
    dtype = array.dtype.newbyteorder("=")
    if array.shape[-1] > _native.LONGEST_NARROW_ROW and array.itemsize < 8:
        dtype = np.dtype(np.float64)
    elif dtype == np.float16:
        dtype = np.dtype(np.float32)
    return array.astype(dtype, order="C", copy=False)
