import numpy as np
import pytest

from shortlist import _native
from shortlist._arrays import extremes


@pytest.mark.parametrize("dtype", ["f4", "f8", "i4", "i8", "u1", ">f8"])
def test_an_extreme_or_a_nan_is_found_at_every_place(simd_level, dtype):
    assert extremes(np.empty(0, dtype)) == (np.inf, -np.inf)
    for size in [*range(1, 36), 65]:
        for at in range(size):
            for odd in (1, 9, np.nan)[: 3 if "f" in dtype else 2]:
                values = np.full(size, 5, dtype)
                values[at] = odd
                found = extremes(values)
                assert np.array_equal(found, (values.min(), values.max()), equal_nan=True)


def test_power_sums_at_every_size(simd_level):
    for size in range(20):
        values = np.random.default_rng(size).normal(size=size)
        expected = ((values - 0.3) ** 2).sum(), ((values - 0.3) ** 3).sum()
        np.testing.assert_allclose(_native.power_sums(values, 0.3), expected)
