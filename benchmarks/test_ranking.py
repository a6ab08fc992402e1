"""Microbenchmarks of the lambdas, the other objectives and the metrics, on one thread."""

import numpy as np
import pytest
from ranking_cases import make_queries, make_training_set

import shortlist as sl
from shortlist.ranking._named import OBJECTIVES

ROWS = 200_000
SIZES = [20, 120, 1000, 10_000]


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("who", ["lambdarank", "prepared", "lightgbm round", "regression round"])
def test_ndcg_lambdas(benchmark, size, who):
    """LightGBM's gradient step is the difference between its two rounds."""
    benchmark.group = f"NDCG lambdas, queries of {size}"
    labels, scores, group = make_queries(size, ROWS)
    if who == "lambdarank":
        benchmark(sl.lambdarank, labels, scores, group=group, threads=1)
    elif who == "prepared":
        benchmark(sl.ranking.LambdaRank(labels, group=group, threads=1), scores)
    else:
        from compare_lambdas import boosting_round

        objective = "lambdarank" if who == "lightgbm round" else "regression"
        benchmark(boosting_round(objective, labels, scores, group))


@pytest.mark.parametrize("metric", ["ndcg", "err", "ap", "mrr", "auc", "ranknet", "hinge"])
def test_lambdas_by_metric(benchmark, metric):
    benchmark.group = "lambdas by metric, ragged queries, truncated at 30"
    labels, scores, group = make_queries(120, ROWS, ragged=True)
    benchmark(sl.lambdarank, labels, scores, None, group, metric, threads=1, truncation=30)


@pytest.mark.parametrize("objective", OBJECTIVES)
def test_loss_and_gradient(benchmark, objective):
    benchmark.group = "loss and gradient, 256 lists of 200"
    labels, scores, group = make_queries(200, 256 * 200)
    benchmark(sl.ranking.make_objective(objective, labels, group=group, threads=1).loss, scores)


@pytest.mark.parametrize("metrics", ["ndcg@10 ap mrr", "ndcg", "err", "auc", "spearman", "kendall"])
@pytest.mark.parametrize("tied", [False, True], ids=["distinct", "tied"])
def test_metrics(benchmark, metrics, tied):
    benchmark.group = "metrics, queries of 100"
    labels, scores, group = make_queries(100, ROWS)
    scores = scores.round(1) if tied else scores
    benchmark(sl.metrics.evaluate, labels, scores, None, group, metrics.split(), threads=1)


def test_metrics_of_ranked_ids(benchmark):
    benchmark.group = "metrics, queries of 100"
    ids = np.random.default_rng(0).integers(1000, size=(ROWS // 100, 110))
    benchmark(sl.metrics.evaluate_ids, ids[:, :100], ids[:, 100:], threads=1)


@pytest.mark.parametrize("ranker", ["LambdaMART", "LinearRanker"])
def test_fit(benchmark, ranker):
    benchmark.group = "fit, 12,000 rows of 20 features"
    x, labels, group = make_training_set(12_000, 20)
    fit = getattr(sl.ranking, ranker)(threads=1).fit
    benchmark.pedantic(fit, (x, labels), {"group": group}, rounds=3)
