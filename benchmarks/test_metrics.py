"""shortlist.metrics on one thread, beside NumPy, SciPy, scikit-learn and pytrec_eval."""

import numpy as np
import pytest
import pytrec_eval
import sklearn.metrics
from ranking_cases import LAYOUTS, make_layout, make_queries, numpy_queries
from scipy import stats

from shortlist import metrics

pytestmark = pytest.mark.usefixtures("one_thread")
LENGTH, ROWS = 50, 50_000
RANKS = np.arange(1, LENGTH + 1)
DISCOUNTS = 1 / np.log2(1 + RANKS)


def share(part, whole):
    return part / np.maximum(whole, 1e-9)


def err(ranked):
    stops = (2**ranked - 1) / 16
    return (stops / (1 - stops) * np.cumprod(1 - stops, axis=1)) @ (1 / RANKS)


def auc(hits):
    count = hits.sum(1)
    return share(hits @ (LENGTH - RANKS) - count * (count - 1) / 2, count * (LENGTH - count))


def spearman(ranked):
    by_label, by_score = stats.rankdata(ranked, axis=1) - RANKS.mean(), RANKS.mean() - RANKS
    return share(by_label @ by_score, np.linalg.norm(by_label, axis=1) * np.linalg.norm(by_score))


def kendall(ranked):
    above = np.triu(ranked[:, :, None] > ranked[:, None]).sum((1, 2))
    below = np.triu(ranked[:, :, None] < ranked[:, None]).sum((1, 2))
    return share(above - below, np.sqrt((above + below) * (RANKS - 1).sum()))


# From (queries, LENGTH) labels in ranked order. They are not charged for averaging over ties.
BASELINES = {
    "dcg": lambda r: (2**r - 1) @ DISCOUNTS,
    "ndcg": lambda r: share((gain := 2**r - 1) @ DISCOUNTS, np.sort(gain) @ DISCOUNTS[::-1]),
    "err": err,
    "precision": lambda r: (r[:, :10] > 0).mean(1),
    "recall": lambda r: share((r[:, :10] > 0).sum(1), (r > 0).sum(1)),
    "r_precision": lambda r: share(((r > 0) & ((n := (r > 0).sum(1))[:, None] >= RANKS)).sum(1), n),
    "hit_rate": lambda r: r[:, :10].any(1),
    "average_precision": lambda r: share(((h := r > 0) * h.cumsum(1)) @ (1 / RANKS), h.sum(1)),
    "mrr": lambda r: ((r > 0) / RANKS).max(1),
    "mrr_all": lambda r: share((r > 0) @ (1 / RANKS), (r > 0).sum(1)),
    "auc": lambda r: auc(r > 0),
    "spearman": spearman,
    "kendall": kendall,
    "zero_one": lambda r: (r[:, 1:] <= r[:, :-1]).all(1),
}


def make_table(rows):
    return (column.reshape(-1, LENGTH) for column in make_queries(LENGTH, rows)[:2])


@pytest.mark.parametrize("name", BASELINES)
def test_metric(versus, size, name):
    labels, scores = make_table(size(LENGTH, ROWS))
    k, lines = 10 if name in ("precision", "recall", "hit_rate") else None, np.c_[: len(labels)]

    def ours():
        return getattr(metrics, name)(labels, scores, k=k, threads=1)

    def numpy():
        return BASELINES[name](labels[lines, np.argsort(-scores)]).mean()

    assert ours() == pytest.approx(numpy(), abs=1e-6)
    versus(ours, numpy=numpy)


@pytest.mark.parametrize("layout", [*LAYOUTS, "prepared"])
def test_evaluate(versus, size, layout):
    labels, scores, queries = make_layout(layout, size(100, ROWS))

    def numpy_ndcg():
        query, sizes = numpy_queries(**queries)
        gains, line = 2**labels - 1, np.repeat(np.arange(len(sizes)), sizes)
        rank = np.arange(len(query)) - (np.cumsum(sizes) - sizes)[line]
        top = np.flatnonzero(rank < 10)
        orders = (np.argsort(query * 1e4 - key)[top] for key in (scores, labels))
        dcgs = (np.bincount(line[top], gains[rows] / np.log2(rank[top] + 2)) for rows in orders)
        return share(*dcgs).mean()

    options = queries | {"metrics": "ndcg@10", "threads": 1}
    ours = lambda scores: metrics.evaluate(labels, scores, **options)  # noqa: E731
    ours = metrics.Evaluator(labels, **options) if layout == "prepared" else ours
    versus(lambda: ours(scores).means(), numpy=numpy_ndcg)


