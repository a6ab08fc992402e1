"""Random rankings, bandits, off-policy estimates and policies, on one thread beside NumPy."""

import io

import numpy as np
import pytest
from feedback_cases import numpy_plackett_luce
from scipy.optimize import minimize
from scipy.special import expit

from shortlist import feedback

pytestmark = pytest.mark.usefixtures("one_thread")
K = 10
random = np.random.default_rng(0)


def numpy_likelihood(scores, rankings):
    """Return the log-probabilities under Plackett-Luce, and the gradient of their weighted sum."""
    mass = np.exp(scores - scores.max())
    shown = mass[rankings]
    left = mass.sum() - np.cumsum(shown, axis=1) + shown

    def gradient(weights):
        exposure = np.cumsum(weights[:, None] / left, axis=1)
        own = weights[:, None] + shown * (exposure[:, -1:] - exposure)
        return np.bincount(rankings.ravel(), own.ravel(), len(mass)) - mass * exposure[:, -1].sum()

    return np.log(shown / left).sum(axis=1), gradient


def numpy_mallows(items, draws):
    skips = np.log1p(random.random((draws, K)) * np.expm1(-0.1 * (items - np.arange(K)))) / -0.1
    skips = skips.astype(int)
    for rank in reversed(range(K - 1)):
        skips[:, rank + 1 :] += skips[:, rank + 1 :] >= skips[:, rank, None]
    return skips


