"""Training and serving on generated logs."""

import pytest
from recommend_cases import make_log

from shortlist import recommend as rec

MODELS = {
    "BPR-uniform": rec.BPR(negatives="uniform", epochs=5),
    "BPR-adaptive": rec.BPR(epochs=5),
    "ALS": rec.ALS(epochs=2),
    "MatrixFactorization": rec.MatrixFactorization(epochs=2),
    "NuclearNorm": rec.NuclearNorm(epochs=2),
}


@pytest.fixture(scope="module")
def log():
    return make_log(500_000)


@pytest.fixture(scope="module")
def model(log):
    return rec.BPR(epochs=10).fit(log)


@pytest.mark.parametrize("name", MODELS)
def test_fit(benchmark, log, name):
    benchmark.pedantic(MODELS[name].fit, (log,), rounds=3)


@pytest.mark.parametrize("users", [1, 100, 5000])
def test_recommend(benchmark, model, users):
    benchmark(model.recommend, model.user_ids_[-users:], 20)


def test_fold_in(benchmark, model):
    benchmark(model.recommend, -1, history=model.item_ids_[:1000:50])


def test_pipeline(benchmark):
    pipeline = rec.Pipeline().fit(make_log(50_000))
    benchmark(pipeline.recommend, pipeline.user_ids_[:500])
