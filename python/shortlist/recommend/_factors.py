"""Arrays in the form that the native training kernels take."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from shortlist import _native

Factors = NDArray[np.float32]
_CACHE_LINE = 64


def zeros(rows: int, columns: int) -> Factors:
    """Return a matrix with at least `columns`, whose rows are whole cache lines."""
    width = columns + -columns % _native.FACTOR_PADDING
    space = np.zeros(rows * width + _CACHE_LINE // 4, np.float32)
    return space[-space.ctypes.data % _CACHE_LINE // 4 :][: rows * width].reshape(rows, width)


def padded(matrix: NDArray[Any]) -> Factors:
    factors = zeros(*matrix.shape)
    factors[:, : matrix.shape[1]] = matrix
    return factors


def randomize(factors: Factors, columns: slice, norm: float, random: np.random.Generator) -> None:
    """Fill `columns` with uniform noise, such that rows are about `norm` long. Zero the rest."""
    random.random(dtype=np.float32, out=factors)
    scale = np.zeros(factors.shape[1], np.float32)
    scale[columns] = norm * (12 / len(scale[columns])) ** 0.5
    factors -= 0.5
    factors *= scale


def pair_products(
    left: NDArray[Any],
    rows: NDArray[Any],
    right: NDArray[Any],
    columns: NDArray[Any],
    strangers: tuple[Factors, Factors] | None = None,
) -> NDArray[np.float32]:
    """Return ``left[row] @ right[column]`` for each pair. Row -1 is zeros, or its stranger."""
    first, second = strangers or 2 * (np.zeros(left.shape[1], np.float32),)
    rows, columns = np.asarray(rows, np.int32), np.asarray(columns, np.int32)
    return _native.pair_products(left, rows, first, right, columns, second)
