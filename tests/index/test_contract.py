"""What every kind of index promises about searching and changing."""

import os
import pickle

import numpy as np
import pandas as pd
import pytest

import shortlist as sl
from oracles import search as oracle


def test_distances_are_exact_and_sorted(kind, metric, build, topics):
    rows, queries = topics(5000), topics(40)
    index = build(kind, rows, metric)
    found = index.search(queries, 7, recall=0.8)
    assert (found.ids.dtype, found.distances.dtype) == (np.int64, np.float32)
    true = np.take_along_axis(oracle.distances(queries, rows, metric), found.ids, 1)
    np.testing.assert_allclose(found.distances, true, 1e-5, 1e-6)
    assert (np.diff(found.distances) >= 0).all()
    oracle.assert_nearest(index.search(queries, 7, recall=1), queries, rows, metric)
    oracle.assert_nearest(index.search(queries, 7, probes=10**12), queries, rows, metric)


@pytest.mark.parametrize("copies", [100, 1000])
def test_k_rows_come_back_from_groups_of_identical_rows(kind, metric, build, topics, copies):
    rows = np.tile(topics(10), (copies, 1))
    for options in ({}, {"probes": 1}):
        for ids in build(kind, rows, metric).search(rows[:3], 2 * copies, **options).ids:
            assert len(set(ids) - {-1}) == 2 * copies


def test_ties_go_to_the_lower_id(kind, metric, build):
    ids = np.random.default_rng(0).permutation(6000) * 3
    index = build(kind, np.ones((6000, 4)), metric, ids)
    assert (index.search(np.ones((8, 4)), 5).ids == [0, 3, 6, 9, 12]).all()


@pytest.mark.parametrize("others", [0, 3000])
def test_no_cancellation_far_from_the_origin(kind, build, topics, others):
    query = np.array([10000, 10000])
    rows = np.concatenate([np.add(query, [(100, 100), (4, 6), (1, 2), (0, 0)]), topics(others, 2)])
    found = build(kind, rows).search(query, 4)
    assert found.ids.tolist() == [3, 2, 1, 0]
    np.testing.assert_allclose(found.distances, np.sqrt([0, 5, 52, 20000]), 1e-6)


def test_a_result_is_the_same_however_it_is_asked_for(kind, metric, build, topics, assert_same):
    rows, queries = topics(8000), topics(1024)
    index = build(kind, rows, metric)
    batch = index.search(queries, threads=1)
    assert_same(batch, index.search(queries, threads=2))
    assert_same(batch, [np.array(part) for part in zip(*map(index.search, queries), strict=True)])


def test_a_build_is_the_same_on_any_number_of_threads(kind, topics):
    saved = []
    for threads in (1, 3):
        index = kind(24)
        index.add(topics(20_000), threads=threads)
        saved.append(pickle.dumps(index))
    assert saved[0] == saved[1]


def test_empty_index_queries_and_additions(kind):
    index = kind(3)
    assert index.add(np.empty((0, 3))).shape == index.add([]).shape == (0,)
    index.remove([])
    ids, distances = index.search([[1, 2, 3]] * 7, 2)
    assert (ids == -np.ones((7, 2))).all()
    assert np.isposinf(distances).all()
    assert index.search([1, 2, 3], 2).ids.shape == (2,)
    index.add([1, 2, 3])
    assert index.search(np.empty((0, 3)), 2).ids.shape == (0, 2)
    assert index.search([1, 2, 3], 2).ids.tolist() == [0, -1]
    assert index.get([]).shape == (0, 3)


def test_zero_vectors_under_cosine(kind, build, topics):
    rows, queries = topics(100_000, 8), topics(100, 8)
    rows[::1000] = 0
    index = build(kind, rows, "cosine")
    assert (index.search(queries, 100, allow=range(0, 100_000, 1000)).distances == 1).all()
    assert oracle.recall(index.search(queries), queries, rows, "cosine") > 0.93
    zero = index.search(np.zeros(8), 3)
    assert (zero.ids.tolist(), zero.distances.tolist()) == ([0, 1, 2], [1, 1, 1])


