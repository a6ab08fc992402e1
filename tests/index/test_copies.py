"""Identical rows are searched once, and every one of them can still come back."""

import pickle

import numpy as np
import pytest

import shortlist as sl
from oracles import search as oracle


@pytest.fixture(scope="module")
def lattice():
    """Rows with one to thousands of copies, many of them equally far from a query."""
    random = np.random.default_rng(0)
    distinct = random.integers(4, size=(4000, 8)) / np.float32(2)
    rows = distinct[np.r_[np.arange(4000), random.zipf(1.4, 8000) % 4000]]
    return random.permutation(rows), random.permutation(len(rows)) * 3, distinct[:12]


def assert_exact(index, lattice, eligible, **filters):
    rows, ids, queries = lattice[0][eligible], lattice[1][eligible], lattice[2]
    order = np.array([np.lexsort((ids, row)) for row in oracle.distances(queries, rows, "l2")])
    for k in (1, 30, 3000):
        for dial in ({"recall": 1}, {"probes": 10**6}):
            for batch in (slice(1), slice(None)):
                found = index.search(queries[batch], k, **dial, **filters)
                np.testing.assert_array_equal(found.ids, ids[order[batch, :k]])
    within = index.search_radius(queries[0], 0.9, recall=1, **filters).ids
    count = np.sum(oracle.distances(queries[0], rows, "l2") < 0.9)
    np.testing.assert_array_equal(within, ids[order[0, :count]])


def test_each_distinct_row_is_in_the_buckets_once(build, lattice):
    entries = build(sl.Index, lattice[0])._state()[1]["bucket_sizes"].sum()
    assert entries == 2 * len(np.unique(lattice[0], axis=0))


@pytest.mark.parametrize("option", ["allow", "exclude"])
def test_filters_pick_among_copies(kind, build, lattice, option):
    rows, ids, _ = lattice
    eligible = (ids > 9000) & (ids % 2 == 0)
    named = ids[eligible == (option == "allow")]
    assert_exact(build(kind, rows, ids=ids), lattice, eligible, **{option: named})


@pytest.mark.parametrize("least_kept", [0, 900, 5400], ids=["none", "few", "compacted"])
def test_copies_outlive_their_first_row(kind, build, lattice, least_kept):
    rows, ids, _ = lattice
    index = build(kind, rows[:-100], ids=ids[:-100])
    index.add(rows[-100:], ids[-100:])
    index.remove(ids[ids < least_kept])
    assert_exact(index, lattice, ids >= least_kept)
    assert_exact(pickle.loads(pickle.dumps(index)), lattice, ids >= least_kept)


@pytest.mark.parametrize("small", [False, True])
@pytest.mark.parametrize("k", [1, 10])
def test_copies_do_not_make_a_recall_look_easy(build, topics, metric, small, k):
    rows, queries = np.tile(topics(5000), (12, 1)), topics(500, seed=1)
    index = build(sl.Index, rows, metric, small=small)
    bars = index.search(queries, k, recall=1).distances[:, -1:]
    assert np.mean(index.search(queries, k, recall=0.97).distances <= bars) > 0.95


def test_tuning_with_one_distinct_row_left(build, topics):
    index = build(sl.Index, np.vstack([topics(2100), np.ones((70_000, 24))]))
    index.remove(np.arange(2100))
    index.tune(topics(50))
    assert index.search(topics(1)[0], 2).ids.tolist() == [2100, 2101]


@pytest.mark.parametrize("kind", [sl.Index, sl.LSHIndex])
@pytest.mark.parametrize("allow", [np.r_[:20_000], np.r_[:20_000:10, 20_000:120_000]])
def test_a_filter_is_judged_by_the_distinct_rows_it_admits(kind, build, topics, allow):
    index = build(kind, np.vstack([topics(20_000), np.full((100_000, 24), 9)]))
    queries = topics(1000, seed=1)
    bars = index.search(queries, recall=1, allow=allow).distances[:, -1:]
    assert np.mean(index.search(queries, allow=allow).distances <= bars) > 0.945
