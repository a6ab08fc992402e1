"""Generated inputs for the ranking benchmarks."""

import numpy as np

GRADE_SHARES = [0.52, 0.32, 0.13, 0.02, 0.01]  # about those of MSLR-WEB


def make_queries(size, rows=1_000_000, seed=0, ragged=False):
    """Return labels, scores and the sizes of queries of `size` rows, on average if `ragged`."""
    random = np.random.default_rng(seed)
    count = rows // size
    group = random.integers(1, 2 * size, count) if ragged else np.full(count, size)
    labels = random.choice(5, group.sum(), p=GRADE_SHARES).astype(np.float32)
    return labels, random.standard_normal(len(labels)), group


def make_training_set(rows, features, size=120, seed=0):
    """Return features, labels that depend on them, and the queries' sizes."""
    random = np.random.default_rng(seed)
    group = np.full(rows // size, size)
    x = random.standard_normal((group.sum(), features), dtype=np.float32)
    merit = x[:, :8].sum(axis=1) + 2 * x[:, 8] * x[:, 9] + 2 * random.standard_normal(len(x))
    labels = np.searchsorted(np.quantile(merit, np.cumsum(GRADE_SHARES)[:-1]), merit)
    return x, labels, group