@pytest.mark.parametrize("form", ["arrays", "sets", "string sets", "trec"])
def test_lists_of_ids(versus, size, form):
    ids = np.random.default_rng(0).random((size(2, 300), 200)).argsort() * 10**9
    ranked, relevant = ids[:, :100], ids[:, 5::20]
    run = {f"q{q}": {f"d{d}": -1.0 * r for r, d in enumerate(ds)} for q, ds in enumerate(ranked)}
    qrels = {f"q{q}": {f"d{d}": 1 for d in ds} for q, ds in enumerate(relevant)}
    names = ["ndcg_cut_10", "map", "recip_rank"]
    rivals = {"pytrec_eval": lambda: pytrec_eval.RelevanceEvaluator(qrels, names).evaluate(run)}
    if form == "trec":
        return versus(lambda: metrics.evaluate_trec(qrels, run, names, threads=1), **rivals)

    def numpy():
        if form == "arrays":
            hits = (ranked[:, :, None] == relevant[:, None]).any(2)
        else:
            hits = np.array([list(map(s.__contains__, r)) for r, s in zip(*given, strict=True)])
        precisions = hits * hits.cumsum(1) / np.arange(1, 101)
        dcg = hits[:, :10] @ DISCOUNTS[:10] / DISCOUNTS[:10].sum()
        return dcg.mean(), precisions.sum(1).mean() / 10, (1 / (hits.argmax(1) + 1)).mean()

    given = [part.astype(str) if "string" in form else part for part in (ranked, relevant)]
    if form != "arrays":
        given = given[0].tolist(), list(map(set, given[1].tolist()))
    versus(lambda: metrics.evaluate_ids(*given, names, threads=1).means(), numpy=numpy, **rivals)


@pytest.mark.parametrize("layout", ["plain", "ties"])
def test_roc_curve(versus, size, layout):
    labels, scores, _ = make_layout(layout, size(100, ROWS))

    def numpy():
        order = np.argsort(-scores)
        ends = np.flatnonzero(np.diff(scores[order], append=-np.inf))
        true = np.cumsum(labels[order] > 0)[ends]
        return (false := ends + 1 - true) / false[-1], true / true[-1], scores[order[ends]]

    versus(
        lambda: metrics.roc_curve(labels, scores),
        numpy=numpy,
        sklearn=lambda: sklearn.metrics.roc_curve(labels > 0, scores, drop_intermediate=False),
    )


def test_pairwise_disagreement(versus, size):
    _, scores, group = make_queries(LENGTH, size(100, ROWS))
    rows, query = np.arange(len(scores)), numpy_queries(group=group)[0]
    pairs = np.column_stack([rows, query * LENGTH + (rows + 7) % LENGTH])

    def numpy():
        wrong = 1 - np.sign(scores[pairs[:, 0]] - scores[pairs[:, 1]])
        return np.bincount(numpy_queries(group=group)[0][pairs[:, 0]], wrong).mean() / 2

    versus(lambda: metrics.pairwise_disagreement(pairs, scores, group=group), numpy=numpy)


@pytest.mark.parametrize("test", ["t", "randomization"])
def test_compare(versus, size, test):
    random = np.random.default_rng(0)
    old, new = random.random((2, size(30, 2000)))

    def flips():
        signs = random.integers(2, size=(1000, len(old)), dtype=bool)
        return (abs((new - old).sum() - 2 * signs @ (new - old)) >= abs((new - old).sum())).mean()

    rival = flips if test != "t" else lambda: stats.ttest_rel(new, old).confidence_interval()
    versus(lambda: metrics.compare(old, new, test=test, resamples=1000), rival=rival)