def test_a_zero_row_ranks_between_acute_and_obtuse_rows(kind, build):
    index = build(kind, [[-0.1, 1], [0, 0], [0.1, 1]], "cosine")
    assert [index.search([1, 0], k).ids[-1] for k in (1, 2, 3)] == [2, 1, 0]


@pytest.mark.parametrize("held", [0, 3000])
@pytest.mark.parametrize("bad", [np.nan, -np.inf, 1e16, 1e300])
def test_a_bad_value_names_its_row_and_changes_nothing(kind, build, topics, held, bad):
    index = build(kind, topics(held))
    before = pickle.dumps(index)
    rows = topics(20).astype(float)
    rows[[7, 12], 3] = bad
    for call in (index.add, index.search, index.tune, lambda x: index.upsert(x, range(20))):
        with pytest.raises(ValueError, match=r"row 7$"):
            call(rows)
    assert pickle.dumps(index) == before


def read_only(array):
    array.flags.writeable = False
    return array


def tensor(array):
    return pytest.importorskip("torch").tensor(array, requires_grad=True)


@pytest.mark.parametrize(
    "form",
    [
        np.asfortranarray,
        lambda x: np.repeat(x, 2, axis=0)[::2],
        lambda x: x[::-1].copy()[::-1],
        read_only,
        *(lambda x, dtype=dtype: x.astype(dtype) for dtype in ["f2", "f8", ">f4", "i1", "u1"]),
        np.ndarray.tolist,
        pd.DataFrame,
        pytest.param(tensor, marks=pytest.mark.unsanitized),
    ],
)
def test_any_array_gives_the_result_of_its_float32_copy(kind, build, assert_same, form):
    rows = np.random.default_rng(0).integers(0, 100, (60, 6)).astype(np.float32)
    given = form(rows.copy())
    assert_same(
        build(kind, given, "cosine").search(given), build(kind, rows, "cosine").search(rows)
    )
    np.testing.assert_array_equal(given.detach() if form is tensor else given, rows)


def test_byte_valued_rows_have_the_same_distances_either_way(kind, metric, build, topics):
    rows, queries = np.rint(20 * topics(5000)).clip(-128, 127), 20 * topics(50)
    queries[0] = rows[0]
    index = build(kind, rows, metric)
    found = index.search(queries)
    exact = index.search(queries, recall=1, allow=found.ids)
    np.testing.assert_array_equal(found.ids, exact.ids)
    np.testing.assert_array_equal(found.distances, exact.distances)
    assert oracle.recall(found, queries, rows, metric) > 0.92


def test_rows_that_stop_fitting_bytes_stay_whole(kind, build):
    random = np.random.default_rng(0)
    for first, second in [((0, 256), -1), ((-128, 128), 128), ((0, 256), 0.5)]:
        rows = np.r_[random.integers(*first, (2500, 20)), np.full((1, 20), second)]
        index = build(kind, rows[:-1])
        in_bytes = index.stats().memory_bytes
        index.add(rows[-1])
        assert index.stats().memory_bytes > in_bytes + 2500 * 40
        np.testing.assert_array_equal(index.get(index.ids()), rows)
        oracle.assert_nearest(index.search(rows[-9:], recall=1), rows[-9:], rows, "l2")


def test_large_ids_cost_no_memory(kind, build, topics):
    ids = [2**40, 0, 2**63 - 1]
    index = build(kind, topics(3), ids=ids)
    assert index.search(topics(3), 1).ids[:, 0].tolist() == ids
    assert index.stats().memory_bytes < 1000
    with pytest.raises(ValueError, match="largest int64"):
        index.add(topics(1))


