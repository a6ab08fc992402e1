import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from oracles.feedback import all_rankings, mallows_probabilities, plackett_luce_log_prob
from shortlist import _native
from shortlist.feedback import Mallows, PlackettLuce, Thurstone

SCORES = np.array([0.3, -1.0, 1.2, 0.0])


def assert_drawn_from(samples, probabilities, n):
    k = samples.shape[1]
    digits = n ** np.arange(k)
    counts = np.bincount(samples @ digits, minlength=n**k)[all_rankings(n, k) @ digits]
    assert counts.sum() == len(samples)
    expected = probabilities / probabilities.sum() * len(samples)
    assert stats.chisquare(counts, expected).pvalue > 1e-3


def plackett_luce_probabilities(scores, k):
    return np.exp([plackett_luce_log_prob(scores, row) for row in all_rankings(len(scores), k)])


@pytest.mark.parametrize("k", [1, 2, 4])
@pytest.mark.parametrize("scores", [SCORES, SCORES.astype(np.float32), SCORES + 1e9])
def test_plackett_luce_samples_match_enumeration(simd_level, scores, k):
    samples = PlackettLuce(scores).sample(30_000, k=k, seed=0)
    assert_drawn_from(samples, plackett_luce_probabilities(SCORES, k), 4)


def test_the_first_pick_of_a_long_list_is_a_softmax(simd_level):
    shares = np.random.default_rng(0).uniform(1, 3, 333)
    first = PlackettLuce(np.log(shares)).sample(20_000, k=10, seed=0)[:, :1]
    assert_drawn_from(first, shares, 333)


def test_a_list_of_many_pieces_is_drawn_like_a_short_one(simd_level):
    scores, likely = np.full(40_000, -50.0), np.array([7, 16_383, 16_384, 39_999])
    scores[likely] = SCORES
    samples = PlackettLuce(scores).sample(600, k=2, seed=0)
    assert np.isin(samples, likely).all()
    assert_drawn_from(np.searchsorted(likely, samples), plackett_luce_probabilities(SCORES, 2), 4)


def test_a_seed_gives_the_same_draws_at_every_level(simd_level):
    policy = PlackettLuce(np.zeros(5001))
    drawn = policy.sample(20, seed=0)
    _native.limit_simd_level(_native.simd_levels()[0])
    np.testing.assert_array_equal(policy.sample(20, seed=0), drawn)


@given(
    seed=st.integers(0, 2**32),
    n=st.integers(1, 20),
    spread=st.sampled_from([0, 1, 8, 300]),
    likely=st.booleans(),
)
def test_plackett_luce_likelihood_and_gradient(simd_level, seed, n, spread, likely):
    random = np.random.default_rng(seed)
    scores, weights = random.normal(50, spread, n), random.normal(size=3)
    rankings = PlackettLuce(scores * likely).sample(3, k=random.integers(n) + 1, seed=random)
    rankings[2, 1:] = -1

    def oracle(values):
        return np.array([plackett_luce_log_prob(values, row[row >= 0]) for row in rankings])

    policy = PlackettLuce(scores)
    np.testing.assert_allclose(policy.log_prob(rankings), oracle(scores), atol=1e-8)
    slopes = [weights @ (oracle(scores + h) - oracle(scores - h)) / 2e-4 for h in np.eye(n) * 1e-4]
    np.testing.assert_allclose(policy.gradient(rankings, weights), slopes, atol=1e-5)


def test_each_list_of_a_batch_has_its_own_distribution():
    scores = np.stack([SCORES, -SCORES])
    policy = PlackettLuce(scores)
    samples = policy.sample(20_000, k=2, seed=0)
    for row, own in enumerate(scores):
        assert_drawn_from(samples[:, row], plackett_luce_probabilities(own, 2), 4)
        alone, few = PlackettLuce(own), samples[:5]
        np.testing.assert_allclose(policy.log_prob(few)[:, row], alone.log_prob(few[:, row]))
        np.testing.assert_allclose(policy.gradient(few)[row], alone.gradient(few[:, row]))
        at_rank = all_rankings(4, 2)[:, None, :] == np.arange(4)[:, None]
        exact = np.tensordot(plackett_luce_probabilities(own, 2), at_rank, 1)
        np.testing.assert_allclose(policy.marginals(2, seed=0)[row], exact, atol=0.02)


