import numpy as np
import pytest
from scipy import optimize, special

import shortlist as sl
from oracles.feedback import all_rankings
from shortlist.feedback import (
    PBM,
    DPOPolicy,
    IPSPolicy,
    PlackettLuce,
    dpo_loss,
    ips,
    ips_loss,
    preference_pairs,
)

QUERIES, CANDIDATES, K = 40, 6, 3
BIAS = np.array([1, 0.4, 0.2])


def best_table(loss):
    """Minimise a function of the log-probabilities of all 24 rankings of four items."""

    def of_logits(logits):
        value, slopes = loss(special.log_softmax(logits))
        return value, slopes - special.softmax(logits) * slopes.sum()

    return special.softmax(optimize.minimize(of_logits, np.zeros(24), jac=True, tol=1e-12).x)


@pytest.mark.parametrize("penalty", [0.3, 2.0])
def test_both_objectives_reach_the_reweighted_logging_policy(penalty):
    random = np.random.default_rng(0)
    counts, rewards = random.integers(1, 9, 24), random.random(24)
    old = np.log(counts / counts.sum())
    optimum = special.softmax(old + rewards / penalty)

    shown = np.repeat(np.arange(24), counts)  # a log in exactly the old policy's proportions

    def penalised_ips(table):
        loss, slopes = ips_loss(table[shown], old[shown], rewards[shown], kl_penalty=penalty)
        return loss, np.bincount(shown, slopes)

    better, worse = all_rankings(24, 2).T
    preferred = special.expit(rewards[better] - rewards[worse])

    def dpo(table):
        ratios = table - old
        loss, slopes = dpo_loss(
            ratios[better], ratios[worse], kl_penalty=penalty, weights=preferred
        )
        return loss, np.bincount(better, slopes) - np.bincount(worse, slopes)

    np.testing.assert_allclose(best_table(penalised_ips), optimum, atol=1e-6)
    np.testing.assert_allclose(best_table(dpo), optimum, atol=1e-6)


def test_the_losses_have_the_stated_values_and_gradients():
    new, old, rewards = np.random.default_rng(0).normal(size=(3, 30))
    terms = np.minimum(np.exp(new - old), 3) * rewards
    expected = -terms.mean() + 2 * np.sqrt(terms.var() / 29)
    assert ips_loss(new, old, rewards, variance_penalty=2, clip=3)[0] == pytest.approx(expected)
    for loss in (
        lambda x: ips_loss(x, old, rewards, variance_penalty=2, kl_penalty=0.5, clip=3),
        lambda x: dpo_loss(x, old, kl_penalty=0.5, weights=rewards**2),
    ):
        slopes = [(loss(new + h)[0] - loss(new - h)[0]) / 2e-6 for h in np.eye(30) * 1e-6]
        np.testing.assert_allclose(loss(new)[1], slopes, atol=1e-7)


class World:
    """The old ranker follows feature 1, but users like feature 0. Feature 2 is the query's."""

    def __init__(self):
        random = np.random.default_rng(0)
        self.qid = np.repeat(np.arange(QUERIES), CANDIDATES)
        self.X = np.column_stack([random.normal(size=(len(self.qid), 2)), self.qid / 3])
        self.attractiveness = special.expit(self.X[:, 0] - 0.5)
        self.users = PBM.from_parameters(self.attractiveness, BIAS)
        self.old = self.X[:, 1]
        self.rankings, self.propensities = self.show(self.old)
        self.clicks = self.users.simulate(None, self.rankings, seed=1)

    def show(self, scores):
        policy = PlackettLuce(scores.reshape(QUERIES, CANDIDATES))
        pages = policy.sample(200, k=K, seed=2)
        rows = pages + CANDIDATES * np.arange(QUERIES)[:, None]
        return rows.reshape(-1, K), np.exp(policy.log_prob(pages)).ravel()

    def value(self, scores):
        return self.users.predict(None, self.show(scores)[0]).sum(axis=1).mean()

    def train(self, **options):
        log = self.X, self.rankings, self.clicks, self.propensities
        return IPSPolicy(**options).fit(*log, qid=self.qid)


@pytest.fixture(scope="module")
def world():
    return World()


def test_ips_training_improves_on_the_old_policy(world):
    policy = world.train()
    old, best = world.value(world.old), world.value(100 * world.X[:, 0])
    value = world.value(policy.predict(world.X))
    assert value > old + 0.7 * (best - old)
    assert policy.coef_[2] == 0
    target = np.exp(policy.log_prob(world.X, world.rankings, qid=world.qid))
    assert ips(world.clicks, world.propensities, target).value == pytest.approx(value, rel=0.2)


