"""The objectives, callbacks and rankers on one thread, beside LightGBM, XGBoost and NumPy."""

import io

import lightgbm
import numpy as np
import pytest
import xgboost
from ranking_cases import (
    LAYOUTS,
    lightgbm_step,
    make_layout,
    make_queries,
    make_training_set,
    numpy_queries,
)
from scipy.special import expit
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import ndcg_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import shortlist as sl
from shortlist import ranking

pytestmark = pytest.mark.usefixtures("one_thread")
LENGTH, ROWS = 50, 20_000
DISCOUNTS = 1 / np.log2(np.arange(LENGTH) + 2)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_lambdarank(versus, size, layout):
    labels, scores, queries = make_layout(layout, size(100, ROWS))
    step = lightgbm_step(labels, scores, numpy_queries(**queries)[1])

    def rival():  # it is not charged for the work on labels, or for moving rows
        if "qid" in queries:
            numpy_queries(**queries)
        step()

    versus(lambda: sl.lambdarank(labels, scores, **queries, threads=1), lightgbm=rival)


@pytest.mark.parametrize("metric", ["ndcg", "err", "ap", "mrr", "auc", "ranknet", "hinge"])
def test_prepared_lambdas(versus, size, metric):
    labels, scores, group = make_queries(LENGTH, size(100, ROWS), ragged=True)
    objective = ranking.LambdaRank(labels, None, group, metric, 1, truncation=30)
    versus(lambda: objective(scores), lightgbm_ndcg=lightgbm_step(labels, scores, group))


def numpy_listmle(ordered):
    mass = np.exp(ordered - ordered.max(axis=-1, keepdims=True))
    left = np.cumsum(mass[..., ::-1], axis=-1)[..., ::-1]
    chances = mass * np.cumsum(1 / left, axis=-1)
    hess = chances - mass**2 * np.cumsum(left**-2, axis=-1)
    return np.log(left / mass).sum(axis=-1), chances - 1, hess


def numpy_loss(name, labels, scores, random):
    """Return the losses and derivatives of (queries, LENGTH) scores, for labels that are ready."""
    if name == "listmle":
        return numpy_listmle(np.take_along_axis(scores, np.argsort(-labels), 1))
    if name == "squared":
        return ((errors := scores - labels) ** 2).sum(1) / 2, errors, np.ones_like(errors)
    if name == "log":
        chances = expit(scores)
        losses = (-np.log(chances) + (1 - labels) * scores).sum(1)
        return losses, chances - labels, chances * (1 - chances)
    noise = getattr(random, "normal" if name == "gaussian" else name)(size=(8, *scores.shape))
    order, lines = np.argsort(-scores - noise), np.c_[: len(scores)]
    values = labels[lines, order] @ DISCOUNTS
    slopes = noise if name == "gaussian" else numpy_listmle(scores[lines, order])[1]
    return values.mean(0), np.einsum("sq,sqr->qr", values - values.mean(0), slopes)


@pytest.mark.parametrize("name", ["listmle", "squared", "log", "gumbel", "gaussian"])
def test_loss(versus, size, name):
    labels, scores = (a.reshape(-1, LENGTH) for a in make_queries(LENGTH, size(100, ROWS))[:2])
    options, random = {"samples": 8} if name[0] == "g" else {}, np.random.default_rng(0)
    objective = ranking.make_objective(name, labels, threads=1, **options)
    versus(lambda: objective.loss(scores), numpy=lambda: numpy_loss(name, labels, scores, random))


def test_regression_targets(versus, size):
    labels = make_queries(LENGTH, size(100, ROWS))[0].reshape(-1, LENGTH)
    versus(
        lambda: ranking.regression_targets(labels, threads=1),
        numpy=lambda: (gain := 2**labels - 1) / (np.sort(gain) @ DISCOUNTS[::-1])[:, None],
    )


