import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import shortlist as sl
from oracles import lambdas as oracle
from shortlist.ranking import LambdaRank, PairPreferences

METRICS = ["ndcg", "dcg", "err", "ap", "mrr", "mrr_all", "precision", "recall", "auc"]
UNWEIGHTED = ["ranknet", "hinge"]


def assert_close(actual, expected):
    for got, wanted in zip(actual, expected, strict=True):
        assert_allclose(got, wanted, rtol=2e-4, atol=2e-5 * np.abs(wanted).max(initial=0) + 1e-7)


def query(size, seed=0, spread=1.0):
    random = np.random.default_rng(seed)
    labels = random.choice(5, size, p=[0.5, 0.25, 0.15, 0.05, 0.05])
    return labels, spread * random.standard_normal(size)


@pytest.mark.emulated
def test_matches_lightgbms_conventions_at_every_size(simd_level):
    for size in [*range(1, 100), 127, 128, 129, 255, 1000]:
        labels, scores = query(size, size)
        assert_close(sl.lambdarank(labels, scores), oracle.lightgbm(labels, scores)[1:])


@pytest.mark.emulated
@pytest.mark.parametrize("metric", METRICS + UNWEIGHTED)
@settings(max_examples=12)
@given(data=st.data())
def test_weights_are_the_change_from_really_swapping(simd_level, metric, data):
    size = data.draw(st.sampled_from([2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 33]))
    spread = data.draw(st.sampled_from([1, 1, 0, 100]))
    labels, scores = query(size, data.draw(st.integers(0, 999)), spread)
    if data.draw(st.booleans()):
        scores = scores.round()
    cutoffs = st.integers(1, size + 2)
    if metric not in ("precision", "recall"):
        cutoffs = st.none() if metric in ("auc", *UNWEIGHTED) else st.none() | cutoffs
    options = {
        "k": data.draw(cutoffs),
        "truncation": data.draw(st.none() | st.integers(1, size)),
        "sigma": data.draw(st.sampled_from([1.0, 0.5, 3.0])),
        "normalize": data.draw(st.booleans()),
    }
    objective = LambdaRank(labels, metric=metric, preset="textbook", **options)
    expected = oracle.textbook(labels, scores, metric, **options)
    assert_close(objective(scores), expected[1:])
    assert_close(objective.loss(scores), expected)


@pytest.mark.emulated
@pytest.mark.parametrize("metric", METRICS + UNWEIGHTED)
def test_queries_in_a_batch_do_not_affect_each_other(simd_level, metric):
    sizes = [40, 1, 0, 200, 90, *range(66), *[7] * 20]  # short ones share vectors
    labels, scores = query(sum(sizes))
    scores[45:50] *= 1000
    scores[2000:2003] *= 1000
    scores[-14:] = 3
    chances = np.linspace(0.1, 1, len(labels))
    parts = np.split(np.arange(len(labels)), np.cumsum(sizes)[:-1])
    options = {"metric": metric, "k": 5 if metric in ("precision", "recall") else None, "sigma": 2}
    plain = sl.lambdarank(labels, scores, group=sizes, **options)
    values, *weighted = LambdaRank(labels, None, sizes, propensity=chances, **options).loss(scores)
    for value, rows in zip(values, parts, strict=True):
        alone = LambdaRank(labels[rows], propensity=chances[rows], **options).loss(scores[rows])
        assert_close([value, *(column[rows] for column in weighted)], alone)
        assert_close(np.array(plain)[:, rows], sl.lambdarank(labels[rows], scores[rows], **options))


def test_a_bad_score_among_many_short_queries_is_found(simd_level):
    labels, scores = query(320)
    scores[77] = np.nan
    with pytest.raises(ValueError, match="row 77"):
        sl.lambdarank(labels, scores, group=[5] * 64)


