import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from oracles.feedback import all_rankings, counting_bounds, linear_bounds
from shortlist.feedback import (
    PBM,
    PBMUCB,
    UCB,
    CascadeModel,
    CascadeUCB,
    DocumentModel,
    LinearUCB,
    TopKUCB,
    plot_regret,
    simulate_regret,
)

BIAS = np.array([0.5, 1.0, 0.25])
ATTRACTIVENESS = np.array([0.1, 0.8, 0.2, 0.6, 0.15, 0.7, 0.05, 0.25])


@pytest.mark.emulated
@given(seed=st.integers(0, 2**32), n=st.integers(3, 30), rounds=st.integers(1, 60))
def test_counting_bandits_show_the_highest_bounds(simd_level, seed, n, rounds):
    random = np.random.default_rng(seed)
    pages = random.random((rounds, n)).argsort(axis=1)[:, :3]
    clicks = random.random(pages.shape) < 0.4
    for bandit, bias, cascade, exploration in (
        (UCB(n), [1], False, 2),
        (TopKUCB(n, 3), [1, 1, 1], False, 1.5),
        (CascadeUCB(n, 3), [1, 1, 1], True, 1.5),
        (PBMUCB(n, 3, position_bias=BIAS), BIAS, False, 0.6),
    ):
        seen = pages[:, : bandit.k], clicks[:, : bandit.k]
        bandit.update(*seen)
        bounds = counting_bounds(n, *seen, bias, cascade, exploration)
        by_bias = bandit.select()[np.argsort(-np.array(bias), kind="stable")]
        np.testing.assert_allclose(bounds[by_bias], np.sort(bounds)[::-1][: bandit.k])


@pytest.mark.emulated
@given(seed=st.integers(0, 2**32), n=st.integers(3, 70), d=st.integers(1, 12), stop=st.booleans())
def test_the_linear_bandit_shows_the_highest_bounds(simd_level, seed, n, d, stop):
    random = np.random.default_rng(seed)
    features, clicks = random.normal(size=(21, n, d)), random.random((20, 3)) < 0.4
    bandit = LinearUCB(d, 3, position_bias=BIAS, cascade=stop, exploration=0.7, ridge=2)
    pages = bandit.select(features[:20])
    bandit.update(pages, clicks, features[:20])
    read = ~(stop & (np.cumsum(clicks, axis=1) > clicks))
    seen = (features[np.arange(20)[:, None], pages] * BIAS[:, None])[read]
    bounds = linear_bounds(seen, clicks[read], features[20], 0.7, 2)
    np.testing.assert_array_equal(bandit.select(features[20])[[1, 0, 2]], np.argsort(-bounds)[:3])
    np.testing.assert_allclose(bandit.coef_, linear_bounds(seen, clicks[read], np.eye(d), 0, 2))


@pytest.mark.parametrize("gap", [0.15, 0.075])
def test_cascade_regret_is_within_its_bound_and_logarithmic(gap):
    n, k, rounds = 12, 3, 200_000
    users = CascadeModel.from_parameters([0.2 - gap] * (n - k) + [0.2] * k)
    regret = simulate_regret(CascadeUCB(n, k), users, rounds, runs=3, seed=0).mean(axis=0)
    bound = (n - k) * 12 / gap * np.log(np.arange(1, rounds + 1)) + np.pi**2 / 3 * n
    assert (regret <= bound).all()
    # Each doubling of the rounds adds a constant. Under a square root these would differ by 2.
    earlier, _, later = np.diff(regret[[24_999, 49_999, 99_999, 199_999]])
    assert 0.5 < later / earlier < 1.4


@pytest.mark.parametrize(("delay", "batch"), [(0, 1), (200, 1), (30, 500)])
@pytest.mark.parametrize(
    ("bandit", "users"),
    [
        (UCB(8), DocumentModel.from_parameters(ATTRACTIVENESS)),
        (TopKUCB(8, 3), DocumentModel.from_parameters(ATTRACTIVENESS)),
        (CascadeUCB(8, 2), CascadeModel.from_parameters(ATTRACTIVENESS)),
        (PBMUCB(8, 3, position_bias=BIAS), PBM.from_parameters(ATTRACTIVENESS, BIAS)),
        (PBMUCB(8, 3), PBM.from_parameters(ATTRACTIVENESS, BIAS)),
    ],
)
def test_each_bandit_learns_its_model_however_late_the_feedback(bandit, users, delay, batch):
    (regret,) = simulate_regret(bandit, users, 40_000, delay=delay, batch=batch, seed=0)
    assert (np.diff(regret) > -1e-9).all()
    assert regret[-1] - regret[20_000] < regret[20_000] / 3
    assert bandit.rounds_ == 0


def test_feedback_is_really_held_back():
    users = DocumentModel.from_parameters([1, 0])
    for options in ({"delay": 100}, {"batch": 100}):
        (regret,) = simulate_regret(UCB(2), users, 200, seed=0, **options)
        assert regret[99] == 50
        assert regret[199] < 70


def test_structure_beats_treating_rankings_as_arms():
    users = DocumentModel.from_parameters(ATTRACTIVENESS[:5])
    naive, structured = (
        simulate_regret(bandit, users, 100_000, seed=0)[0]
        for bandit in (UCB(all_rankings(5, 2)), TopKUCB(5, 2))
    )
    assert naive[-1] - naive[50_000] < naive[50_000] / 2
    assert structured[-1] < naive[-1] / 5


