"""Files that an earlier release saved still open. Running this module writes them."""

from pathlib import Path

import numpy as np

from shortlist.compat import annoy, faiss, hnswlib

GOLDEN = Path(__file__).parent / "golden"
ROWS = np.array([[0, 0], [1, 0], [0, 2], [3, 4]], np.float32)


def test_faiss():
    index = faiss.read_index(GOLDEN / "faiss.npz")
    assert (type(index), index.index.nlist, index.index.nprobe) == (faiss.IndexIDMap2, 8, 3)
    scores, ids = index.search(ROWS[:1], 3)
    assert (scores.tolist(), ids.tolist()) == ([[0, 4, 25]], [[10, 12, 13]])


def test_hnswlib():
    index = hnswlib.Index("l2", 2)
    index.load_index(GOLDEN / "hnswlib.npz")
    assert (index.M, index.max_elements, index.element_count) == (5, 9, 4)
    assert index.knn_query(ROWS[0], 3)[0].tolist() == [[10, 12, 13]]
    index.unmark_deleted(11)
    assert index.get_items([11], "list") == [[1, 0]]


def test_annoy():
    index = annoy.AnnoyIndex(2, "euclidean")
    index.load(GOLDEN / "annoy.npz")
    assert (index.get_n_trees(), index.get_n_items()) == (6, 14)
    assert index.get_nns_by_item(10, 9, -1, True) == ([10, 11, 12, 13], [0, 1, 2, 5])


if __name__ == "__main__":
    ids = [10, 11, 12, 13]
    lists = faiss.index_factory(2, "IDMap2,IVF8,Flat")
    lists.index.nprobe = 3
    lists.add_with_ids(ROWS, ids)
    lists.remove_ids([11])
    faiss.write_index(lists, GOLDEN / "faiss.npz")

    graph = hnswlib.Index("l2", 2)
    graph.init_index(9, M=5)
    graph.add_items(ROWS, ids)
    graph.mark_deleted(11)
    graph.save_index(GOLDEN / "hnswlib.npz")

    forest = annoy.AnnoyIndex(2, "euclidean")
    for item, row in zip(ids, ROWS, strict=True):
        forest.add_item(item, row)
    forest.build(6)
    forest.save(GOLDEN / "annoy.npz")
