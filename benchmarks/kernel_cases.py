"""The inputs, and the NumPy rivals, of the topk and hyperplane_hash benchmarks."""

import numpy as np


def numpy_topk(scores, k):
    """argpartition, then a sort of the winners: neither stable, nor charged for a negated copy."""
    winners = np.argpartition(scores, -k, axis=-1)[..., -k:]
    if scores.ndim == 1:
        return winners[np.argsort(scores[winners])[::-1]]
    order = np.argsort(np.take_along_axis(scores, winners, -1), axis=-1)[..., ::-1]
    return np.take_along_axis(winners, order, -1)


def numpy_hash(vectors, planes, bias):
    return np.packbits(vectors @ planes.T + bias > 0, axis=-1)


def make_scores(shape, dtype="float32", pattern="random"):
    rng = np.random.default_rng(0)
    if pattern == "ties":
        return rng.integers(0, 5, shape).astype(dtype)
    if pattern == "equal":
        return np.ones(shape, dtype)
    if np.dtype(dtype).kind == "f":
        scores = rng.standard_normal(shape).astype(dtype)
    else:
        scores = rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype)
    if pattern != "random":
        scores.sort(axis=-1)
    return scores[..., ::-1].copy() if pattern == "descending" else scores


def make_hash_input(rows, dim, bits):
    rng = np.random.default_rng(0)
    shapes = [dim if rows == 1 else (rows, dim), (bits, dim), bits]
    return [rng.standard_normal(shape, np.float32) for shape in shapes]
