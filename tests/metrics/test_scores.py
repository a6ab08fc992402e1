import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from oracles import metrics as oracle
from shortlist import metrics

ALL = [*oracle.CUT, "r_precision", "auc", "spearman", "kendall", "zero_one"]


def names_at(k):
    cut = {f"{name}@{k}" if k else name: (name, k) for name in oracle.CUT}
    return cut | {name: (name, None) for name in ("r_precision", "auc", "zero_one")}


@pytest.fixture
def table():
    random = np.random.default_rng(0)
    return random.integers(4, size=(20, 30)), random.standard_normal((20, 30))


@pytest.mark.emulated
@settings(max_examples=30)
@given(
    sizes=st.lists(st.integers(1, 130), min_size=1, max_size=3),
    k=st.none() | st.integers(1, 40),
    step=st.sampled_from([1, 0.3]),
    gain=st.sampled_from(["exponential", "linear"]),
)
def test_each_metric_matches_its_definition(simd_level, sizes, k, step, gain):
    random = np.random.default_rng(sizes)
    labels = step * random.choice(5, sum(sizes), p=[0.7, 0.1, 0.1, 0.05, 0.05])
    scores = random.standard_normal(sum(sizes)).round(1)
    result = metrics.evaluate(labels, scores, None, sizes, names_at(k), ties="first", gain=gain)
    for query, rows in enumerate(np.split(np.arange(sum(sizes)), np.cumsum(sizes)[:-1])):
        ranked = labels[rows][oracle.stable_order(scores[rows])]
        for name, (metric, cut) in names_at(k).items():
            expected = oracle.of_ranking(metric, ranked, cut, gain)
            assert result.per_query[name][query] == pytest.approx(expected, abs=1e-12), name


PATTERNS = {
    "normal": lambda random, n: random.standard_normal(n),
    "ascending": lambda random, n: np.arange(n),
    "few values": lambda random, n: random.integers(3, size=n),
    "crowd and scatter": lambda random, n: random.standard_normal(n) * (random.random(n) < 0.3),
    "every scale": lambda random, n: 10.0 ** random.uniform(-300, 300, n),
    "past float32": lambda random, n: 1 + 1e-13 * random.random(n),
    "subnormal": lambda random, n: 5e-324 * random.integers(9, size=n),
    "extremes": lambda random, n: random.choice([-1.7e308, -0.0, 0.0, 1.7e308], n),
    "not finite": lambda random, n: random.choice([np.nan, -np.inf, np.inf, 0, 1], n),
    "masked": lambda random, n: np.where(random.random(n) < 0.2, -np.inf, random.random(n)),
}


@pytest.mark.emulated
@pytest.mark.parametrize("pattern", PATTERNS)
def test_ranking_is_a_stable_sort_with_nan_last(simd_level, pattern):
    random = np.random.default_rng(0)
    for size in [*range(1, 100), 200, 1000, 50_000]:
        scores = PATTERNS[pattern](random, size)
        labels = np.empty(size)
        labels[oracle.stable_order(scores)] = np.arange(size, 0, -1)
        assert metrics.zero_one(labels, scores, ties="first") == 1, size


@settings(max_examples=60)
@given(
    rows=st.lists(st.tuples(st.integers(0, 3), st.integers(0, 2)), min_size=1, max_size=5),
    k=st.none() | st.integers(1, 5),
)
def test_ties_give_the_mean_over_every_order(rows, k):
    labels, scores = np.transpose(rows)
    result = metrics.evaluate(labels, scores, metrics=names_at(k))
    for name, (metric, cut) in names_at(k).items():
        expected = oracle.averaged_over_ties(metric, labels, scores, cut)
        assert result[name] == pytest.approx(expected, abs=1e-12), name


def test_a_tie_of_50000_rows():
    labels = np.arange(50_000) % 2
    result = metrics.evaluate(labels, np.zeros(50_000), metrics=ALL)
    stops, ranks = 1 / 32, np.arange(1, 2000)
    assert result["err"] == pytest.approx((stops * (1 - stops) ** (ranks - 1) / ranks).sum(), 1e-4)
    assert result["mrr"] == pytest.approx(np.log(2), 1e-4)
    assert (result["auc"], result["kendall"], result["spearman"]) == (0.5, 0, 0)


def test_reversing_tied_rows_or_shifting_scores_changes_nothing(table):
    labels, scores = table[0], table[1].round()
    scores[:, :4] = np.nan
    expected = dict(metrics.evaluate(labels, scores, metrics=ALL))
    for changed in (
        (labels[:, ::-1], scores[:, ::-1]),
        (labels, scores - 1000),
        (labels, scores * 200),
    ):
        assert dict(metrics.evaluate(*changed, metrics=ALL)) == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize(("empty", "mean"), [(None, 0.25), (0, 0.25), (1, 0.75), ("skip", 0.5)])
