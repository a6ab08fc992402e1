import numpy as np
import pytest


@pytest.fixture(scope="session")
def rows():
    """Too few for buckets, so that every search is exact."""
    return np.random.default_rng(0).standard_normal((200, 8), np.float32)


@pytest.fixture(scope="session")
def crowd():
    """Enough rows for buckets, queries, and each query's ten nearest rows."""
    values = np.random.default_rng(1).standard_normal((6100, 24), np.float32)
    base, queries = values[100:], values[:100]
    return base, queries, ((base**2).sum(1) - 2 * queries @ base.T).argsort(1)[:, :10]


@pytest.fixture(scope="session")
def recall_of(crowd):
    return lambda found: np.mean([np.isin(t, f) for t, f in zip(crowd[2], found, strict=True)])