def test_the_position_bias_is_estimated():
    bandit, users = PBMUCB(8, 3), PBM.from_parameters(ATTRACTIVENESS, BIAS)
    for seed in range(100):
        pages = bandit.select(size=100)
        bandit.update(pages, users.simulate(None, pages, seed=seed))
    np.testing.assert_allclose(bandit.position_bias_, BIAS, atol=0.06)


def test_context_beats_no_context():
    random = np.random.default_rng(0)
    features = random.dirichlet(np.ones(5) / 2, size=(50, 10))
    users = CascadeModel.from_parameters(features @ [0.7, 0.3, 0.1, 0.05, 0])
    linear = simulate_regret(LinearUCB(5, 2, cascade=True), users, 5000, features=features, seed=0)
    blind = simulate_regret(CascadeUCB(10, 2), users, 5000, seed=0)
    assert linear[0, -1] < blind[0, -1] / 20


@pytest.mark.threads
def test_the_order_and_batching_of_feedback_do_not_matter():
    random = np.random.default_rng(0)
    names = np.array(list("hgfedcba"))
    pages, clicks = names[random.random((99, 8)).argsort()[:, :3]], random.random((99, 3)) < 0.3
    together, apart = CascadeUCB(names, 3), CascadeUCB(names, 3)
    together.update(pages, clicks)
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(apart.update, pages[::-1], clicks[::-1]))
    np.testing.assert_array_equal(together.estimates_, apart.estimates_)
    np.testing.assert_array_equal(together.select(size=9), apart.select(size=9))


def test_a_batch_spreads_its_exploration_and_lost_feedback_is_harmless():
    bandit = TopKUCB(12, 3)
    pages = bandit.select(size=4)
    assert sorted(pages.ravel()) == list(range(12))
    bandit.update(pages, pages < 3)
    untouched = pickle.loads(pickle.dumps(bandit))
    assert len(np.unique(bandit.select(size=1000))) == 12
    for each in (bandit, untouched):
        each.update([5, -1], [0, 0])
    np.testing.assert_array_equal(bandit.select(size=5), untouched.select(size=5))


@pytest.mark.parametrize(
    ("bandit", "pages", "clicks", "message"),
    [
        (TopKUCB(4, 2), [[0, 1], [2, 9]], [[0, 1], [0, 0]], "unknown id 9"),
        (TopKUCB(4, 2), [[0, 1], [2, 2]], [[0, 1], [0, 0]], "twice in row 1"),
        (TopKUCB(4, 2), [[0, 1], [2, 3]], [[0, 1], [0, 2]], "row 1 has 2"),
        (TopKUCB(4, 2), [[0, 1], [2, -1]], [[0, 1], [0, 1]], "empty slots"),
        (TopKUCB(4, 2), [0, 1, 2], [0, 1, 0], "length of a page"),
        (TopKUCB(4, 2), [0, 1], [0], "clicks must have shape"),
        (CascadeUCB(4, 2), [0, 1], [0, 0.5], "0 or 1"),
        (UCB([[0, 1], [1, 2]]), [[0, 1], [0, 2]], [[0, 1], [0, 0]], "not one of the arms"),
    ],
)
def test_bad_feedback_changes_nothing(bandit, pages, clicks, message):
    with pytest.raises((ValueError, KeyError), match=message):
        bandit.update(pages, clicks)
    assert bandit.rounds_ == 0


def test_features_are_checked():
    bandit = LinearUCB(2, 2)
    with pytest.raises(ValueError, match="row 1 has nan"):
        bandit.update([0, 1], [1, 0], [[0, 0], [np.nan, 0]])
    with pytest.raises(ValueError, match="from -1 to 1"):
        bandit.update([0, 2], [1, 0], np.eye(2))
    with pytest.raises(ValueError, match="number of candidates"):
        bandit.select([[1, 0]])
    with pytest.raises(TypeError, match="needs the features"):
        bandit.select()
    with pytest.raises(TypeError, match="takes no features"):
        UCB(2).select(np.eye(2))


def test_the_plot_shows_each_mean():
    from matplotlib.figure import Figure

    regret = simulate_regret(UCB(2), DocumentModel.from_parameters([0.2, 0.8]), 900, runs=3, seed=0)
    ax = plot_regret({"_$5 off$": regret}, ax=Figure().subplots())
    np.testing.assert_allclose(ax.lines[0].get_xydata()[-1], [900, regret[:, -1].mean()])
    assert ax.get_legend().get_texts()[0].get_text() == "_$5 off$"


@pytest.mark.parametrize(("dimensions", "k"), [(1, 1), (7, 3), (8, 6), (17, 13), (41, 30)])
def test_a_linear_bandit_keeps_the_ridge_regression_of_all_it_has_seen(simd_level, dimensions, k):
    random = np.random.default_rng(0)
    features, clicks = random.normal(size=(50, dimensions)), random.random((9, k))
    features[:, 1:2] = 0
    pages = random.random((9, 50)).argsort()[:, :k]
    bandit = LinearUCB(dimensions, k, ridge=0.5, exploration=2)
    bandit.update(pages, clicks, features)
    seen = features[pages.ravel()]
    inverse = np.linalg.inv(seen.T @ seen + 0.5 * np.eye(dimensions))
    coef = inverse @ seen.T @ clicks.ravel()
    np.testing.assert_allclose(bandit.coef_, coef, atol=1e-10)
    bounds = features @ coef + 2 * np.sqrt((features @ inverse * features).sum(axis=1))
    np.testing.assert_array_equal(bandit.select(features), np.argsort(-bounds)[:k])
