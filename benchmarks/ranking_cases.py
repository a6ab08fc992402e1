"""Generated inputs for the ranking benchmarks, and the rivals that they share."""

import lightgbm
import numpy as np
import pandas as pd

GRADE_SHARES = [0.52, 0.32, 0.13, 0.02, 0.01]  # about those of MSLR-WEB
LAYOUTS = ["plain", "skewed sizes", "one long query", "ties", "wide scores", "strided"]
LAYOUTS += ["ids", "shuffled ids", "string ids", "shuffled string ids"]


def make_queries(size, rows=1_000_000, seed=0, ragged=False):
    """Return labels, scores and the sizes of queries of `size` rows, on average if `ragged`."""
    random = np.random.default_rng(seed)
    count = rows // size
    group = random.integers(1, 2 * size, count) if ragged else np.full(count, size)
    labels = random.choice(5, group.sum(), p=GRADE_SHARES).astype(np.float32)
    return labels, random.standard_normal(len(labels)), group


def make_layout(layout, rows):
    """Return labels, scores, and the option that groups them, as users come with them."""
    random = np.random.default_rng(0)
    labels, scores, group = make_queries(50, rows)
    if layout == "skewed sizes":  # from single rows to thousands
        ends = np.cumsum(np.minimum(random.zipf(1.5, rows), 5000))
        group = np.diff([0, *ends[ends < rows], rows])
    elif layout == "one long query":
        group = np.diff([*range(0, rows, 10_000), rows])  # LightGBM refuses a longer one
    elif layout == "ties":
        scores = scores.round()
    elif layout == "wide scores":
        scores *= 100
    elif layout == "strided":
        labels, scores = np.column_stack([labels, scores]).T
    elif layout.endswith("ids"):
        qid = np.repeat(random.integers(10**12, size=len(group)), group)
        qid = random.permutation(qid) if "shuffled" in layout else qid
        return (
            labels,
            scores,
            {"qid": qid.astype(str).astype(object) if "string" in layout else qid},
        )
    return labels, scores, {"group": group}


def numpy_queries(qid=None, group=None):
    """Return the number of each row's query, and the queries' sizes."""
    if qid is None:
        return np.repeat(np.arange(len(group)), group), group
    numbers = pd.factorize(qid)[0]
    return numbers, np.bincount(numbers)


def lightgbm_step(labels, scores, group):
    """Return LightGBM's gradient step: a round of boosting with no feature to grow a tree on."""
    labels, scores = labels.copy(), scores.copy()
    settings = {"objective": "lambdarank", "metric": "None", "num_threads": 1, "verbose": -1}
    rows = np.zeros((len(labels), 1))
    data = lightgbm.Dataset(rows, labels, group=group, init_score=scores, params=settings)
    return lightgbm.Booster(settings, data).update


def make_training_set(rows, features, size=120, seed=0):
    """Return features, labels that depend on them, and the queries' sizes."""
    random = np.random.default_rng(seed)
    group = np.full(rows // size, size)
    x = random.standard_normal((group.sum(), features), dtype=np.float32)
    merit = (
        x[:, :-2][:, :8].sum(axis=1) + 2 * x[:, -2] * x[:, -1] + 2 * random.standard_normal(len(x))
    )
    labels = np.searchsorted(np.quantile(merit, np.cumsum(GRADE_SHARES)[:-1]), merit)
    return x, labels, group