@pytest.mark.unsanitized
@pytest.mark.skipif(
    os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") < 15e9, reason="needs 15 GB"
)
def test_more_than_two_to_the_31_values(build):
    rows = np.zeros((2**19 + 8, 4096), np.float32)
    rows[[0, -1], -1] = 8, 9
    index = build(sl.ExactIndex, rows)
    assert index.search(rows[-1], 2).ids.tolist() == [len(rows) - 1, 0]
    np.testing.assert_array_equal(index.get(len(rows) - 1), rows[-1])


def test_ids_and_changes(kind, metric, topics):
    rows, index = topics(6), kind(24, metric=metric)
    assert index.add(rows[:2]).tolist() == [0, 1]
    assert index.add(rows[2], 10).tolist() == [10]
    index.remove(10)
    assert index.add(rows[3]).tolist() == [11]
    assert index.upsert(rows[4:], [1, 5]).tolist() == [1, 5]
    assert (len(index), index.ids().tolist()) == (4, [0, 11, 1, 5])
    assert [key in index for key in (5, np.int8(5), 10, -1, 2**70, "5")] == [True] * 2 + [False] * 4
    np.testing.assert_array_equal(index.get([5, 1, 0]), rows[[5, 4, 0]])
    np.testing.assert_array_equal(index.get(11), rows[3])


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda index: index.add(np.ones((2, 2)), [9, 1]), ValueError, "id 1 .* upsert"),
        (lambda index: index.upsert(np.ones((2, 2)), [9, 9]), ValueError, "9 more than once"),
        (lambda index: index.add(np.ones((2, 2)), [9, -4]), ValueError, "negative: -4"),
        (lambda index: index.add(np.ones((2, 2)), [9]), ValueError, "2 vectors but 1 ids"),
        (lambda index: index.add([1, 1], [9.5]), TypeError, "integers"),
        (lambda index: index.add([1, 1], [2**63]), ValueError, "int64"),
        (lambda index: index.add([1, 1], ["a"]), TypeError, "integers"),
        (lambda index: index.add([1, 1, 1]), ValueError, "3 values a row.* dim=2"),
        (lambda index: index.add([1j, 1]), TypeError, "real numbers"),
        (lambda index: index.remove([0, 7]), KeyError, "id 7"),
        (lambda index: index.get([0, 7]), KeyError, "id 7"),
        (lambda index: index.search(np.ones((1, 1, 2), "f")), ValueError, "1-D or 2-D"),
        (lambda index: index.search(np.ones(3, "f")), ValueError, "dim=2"),
        (lambda index: index.search([1, 1], 0), ValueError, "k must be between"),
        (lambda index: index.search([1, 1], 10**12), ValueError, "k must be between"),
        (lambda index: index.search([1, 1], 2.0), TypeError, "k must be an integer"),
        (lambda index: index.search([1, 1], recall=95), ValueError, "recall must be"),
        (lambda index: index.search([1, 1], recall=np.nan), ValueError, "recall must be"),
        (lambda index: index.search([1, 1], recall=0.9, probes=3), ValueError, "not both"),
        (lambda index: index.search([1, 1], probes=0), ValueError, "probes must be"),
        (lambda index: index.search([1, 1], threads=0), ValueError, "threads must be"),
        (lambda index: index.search([1, 1], recal=0.9), TypeError, "recal"),
        (lambda index: index.search_radius([1, 1], -1), ValueError, "negative"),
        (lambda index: index.tune(np.empty((0, 2))), ValueError, "no queries"),
        (lambda index: setattr(index, "nprobe", 8), AttributeError, "nprobe"),
        (lambda index: setattr(index, "metric", "ip"), AttributeError, None),
    ],
)
def test_a_mistake_is_named_and_changes_nothing(kind, build, call, error, message):
    index = build(kind, [[0, 1], [1, 0]])
    before = pickle.dumps(index)
    with pytest.raises(error, match=message):
        call(index)
    assert pickle.dumps(index) == before


