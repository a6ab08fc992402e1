"""The inputs, and the clock, of the index benchmarks."""

import time
from pathlib import Path

import numpy as np

import shortlist as sl

QUERIES = 2000


def generated(count, dim, seed=0):
    """Rows round 1,000 topics in 24 hidden dimensions, with a little noise in all of them."""
    shared, random = np.random.default_rng(dim), np.random.default_rng([count, seed])
    topics = shared.standard_normal((1000, 24), np.float32)
    mixing = shared.standard_normal((24, dim), np.float32) / 5
    rows = np.empty((count, dim), np.float32)
    for part in np.array_split(rows, count // 100_000 + 1):
        hidden = topics[random.integers(1000, size=len(part))]
        hidden += 0.7 * random.standard_normal(hidden.shape, np.float32)
        part[:] = hidden @ mixing + 0.15 * random.standard_normal(part.shape, np.float32)
    return rows


def uniform(count, dim):
    return np.random.default_rng(count).random((count, dim), np.float32)


def copies(count, dim):
    """About 100 copies of each row."""
    return np.random.default_rng(0).choice(generated(count // 100, dim), count)


def half_copies(count, dim):
    """Every other row is the same one, as when half the texts are empty."""
    rows = generated(count, dim)
    rows[::2] = rows[0]
    return rows


def uneven_lengths(count, dim):
    """Directions with no clusters, and a few rows a hundred times the usual length."""
    random = np.random.default_rng(count)
    return np.float32(random.normal(size=(count, dim)) * random.lognormal(size=(count, 1)))


def unscaled_table(count, dim):
    """Three columns of amounts, which dwarf the others."""
    random = np.random.default_rng(count)
    return np.float32(np.c_[random.lognormal(4.6, 2, (count, 3)), random.random((count, dim - 3))])


SHAPES = {
    f"{name}-{dim}": (make, dim)
    for name, make, dims in [
        ("topics", generated, (50, 1536, 3072)),
        ("uniform", uniform, (3, 50, 1536)),
        ("copies", copies, (50,)),
        ("half-copies", half_copies, (50,)),
    ]
    for dim in dims
}


def read_set(path, metric=None):
    """Return rows, queries and metric. Under cosine both are normalised, as most peers need.

    An .npz file with `base`, `queries` and `metric`, or an ann-benchmarks HDF5 file, brings its
    own. From any other vector file, random rows are held out as queries.
    """
    path, queries, own = Path(path), None, None
    if path.suffix == ".npz" and "base" in (data := np.load(path)):
        rows, queries, own = data["base"], data["queries"], str(data["metric"])
    elif path.suffix in (".hdf5", ".h5"):
        import h5py

        with h5py.File(path) as data:
            if "test" in data:
                rows, queries = data["train"][:], data["test"][:QUERIES]
                names = {"euclidean": "l2", "angular": "cosine", "dot": "ip", "ip": "ip"}
                own = names.get(data.attrs.get("distance"))
    if queries is None:
        rows = np.random.default_rng(0).permutation(sl.io.read_vectors(path))
        queries, rows = np.split(rows, [min(QUERIES, len(rows) // 10)])
    if not (metric := metric or own):
        raise SystemExit(f"{path} does not say what its metric is: give --metric")
    rows, queries = (np.ascontiguousarray(part, np.float32) for part in (rows, queries))
    if metric == "cosine":
        for part in (rows, queries):
            part /= np.maximum(np.linalg.norm(part, axis=1, keepdims=True), 1e-30)
    return rows, queries, metric


def built(kind, rows, metric, **options):
    index = kind(rows.shape[1], metric, **options)
    index.add(rows)
    return index


def timed(work):
    """Return the seconds that one call takes, and its result."""
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, result


def best_seconds(work, rounds=3):
    return min(timed(work)[0] for _ in range(rounds))


def microseconds_each(search, queries, rounds=3):
    """Time `search` with one query a call."""
    rows = list(queries[:, None])
    return best_seconds(lambda: [search(row) for row in rows], rounds) / len(rows) * 1e6


def recall_of(index, queries, k=10, **options):
    """Against the index's own exact search, with ties counted as hits."""
    filters = {name: options[name] for name in ("allow", "exclude") if name in options}
    bars = index.search(queries, k, recall=1, **filters).distances[:, -1:]
    return float(np.mean(index.search(queries, k, **options).distances <= bars))
