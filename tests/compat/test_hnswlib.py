import pickle
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import shortlist as sl
from shortlist.compat import hnswlib


def filled(rows, space="l2", kind=hnswlib.Index, **options):
    index = kind(space, rows.shape[1])
    index.init_index(len(rows), **options)
    index.add_items(rows)
    return index


@pytest.mark.parametrize(("space", "expected"), [("l2", 20), ("ip", -2), ("cosine", 0.4)])
def test_distances(space, expected):
    labels, distances = filled(np.array([[3, 4]]), space).knn_query([1, 0])
    assert (labels.dtype, labels.shape) == (np.uint64, (1, 1))
    assert_allclose(distances, [[expected]], rtol=1e-6)


def test_deleted_elements_count_and_come_back(rows):
    index = filled(rows[:3])
    index.mark_deleted(1)
    index = pickle.loads(pickle.dumps(index))
    assert (index.element_count, sorted(index.get_ids_list())) == (3, [0, 1, 2])
    assert 1 not in index.knn_query(rows[1], 2)[0]
    for call, message in [
        (lambda: index.knn_query(rows[1], 3), "only 2 elements"),
        (lambda: index.mark_deleted(1), "already deleted"),
        (lambda: index.mark_deleted(9), "not found"),
        (lambda: index.unmark_deleted(2), "not deleted"),
        (lambda: index.add_items(rows[:2], [0, 7]), "resize_index"),
        (lambda: index.resize_index(2), "3 elements"),
    ]:
        with pytest.raises(RuntimeError, match=message):
            call()
    index.unmark_deleted(1)
    assert_array_equal(index.get_items([0, 1, 2]), rows[:3])


@given(
    st.lists(
        st.tuples(st.sampled_from(["flip", "flip", "add", "query", "copy"]), st.integers(0, 3))
    )
)
def test_any_history_of_marks_matches_a_set(rows, steps):
    index, live = filled(rows[:4]), {0, 1, 2, 3}
    for step, label in [*steps, ("query", 0)]:
        if step == "flip":
            (index.mark_deleted if label in live else index.unmark_deleted)(label)
            live ^= {label}
        elif step == "add":
            index.add_items(rows[label], label)
            live.add(label)
        elif step == "copy":
            index = pickle.loads(pickle.dumps(index))
        else:
            assert {*index.knn_query(rows[9], len(live))[0][0].tolist()} == live
            assert_array_equal(index.get_items([*live]), rows[[*live]])
        assert (index.element_count, sorted(index.get_ids_list())) == (4, [0, 1, 2, 3])


def test_a_marked_element_is_gone_for_whichever_call_comes_next(rows):
    index = filled(np.tile(rows, (8, 1)), allow_replace_deleted=True)
    for label in range(1400):
        index.mark_deleted(np.uint64(label))
    index.unmark_deleted(1399)
    index.unmark_deleted(0)
    assert (index.element_count, sorted(index.get_ids_list())) == (1600, [*range(1600)])
    assert sorted(index.knn_query(rows[0], 202)[0][0]) == [0, *range(1399, 1600)]
    index.mark_deleted(0)
    with pytest.raises(RuntimeError, match="already deleted"):
        index.mark_deleted(0)
    with pytest.raises(RuntimeError, match="not found"):
        index.get_items([0])
    index.mark_deleted(1500)
    index.add_items(-rows[0], [1500])
    assert index.knn_query(-rows[0])[0] == 1500


@pytest.mark.parametrize(("label", "following"), [(0, 3), (4, 5)])
def test_a_loaded_index_numbers_rows_from_its_count_if_that_replaces_none(rows, label, following):
    index = filled(rows[:3])
    index.resize_index(9)
    index.add_items(rows[3:5], [0, label])
    index.set_num_threads(7)
    index = pickle.loads(pickle.dumps(index))
    index.add_items(rows[9])
    assert (index.knn_query(rows[9])[0], index.num_threads) == (following, 7)


def test_the_last_row_under_a_label_wins(rows):
    index = filled(rows[:2], allow_replace_deleted=True)
    index.mark_deleted(0)
    index.add_items(rows[5:8], [1, 9, 1], replace_deleted=True)
    assert sorted(index.get_ids_list()) == [1, 9]
    assert_array_equal(index.get_items([9, 1]), rows[6:8])


@pytest.mark.parametrize("step", [2, 7, 1000])
def test_a_filter_gives_the_nearest_rows_that_pass(crowd, step):
    base, queries, _ = crowd
    asked = []

    def admits(label):
        asked.append(label)
        return label % step == 0

    found = filled(base, kind=hnswlib.BFIndex).knn_query(queries[:2], 3, filter=admits)[0]
    assert_array_equal(
        found, step * filled(base[::step], kind=hnswlib.BFIndex).knn_query(queries[:2], 3)[0]
    )
    assert len(asked) < (600 if step < 10 else 1.5 * len(base))


def test_ef_trades_speed_for_recall(crowd, recall_of):
    index = filled(crowd[0])
    low = recall_of(index.knn_query(crowd[1], 10)[0])
    index.set_ef(400)
    assert 0.7 < low < recall_of(index.knn_query(crowd[1], 10)[0]) > 0.985


@pytest.mark.threads
def test_threads_may_add_at_once(rows):
    index = hnswlib.Index("l2", 8)
    index.init_index(len(rows))
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(index.add_items, rows))
    assert_array_equal(np.sort(index.get_items(range(len(rows))), 0), np.sort(rows, 0))


def test_loading_checks_the_space_and_may_grow(rows, tmp_path):
    filled(rows).save_index(tmp_path / "index")
    index = hnswlib.Index("l2", 8)
    index.load_index(tmp_path / "index", max_elements=201)
    index.add_items(-rows[0])
    assert index.knn_query(-rows[0])[0] == 200
    with pytest.raises(sl.FileFormatError, match="metric 'l2'"):
        hnswlib.Index("ip", 8).load_index(tmp_path / "index")


@pytest.mark.unsanitized
def test_recall_by_inner_product_on_rows_of_uneven_length():
    """hnswlib gets about 0.8 at its default ef, and the probes for other metrics 0.65."""
    random = np.random.default_rng(0)
    rows = np.float32(random.normal(size=(15_300, 50)) * random.lognormal(size=(15_300, 1)))
    index = hnswlib.Index("ip", 50)
    index.init_index(len(rows))
    index.add_items(rows[300:])
    best = sl.topk(rows[:300] @ rows[300:].T, 10)
    found = index.knn_query(rows[:300], 10)[0].astype(int)
    assert np.mean([np.isin(ids, true) for ids, true in zip(found, best, strict=True)]) > 0.78


def test_the_count_holds_while_a_query_moves_marked_rows(rows):
    """Another thread could read it at any of these steps."""
    index, counts = filled(rows[:5]), set()
    index.mark_deleted(0), index.knn_query(rows[0])
    index.unmark_deleted(0), index.mark_deleted(1)
    sys.setprofile(lambda *event: counts.add(index.element_count))
    try:
        index.knn_query(rows[0])
    finally:
        sys.setprofile(None)
    assert counts == {5}
