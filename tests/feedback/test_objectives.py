import numpy as np
import pytest

from shortlist.feedback import dpo_loss, ips_loss

pytestmark = pytest.mark.emulated


@pytest.mark.parametrize("count", [1, 2, 7, 8, 9, 16, 33])
def test_the_losses_follow_their_formulas(simd_level, count):
    new, old, rewards = np.random.default_rng(count).normal(size=(3, count))
    weights = np.exp(new - old)
    terms = np.minimum(weights, 3) * rewards
    divergence = np.mean(weights * np.log(weights) - weights + 1)
    expected = -terms.mean() + 2 * np.sqrt(terms.var() / max(count - 1, 1)) + divergence / 2
    found = ips_loss(new, old, rewards, variance_penalty=2, kl_penalty=0.5, clip=3)[0]
    assert found == pytest.approx(expected)
    np.testing.assert_allclose(ips_loss(new, old, rewards)[1], -weights * rewards / count)
    for scale in (1, 1000):
        losses = np.logaddexp(0, scale * (old - new))
        assert dpo_loss(new, old, kl_penalty=scale)[0] == pytest.approx(losses.mean())
        found = dpo_loss(new, old, kl_penalty=scale, weights=rewards**2)[0]
        assert found == pytest.approx(np.average(losses, weights=rewards**2))
    np.testing.assert_allclose(dpo_loss(new, old)[1], -1 / (1 + weights) / count)


def test_a_wild_policy_has_a_finite_loss(simd_level):
    loss, gradient = ips_loss([1e9, -1e9], [0, 0], [1, 1], variance_penalty=1, kl_penalty=1)
    assert np.isfinite([loss, *gradient]).all()


def test_arrays_of_other_lengths_are_named():
    with pytest.raises(ValueError, match="rewards has 1, not 2"):
        ips_loss([0, 0], [0, 0], [1])
    with pytest.raises(ValueError, match="better_log_ratios has 0"):
        dpo_loss([], [])
