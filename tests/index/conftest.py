import numpy as np
import pytest

import shortlist as sl


@pytest.fixture(params=[sl.Index, sl.LSHIndex, sl.ExactIndex], ids=lambda kind: kind.__name__)
def kind(request):
    return request.param


@pytest.fixture(params=["l2", "cosine", "ip"])
def metric(request):
    return request.param


@pytest.fixture(scope="session")
def topics():
    """Draw rows round 40 fixed topics, with a decaying spectrum, as embeddings are."""

    def draw(count, dim=24, seed=0):
        centres = np.random.default_rng(dim).standard_normal((40, dim))
        random = np.random.default_rng([count, seed])
        rows = centres[random.integers(40, size=count)] + random.standard_normal((count, dim))
        return (rows / np.sqrt(1 + np.arange(dim) / 4)).astype(np.float32)

    return draw


@pytest.fixture(scope="session")
def build():
    def build(kind, rows, metric="l2", ids=None, **options):
        index = kind(np.shape(rows)[1], metric=metric, **options)
        index.add(rows, ids)
        return index

    return build


@pytest.fixture(scope="session")
def assert_same():
    def check(one, other):
        for mine, theirs in zip(one, other, strict=True):
            np.testing.assert_array_equal(mine, theirs)

    return check