@pytest.mark.parametrize(
    ("create", "message"),
    [
        (lambda: sl.Index(0), "dim"),
        (lambda: sl.ExactIndex(65_537), "65,536"),
        (lambda: sl.Index(4, metric="euclid"), "'l2', 'cosine' or 'ip'"),
        (lambda: sl.LSHIndex(4, bits=65), "bits must be between 1 and 64"),
        (lambda: sl.LSHIndex(4, tables=10**9), "tables must be between 1 and 1,024"),
    ],
)
def test_limits_are_refused(create, message):
    with pytest.raises(ValueError, match=message):
        create()


def test_removed_rows_give_their_memory_back(kind, build, topics):
    rows = topics(20_000)
    index = build(kind, rows)
    for part in np.split(np.arange(5000, 20_000), 30):
        index.remove(part)
    assert index.stats().memory_bytes < 1.25 * build(kind, rows[:5000]).stats().memory_bytes
    index.remove(index.ids())
    assert index.stats().memory_bytes < 1000
    assert index.add(rows[0]).tolist() == [20_000]


def test_repr_and_stats(kind, build, topics):
    index = build(kind, topics(5000))
    stats = index.stats()
    assert repr(index).startswith(f"<{kind.__name__}(dim=24, metric='l2'")
    assert f"5,000 rows, {stats.memory_bytes / 1e6:.1f} MB" in repr(index)
    assert stats.memory_bytes > 5000 * 24 * 4
    if kind is not sl.ExactIndex:
        assert stats.smallest_bucket < 5000 * stats.tables / stats.buckets < stats.largest_bucket
        assert 1 < stats.imbalance < 1.5
        assert f"imbalance {stats.imbalance:.2f}" in repr(index)


@pytest.mark.parametrize("queries", [1, 8])
def test_the_lowest_ids_come_back_from_many_copies_of_the_query(kind, build, topics, queries):
    rows, ids = topics(9000), np.random.default_rng(0).permutation(9000)
    rows[ids % 3 > 0] = rows[0]
    copies = np.sort(ids[(rows == rows[0]).all(axis=1)])
    index = build(kind, rows, "l2", ids)
    found = index.search(np.tile(rows[0], (queries, 1)), 5, exclude=copies[:1], recall=1)
    assert (found.ids == copies[1:6]).all()


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("view", [np.s_[0, ::2], np.s_[:1, ::-2], np.s_[0, :24], np.s_[:0, ::2]])
def test_one_strided_query_is_read_as_its_copy(build, topics, assert_same, dtype, view):
    index, query = build(sl.ExactIndex, topics(100)), topics(2, 48).astype(dtype)[view]
    assert_same(index.search(query), index.search(np.array(query, np.float32)))


@pytest.mark.parametrize("first", [0.5, 1, np.float32(2)])
def test_a_list_is_read_as_its_array(build, topics, assert_same, first):
    index, query = build(sl.Index, topics(100)), [first, *topics(1)[0, 1:].tolist()]
    assert_same(index.search(query), index.search(np.array(query, np.float32)))


@pytest.mark.parametrize("small", [False, True])
def test_the_distance_between_rows_is_that_of_a_search(build, topics, metric, small):
    index = build(sl.Index, topics(50), metric, small=small)
    ids, distances = index.search(index.get(7), 50)
    assert [index._engine.distance(7, other) for other in ids] == distances.tolist()
    with pytest.raises(KeyError, match="id 50"):
        index._engine.distance(7, 50)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_query_with_masked_values_is_refused(build, assert_same, dtype):
    index, query = build(sl.ExactIndex, np.eye(2)), np.array([0, 1], dtype)
    assert_same(index.search(np.ma.array(query)), index.search(query))
    with pytest.raises(TypeError, match="masked values"):
        index.search(np.ma.array(query, mask=[False, True]))
