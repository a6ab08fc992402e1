import numpy as np
import pytest
from numpy.testing import assert_allclose

import shortlist as sl
from shortlist.compat import UnsupportedError
from shortlist.compat.annoy import AnnoyIndex


def built(items, metric="euclidean"):
    index = AnnoyIndex(len(next(iter(items.values()))), metric)
    for item, vector in items.items():
        index.add_item(item, vector)
    index.build(4)
    return index


@pytest.mark.parametrize(
    ("metric", "items", "distances"),
    [
        ("angular", [0, 2**40], [0, 0.8**0.5]),
        ("euclidean", [0, 2**40], [0, 20**0.5]),
        ("dot", [2**40, 0], [3, 1]),
    ],
)
def test_distances(metric, items, distances):
    index = built({0: [1, 0], 2**40: [3, 4]}, metric)
    found = index.get_nns_by_item(0, 10**9, include_distances=True)
    assert found[0] == items
    assert_allclose(found[1], distances, rtol=1e-6)
    assert_allclose([index.get_distance(0, item) for item in items], distances, rtol=1e-6)
    assert (index.get_n_items(), index.get_item_vector(1)) == (2**40 + 1, [0, 0])


def test_an_added_vector_is_copied():
    index, vector = AnnoyIndex(2, "dot"), np.ones(2, np.float32)
    index.add_item(0, vector)
    vector[:] = 9
    assert index.get_item_vector(0) == [1, 1]
    index.add_item(2, vector)
    index.add_item(0, [2, 0])
    assert [index.get_distance(0, item) for item in range(3)] == [4, 0, 18]


def test_search_k_trades_speed_for_recall(crowd, recall_of):
    index = built(dict(enumerate(crowd[0])))
    low, high, whole = (
        recall_of([index.get_nns_by_vector(query, 10, search_k) for query in crowd[1]])
        for search_k in (-1, 5000, 24_000)
    )
    assert 0.6 < low < high <= whole == 1


def test_life_cycle(tmp_path):
    index = AnnoyIndex(1, "euclidean")
    index.on_disk_build(tmp_path / "index")
    index.add_item(3, [5])
    with pytest.raises(RuntimeError, match="hasn't been built"):
        index.get_nns_by_item(3, 1)
    index.build(7)
    index.unload()
    assert index.get_n_items() == 0
    index.load(tmp_path / "index")
    assert index.get_n_trees() == 7
    with pytest.raises(RuntimeError, match="unbuild"):
        index.add_item(0, [1])
    index.unbuild()
    index.add_item(0, [1])
    index.build(-1)
    assert index.get_nns_by_vector([0], 5) == index.get_nns_by_vector([0], -1) == [0, 3]
    with pytest.raises(sl.FileFormatError, match="dimension 1"):
        AnnoyIndex(2, "euclidean").load(tmp_path / "index")


def test_mistakes():
    index, fresh = built({0: [1, 0]}), AnnoyIndex(2, "dot")
    for call, error, message in [
        (lambda: AnnoyIndex(2, "hamming"), UnsupportedError, "hamming"),
        (lambda: index.get_nns_by_vector([1], 1), IndexError, "wrong length"),
        (lambda: index.get_nns_by_vector([[1, 0]], 1), ValueError, "1-D"),
        (lambda: index.get_nns_by_item(1, 1), IndexError, "larger"),
        (lambda: index.get_distance(0, 1), IndexError, "larger"),
        (lambda: fresh.add_item(4, [1, 1e99]), ValueError, "item 4"),
        (lambda: fresh.add_item(4, [1, "a"]), TypeError, "real numbers"),
        (lambda: fresh.add_item(-1, [1, 0]), IndexError, "negative"),
        (lambda: fresh.add_item(4, [1, np.nan]), ValueError, "item 4"),
    ]:
        with pytest.raises(error, match=message):
            call()
    assert fresh.build(1)
    assert fresh.get_nns_by_vector([1, 0], 3) == []
