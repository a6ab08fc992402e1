from itertools import permutations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import shortlist as sl
from oracles import lambdas as oracle
from shortlist.ranking import ListMLE, SmoothedMetric, make_objective, regression_targets


def slopes(function, scores, step=1e-3):
    moves = step * np.eye(len(scores))
    return (
        np.array([function(scores + move) - function(scores - move) for move in moves]) / step / 2
    )


@pytest.mark.emulated
@given(
    size=st.integers(1, 40),
    grades=st.sampled_from([2, 5, 10**6]),
    spread=st.sampled_from([1, 0, 30, 2000]),
    k=st.none() | st.integers(1, 8),
)
def test_listmle_matches_its_definition(simd_level, size, grades, spread, k):
    random = np.random.default_rng(size)
    labels, scores = random.integers(grades, size=size), spread * random.standard_normal(size)
    expected = oracle.listmle(labels, scores, k)
    for got, wanted in zip(ListMLE(labels, k=k).loss(scores), expected, strict=True):
        assert_allclose(got, wanted, rtol=1e-6, atol=1e-9)


def test_listmle_is_the_likelihood_of_a_distribution_over_rankings():
    scores = np.array([0.3, -1.0, 2.0, 0.5])
    orders = np.array(list(permutations(range(4))))
    chances = np.exp(-ListMLE(orders).loss(np.tile(scores, (24, 1))).values)
    assert chances.sum() == pytest.approx(1)
    assert_allclose(chances, [oracle.gumbel_probability(scores[np.argsort(-o)]) for o in orders])


@pytest.mark.parametrize("name", ["ranknet", "hinge", "listmle", "squared", "log"])
def test_exact_losses_have_the_stated_derivatives(name):
    random = np.random.default_rng(0)
    labels, scores = random.integers(3, size=12), random.standard_normal(12)
    objective = make_objective(name, labels, np.arange(12) % 2, query_weight=[1, 3])
    assert objective.has_exact_loss
    grad, hess = objective(scores)
    assert_allclose(grad, slopes(lambda s: objective.loss(s).values.sum(), scores), atol=5e-3)
    if name != "hinge":
        assert_allclose(hess, np.diag(slopes(lambda s: objective(s)[0], scores)), atol=2e-3)


@pytest.mark.parametrize("noise", ["gumbel", "gaussian"])
@pytest.mark.parametrize(("metric", "k"), [("ndcg", None), ("err", 2), ("ap", None), ("mrr", 1)])
def test_smoothed_metric_matches_full_enumeration(simd_level, noise, metric, k):
    labels, scores, width = np.array([0, 3, 1, 0]), np.array([0.6, -0.2, 0.1, -0.7]), 0.7
    probability = getattr(oracle, f"{noise}_probability")

    def exact(at):
        return -oracle.expected_metric(metric, labels, at / width, k, probability)

    # Many copies with few samples each would show a bias in the baseline.
    copies = 10_000
    objective = SmoothedMetric(
        np.tile(labels, (copies, 1)), metric=metric, k=k, noise=noise, bandwidth=width, samples=3
    )
    values, grad, hess = objective.loss(np.tile(scores, (copies, 1)))
    for drawn, wanted in ((values, exact(scores)), (grad, slopes(exact, scores))):
        error = drawn.std(axis=0) / np.sqrt(copies)
        assert (error < 0.005).all()
        assert (abs(drawn.mean(axis=0) - wanted) < 4 * error).all()
    assert (hess >= 0).all()


@pytest.mark.threads
@pytest.mark.parametrize("name", ["gumbel", "gaussian"])
def test_a_seed_fixes_the_noise_at_any_thread_count(name):
    random = np.random.default_rng(0)
    labels, scores = random.integers(3, size=(300, 20)), random.standard_normal((300, 20))
    one, two = (make_objective(name, labels, seed=5, threads=threads) for threads in (1, 2))
    first = one(scores)
    assert_array_equal(first, two(scores))
    assert not np.array_equal(first, one(scores))
    assert not np.array_equal(first, make_objective(name, labels, seed=6)(scores))


@pytest.mark.parametrize(
    ("metric", "k", "discount", "constant"),
    [
        ("dcg", 3, lambda r: (r <= 3) / np.log2(1 + r), 0),
        ("ndcg", 2, lambda r: (r <= 2) / np.log2(1 + r), 0),
        ("precision", 2, lambda r: (r <= 2) / 2, 0),
        ("recall", 2, lambda r: r <= 2, 0),
        ("mrr_all", None, lambda r: 1 / r, 0),
        ("auc", None, lambda r: 5 - r, -(4 - 1) / (2 * (5 - 4))),
        ("spearman", None, lambda r: 12 * (5 - r) / (5 * (5**2 - 1)), -3 * (5 - 1) / (5 + 1)),
    ],
)
def test_targets_decompose_the_metric_in_every_order(metric, k, discount, constant):
    labels = np.array([2, 0, 1, 4, 3])
    ranks = np.array(list(permutations(range(1, 6))))
    function = getattr(sl.metrics, metric)
    measured = function(np.tile(labels, (120, 1)), -ranks, k=k, per_query=True)
    targets = regression_targets(labels, metric=metric, k=k)
    assert_allclose(constant + discount(ranks) @ targets, measured, atol=1e-5)


def test_metrics_with_no_regression_form_are_refused():
    with pytest.raises(ValueError, match="must be one of 'dcg'"):
        regression_targets([1, 0], metric="err")


@pytest.mark.parametrize("name", ["listmle", "squared", "log", "gumbel"])
def test_a_nan_score_is_an_error_that_names_its_row(name):
    with pytest.raises(ValueError, match="row 2 has nan"):
        make_objective(name, [1, 0, 2], qid=[1, 2, 1])([0, 1, np.nan])


def test_an_option_of_another_objective_is_refused():
    with pytest.raises(TypeError, match="ranknet objective has no option 'metric'"):
        make_objective("ranknet", [1, 0], metric="ap")


def test_lambdas_and_metrics_load_only_numpy(run_python):
    script = (
        "import sys, shortlist as sl; sl.lambdarank([1, 0], [0, 1]); sl.metrics.ndcg([1], [1]);"
        "assert not {'scipy', 'sklearn', 'lightgbm', 'pyarrow', 'tqdm'} & set(sys.modules)"
    )
    assert run_python(script).returncode == 0
