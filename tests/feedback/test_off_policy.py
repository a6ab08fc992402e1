import numpy as np
import pandas as pd
import pytest

from oracles.feedback import all_rankings
from shortlist.feedback import PBM, PlackettLuce, doubly_robust, ips, snips


def test_the_estimates_on_a_log_of_four_rows():
    log = [1, 0, 1, 0], [0.5, 0.25, 0.1, 0.5], [0.5, 0.5, 0.5, 0]  # weights 1, 2, 5, 0
    assert ips(*log).value == 6 / 4
    assert ips(*log, clip=3).value == 4 / 4
    assert snips(*log).value == 6 / 8
    assert doubly_robust(*log, [0.5] * 4, [0.25] * 4).value == 0.25 + (0.5 - 1 + 2.5) / 4
    assert ips(*log).effective_sample_size == pytest.approx(64 / 30)
    assert ips(*log).standard_error == pytest.approx(np.std([1, 0, 5, 0], ddof=1) / 2)


@pytest.mark.parametrize("by_position", [False, True])
def test_intervals_cover_as_often_as_they_say(by_position):
    random = np.random.default_rng(0)
    rankings = all_rankings(5, 2)
    old, new = (np.exp(PlackettLuce(s).log_prob(rankings)) for s in random.normal(0, 0.7, (2, 5)))
    chances = PBM.from_parameters(random.uniform(0.05, 0.4, 5), [1, 0.5]).predict(None, rankings)
    guesses, truth = 0.5 * chances + 0.1, new @ chances.sum(axis=1)
    instead, drawn_with = np.tile(new @ guesses, (1000, 1)), old
    if by_position:
        same = rankings[:, None] == rankings
        old, new = np.einsum("b,abr->ar", old, same), np.einsum("b,abr->ar", new, same)
    covered = []
    for _ in range(500):
        shown = random.choice(len(rankings), 1000, p=drawn_with)
        log = random.random((1000, 2)) < chances[shown], old[shown], new[shown]
        estimates = ips(*log), ips(*log, clip=2), snips(*log)
        estimates += (doubly_robust(*log, guesses[shown], instead),)
        covered.append([each.low <= truth <= each.high for each in estimates])
    np.testing.assert_allclose(np.mean(covered, axis=0), 0.95, atol=0.03)
    assert estimates[0].by_position.shape == (2 if by_position else 1,)


def test_a_right_model_survives_wrong_propensities():
    random = np.random.default_rng(0)
    means, arms = np.array([0.1, 0.6]), random.integers(2, size=20_000)
    log = random.random(20_000) < means[arms], np.full(20_000, 0.9), arms == 1
    assert ips(*log).high < 0.4
    estimate = doubly_robust(*log, means[arms], np.full(20_000, 0.6))
    assert estimate.value == pytest.approx(0.6, abs=0.01)


def test_rows_of_one_page_count_once():
    random = np.random.default_rng(0)
    log = random.random((3, 200, 3))
    by_page, by_row = ips(*log), ips(*log.reshape(3, -1), pages=np.arange(600) // 3)
    np.testing.assert_allclose(by_row[:4], by_page[:4])


def test_a_log_without_clicks_proves_nothing():
    estimate = ips(np.zeros(9), np.full(9, 0.5), np.ones(9))
    assert (estimate.value, estimate.high) == (0, np.inf)
    with pytest.raises(ValueError, match="target is 0 on every row"):
        snips([1, 0], [0.5, 0.5], [0, 0])


@pytest.mark.parametrize("bad", [0, -0.1, 1.1, np.nan, None, pd.NA])
@pytest.mark.parametrize(
    "estimator", [ips, snips, lambda *log: doubly_robust(*log, log[0], log[0])]
)
def test_a_bad_propensity_names_its_row(estimator, bad):
    with pytest.raises(ValueError, match=r"propensities .* row 2 has"):
        estimator([1, 0, 0], pd.Series([0.5, 0.5, bad]), [1, 1, 0])


def test_thompson_sampling_is_estimated_from_the_random_log(shared_data):
    old, new = (pd.read_csv(shared_data / "obd" / f"{name}.csv.xz") for name in ("random", "bts"))
    policy = pd.crosstab(new.item_id, new.position, normalize="columns").to_numpy()
    for estimator in (ips, snips):
        estimate = estimator(old.click, old.propensity_score, policy[old.item_id, old.position - 1])
        assert estimate.low < new.click.mean() < estimate.high < 0.015