@pytest.mark.parametrize("name", ["PlackettLuce", "Thurstone", "Mallows"])
@pytest.mark.parametrize("items", [50, 1536])
def test_sample(versus, size, items, name):
    scores, draws = random.normal(size=items), size(1, 50_000 // items)
    given = (np.argsort(scores), 0.1) if name == "Mallows" else (scores,)
    rival = {
        "PlackettLuce": lambda: numpy_plackett_luce(scores, draws, K, random),
        "Thurstone": lambda: np.argpartition(scores + random.normal(size=(draws, items)), -K),
        "Mallows": lambda: given[0][numpy_mallows(items, draws)],
    }[name]
    make = getattr(feedback, name)
    versus(lambda: make(*given).sample(draws, k=K, seed=random, threads=1), numpy=rival)


@pytest.mark.parametrize("call", ["log_prob", "gradient", "marginals", "Mallows.log_prob"])
def test_density(versus, size, call):
    scores, pages = random.normal(size=50), size(1, 3000)
    policy, mallows = feedback.PlackettLuce(scores), feedback.Mallows(np.arange(50), 0.1)
    rankings, weights = policy.sample(pages, k=K), random.random(pages)

    def counted():
        drawn = np.argsort(-scores - random.gumbel(size=(pages, 50)))[:, :K]
        return np.bincount((drawn * K + np.arange(K)).ravel(), minlength=50 * K) / pages

    def swaps():
        ranked_already = np.triu(rankings[:, :, None] < rankings[:, None]).sum((1, 2))
        total = np.log(np.expm1(-0.1 * np.arange(50, 50 - K, -1)) / np.expm1(-0.1)).sum()
        return -0.1 * (rankings.sum(1) - ranked_already) - total

    ours, rival = {
        "log_prob": (lambda: policy.log_prob(rankings), lambda: numpy_likelihood(scores, rankings)),
        "gradient": (
            lambda: policy.gradient(rankings, weights),
            lambda: numpy_likelihood(scores, rankings)[1](weights),
        ),
        "marginals": (lambda: policy.marginals(K, samples=pages), counted),
        "Mallows.log_prob": (lambda: mallows.log_prob(rankings), swaps),
    }[call]
    versus(ours, numpy=rival)


def numpy_ucb(items, k):
    """Return a function that plays one round."""
    wins, views = np.zeros(items), np.ones(items)

    def play(clicks):
        bounds = wins / views + np.sqrt(1.5 * np.log(1000) / views)
        page = np.argpartition(bounds, -k)[-k:]
        page = page[np.argsort(-bounds[page])]
        wins[page] += clicks(page)
        views[page] += 1

    return play


@pytest.mark.parametrize("name", ["UCB", "TopKUCB", "CascadeUCB", "PBMUCB", "strings"])
def test_round(versus, size, name):
    items, k = size(20, 3000), 1 if name == "UCB" else K
    ids = np.arange(items).astype(str) if name == "strings" else items
    bandit = feedback.UCB(ids) if k == 1 else getattr(feedback, name, feedback.TopKUCB)(ids, k)
    clicks, play = np.eye(k)[k // 2], numpy_ucb(items, k)
    versus(lambda: bandit.update(bandit.select(), clicks), numpy=lambda: play(lambda _: clicks))


@pytest.mark.parametrize("dim", [3, 50, 1536])
def test_linear_round(versus, size, dim):
    features, clicks = random.normal(size=(size(K, 30_000 // (dim + 100)), dim)), np.eye(K)[3]
    bandit, inverse, moment = feedback.LinearUCB(dim, K), np.eye(dim), np.zeros(dim)

    def woodbury():
        solved = features @ inverse
        bounds = solved @ moment + np.sqrt(np.einsum("ij,ij->i", solved, features))
        page = np.argsort(-bounds)[:K]
        shown, solved = features[page], solved[page]
        inverse[:] -= solved.T @ np.linalg.solve(np.eye(K) + solved @ shown.T, solved)
        moment[:] += clicks @ shown

    versus(lambda: bandit.update(bandit.select(features), clicks, features), numpy=woodbury)


def test_bandit_file(versus, size):
    bandit = feedback.TopKUCB(items := size(20, 30_000), K)

    def reopened(save, load):
        save(file := io.BytesIO())
        return load(io.BytesIO(file.getvalue()))

    counts = np.ones((4, items))  # as many as it keeps
    numpy = lambda file: np.savez(file, *counts), lambda file: dict(np.load(file))
    versus(lambda: reopened(bandit.save, feedback.TopKUCB.load), numpy=lambda: reopened(*numpy))


def test_simulate_regret(versus, size):
    chances, rounds, play = np.linspace(0.05, 0.3, 16), size(100, 1000), numpy_ucb(16, 4)
    game = feedback.TopKUCB(16, 4), feedback.DocumentModel.from_parameters(chances), rounds
    versus(
        lambda: feedback.simulate_regret(*game),
        numpy=lambda: [play(lambda page: random.random(4) < chances[page]) for _ in range(rounds)],
    )


@pytest.mark.parametrize("name", ["ips", "snips", "doubly_robust"])
@pytest.mark.parametrize("ranks", [(), (K,)], ids=["whole", "by position"])
def test_estimate(versus, size, ranks, name):
    columns = random.uniform(0.1, 1, (5, size(100, 20_000), *ranks))
    rewards, old, new, predicted, instead = columns

    def numpy():  # the value, its standard error and the effective sample size
        weights = new / old
        weights = weights / weights.mean(axis=0) if name == "snips" else weights
        terms = instead + weights * (rewards - predicted) if "_" in name else weights * rewards
        pages = terms.sum(axis=1) if ranks else terms
        return pages.mean(), pages.std(), weights.sum(axis=0) ** 2 / (weights**2).sum(axis=0)

    given = tuple(columns[: 5 if "_" in name else 3])
    versus(lambda: getattr(feedback, name)(*given), numpy=numpy)


def numpy_ips_loss(new, old, rewards):
    terms = np.exp(new - old) * rewards
    return -terms.mean(), terms / -len(terms)


def numpy_dpo_loss(better, worse, _=None):
    wrong = expit(worse - better)
    return -np.log1p(-wrong).mean(), wrong / -len(wrong)


@pytest.mark.parametrize("name", ["ips_loss", "dpo_loss"])
def test_policy_loss(versus, size, name):
    given = tuple(random.normal(size=(3 if name == "ips_loss" else 2, size(100, 30_000))))
    rival = numpy_ips_loss if name == "ips_loss" else numpy_dpo_loss
    versus(lambda: getattr(feedback, name)(*given), numpy=lambda: rival(*given))


def test_preference_pairs(versus, size):
    shown = feedback.PlackettLuce(np.zeros(50)).sample(size(20, 5000), k=K)
    clicks = random.random(shown.shape) < 0.2

    def numpy():
        page, rank = np.nonzero(clicks)
        other = (random.random((len(page), K)) * ~clicks[page]).argmax(axis=1)
        first, second, pair = shown[page], shown[page], np.arange(len(page))
        second[pair, rank], second[pair, other] = first[pair, other], first[pair, rank]
        is_better = (rank < other)[:, None]
        return np.where(is_better, first, second), np.where(is_better, second, first)

    versus(lambda: feedback.preference_pairs(shown, clicks, seed=random), numpy=numpy)


@pytest.mark.parametrize("name", ["IPSPolicy", "DPOPolicy"])
@pytest.mark.parametrize("dim", [3, 1536])
def test_policy_fit(versus, size, dim, name):
    """Ten steps of L-BFGS on pages of one query; for IPS, ten more that imitate the old policy."""
    random = np.random.default_rng(0)  # the data decide how long the line searches are
    x, pages = random.normal(size=(200, dim)), size(50, 1000)
    old = feedback.PlackettLuce(x[:, 0])
    shown, others = old.sample(2 * pages, k=3, seed=0).reshape(2, pages, 3)
    logged, rewards = old.log_prob(shown), x[shown, 1].sum(axis=1)

    def loss(coef, kind):
        values, gradient = numpy_likelihood(scores := x @ coef, shown)
        if kind == "DPOPolicy":
            worse, other_gradient = numpy_likelihood(scores, others)
            # numpy_dpo_loss would overflow at the first step, and end the search there.
            value, slopes = np.logaddexp(0, worse - values).mean(), expit(worse - values) / -pages
            return value, (gradient(slopes) - other_gradient(slopes)) @ x
        imitation = -values.mean(), np.full(pages, -1 / pages)
        value, slopes = numpy_ips_loss(values, logged, rewards) if kind else imitation
        return value, gradient(slopes) @ x

    def numpy():
        coef = np.zeros(dim)
        for kind in [None, name][name == "DPOPolicy" :]:
            with np.errstate(all="ignore"):
                coef = minimize(loss, coef, (kind,), "L-BFGS-B", True, options={"maxiter": 10}).x

    log = (shown, rewards, np.exp(logged)) if name == "IPSPolicy" else (shown, others)
    versus(lambda: getattr(feedback, name)(iterations=10).fit(x, *log), numpy=numpy)


@pytest.mark.parametrize("call", ["predict", "log_prob"])
def test_fitted_policy(versus, size, call):
    x = random.standard_normal((size(50, 3000), 50), np.float32)
    shown = feedback.PlackettLuce(x[:, 0]).sample(len(x), k=K)
    policy = feedback.DPOPolicy(iterations=2).fit(x, shown, shown[::-1])
    if call == "predict":
        versus(lambda: policy.predict(x), numpy=lambda: x @ policy.coef_)
    else:
        rival = lambda: numpy_likelihood(x @ policy.coef_, shown)  # noqa: E731
        versus(lambda: policy.log_prob(x, shown), numpy=rival)