def test_pair_preferences(versus, size):
    random, rows = np.random.default_rng(0), size(100, ROWS)
    scores, better = random.normal(size=rows), random.integers(rows, size=3 * rows)
    worse = (better + random.integers(1, rows, 3 * rows)) % rows
    objective = ranking.PairPreferences(np.column_stack([better, worse]), rows)

    def numpy():
        push = 1 / (1 + np.exp(scores[better] - scores[worse]))
        bend = push * (1 - push)
        grad = np.bincount(worse, push, rows) - np.bincount(better, push, rows)
        return grad, np.bincount(worse, bend, rows) + np.bincount(better, bend, rows)

    versus(lambda: objective(scores), numpy=numpy)


@pytest.mark.parametrize("library", ["lightgbm", "xgboost"])
def test_callbacks(versus, size, library):
    """Ten stumps, each followed by NDCG@10, from our callbacks or from the library's own."""
    x, labels, group = make_training_set(size(240, ROWS // 2), 3)
    objective = getattr(ranking, f"{library}_objective")(threads=1)
    metric = getattr(ranking, f"{library}_metric")(threads=1)
    if library == "lightgbm":
        base = {"num_leaves": 2, "num_threads": 1, "verbose": -1}
        data = lightgbm.Dataset(x, labels, group=group, params=base)
        ours = base | {"objective": objective, "metric": "None"}, data, 10, [data]
        own = base | {"objective": "lambdarank", "eval_at": [10]}, data, 10, [data]
        versus(lambda: lightgbm.train(*ours, feval=metric), own=lambda: lightgbm.train(*own))
    else:
        base, data = {"max_depth": 1, "nthread": 1}, xgboost.DMatrix(x, labels, group=group)
        ours = base | {"disable_default_eval_metric": 1}, data, 10
        own = base | {"objective": "rank:ndcg", "eval_metric": "ndcg@10"}, data, 10
        watch = {"evals": [(data, "train")], "verbose_eval": False}
        versus(
            lambda: xgboost.train(*ours, obj=objective, custom_metric=metric, **watch),
            own=lambda: xgboost.train(*own, **watch),
        )


@pytest.mark.parametrize("call", ["fit", "predict", "score", "save and load"])
@pytest.mark.parametrize("features", [3, 50])
def test_lambdamart(versus, size, features, call):
    x, labels, group = make_training_set(size(240, 2400), features)
    ours = ranking.LambdaMART(n_estimators=10, threads=1).fit(x, labels, group=group)
    theirs = lightgbm.LGBMRanker(n_estimators=10, n_jobs=1, verbose=-1).fit(x, labels, group=group)

    def reopened():
        ours.save(file := io.BytesIO())
        return ranking.load(io.BytesIO(file.getvalue()))

    mine, rival = {
        "fit": [lambda each=each: each.fit(x, labels, group=group) for each in (ours, theirs)],
        "predict": (lambda: ours.predict(x), lambda: theirs.booster_.predict(x, num_threads=1)),
        "score": (
            lambda: ours.score(x, labels, group=group),
            lambda: ndcg_score(labels.reshape(-1, 120), theirs.predict(x).reshape(-1, 120), k=10),
        ),
        "save and load": (
            reopened,
            lambda: lightgbm.Booster(model_str=theirs.booster_.model_to_string()),
        ),
    }[call]
    versus(mine, lightgbm=rival)


@pytest.mark.parametrize("call", ["squared", "log", "predict"])
@pytest.mark.parametrize("features", [3, 50, 1536])
def test_linear_ranker(versus, size, features, call):
    x, labels, group = make_training_set(size(120, 20_000 // features + 240), features)
    labels = 1.0 * (labels > 0)
    ours = ranking.LinearRanker(objective=call.replace("predict", "log"), metric="dcg", threads=1)
    model = Ridge(0.01 * len(x)) if call == "squared" else LogisticRegression(C=400 / len(x))
    theirs = make_pipeline(StandardScaler(), model).fit(x, labels)
    if call == "predict":
        ours.fit(x, labels, group=group)
        versus(lambda: ours.predict(x), sklearn=lambda: model.decision_function(x))
    else:
        versus(lambda: ours.fit(x, labels, group=group), sklearn=lambda: theirs.fit(x, labels))
