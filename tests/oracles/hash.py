import numpy as np


def margins(vectors, planes, bias=None):
    """Each vector's signed value for each plane, and the size of the terms behind it."""
    vectors, planes = np.asarray(vectors, np.float64), np.asarray(planes, np.float64)
    bias = 0 if bias is None else np.asarray(bias, np.float64)
    lengths = np.linalg.norm(vectors, axis=-1, keepdims=True) * np.linalg.norm(planes, axis=-1)
    # Not BLAS, which may be pinned to instructions that an emulated CPU lacks.
    return np.einsum("...d,pd->...p", vectors, planes) + bias, lengths + np.abs(bias)


def hyperplane_hash(vectors, planes, bias=None):
    return np.packbits(margins(vectors, planes, bias)[0] > 0, axis=-1)
