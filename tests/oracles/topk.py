import numpy as np


def topk(scores, k, largest=True):
    """The first k of a stable sort. NumPy sorts NaN last, and negation leaves it NaN."""
    scores = np.asarray(scores)
    if largest:
        scores = -scores if scores.dtype.kind == "f" else ~scores
    return np.argsort(scores, axis=-1, kind="stable")[..., :k]
