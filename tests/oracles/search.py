"""Nearest neighbours, and the stages of a bucket lookup, in plain float64 NumPy."""

import numpy as np

METRICS = ["l2", "cosine", "ip"]
BLOCK = 16


def unit(rows):
    norms = np.linalg.norm(rows, axis=-1, keepdims=True)
    return np.divide(rows, norms, out=np.zeros_like(rows), where=norms > 0)


def distances(queries, rows, metric):
    queries, rows = np.atleast_2d(queries).astype(np.float64), np.asarray(rows, np.float64)
    if metric == "l2":
        return np.array([np.linalg.norm(rows - query, axis=1) for query in queries])
    if metric == "cosine":
        return 1 - np.einsum("qd,nd->qn", unit(queries), unit(rows))
    return -np.einsum("qd,nd->qn", queries, rows)


def rounding(queries, rows, metric):
    """How far a float32 distance may be from the true one, for each pair."""
    if metric == "ip":
        return -2e-6 * distances(np.abs(queries), np.abs(rows), "ip") + 1e-37
    return 2e-6 * distances(queries, rows, metric) + (4e-7 if metric == "cosine" else 0)


def assert_nearest(found, queries, rows, metric, ids=None, eligible=None):
    """Check a search's result in full: its order, its distances, its padding, and no row missed."""
    ids = np.arange(len(rows)) if ids is None else np.asarray(ids)
    true, slack = distances(queries, rows, metric), rounding(queries, rows, metric)
    eligible = np.broadcast_to(True if eligible is None else eligible, true.shape)
    position = {int(key): i for i, key in enumerate(ids)}
    for query, (got, reported) in enumerate(zip(*map(np.atleast_2d, found), strict=True)):
        count = min(len(got), eligible[query].sum())
        assert (got[count:] == -1).all()
        assert np.isposinf(reported[count:]).all()
        chosen = [position[key] for key in got[:count]]
        assert len(set(chosen)) == count
        assert eligible[query, chosen].all()
        assert (np.abs(reported[:count] - true[query, chosen]) <= slack[query, chosen]).all()
        assert (np.lexsort((got[:count], reported[:count])) == np.arange(count)).all()
        others = eligible[query].copy()
        others[chosen] = False
        if count:
            nearest_missed = (true + slack)[query, others].min(initial=np.inf)
            assert nearest_missed >= (true - slack)[query, chosen].max()


def recall(found, queries, rows, metric, eligible=None):
    """The share of results that are no further than the true k-th neighbour."""
    true = distances(queries, rows, metric)
    if eligible is not None:
        true = np.where(eligible, true, np.inf)
    k = found.ids.shape[1]
    bar = np.partition(true, k - 1, axis=1)[:, k - 1 : k]
    return np.mean((np.take_along_axis(true, found.ids, 1) <= bar) & (found.ids >= 0))


def decode(records, dim):
    """Return what byte records stand for, and each one's (scale, square, error, inverse norm)."""
    padded = -(-dim // 16) * 16
    records = records.reshape(-1, max(padded + 16, -(-dim // 64) * 64))
    info = records[:, padded : padded + 16].copy().view(np.float32).astype(np.float64)
    return (records[:, :dim] - 128.0) * info[:, :1], info


def quantize(vector):
    scale = np.abs(vector).max() / 127
    return np.rint(vector / scale) * scale


def buckets(arrays):
    """Return the slots in each bucket of a saved index."""
    sizes = arrays["bucket_sizes"].astype(int)
    starts = np.cumsum(np.r_[0, -(-sizes[:-1] // BLOCK) * BLOCK])
    return [arrays["bucket_slots"][at : at + size] for at, size in zip(starts, sizes, strict=True)]


def sketch_estimates(arrays, metric, query, bucket):
    """Return a bucket's slots, their costs as one-bit sketches estimate them, and a tolerance."""
    dim, slots = len(query), buckets(arrays)[bucket]
    planes = decode(arrays["sketch_planes"], dim)[0]
    centres, info = decode(arrays["centres"], dim)
    anchor = centres[bucket] / info[bucket, 3]
    residuals = decode(arrays["codes"], dim)[0][slots] - anchor
    margins = residuals @ planes.T
    signs, gains = np.where(margins > 0, 1, -1), (margins**2).sum(1) / np.abs(margins).sum(1)
    squares = (residuals**2).sum(1)
    tail = squares - (margins**2).sum(1)
    doubt = 0.4 * tail + 4 * np.maximum(tail - squares / 2, 0)

    query = unit(query) if metric == "cosine" else query
    query = quantize(query if metric == "ip" else query - arrays["origin"])
    if metric == "ip":
        weight = query @ anchor / (anchor @ anchor)
        known = -2 * query @ anchor + weight * (-2 * residuals @ anchor - doubt)
    else:
        weight, known = 1, ((query - anchor) ** 2).sum() + squares - doubt
    sketched = 2 * gains * (signs @ (planes @ (query - weight * anchor)))
    # The gain has four bits after its point, and the tables have seven in all.
    tolerance = np.abs(sketched) / 32 + 0.2 * gains * np.linalg.norm(query) + 1e-3 * np.abs(known)
    return slots, known - sketched, tolerance


def own_buckets(arrays, centred):
    """Return the bucket that a vector hashes to in each table of a saved LSH index."""
    margins = decode(arrays["table_planes"], len(centred))[0] @ centred
    nodes, found = arrays["table_nodes"].reshape(-1, 3), []
    for link in arrays["table_roots"]:
        while link < 2**31:
            link = nodes[link, 1 + int(margins[nodes[link, 0]] > 0)]
        found.append(int(link) - 2**31)
    return found
