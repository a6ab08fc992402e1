"""Tests against other projects, unmodified. They need the `clients` group: run ./dev clients."""

import numpy as np
import pytest
from numpy.testing import assert_allclose


@pytest.fixture(scope="session")
def rows():
    return np.random.default_rng(0).standard_normal((300, 8), np.float32)


@pytest.fixture(scope="session")
def assert_same():
    """Compare nested results: types and shapes exactly, and floats to float32's rounding."""

    def compare(ours, theirs, where="result"):
        assert type(ours) is type(theirs), where
        if isinstance(ours, list | tuple):
            assert len(ours) == len(theirs), where
            for at, pair in enumerate(zip(ours, theirs, strict=True)):
                compare(*pair, f"{where}[{at}]")
        elif isinstance(ours, float | np.ndarray | np.floating):
            ours, theirs = np.asarray(ours), np.asarray(theirs)
            assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape), where
            tolerance = 1e-4 * (ours.dtype.kind == "f")
            assert_allclose(ours, theirs, tolerance, tolerance, err_msg=where)
        else:
            assert ours == theirs, where

    return compare
