import numpy as np
import pytest


def planted(seed, queries=60, size=15):
    """Labels that follow the first two of five features, which have unlike scales and offsets."""
    random = np.random.default_rng(seed)
    x = random.standard_normal((queries * size, 5))
    merit = x[:, 0] - x[:, 1] + 0.3 * random.standard_normal(len(x))
    labels = np.digitize(merit, [0.5, 1.3, 2])
    return x * [1, 1000, 0.01, 1, 1] + [0, 5000, 0, 7, 0], labels, np.arange(len(x)) // size


@pytest.fixture
def train():
    return planted(0)


@pytest.fixture
def held_out():
    return planted(1)