@pytest.mark.parametrize(
    "change",
    [
        lambda scores: scores - 100,
        lambda scores: scores + 1e9,
        lambda scores: scores * 0,
        lambda scores: scores.round(),
        lambda scores: 200.0 * np.argsort(scores),
        lambda scores: scores + 200 * (scores > 0),
        lambda scores: np.append(scores[:-1], 1e7),
        lambda scores: 1 + 1e-12 * scores,
        lambda scores: scores.astype(np.float32),
    ],
    ids=[
        "negative",
        "shifted",
        "equal",
        "tied",
        "gaps",
        "clusters",
        "outlier",
        "float64",
        "float32",
    ],
)
def test_awkward_scores_give_correct_lambdas(simd_level, change):
    labels, scores = query(150)
    scores = change(scores)
    assert_close(sl.lambdarank(labels, scores), oracle.lightgbm(labels, scores)[1:])


@pytest.mark.parametrize("scale", [0.37, 8, 25])
def test_fractional_and_large_labels(simd_level, scale):
    labels, scores = query(70)
    assert_close(sl.lambdarank(scale * labels, scores), oracle.lightgbm(scale * labels, scores)[1:])


def test_gain_overflow_suggests_linear_gain():
    with pytest.raises(ValueError, match=r"overflows for label 5000.*gain='linear'"):
        sl.lambdarank([5000, 0], [0, 1])
    assert_close(sl.lambdarank([5000, 0], [0, 1], gain="linear"), sl.lambdarank([1, 0], [0, 1]))


def test_a_query_of_50000_rows():
    labels, scores = query(50_000)
    assert_close(sl.lambdarank(labels, scores), oracle.lightgbm(labels, scores)[1:])


def test_nothing_to_learn_gives_zeros():
    grad, hess = sl.lambdarank([0, 0, 3, 2, 2], [1, 2, 3, 4, 5], group=[2, 1, 2])
    assert not grad.any()
    assert not hess.any()
    assert sl.lambdarank([], [], qid=[])[0].shape == (0,)


@pytest.mark.parametrize("names", [np.array([30, -4, 2**40]), np.array(["z", "é", "a"])])
def test_unsorted_qid_gives_results_in_input_order(names):
    labels, scores = query(60)
    qid = names[np.random.default_rng(1).integers(3, size=60)]
    result = np.array(sl.lambdarank(labels, scores, qid=qid))
    for name in names:
        assert_close(
            result[:, qid == name], sl.lambdarank(labels[qid == name], scores[qid == name])
        )


def test_each_line_of_a_table_is_a_query():
    labels, scores = query(60)
    grad, _ = sl.lambdarank(np.asfortranarray(labels.reshape(6, 10)), scores.reshape(6, 10))
    assert_array_equal(grad, sl.lambdarank(labels, scores, group=[10] * 6)[0].reshape(6, 10))


def test_row_and_query_weights():
    labels, scores = query(30)
    qid, rows = np.tile([9, 4], 15), np.linspace(0, 2, 30)
    plain = LambdaRank(labels, qid).loss(scores)
    weighted = LambdaRank(labels, qid, sample_weight=rows, query_weight=[2, 5]).loss(scores)
    factor = rows * np.tile([2, 5], 15)
    assert_close(weighted, (plain.values * [2, 5], plain.grad * factor, plain.hess * factor))


@pytest.mark.parametrize("metric", [*METRICS, *UNWEIGHTED])
def test_propensities_make_the_expected_push_that_of_the_attractiveness(metric):
    """The top row is the worse, and is so often clicked too that it would win pair by pair."""
    attractiveness, examined = np.array([0.5, 0.6, 0.1]), np.array([1, 0.15, 0.4])
    clicks, chances = np.indices((2, 2, 2)).reshape(3, -1).T, attractiveness * examined
    shares = np.where(clicks, chances, 1 - chances).prod(axis=1)
    options = {"metric": metric, "k": 1 if metric in ("precision", "recall") else None}

    def pushes(labels, propensity):
        return sl.lambdarank(labels, np.zeros(labels.shape), propensity=propensity, **options)[0]

    expected = shares @ pushes(clicks, np.tile(examined, (8, 1)))
    assert_allclose(expected, pushes(np.ones(3), 1 / attractiveness), rtol=1e-5, atol=1e-7)
    assert expected[1] < 0


def test_with_propensities_dcg_has_each_gain_over_its_propensity(simd_level):
    labels, scores = query(40)
    chances = np.linspace(1, 0.1, 40)
    weighted = LambdaRank(labels, propensity=chances, preset="textbook").loss(scores)
    assert_close(weighted, oracle.textbook(np.log2(1 + (2.0**labels - 1) / chances), scores, "dcg"))