def test_queries_with_nothing_relevant(empty, mean):
    result = metrics.evaluate([0, 0, 0, 1], [4, 3, 2, 1], None, [2, 2], "mrr", empty=empty)
    assert result["mrr"] == mean
    assert result.empty_queries == {"mrr": 1}


def test_precision_divides_by_k_past_the_end():
    assert metrics.precision([1, 1], [2, 1], k=10) == 0.2


def test_queries_come_in_order_of_first_appearance():
    result = metrics.evaluate(
        [0, 1, 1, 0, 1], [5, 4, 3, 2, 1], ["z", "a", "z", "a", "m"], None, "mrr"
    )
    assert result.queries.tolist() == ["z", "a", "m"]
    assert result.per_query["mrr"].tolist() == [0.5, 1, 1]


def test_large_labels():
    assert metrics.dcg([31, 500], [2, 1], k=1) == 2**31 - 1
    with pytest.raises(ValueError, match="gain='linear'"):
        metrics.ndcg([2000, 0], [1, 2])
    assert metrics.ndcg([2000, 0], [1, 2], gain="linear") == pytest.approx(1 / np.log2(3))


@pytest.mark.parametrize("dtype", [bool, np.uint8, np.int32, np.uint64, np.float16, ">f8", object])
def test_any_numeric_type(table, dtype):
    labels, scores = table[0] % 2, table[1]
    assert metrics.ndcg(labels.astype(dtype), scores) == metrics.ndcg(labels, scores)


def test_threshold_sets_what_is_relevant():
    assert metrics.mrr([1, 2], [2, 1], threshold=2) == 0.5


@pytest.mark.threads
def test_same_bits_at_any_thread_count():
    labels, scores = np.random.default_rng(0).integers(5, size=(2, 1000, 50))
    one, two = (metrics.evaluate(labels, scores, metrics=ALL, threads=n).per_query for n in (1, 2))
    assert_array_equal(list(one.values()), list(two.values()))


def test_sklearn_preset(table):
    reference = pytest.importorskip("sklearn.metrics")
    labels, scores = table[0], table[1].round(1)
    result = metrics.evaluate(
        labels, scores, metrics=["ndcg@5", "dcg", "ap", "auc"], preset="sklearn"
    )
    assert dict(result) == pytest.approx(
        {
            "ndcg@5": reference.ndcg_score(labels, scores, k=5),
            "dcg": reference.dcg_score(labels, scores),
            "ap": reference.average_precision_score(labels > 0, scores, average="samples"),
            "auc": reference.roc_auc_score(labels > 0, scores, average="samples"),
        }
    )
    curves = metrics.roc_curve(labels, scores, per_query=True)
    assert_allclose(
        curves[3], reference.roc_curve(labels[3] > 0, scores[3], drop_intermediate=False)
    )


@pytest.mark.parametrize("decimals", [0, 9])
def test_correlations_match_scipy(table, decimals):
    stats = pytest.importorskip("scipy.stats")
    labels, scores = table[1][::-1].round(decimals), table[1].round(decimals)
    for ours, theirs in ((metrics.spearman, stats.spearmanr), (metrics.kendall, stats.kendalltau)):
        expected = [theirs(*query).statistic for query in zip(labels, scores, strict=True)]
        assert_allclose(ours(labels, scores, per_query=True), expected, atol=1e-12)


def test_pairwise_disagreement():
    pairs, scores = [(0, 1), (1, 2), (2, 0), (3, 4)], [3, 2, 2, np.nan, 0, 7]
    count = metrics.pairwise_disagreement(pairs, scores, group=[3, 2, 1], per_query=True)
    assert count.tolist() == [1.5, 1, 0]
    share = metrics.pairwise_disagreement(
        pairs, scores, group=[3, 2, 1], pair_weight=[6, 2, 2, 1], normalize=True
    )
    assert share == pytest.approx((0.3 + 1) / 2)
    assert metrics.pairwise_disagreement([(0, 1)], [2**60 + 1, 2**60]) == 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"metrics": "auc@3"}, "no cut-off"),
        ({"metrics": "ndcg@0"}, "k must be"),
        ({"metrics": "f1"}, "must be one of"),
        ({"tie": "first"}, "unknown option 'tie'"),
        ({"empty": "drop"}, "empty must be"),
        ({"preset": "trec"}, "preset must be"),
        ({"threads": 0}, "threads must be"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        metrics.evaluate([1, 0], [1, 2], **options)