@pytest.mark.parametrize("options", [{"kl_penalty": 10}, {"variance_penalty": 100}])
def test_a_heavy_penalty_keeps_near_the_old_policy(world, options):
    np.testing.assert_allclose(world.train(**options).coef_, [0, 1, 0], atol=0.25)


def test_ips_training_ignores_how_easy_each_query_is(world):
    rewards = world.clicks.sum(axis=1)
    coefs = [
        IPSPolicy().fit(world.X, world.rankings, each, world.propensities, qid=world.qid).coef_
        for each in (rewards, rewards + world.qid[world.rankings[:, 0]] / 4)
    ]
    np.testing.assert_allclose(*coefs, atol=0.1)


def test_rows_may_come_in_any_order(world):
    order = np.random.default_rng(0).permutation(len(world.X))
    log = world.X[order], np.argsort(order)[world.rankings], world.clicks, world.propensities
    shuffled = IPSPolicy().fit(*log, qid=world.qid[order].astype(str))
    np.testing.assert_allclose(shuffled.coef_, world.train().coef_, atol=1e-3)


def test_dpo_learns_from_clicks_and_respects_its_reference(world):
    propensities = PBM().fit(None, world.rankings, world.clicks).propensities(None, world.rankings)
    pairs = preference_pairs(world.rankings, world.clicks, propensities=propensities, seed=0)
    free = DPOPolicy(kl_penalty=0.1).fit(world.X, *pairs, reference=world.old, qid=world.qid)
    assert world.value(free.predict(world.X)) > 0.9 * world.value(100 * world.X[:, 0])
    tied = DPOPolicy(kl_penalty=100).fit(world.X, *pairs, reference=world.old, qid=world.qid)
    np.testing.assert_allclose(tied.coef_, [0, 1, 0], atol=0.05)


def test_fitted_propensities_undo_position_bias_in_lambdarank_and_lambdamart():
    """The worse of two items is nearly always on top, where it gets most of the clicks."""
    shown = PlackettLuce([2, 0]).sample(4000, seed=0)
    clicks = PBM.from_parameters([0.2, 0.4], [1, 0.15]).simulate(None, shown, seed=0)
    model = PBM().fit(None, shown, clicks)
    examined, X = model.propensities(None, shown), np.eye(2)
    for propensity, winner in ((None, 0), (examined, 1)):
        grad, _ = sl.lambdarank(clicks, np.zeros(shown.shape), propensity=propensity)
        assert np.bincount(shown.ravel(), grad.ravel()).argmin() == winner
        ranker = sl.ranking.LambdaMART(n_estimators=3, threads=1).fit(
            X[shown.ravel()],
            clicks.ravel(),
            group=np.full(4000, 2),
            propensity=None if propensity is None else propensity.ravel(),
        )
        assert ranker.predict(X).argmax() == winner


def test_a_pair_moves_a_click_above_a_skip():
    rankings, clicks = [[7, 8, -1], [4, 5, -1], [1, 2, -1], [3, 6, 9]], np.zeros((4, 3))
    clicks[0, 1] = clicks[1, 0] = clicks[2, :2] = 1
    pairs = preference_pairs(rankings, clicks, propensities=np.tile([1, 0.25, 0], (4, 1)))
    assert pairs.better.tolist() == [[8, 7, -1], [4, 5, -1]]
    assert pairs.worse.tolist() == [[7, 8, -1], [5, 4, -1]]
    assert pairs.weights.tolist() == [4, 1]


def test_bad_logs_are_named():
    X, group = np.eye(4), [2, 2]
    with pytest.raises(ValueError, match=r"propensities .* row 1 has 0"):
        IPSPolicy().fit(X, [[0, 1], [2, 3]], [0, 1], [0.5, 0], group=group)
    with pytest.raises(ValueError, match="one query on each page, but page 1"):
        IPSPolicy().fit(X, [[0, 1], [1, 2]], [0, 1], [0.5, 0.5], group=group)
    with pytest.raises(ValueError, match="same reward"):
        IPSPolicy().fit(X, [[0, 1], [2, 3]], [0, 0], [0.5, 0.5], group=group)
    with pytest.raises(ValueError, match="better's query"):
        DPOPolicy().fit(X, [[0, 1]], [[3, 2]], group=group)
    with pytest.raises(ValueError, match="call fit first"):
        DPOPolicy().predict(X)