def test_only_rows_that_can_win_a_pair_need_a_propensity():
    grad, _ = sl.lambdarank([1, 0], [0, 0], metric="ranknet", propensity=[0.25, np.nan])
    assert_allclose(grad, [-2, 2])


@pytest.mark.threads
def test_same_bits_at_any_thread_count():
    labels, scores = query(200_000)
    one, two = (sl.lambdarank(labels, scores, group=[50] * 4000, threads=n) for n in (1, 2))
    assert_array_equal(one, two)


@pytest.mark.emulated
@pytest.mark.parametrize("metric", UNWEIGHTED)
@pytest.mark.parametrize("spread", [0, 1, 300])
def test_explicit_pairs_equal_those_that_labels_imply(simd_level, metric, spread):
    labels, scores = query(41, spread=spread)
    qid, weights = np.arange(41) % 3, np.array([0.2, 1, 3])
    pairs = np.argwhere((labels[:, None] > labels) & (qid[:, None] == qid))
    listed = PairPreferences(pairs, 41, qid, None, metric, pair_weight=weights[qid[pairs[:, 0]]])
    implied = LambdaRank(labels, qid, metric=metric, query_weight=weights)
    assert_close(listed.loss(scores), implied.loss(scores))
    assert_close(
        sl.lambdarank(None, scores, metric=metric, pairs=pairs, sigma=2),
        sl.lambdarank(labels, scores, qid, metric=metric, sigma=2),
    )


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"scores": [0, np.nan, 1], "qid": [1, 2, 1]}, "scores must be finite.*row 1 has nan"),
        ({"scores": [0, 1, -np.inf]}, "row 2 has -inf"),
        ({"scores": [0, 1]}, r"scores must have shape \(3,\)"),
        ({"labels": [0, np.nan, 1]}, "labels has a NaN or an infinity in row 1"),
        ({"labels": [0, 1, -1]}, "at least 0.*row 2 has -1"),
        ({"labels": [0, 5, 1], "metric": "err"}, "top_grade=4, but row 1 has 5"),
        ({"group": [2, 2]}, "add up to 4, but there are 3 rows"),
        ({"group": [4, -1]}, "query 1 has -1"),
        ({"group": [3], "qid": [1, 1, 1]}, "not both"),
        ({"qid": [3]}, "use group"),
        ({"qid": [1, np.nan, 1]}, "row 1"),
        ({"metric": "ndgc"}, "must be one of 'ndcg'"),
        ({"metric": "precision"}, "give k"),
        ({"metric": "hinge", "k": 3}, "no cut-off"),
        ({"metric": "ndcg@3", "k": 3}, "given twice"),
        ({"truncation": 0}, "at least 1"),
        ({"trunc": 3}, "trunc"),
        ({"sigma": 0}, "sigma must be"),
        ({"preset": "catboost"}, "preset must be"),
        ({"sample_weight": [1, -1, 1]}, "row 1 has -1"),
        ({"query_weight": [1, 1, 1]}, "one for each query"),
        ({"propensity": [1, 0, 1]}, "propensity must be.*row 1 has 0"),
        ({"pairs": [(0, 1)]}, "labels=None"),
        ({"labels": None, "pairs": [(0, 1)]}, "'ranknet', 'hinge'"),
        ({"labels": None, "pairs": [(0, 3)], "metric": "hinge"}, "pair 0 has 3"),
        ({"labels": None, "pairs": [(0, 2)], "metric": "hinge", "group": [2, 1]}, "different q"),
    ],
)
def test_bad_input_names_its_cause(change, message):
    with pytest.raises((ValueError, TypeError), match=message):
        sl.lambdarank(**{"labels": [0, 1, 2], "scores": [0.3, 0.2, 0.1], **change})


def test_ctrl_c_stops_one_long_query(run_python):
    code = """
        import signal, numpy as np, shortlist as sl
        objective = sl.ranking.LambdaRank(np.arange(3_000_000) % 5, metric="ranknet")
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        signal.setitimer(signal.ITIMER_REAL, 0.3)
        objective(np.zeros(3_000_000))
    """
    assert "KeyboardInterrupt" in run_python(code).stderr
