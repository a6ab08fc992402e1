import annoy
import faiss
import hnswlib
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import shortlist as sl
from shortlist import compat


@pytest.mark.parametrize(
    "description",
    [
        *("Flat", "SQ8", "IDMap,Flat", "IDMap2,HNSW16", "HNSW16,SQ8", "IDMap,IVF4,Flat"),
        *("IVF4,Flat", "IVF4,SQ8", "IVF4,PQ4x4np", "IVF4,PQ4x4fs,RFlat"),
    ],
)
@pytest.mark.parametrize("metric", [faiss.METRIC_L2, faiss.METRIC_INNER_PRODUCT])
def test_from_faiss(rows, description, metric):
    theirs, ids = faiss.index_factory(8, description, metric), np.arange(300)
    theirs.train(rows)
    if description.startswith(("IDMap", "IVF")) and "RFlat" not in description:
        theirs.add_with_ids(rows, ids := 2**40 - 7 * ids)
    else:
        theirs.add(rows)
    dial = "nprobe" if "IVF" in description else "efSearch" if "HNSW" in description else None
    if dial:
        faiss.ParameterSpace().set_index_parameter(theirs, dial, 3)
    stored = faiss.serialize_index(theirs)
    theirs = faiss.deserialize_index(stored)
    ours, native = compat.from_faiss(theirs), compat.from_faiss(theirs, native=True)
    assert_array_equal(faiss.serialize_index(theirs), stored)
    assert (ours.ntotal, ours.metric_type) == (300, metric)
    assert not dial or getattr(ours, "index", ours)._dials()[dial] == 3
    assert_array_equal(native.get(ids), ours.reconstruct_batch(ids))
    lost = np.mean((ours.reconstruct_batch(ids) - rows) ** 2)
    assert lost <= (0 if "Flat" in description else 0.2 if "PQ" in description else 1e-3)


@pytest.mark.parametrize("description", ["LSH", "PCA4,Flat", "IVF4,PQ4x4fs"])
def test_a_faiss_index_without_its_rows_is_refused(description):
    with pytest.raises(compat.UnsupportedError, match="original vectors"):
        compat.from_faiss(faiss.index_factory(8, description))


@pytest.mark.parametrize("space", ["l2", "ip", "cosine"])
def test_from_hnswlib(rows, assert_same, space):
    theirs = hnswlib.Index(space, 8)
    theirs.init_index(400, M=20)
    theirs.add_items(rows, 2**40 - 7 * np.arange(300))
    theirs.set_ef(300)
    theirs.mark_deleted(2**40)
    ours = compat.from_hnswlib(theirs)
    assert (ours.M, ours.ef, ours.max_elements, ours.element_count) == (20, 300, 400, 300)
    assert len(compat.from_hnswlib(theirs, native=True)) == 299
    assert_same(ours.knn_query(rows[:9], 3), theirs.knn_query(rows[:9], 3))
    for index in (ours, theirs):
        index.unmark_deleted(2**40)
    assert_same(ours.get_items([2**40]), theirs.get_items([2**40]))


@pytest.mark.parametrize("metric", ["angular", "euclidean", "dot"])
def test_from_annoy(rows, metric):
    theirs = annoy.AnnoyIndex(8, metric)
    for item, row in enumerate([*rows, np.zeros(8)]):
        theirs.add_item(3 * item, row)
    theirs.build(4)
    ours = compat.from_annoy(theirs, metric)
    assert (ours.get_n_items(), ours.get_n_trees()) == (901, 4)
    assert ours.get_nns_by_item(3, 5) == theirs.get_nns_by_item(3, 5, 10**6)
    native = compat.from_annoy(theirs, metric, native=True)
    assert_array_equal(native.ids(), range(0, 901, 3))
    assert_allclose(native.get(native.ids()[:-1]), rows)
    with pytest.raises(ValueError, match="metric is not"):
        compat.from_annoy(theirs, "dot" if metric != "dot" else "angular")


def test_a_converter_takes_only_its_own_library():
    with pytest.raises(TypeError, match="real hnswlib"):
        compat.from_hnswlib(faiss.IndexFlatL2(8))


def test_their_files_name_the_converter(rows, tmp_path):
    path = str(tmp_path / "index")
    graph, forest = hnswlib.Index("l2", 8), annoy.AnnoyIndex(8, "angular")
    graph.init_index(9)
    forest.add_item(0, rows[0])
    forest.build(1)
    for name, save, load in [
        (
            "faiss",
            lambda path: faiss.write_index(faiss.IndexFlat(8), path),
            compat.faiss.read_index,
        ),
        ("hnswlib", graph.save_index, compat.hnswlib.Index("l2", 8).load_index),
        ("annoy", forest.save, compat.annoy.AnnoyIndex(8, "angular").load),
    ]:
        save(path)
        for loader in (load, sl.load):
            with pytest.raises(sl.FileFormatError, match=f"from_{name}"):
                loader(path)
