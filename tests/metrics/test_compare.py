import numpy as np
import pytest
from scipy import stats

from shortlist.metrics import compare, evaluate


@pytest.fixture
def runs():
    random = np.random.default_rng(0)
    baseline = random.random(12)
    return baseline, baseline + random.normal(0.03, 0.1, 12)


def test_the_t_test_and_its_interval_match_scipy(runs):
    ours, theirs = compare(*runs, confidence=0.9), stats.ttest_rel(*runs[::-1])
    assert ours.p_value == pytest.approx(theirs.pvalue)
    assert (ours.low, ours.high) == pytest.approx(theirs.confidence_interval(0.9))
    assert ours.wins == (runs[1] > runs[0]).sum() == 12 - ours.losses


def test_randomization_approaches_the_exact_test(runs):
    exact = stats.permutation_test((runs[1] - runs[0],), np.mean, permutation_type="samples")
    assert compare(*runs, test="randomization").p_value == pytest.approx(exact.pvalue, abs=0.02)


@pytest.mark.parametrize("test", ["t", "randomization"])
def test_evaluations_are_paired_by_query_id(test):
    random = np.random.default_rng(0)
    labels, scores, qid = random.integers(2, size=90), random.random(90), np.arange(90) // 3
    forward = evaluate(labels, scores, qid, empty="skip")
    backward = evaluate(labels[::-1], scores[::-1], qid[::-1], empty="skip")
    result = compare(forward, backward, "mrr", test=test)
    assert (result.difference, result.p_value) == (0, 1)
    assert result.ties == 30 - forward.empty_queries["mrr"] < 30
    with pytest.raises(ValueError, match="metric must be one of"):
        compare(forward, backward)
    with pytest.raises(ValueError, match="they share 29"):
        compare(forward, evaluate(labels, scores, qid + 1), "mrr")
