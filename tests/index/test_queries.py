"""Filters, radius search, the neighbour graph and near duplicates."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import shortlist as sl
from oracles import search as oracle


def test_a_filter_acts_inside_the_search(kind, build, topics):
    rows, query = topics(100_000, 8), topics(1, 8)[0]
    far = np.argsort(oracle.distances(query, rows, "l2")[0])[-5:]
    index = build(kind, rows)
    assert index.search(query, 5, allow=far).ids.tolist() == far.tolist()
    index.remove(far[0])
    assert index.search(query, 2, allow=far[:2]).ids.tolist() == [far[1], -1]
    assert index.search(query, 2, allow=[]).ids.tolist() == [-1, -1]


@pytest.mark.parametrize("share", [0.9, 0.5, 0.05, 0.001])
@pytest.mark.unsanitized  # too slow there
def test_recall_holds_under_random_and_far_filters(kind, build, topics, share):
    rows, queries = topics(20_000), topics(200)
    index, count = build(kind, rows), int(share * len(rows))
    random = np.random.default_rng(0).permutation(len(rows))[None, :count].repeat(len(queries), 0)
    far = np.argsort(-oracle.distances(queries, rows, "l2"), axis=1)[:, :count]
    for allow in (random, far):
        eligible = np.zeros((len(queries), len(rows)), bool)
        np.put_along_axis(eligible, allow, True, 1)
        for found in (
            index.search(queries, allow=allow),
            index.search(queries, exclude=sparse.csr_matrix(~eligible)),
        ):
            assert np.take_along_axis(eligible, found.ids, 1).all()
            assert (found.ids >= 0).all()
            assert oracle.recall(found, queries, rows, "l2", eligible) >= 0.93


@pytest.mark.parametrize(
    "form",
    [list, tuple, set, iter, np.uint16, pd.Series, sl.IdSet, lambda ids: dict.fromkeys(ids).keys()],
)
def test_one_filter_for_all_queries(kind, build, topics, form):
    rows, queries, ids = topics(700), topics(9), [*range(0, 700, 7), 14, 9999]
    index, listed = build(kind, rows), np.isin(np.arange(700), ids)
    oracle.assert_nearest(index.search(queries, allow=form(ids)), queries, rows, "l2", None, listed)
    found = index.search(queries, exclude=form(ids))
    oracle.assert_nearest(found, queries, rows, "l2", None, ~listed)


def with_stored_zeros(mask):
    matrix = sparse.csr_array(np.ones(mask.shape))
    matrix.data[:] = mask.ravel()
    return matrix


@pytest.mark.parametrize(
    "form",
    [
        lambda mask: [np.flatnonzero(row) for row in mask],
        lambda mask: [set(np.flatnonzero(row).tolist()) for row in mask],
        lambda mask: pd.Series([np.flatnonzero(row).tolist() for row in mask]),
        lambda mask: np.where(mask, np.arange(mask.shape[1]), -1),
        sparse.csr_matrix,
        sparse.coo_array,
        with_stored_zeros,
    ],
)
def test_a_filter_for_each_query(kind, build, topics, form):
    rows, queries = topics(700), topics(9)
    allow, exclude = np.random.default_rng(0).random((2, 9, 700)) < 0.4
    allow[0] = exclude[1] = False
    index = build(kind, rows)
    found = index.search(queries, allow=form(allow), exclude=form(exclude))
    oracle.assert_nearest(found, queries, rows, "l2", None, allow & ~exclude)
    found = index.search(queries, allow=range(600), exclude=form(exclude))
    oracle.assert_nearest(found, queries, rows, "l2", None, (np.arange(700) < 600) & ~exclude)


def test_filters_that_are_refused(kind, build, topics):
    index = build(kind, topics(4))
    with pytest.raises(TypeError, match="boolean mask"):
        index.search(topics(2), allow=np.ones(4, bool))
    with pytest.raises(TypeError, match="boolean mask"):
        index.search(topics(2), exclude=[[True], [False]])
    with pytest.raises(ValueError, match="for 3 queries, but there are 2"):
        index.search(topics(2), allow=[[0], [1], [2]])


def test_a_prepared_filter_follows_changes(kind, build, topics):
    rows, prepared = topics(9), pickle.loads(pickle.dumps(sl.IdSet([2, 5, 20])))
    index, other = build(kind, rows), build(kind, rows[:3])

    def allowed(index):
        return set(index.search(rows[0], 3, allow=prepared).ids) - {-1}

    assert (allowed(index), allowed(other)) == ({2, 5}, {2})
    index.remove([0, 1, 2])
    index.add(rows[0], 20)
    assert allowed(index) == {5, 20}


def test_radius(kind, metric, build, topics):
    rows, queries = topics(6000) + 1, topics(100) + 1
    index, true = build(kind, rows, metric), oracle.distances(queries, rows, metric)
    radius = np.quantile(true, 0.003)
    inside, surely = true <= radius + 1e-4, true <= radius - 1e-4
    for recall, least in [(1, 1), (0.95, 0.94)]:
        ids, distances, offsets = index.search_radius(queries, radius, recall=recall)
        owners = np.repeat(np.arange(100), np.diff(offsets))
        assert inside[owners, ids].all()
        assert surely[owners, ids].sum() >= least * surely.sum()
        np.testing.assert_allclose(distances, true[owners, ids], 1e-5, 1e-6)
        assert (np.lexsort((ids, distances, owners)) == np.arange(len(ids))).all()
    assert set(index.search_radius(queries, np.inf, allow=[4, 8]).ids) == {4, 8}


def test_neighbor_graph(kind, build, topics):
    rows, ids = topics(2500), np.arange(2500) * 2
    rows[1] = rows[0]
    index = build(kind, rows, ids=ids)
    exact = index.knn_graph(4, recall=1)
    np.testing.assert_array_equal(exact.ids, ids)
    oracle.assert_nearest(
        (exact.neighbors[:50], exact.distances[:50]),
        rows[:50],
        rows,
        "l2",
        ids,
        ids[:50, None] != ids,
    )
    assert np.mean(index.knn_graph(4).distances <= exact.distances[:, -1:]) >= 0.94
    assert kind(3).knn_graph(4).neighbors.shape == (0, 4)


def test_near_duplicates(kind, build, topics):
    rows = topics(4000)
    rows[3000:3100] = rows[:100] + topics(100) / 1000
    rows[3999] = rows[0]
    pairs, distances = build(kind, rows).near_duplicates(0.1)
    assert pairs.tolist() == sorted([[0, 3999], [3000, 3999], *([i, i + 3000] for i in range(100))])
    np.testing.assert_allclose(distances, np.linalg.norm(np.subtract(*rows[pairs.T]), axis=1), 1e-5)
    assert kind(3).near_duplicates(0.1).pairs.shape == (0, 2)


@pytest.mark.parametrize("kind", [sl.Index, sl.LSHIndex])
def test_near_duplicates_among_rows_longer_than_their_sketches(kind, build):
    random = np.random.default_rng(0)
    rows = random.standard_normal((6000, 700)) * np.r_[np.full(12, 12), np.ones(688) / 2]
    rows[5900:5960] = rows[:60]
    rows[5960:] = rows[100] + random.standard_normal((40, 700)) / 100
    index = build(kind, rows)
    assert index.stats().sketch_bits < 300
    assert np.diff(index.search_radius(rows[:60], 0).offsets).tolist() == [2] * 60
    assert oracle.recall(index.search(rows[5960:]), rows[5960:], rows, "l2") > 0.94
