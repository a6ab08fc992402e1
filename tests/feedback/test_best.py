import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from oracles.feedback import all_rankings
from shortlist.feedback import DBN, PBM, UBM, CascadeModel, DocumentModel, max_coverage

SEEDS = st.integers(0, 2**32)


@given(
    seed=SEEDS,
    k=st.integers(1, 5),
    valued=st.booleans(),
    discount=st.sampled_from(["none", "geometric", "logarithmic", "any"]),
)
def test_best_ranking_matches_enumeration(simd_level, seed, k, valued, discount):
    random = np.random.default_rng(seed)
    a, s, values = random.random((3, 5)).round(1)
    values = values if valued else np.ones(5)
    discounts = {
        "none": np.ones(k),
        "geometric": 0.7 ** np.arange(k),
        "logarithmic": 1 / np.log2(2 + np.arange(k)),
        "any": random.random(k),
    }[discount]
    for model in (
        DocumentModel.from_parameters(a),
        PBM.from_parameters(a, random.random(5)),
        UBM.from_parameters(a, random.random((5, 5))),
        CascadeModel.from_parameters(a),
        DBN.from_parameters(a, s, 0.9),
    ):
        best = model.best_ranking(values=values, discounts=discounts)
        assert len(set(best)) == k
        rankings = np.vstack([best, all_rankings(5, k)])
        rewards = (model.predict(None, rankings) * values[rankings]) @ discounts
        assert rewards[0] == pytest.approx(rewards.max())


def test_best_ranking_speaks_the_callers_ids():
    model = DocumentModel().fit(["x", "y"], [["a", "b"], ["b", "c"]], [[0, 1], [0, 1]])
    assert model.best_ranking("x").tolist() == ["b", "a"]
    assert model.best_ranking("y", ["b", "new", "c"]).tolist() == ["c", "new", "b"]
    with pytest.raises(KeyError, match="'z'"):
        model.best_ranking("z")
    with pytest.raises(ValueError, match="none twice"):
        model.best_ranking("x", ["a", "a"])


def test_long_lists_are_solved_by_rule_or_refused():
    a, s, values = np.random.default_rng(0).random((3, 5000))
    assert len(DBN.from_parameters(a, s, 0.9).best_ranking(k=20, values=values)) == 20
    with pytest.raises(ValueError, match="rankings to try"):
        UBM.from_parameters(a, np.ones((10, 10))).best_ranking()


@given(seed=SEEDS, k=st.integers(1, 4), density=st.floats(0, 0.6))
def test_greedy_coverage_is_within_its_bound(seed, k, density):
    random = np.random.default_rng(seed)
    attracted, weights = random.random((30, 9)) < density, random.integers(4, size=30)
    ranking, gains = max_coverage(attracted, k, weights=weights)
    covered = [weights @ attracted[:, ranking[:end]].any(axis=1) for end in range(k + 1)]
    assert len(set(ranking)) == k
    np.testing.assert_array_equal(gains, np.diff(covered))
    sets = itertools.combinations(range(9), k)
    best = max(weights @ attracted[:, chosen].any(axis=1) for chosen in sets)
    assert covered[-1] >= (1 - 1 / np.e) * best
    again = max_coverage(sparse.coo_array(attracted), k, weights=weights)
    np.testing.assert_array_equal(again.ranking, ranking)


def test_coverage_serves_the_minority_where_popularity_does_not():
    attracted = np.array([[1, 1, 1, 0, 0]] * 4 + [[0, 0, 0, 1, 0]] * 3 + [[0, 0, 0, 0, 1]] * 3)
    assert max_coverage(attracted, 3).gains.tolist() == [4, 3, 3]
