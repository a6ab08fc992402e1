"""The recall that is asked for is the recall that is had."""

import numpy as np
import pytest

import shortlist as sl
from oracles import search as oracle

slow = pytest.mark.unsanitized  # large samples, through code that smaller tests run there too


@pytest.fixture(params=[sl.Index, sl.LSHIndex], ids=lambda kind: kind.__name__)
def kind(request):
    return request.param


def recall_of(index, queries, k=10, recall=0.95):
    bars = index.search(queries, k, recall=1).distances[:, -1:]
    return np.mean(index.search(queries, k, recall=recall).distances <= bars)


@slow
def test_asked_recall_is_met_and_not_by_searching_exactly(kind, metric, build, topics):
    index, queries = build(kind, topics(30_000, 48), metric), topics(2000, 48)
    for k, count in [(1, 2000), (10, 1000), (40, 300), (100, 300)]:
        for recall in (0.9, 0.95, 0.99):
            assert recall_of(index, queries[:count], k, recall) >= recall - 0.01
    assert recall_of(index, queries, 10, 0.8) < 0.95


@slow
def test_recall_on_separate_clusters(kind, build):
    """Here recall leaps with effort: a query needs all of its cluster's buckets, and no others."""
    random = np.random.default_rng(0)
    centres = 2 * random.standard_normal((20, 50))
    rows = centres[random.integers(20, size=21_000)] + random.standard_normal((21_000, 50))
    index = build(kind, rows[1000:])
    for k in (10, 16, 50):
        for recall in (0.9, 0.95, 0.99):
            assert recall_of(index, rows[:1000], k, recall) >= recall - 0.01


def test_more_probes_find_more(kind, build, topics):
    rows, queries = topics(10_000), topics(200)
    index = build(kind, rows)
    found = [
        oracle.recall(index.search(queries, probes=p), queries, rows, "l2") for p in (1, 4, 32)
    ]
    assert found[0] < found[1] < found[2]
    assert found[2] > 0.97


@pytest.mark.parametrize("shape", ["tight clusters", "outliers", "offset", "tiny", "huge"])
def test_awkward_rows(kind, build, topics, shape):
    random = np.random.default_rng(0)
    rows = topics(6300, 16)
    if shape == "tight clusters":
        rows = 1000 * topics(30, 16)[random.integers(30, size=len(rows))] + rows / 10
    rows[:6000:100] *= 1e6 if shape == "outliers" else 1
    rows = rows * {"tiny": 1e-12, "huge": 1e13}.get(shape, 1) + (1e4 if shape == "offset" else 0)
    rows, queries = np.split(rows.astype(np.float32), [6000])
    assert oracle.recall(build(kind, rows).search(queries), queries, rows, "l2") >= 0.94


@slow
def test_users_against_items(kind, build, topics):
    random = np.random.default_rng(0)
    items = topics(20_000, 32) * random.lognormal(0, 0.7, (20_000, 1))
    users = random.standard_normal((2000, 32)) + 0.3
    index = build(kind, items, "ip")
    assert recall_of(index, users[:1000]) >= 0.93
    index.tune(users[1000:])
    assert 0.94 <= recall_of(index, users[:1000]) < 0.98


@slow
def test_tuning_outlasts_growth(build, topics):
    shifted = topics(1200) * np.linspace(0.1, 4, 24)
    index = sl.Index(24, metric="l2")
    index.tune(shifted[:800])
    index.add(topics(20_000))
    assert index.stats().sample_queries == 800
    assert 0.88 <= recall_of(index, shifted[800:], recall=0.9) < 0.95


def test_rows_added_one_at_a_time_by_topic(kind, topics):
    rows = topics(5900, 16)
    rows = rows[np.argsort(rows @ topics(1, 16)[0])]
    index = kind(16, metric="l2")
    for number, row in enumerate(rows):
        index.add(row)
        assert index.search(row, 1).ids[0] == number
    assert recall_of(index, topics(1000, 16)) >= 0.94


