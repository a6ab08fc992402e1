import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import shortlist as sl

DIM = 12


def shared_bits(points, query, count, bias_scale=0, seed=0):
    """For each point, which of `count` independent Gaussian planes put it on the query's side."""
    rng = np.random.default_rng(seed)
    planes, bias = rng.standard_normal((count, DIM)), bias_scale * rng.standard_normal(count)
    differences = sl.hyperplane_hash(points, planes, bias) ^ sl.hyperplane_hash(query, planes, bias)
    return np.unpackbits(differences, axis=-1, count=count) == 0


def assert_rate(outcomes, expected):
    """Within four standard errors."""
    error = math.sqrt(expected * (1 - expected) / outcomes.size)
    assert outcomes.mean() == pytest.approx(expected, abs=4 * error)


def point(x, y=0):
    return np.pad([x, y], (0, DIM - 2))


def at_angle(angle):
    return point(math.cos(angle), math.sin(angle))


@given(
    n=st.integers(2, 10**9),
    alpha=st.floats(0.5, 0.999),
    ratio=st.floats(0.1, 0.99),
    failure_rate=st.floats(1e-6, 0.9),
)
def test_bits_and_tables_are_the_fewest_that_suffice(n, alpha, ratio, failure_rate):
    beta = alpha * ratio
    bits, tables, rho = sl.lsh_parameters(n, alpha, beta, failure_rate)
    assert n * beta**bits <= 1 + 1e-9
    assert n * beta ** (bits - 1) > 1
    miss = math.log1p(-(alpha**bits))
    assert tables * miss - 1e-9 <= math.log(failure_rate) < (tables - 1) * miss
    assert beta**rho == pytest.approx(alpha)


def test_exact_and_extreme_cases():
    assert sl.lsh_parameters(2**29, 0.9, 0.5).bits == 29
    assert sl.lsh_parameters(1000, 1, 0.5) == (10, 1, 0)
    assert sl.lsh_parameters(1000, 0.5, 0, 0.25) == (1, 2, 0)
    assert sl.lsh_parameters(1, 0.9, 0.5).bits == 1


@pytest.mark.parametrize(("r", "c"), [(0.1, 2), (0.5, 3), (1.0, 3)])
def test_angular_collision_rates(r, c):
    alpha, beta = sl.angular_collision_rates(r, c)
    near, far = shared_bits([at_angle(r), 5 * at_angle(c * r)], at_angle(0), 100_000)
    assert_rate(near, alpha)
    assert_rate(far, beta)


@pytest.mark.parametrize(("r", "c", "scale"), [(0.6, 2, 6), (0.3, 4, 3), (1.5, 3.5, 2)])
def test_euclidean_rates_are_reached_and_never_passed(r, c, scale):
    radius, count = 3, 100_000
    alpha, beta = sl.euclidean_collision_rates(r, c, radius, bias_scale=scale)
    assert_rate(shared_bits(point(r / 2), point(-r / 2), count, scale), alpha)

    # Far pairs with one end on the rim, from along a radius to along the rim.
    turns = np.linspace(0, math.acos(c * r / 2 / radius), 5)
    ends = [point(radius) - c * r * at_angle(turn) for turn in turns]
    far = shared_bits(ends, point(radius), count, scale)
    assert_rate(far[far.mean(axis=1).argmax()], beta)

    rng = np.random.default_rng(1)
    pairs = rng.uniform(-radius, radius, (2, 200_000, 2))
    pairs = pairs[:, (np.linalg.norm(pairs, axis=2) <= radius).all(axis=0)]
    distances = np.linalg.norm(pairs[0] - pairs[1], axis=1)
    lifted = np.pad(pairs, [(0, 0), (0, 0), (0, 1)], constant_values=scale)
    lifted /= np.linalg.norm(lifted, axis=2, keepdims=True)
    rates = 1 - np.arccos((lifted[0] * lifted[1]).sum(axis=1).clip(max=1)) / np.pi
    assert rates[distances <= r].min() >= alpha
    assert rates[distances >= c * r].max() <= beta


@pytest.mark.parametrize("metric", ["angular", "euclidean"])
def test_success_rate_and_far_collisions_of_whole_tables(metric):
    n, failure_rate, trials = 300, 0.1, 1500
    if metric == "angular":
        (alpha, beta), scale = sl.angular_collision_rates(0.5, 2.5), 0
        near, far = (at_angle(0), at_angle(0.5)), (at_angle(0), at_angle(1.25))
    else:
        (alpha, beta), scale = sl.euclidean_collision_rates(0.4, 4, 1), 2
        near, far = (point(-0.2), point(0.2)), (at_angle(math.asin(0.8)), at_angle(-math.asin(0.8)))
    bits, tables, rho = sl.lsh_parameters(n, alpha, beta, failure_rate)

    def same_bucket(pair):
        shared = shared_bits(*pair, trials * tables * bits, scale)
        return shared.reshape(trials, tables, bits).all(axis=2)

    found = same_bucket(near)
    promised = 1 - (1 - alpha**bits) ** tables
    assert promised >= 1 - failure_rate
    assert_rate(found.any(axis=1), promised)
    assert 0.55 < found[:, : math.ceil(n**rho)].any(axis=1).mean() < 0.75  # about 1 - 1/e
    assert_rate(same_bucket(far), beta**bits)


@pytest.mark.parametrize(
    ("function", "arguments", "message"),
    [
        (sl.lsh_parameters, (0, 0.9, 0.5), "n must be at least 1"),
        (sl.lsh_parameters, (9, 0.5, 0.9), "beta < alpha"),
        (sl.lsh_parameters, (9, math.nan, 0.5), "beta < alpha"),
        (sl.lsh_parameters, (9, 0.9, 0.5, 0), "failure_rate"),
        (sl.angular_collision_rates, (2, 2), "at most pi"),
        (sl.angular_collision_rates, (1, 1), "c > 1"),
        (sl.euclidean_collision_rates, (1, 3, 1), "at most the diameter"),
        (sl.euclidean_collision_rates, (1, 3, 0), "must be positive"),
        (sl.euclidean_collision_rates, (0.1, 1.1, 1), "raise bias_scale"),
    ],
)
def test_impossible_settings_are_named(function, arguments, message):
    with pytest.raises(ValueError, match=message):
        function(*arguments)