@pytest.mark.parametrize("dispersion", [0, 1e-12, 0.7])
@pytest.mark.parametrize("k", [1, 3, 5])
def test_mallows_matches_enumeration(simd_level, dispersion, k):
    center = [3, 0, 4, 1, 2]
    model, exact = Mallows(center, dispersion), mallows_probabilities(center, dispersion, k)
    np.testing.assert_allclose(np.exp(model.log_prob(all_rankings(5, k))), exact)
    assert_drawn_from(model.sample(30_000, k=k, seed=0), exact, 5)


@pytest.mark.parametrize("n", [1, 2, 64, 1000])
def test_mallows_at_the_extremes(n):
    center = np.random.default_rng(0).permutation(n)
    np.testing.assert_array_equal(Mallows(center, 1000).sample(seed=0), center)
    assert Mallows(center, 1000).log_prob(center) == 0
    assert (np.sort(Mallows(center, 0).sample(5, seed=0)) == np.arange(n)).all()


def test_thurstone_matches_integration():
    scores, scale = SCORES[:3], np.array([1, 2, 0.5])
    grid = np.linspace(-12, 12, 4001)[:, None]
    below, density = stats.norm.cdf(grid, scores, scale), stats.norm.pdf(grid, scores, scale)
    exact = [
        np.sum((1 - below[:, a]) * density[:, b] * below[:, c]) for a, b, c in all_rankings(3, 3)
    ]
    assert_drawn_from(Thurstone(scores, scale).sample(100_000, seed=0), np.array(exact), 3)


def test_thurstone_with_gumbel_noise_is_plackett_luce():
    model = Thurstone(SCORES, noise=lambda random, shape: random.gumbel(size=shape))
    assert_drawn_from(model.sample(30_000, k=3, seed=0), plackett_luce_probabilities(SCORES, 3), 4)


@pytest.mark.parametrize(
    "model", [PlackettLuce(np.zeros(50)), Thurstone(np.zeros(50)), Mallows(range(50), 0.1)]
)
@pytest.mark.threads
def test_the_seed_decides_the_draws_and_the_threads_do_not(model):
    one = model.sample(5000, k=5, seed=1, threads=1)
    np.testing.assert_array_equal(one, model.sample(5000, k=5, seed=1, threads=2))
    assert (model.sample(20, k=5) != model.sample(20, k=5)).any()
    assert model.sample(0, k=5).shape == (0, 5)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: PlackettLuce([0, np.nan]), "row 1"),
        (lambda: PlackettLuce([]), "scores must not be empty"),
        (lambda: PlackettLuce(SCORES).sample(k=5), "k must be"),
        (lambda: PlackettLuce(SCORES).log_prob([[0, 1], [2, 2]]), "twice in row 1"),
        (lambda: PlackettLuce(SCORES).log_prob([0, 4]), "from -1 to 3"),
        (lambda: PlackettLuce(SCORES).log_prob([0, -1, 2]), "only at the end"),
        (lambda: PlackettLuce([SCORES, SCORES]).log_prob([0, 1]), "but scores has"),
        (lambda: Mallows([0, 0], 1), "twice"),
        (lambda: Mallows([0, 1], -1), "dispersion"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize("k", [1, 32, 33, 64])
def test_mallows_counts_swaps_alike_on_short_and_long_rankings(k):
    mallows = Mallows(np.arange(64), 0.3)
    drawn = mallows.sample(50, k=k, seed=0)
    np.testing.assert_array_equal(drawn, mallows.sample(50, seed=0)[:, :k])
    swaps = drawn.sum(axis=1) - np.triu(drawn[:, :, None] < drawn[:, None]).sum(axis=(1, 2))
    np.testing.assert_allclose(
        mallows.log_prob(np.arange(k)) - 0.3 * swaps, mallows.log_prob(drawn)
    )
