import lightgbm
import numpy as np
import pytest
from numpy.testing import assert_allclose

from shortlist import ranking
from shortlist.ranking import _callbacks

QUIET = {"verbose": -1, "num_threads": 1}


@pytest.fixture
def data():
    """Ragged queries on both sides of the truncation, with scores as if after some rounds."""
    random = np.random.default_rng(0)
    group = random.integers(1, 90, 60)
    x = random.standard_normal((group.sum(), 4)).astype(np.float32)
    y = np.digitize(x[:, 0] + random.standard_normal(len(x)), [0.5, 1.5, 2, 3])
    return x, y, group, random.standard_normal(len(x)).astype(np.float32)


@pytest.mark.parametrize("start", [0, 1])
@pytest.mark.parametrize(
    ("theirs", "ours", "weighted"),
    [
        ({}, {}, False),
        ({}, {}, True),
        ({"lambdarank_norm": False, "sigmoid": 2}, {"normalize": False, "sigma": 2}, False),
        ({"lambdarank_truncation_level": 5}, {"truncation": 5}, False),
        ({"label_gain": [0, 1, 2, 3, 4]}, {"gain": "linear"}, False),
    ],
)
def test_one_tree_equals_lightgbms(data, start, theirs, ours, weighted):
    x, y, group, scores = data
    weight = np.linspace(0.5, 2, len(y)) if weighted else None

    def leaves(**settings):
        dataset = lightgbm.Dataset(x, y, group=group, weight=weight, init_score=start * scores)
        return lightgbm.train({**QUIET, "learning_rate": 1, **settings}, dataset, 1).predict(x)

    expected = leaves(objective="lambdarank", **theirs)
    assert np.ptp(expected) > 1
    # LightGBM reads its logistic function from a table, which moves a leaf by some 2e-5 of itself.
    gaps = abs(leaves(objective=ranking.lightgbm_objective(**ours)) - expected)
    assert (gaps <= np.maximum(1e-4, 3e-5 * abs(expected))).all()


@pytest.mark.parametrize("start", [0, 1])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    ("theirs", "metric"), [("rank:ndcg", "ndcg"), ("rank:map", "ap"), ("rank:pairwise", "ranknet")]
)
def test_one_tree_equals_xgboosts(data, start, weighted, theirs, metric):
    xgboost = pytest.importorskip("xgboost")
    x, y, group, scores = data
    weight = np.linspace(1, 9, len(group)) if weighted else None
    labels = y > 0 if metric == "ap" else y
    matrix = xgboost.DMatrix(x, labels, group=group, weight=weight, base_margin=start * scores)
    settings = {"eta": 1, "max_depth": 3, "nthread": 1}
    expected = xgboost.train(settings | {"objective": theirs}, matrix, 1).predict(matrix)
    booster = xgboost.train(settings, matrix, 1, obj=ranking.xgboost_objective(metric=metric))
    assert np.ptp(expected - start * scores) > 0.3
    assert_allclose(booster.predict(matrix), expected, 0, 1e-4)


@pytest.mark.parametrize("weighted", [False, True])
def test_metrics_equal_lightgbms(data, weighted):
    x, y, group, _ = data
    weight = np.linspace(0.5, 2, len(y)) if weighted else None
    dataset, log = lightgbm.Dataset(x, y, group=group, weight=weight), {}
    lightgbm.train(
        {**QUIET, "objective": "lambdarank", "metric": ["ndcg", "map"], "eval_at": [5]},
        dataset,
        3,
        valid_sets=[dataset],
        feval=ranking.lightgbm_metric(["NDCG@5", "ap@5"]),
        callbacks=[lightgbm.record_evaluation(log)],
    )
    # LightGBM does not weight the 1 that its NDCG gives a query with nothing relevant.
    assert_allclose(
        log["training"]["NDCG@5"], log["training"]["ndcg@5"], 0.03 if weighted else 1e-6
    )
    assert_allclose(log["training"]["ap@5"], log["training"]["map@5"], 1e-6)


def test_metrics_equal_xgboosts(data):
    xgboost = pytest.importorskip("xgboost")
    x, y, group, _ = data
    matrix, log = xgboost.DMatrix(x, y > 1, group=group), {}
    xgboost.train(
        {"objective": "rank:ndcg", "eval_metric": ["ndcg@5", "map@5"], "nthread": 1},
        matrix,
        3,
        evals=[(matrix, "all")],
        custom_metric=ranking.xgboost_metric(["NDCG@5", "ap@5"]),
        evals_result=log,
        verbose_eval=False,
    )
    assert_allclose(log["all"]["NDCG@5"], log["all"]["ndcg@5"], atol=1e-6)
    assert_allclose(log["all"]["ap@5"], log["all"]["map@5"], atol=1e-6)


def test_each_fold_is_prepared_once(data, monkeypatch):
    x, y, group, _ = data
    prepared = []

    def counted(*arguments, **options):
        prepared.append(arguments)
        return ranking.make_objective(*arguments, **options)

    monkeypatch.setattr(_callbacks, "make_objective", counted)
    settings = {**QUIET, "objective": ranking.lightgbm_objective(metric="err"), "metric": "None"}
    queries = np.repeat(np.arange(len(group)), group)
    folds = [(np.flatnonzero(queries % 2 != n), np.flatnonzero(queries % 2 == n)) for n in (0, 1)]
    dataset = lightgbm.Dataset(x, y, group=group)
    result = lightgbm.cv(settings, dataset, 5, folds, feval=ranking.lightgbm_metric())
    assert len(prepared) == 2
    assert result["valid ndcg@10-mean"][-1] > 0.6


def test_changed_labels_are_noticed(data):
    x, y, group, scores = data
    dataset = lightgbm.Dataset(x, y, group=group, params=QUIET).construct()
    objective = ranking.lightgbm_objective()
    objective(scores, dataset)
    dataset.set_label(4 - y)
    assert_allclose(objective(scores, dataset), ranking.lambdarank(4 - y, scores, group=group))


def test_mistakes(data):
    with pytest.raises(TypeError, match="no option 'trunc'"):
        ranking.lightgbm_objective(trunc=3)
    with pytest.raises(ValueError, match="group="):
        lightgbm.train(
            {**QUIET, "objective": ranking.lightgbm_objective()}, lightgbm.Dataset(*data[:2])
        )
