"""Ctrl-C may come between any two steps of a change, and must leave all of it or none."""

import pickle

import numpy as np
import pytest

from oracles.interrupts import assert_all_or_nothing
from shortlist.compat import annoy, faiss, hnswlib

ROWS = np.arange(12, dtype=np.float32)[:, None]


@pytest.mark.parametrize(
    "change",
    [
        lambda index: index.knn_query(ROWS[0]),
        lambda index: index.add_items(ROWS[8:10]),
        lambda index: index.add_items(ROWS[8:11], [1, 3, 9], replace_deleted=True),
    ],
)
def test_hnswlib(change):
    def make():
        index = hnswlib.Index("l2", 1)
        index.init_index(20, allow_replace_deleted=True)
        index.add_items(ROWS[:6])
        index.mark_deleted(0), index.mark_deleted(1), index.knn_query(ROWS[0])
        index.unmark_deleted(0), index.mark_deleted(2)
        return index

    def state(index):
        index.add_items(ROWS[11])
        seen = [index.element_count, index.knn_query(ROWS[0], 4)[0].tolist()]
        labels = sorted(index.get_ids_list())
        for label in labels:
            try:
                index.unmark_deleted(label)
            except RuntimeError:
                seen.append(label)
        return seen, labels, index.get_items(labels).tolist()

    assert_all_or_nothing(make, change, state)


@pytest.mark.parametrize(
    ("kind", "change"),
    [
        ("Flat", lambda index: index.add(ROWS[6:8])),
        ("Flat", lambda index: index.remove_ids([1, 3])),
        ("IDMap,Flat", lambda index: index.add_with_ids(ROWS[6:8], [20, 7])),
        ("IDMap,Flat", lambda index: index.remove_ids([11, 13])),
        ("IDMap,Flat", lambda index: index.remove_ids([10, 11, 13, 14])),
        ("IDMap,Flat", lambda index: index.reset()),
    ],
)
def test_faiss(kind, change):
    def add(index, numbers):
        if kind == "Flat":
            index.add(ROWS[numbers])
        else:
            index.add_with_ids(ROWS[numbers], numbers + 10)

    def found(index):
        ids = index.search(ROWS[:1], index.ntotal + 1)[1][0]
        return ids.tolist(), index.reconstruct_batch(ids[:-1]).tolist()

    def make():
        add(index := faiss.index_factory(1, kind), np.arange(6))
        found(index)
        return index

    def state(index):
        before = found(index)
        add(index, np.array([11]))
        return before, found(index), found(pickle.loads(pickle.dumps(index)))

    assert_all_or_nothing(make, change, state)


def test_annoy():
    def make():
        index = annoy.AnnoyIndex(1, "euclidean")
        index.add_item(3, [1]), index.build(1)
        return index

    assert_all_or_nothing(
        make, annoy.AnnoyIndex.unload, lambda index: (index.get_n_items(), index.get_n_trees())
    )
