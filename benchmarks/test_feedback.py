import numpy as np
import pytest
from feedback_cases import make_log, numpy_plackett_luce, position_fit

from shortlist import feedback


@pytest.fixture(scope="module")
def arrays():
    return make_log(1_000_000, 5000)


@pytest.mark.benchmark(group="one pass over a million impressions")
@pytest.mark.parametrize("method", ["em", "bincount"])
def test_pass(benchmark, arrays, method):
    step = position_fit(feedback.ClickLog(*arrays)).step
    benchmark(step if method == "em" else lambda: np.bincount(arrays[1].ravel()))


@pytest.mark.benchmark(group="fitting a million impressions")
@pytest.mark.parametrize("name", ["DocumentModel", "CascadeModel", "PBM", "UBM", "DBN"])
def test_fit(benchmark, arrays, name):
    benchmark.pedantic(getattr(feedback, name)().fit, arrays)


@pytest.mark.benchmark(group="1,000 draws of the top 10 of 1,000")
@pytest.mark.parametrize("name", ["PlackettLuce", "numpy", "Thurstone", "Mallows"])
def test_sample(benchmark, name):
    random = np.random.default_rng(0)
    scores = random.normal(size=1000)
    if name == "numpy":
        benchmark(numpy_plackett_luce, scores, 1000, 10, random)
    else:
        arguments = (np.argsort(scores), 0.1) if name == "Mallows" else (scores,)
        benchmark(getattr(feedback, name)(*arguments).sample, 1000, k=10, threads=1)


@pytest.mark.benchmark(group="one round of 1,000 items, through Python")
@pytest.mark.parametrize("name", ["CascadeUCB", "PBMUCB", "LinearUCB"])
def test_round(benchmark, name):
    features = np.random.default_rng(0).normal(size=(1000, 32)) if name == "LinearUCB" else None
    bandit, clicks = getattr(feedback, name)(1000 if features is None else 32, 10), np.eye(10)[3]
    benchmark(lambda: bandit.update(bandit.select(features), clicks, features))


def test_simulate_100_000_rounds(benchmark):
    users = feedback.CascadeModel.from_parameters(np.linspace(0.05, 0.3, 16))
    benchmark(feedback.simulate_regret, feedback.CascadeUCB(16, 4), users, 100_000)


def test_snips_on_a_million_impressions(benchmark):
    benchmark(feedback.snips, *np.random.default_rng(0).uniform(0.1, 1, (3, 100_000, 10)))
