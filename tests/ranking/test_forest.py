import numpy as np
import pytest

from shortlist import _native
from shortlist.ranking._forest import quick_scores


def trained(rounds=8, **settings):
    lightgbm = pytest.importorskip("lightgbm")
    random = np.random.default_rng(0)
    x = random.normal(size=(600, 5)) * [1, 1e6, 1e-6, 1, 1]
    x[:, 3] = random.integers(3, size=len(x))
    x[::7, 0] = np.nan
    y = np.isnan(x[:, 0]) + np.nan_to_num(x) @ [1, 1e-6, 1e6, 1, 1] + (x[:, 3] == 1) * 5
    data = lightgbm.Dataset(x, y, categorical_feature=settings.pop("categories", "auto"))
    settings = {"verbosity": -1, "num_threads": 1, "min_data_in_leaf": 2} | settings
    return lightgbm.train(settings, data, rounds), x


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    "settings", [{"num_leaves": 2}, {"num_leaves": 64}, {"min_gain_to_split": 1e9}]
)
def test_scores_are_lightgbms_to_the_bit(settings, dtype):
    booster, x = trained(**settings)
    lines = [line for line in booster.model_to_string().splitlines() if line[:10] == "threshold="]
    edges = np.array(" ".join(line[10:] for line in lines).split(), float).astype(dtype)
    odd = np.array([np.nan, np.inf, -np.inf, 0, -1e-35, 1e-35, 1e-36], dtype).repeat(40)
    values = np.concatenate([edges, np.nextafter(edges, np.inf), np.nextafter(edges, -np.inf), odd])
    rows = np.vstack([x.astype(dtype), np.random.default_rng(1).choice(values, (3000, 5))])
    for some in (rows, rows[:1], rows[:65], rows[::-3], np.asfortranarray(rows)):
        expected = booster.predict(np.ascontiguousarray(some), raw_score=True, num_threads=1)
        np.testing.assert_array_equal(quick_scores(booster, some, None), expected)


@pytest.mark.parametrize(
    "settings",
    [{"num_leaves": 65}, {"categories": [3]}, {"zero_as_missing": True}, {"linear_tree": True}],
)
def test_other_trees_are_left_to_lightgbm(settings):
    booster, x = trained(**settings)
    assert quick_scores(booster, x, None) is None


def two_splits(children=((1, 2), (3, 4)), columns=(0, 3)):
    """Leaf 1 if x > 0 or is NaN, else leaf 2 if y <= 0.5 or is NaN, else leaf 4."""
    arrays = columns, [2], [0, 1], [0.0, 0.5], children, [1.0, 2.0, 4.0]
    return _native.Forest(*map(np.array, arrays))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_each_row_reaches_its_leaf(simd_level, dtype):
    score = getattr(two_splits(), f"score_{dtype}")
    for count in (0, 1, 15, 17, 64, 65, 1100):
        rows = np.random.default_rng(0).choice([-1, 0, 0.5, 1, np.nan], (count, 2)).astype(dtype)
        expected = np.where(rows[:, 0] <= 0, np.where(rows[:, 1] > 0.5, 4, 2), 1)
        np.testing.assert_array_equal(score(rows, None), expected)


@pytest.mark.parametrize(
    "change",
    [
        {"children": [[1, 2], [1, 4]]},
        {"children": [[1, 2], [3, 5]]},
        {"columns": [0]},
        {"columns": [0, 4]},
    ],
)
def test_a_tree_that_points_outside_is_refused(change):
    with pytest.raises(ValueError, match="malformed"):
        two_splits(**change).score_float64(np.zeros((1, 2)), None)