@slow
def test_rounds_of_replacement(kind, build, topics):
    random = np.random.default_rng(0)
    index = build(kind, topics(8000))
    fresh = index.stats().memory_bytes
    for number in range(6):
        index.upsert(topics(1600, seed=number) + number / 10, random.permutation(8000)[:1600])
        assert recall_of(index, topics(600) + number / 20) >= 0.94
        assert index.stats().memory_bytes < 1.3 * fresh


def test_small_mode(metric, build, topics):
    rows, queries = topics(8000, 128), topics(200, 128)
    index = build(sl.Index, rows[:3000], metric, small=True)
    index.add(rows[3000:])
    assert index.stats().memory_bytes < 0.45 * rows.nbytes
    errors = np.linalg.norm(index.get(range(8000)) - rows, axis=1) / np.linalg.norm(rows, axis=1)
    assert 0 < errors.max() < 0.03
    found = index.search(queries)
    assert oracle.recall(found, queries, rows, metric) > 0.92
    true = np.take_along_axis(oracle.distances(queries, rows, metric), found.ids, 1)
    np.testing.assert_allclose(found.distances, true, 0.03)


@slow
def test_the_classic_lsh_query_succeeds_as_the_theory_says(build):
    """Rows are symmetric about 0, and so the planes, which pass through their mean, are too."""
    random = np.random.default_rng(0)
    half = oracle.unit(random.standard_normal((20_000, 64)))
    rows, angle, bits = np.concatenate([half, -half]), 0.5, 7
    away = random.standard_normal((1000, 64))
    away = oracle.unit(away - np.sum(away * half[:1000], 1, keepdims=True) * half[:1000])
    queries = np.cos(angle) * half[:1000] + np.sin(angle) * away
    for tables in (1, 3, 8):
        index = build(sl.LSHIndex, rows, "cosine", bits=bits, tables=tables, seed=tables)
        found = index.near(queries, 1.01 * (1 - np.cos(angle))).ids
        assert ((found == np.arange(1000)) | (found == -1)).all()
        expected = 1 - (1 - (1 - angle / np.pi) ** bits) ** tables
        assert np.mean(found >= 0) == pytest.approx(expected, abs=0.05)


@slow
def test_lsh_sizes_itself(build, topics):
    small, large = (build(sl.LSHIndex, topics(count)) for count in (3000, 40_000))
    assert small.bits < large.bits
    assert large.stats().median_bucket < 2 * small.stats().median_bucket


def test_small_mode_does_not_measure_a_batch_from_a_stray_first_row(build, topics):
    index, rows = build(sl.Index, np.zeros((1, 24)), small=True), topics(3000) + 10_000
    np.testing.assert_allclose(index.get(index.add(rows)), rows, atol=0.05)


@slow
@pytest.mark.parametrize(("count", "least"), [(5, 0.93), (20, 0.95)])
def test_averages_of_rows_are_given_more_effort(build, topics, count, least):
    """They lie between the topics. The effort that suits a row finds 0.69 and 0.56 of theirs."""
    index = build(sl.Index, topics(30_000, 48))
    assert recall_of(index, topics(500 * count, 48).reshape(500, count, -1).mean(axis=1)) > least


@slow
@pytest.mark.parametrize("kind", [sl.Index, sl.LSHIndex])
def test_noise_is_given_more_effort_among_separate_clusters(kind, metric, build):
    """A row finds its neighbours in a few buckets. With that effort, noise finds under half."""
    random = np.random.default_rng(0)
    rows = random.choice(random.normal(size=(100, 40)), 30_000) + random.normal(
        0, 0.4, (30_000, 40)
    )
    assert recall_of(build(kind, rows, metric), random.normal(size=(500, 40))) > 0.92


@slow
def test_ties_among_rows_of_zeros_and_ones_do_not_make_a_recall_look_easy(metric, build):
    """Any of the rows that tie would do for a row. A query off the lattice has no such choice."""
    random = np.random.default_rng(0)
    rows = random.random((20_300, 48)) < 0.4
    queries = rows[:300] + random.normal(0, 0.1, (300, 48))
    assert recall_of(build(sl.Index, rows[300:], metric), queries) > 0.945
