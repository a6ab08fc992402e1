"""Packed sign bits of vectors against hyperplanes."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from shortlist import _native
from shortlist._arrays import as_floats, as_numbers, require_finite, require_ndim

_MOST_CONVERTED = 1 << 22  # values of `vectors` that are copied at once


def hyperplane_hash(
    vectors: ArrayLike,
    planes: ArrayLike,
    bias: ArrayLike | None = None,
    threads: int | None = None,
) -> NDArray[np.uint8]:
    """Compute ``np.packbits(vectors @ planes.T + bias > 0, axis=-1)`` in one pass.

    Parameters
    ----------
    vectors : array_like of shape (n, dim) or (dim,)
        Finite numbers.
    planes : array_like of shape (bits, dim)
        Each hyperplane's normal.
    bias : array_like of shape (bits,), optional
        By default the planes pass through the origin.
    threads : int, optional
        The most threads to use. By default, every available CPU.

    Returns
    -------
    ndarray of uint8, of shape (n, ceil(bits / 8)) or (ceil(bits / 8),)
        The first plane is the highest bit of the first byte. Spare bits are 0.

    Notes
    -----
    Input is rounded to float32. Each bit is then the sign that float64 arithmetic gives, so a
    vector has one code on every CPU, alone or in a batch. For float64 input, that rounding can
    change a bit only where ``|x . p + b| <= 2**-22 * (|x| |p| + |b|)``.

    Examples
    --------
    >>> codes = sl.hyperplane_hash([[2, 1], [-1, 3]], planes=[[1, 0], [0, 1], [1, -1]])
    >>> np.unpackbits(codes, axis=-1, count=3)
    array([[1, 1, 1],
           [0, 1, 0]], dtype=uint8)
    """
    # Most input is ready for the kernel, and checks made here would take longer than one row.
    codes = _native.hyperplane_hash(vectors, planes, bias, threads)
    if codes is not None:
        return codes
    vectors = as_numbers(vectors, "vectors")
    require_ndim(vectors, "vectors", (1, 2))
    planes = as_floats(planes, "planes", ndim=2)
    bias = np.zeros(len(planes), np.float32) if bias is None else as_floats(bias, "bias", ndim=1)
    if vectors.shape[-1] != planes.shape[1]:
        raise ValueError(
            f"vectors have {vectors.shape[-1]} dimensions, but planes have {planes.shape[1]}"
        )
    if len(bias) != len(planes):
        raise ValueError(f"bias has {len(bias)} values for {len(planes)} planes")
    rows = vectors if vectors.ndim == 2 else vectors[None]
    codes = np.empty((len(rows), (len(planes) + 7) // 8), np.uint8)
    step = _MOST_CONVERTED // max(rows.shape[1], 1) + 1
    for first in range(0, max(len(rows), 1), step):
        block = as_floats(rows[first : first + step], "vectors", ndim=2)
        found = _native.hyperplane_hash(block, planes, bias, threads)
        if found is None:
            require_finite(block, "vectors", first_row=first)
            require_finite(planes, "planes")
            require_finite(bias, "bias")
        assert found is not None
        codes[first : first + step] = found
    return codes if vectors.ndim == 2 else codes[0]
