import copy
import io
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import shortlist as sl
from shortlist.compat import UnsupportedError, faiss

WORST = np.finfo(np.float32).max


def filled(description, rows, ids=None, metric=faiss.METRIC_L2):
    index = faiss.index_factory(rows.shape[1], description, metric)
    index.add(rows) if ids is None else index.add_with_ids(rows, ids)
    return index


@pytest.mark.parametrize(
    ("description", "name", "kind", "small"),
    [
        ("Flat", "IndexFlat", sl.ExactIndex, None),
        ("LSH16rt", "IndexLSH", sl.LSHIndex, None),
        ("HNSW", "IndexHNSWFlat", sl.Index, False),
        ("HNSW16,Flat", "IndexHNSWFlat", sl.Index, False),
        ("HNSW16_SQ8", "IndexHNSWSQ", sl.Index, True),
        ("HNSW16,PQ4", "IndexHNSWPQ", sl.Index, True),
        ("IVF4,Flat", "IndexIVFFlat", sl.Index, False),
        ("IVF4_HNSW8,SQfp16", "IndexIVFScalarQuantizer", sl.Index, False),
        ("OPQ4_8,IVF4,PQ4x4fsr", "IndexIVFPQ", sl.Index, True),
        ("IVF4,PQ4x4fs,RFlat", "IndexIVFFlat", sl.Index, False),
    ],
)
def test_factory_strings(rows, description, name, kind, small):
    index = filled(description, rows)
    for same in (index, faiss.clone_index(index)):
        assert type(same) is getattr(faiss, name)
        assert type(same._store.index) is kind
        assert getattr(same._store.index, "small", None) is small
        assert_array_equal(same.assign(rows[:9], 1)[:, 0], range(9))


def test_scores_and_padding():
    l2, ip = faiss.IndexFlatL2(2), faiss.IndexFlatIP(2)
    assert l2
    assert l2.search([[1, 1]], 1)[1].tolist() == [[-1]]
    for index, scores, ids in [(l2, [0, 25, WORST], [0, 1, -1]), (ip, [9, 2, -WORST], [1, 0, -1])]:
        index.add([[1, 1], [4, 5]])
        assert_array_equal(index.search([[1, 1]], 3), [[scores], [ids]])
        assert index.search(np.empty((0, 2)), 3)[0].shape == (0, 3)
    out = np.empty((1, 2), np.float32), np.empty((1, 2), np.int64)
    l2.search([[1, 1]], 2, D=out[0], I=out[1])
    assert_array_equal(out, [[[0, 25]], [[0, 1]]])


def test_range_search_leaves_out_the_boundary():
    index = filled("IDMap,Flat", np.array([[0, 0], [1, 1], [1, 0]]), [7, 8, 9])
    offsets, scores, ids = index.range_search([[0, 0], [9, 9]], 2)
    assert (offsets.tolist(), scores.tolist(), ids.tolist()) == ([0, 2, 2], [0, 1], [7, 9])


@pytest.mark.parametrize(
    "description", ["Flat", "HNSW8", "IVF2,Flat", "IDMap,Flat", "IDMap2,IVF2,Flat"]
)
@given(
    steps=st.lists(
        st.tuples(
            st.sampled_from(["add", "add", "remove", "merge", "copy"]),
            st.lists(st.sampled_from([0, 1, 2, 3, 4, 5, -9, 2**62]), max_size=4),
        ),
        max_size=8,
    )
)
def test_any_history_matches_a_list(description, steps):
    """Row v is [v], so a search from 0 returns the rows in the order that they came."""
    stable = description not in ("Flat", "HNSW8")
    index, model, values = faiss.index_factory(1, description), [], iter(range(99))
    odd = faiss.SearchParameters(sel=faiss.IDSelectorNot(faiss.IDSelectorBatch([0, 2, 4])))
    for step, ids in steps:
        if step == "remove":
            assert index.remove_ids(ids) == sum(label in ids for label, _ in model)
            model = [entry for entry in model if entry[0] not in ids]
        elif step == "copy":
            index = pickle.loads(pickle.dumps(index))
        else:
            new = [(label, next(values)) for label in ids]
            target = index if step == "add" else faiss.index_factory(1, description)
            batch = np.array([value for _, value in new]).reshape(-1, 1)
            target.add_with_ids(batch, ids) if stable else target.add(batch)
            if step == "merge":
                index.merge_from(target)
                assert target.ntotal == 0
            model += new
        if not stable:
            model = list(enumerate(value for _, value in model))
        labels = [label for label, _ in model]
        assert index.ntotal == len(model)
        assert index.assign([[0]], len(model) + 1).tolist() == [[*labels, -1]]
        chosen = index.search([[0]], 40, params=odd)[1]
        assert chosen[chosen != -1].tolist() == [i for i in labels if i not in (0, 2, 4)]
        assert {label: index.reconstruct(label)[0] for label in labels} == dict(model)


def test_the_table_of_ids_does_not_grow_with_churn(rows):
    index = filled("Flat", rows[:4])
    for row in rows[4:]:
        index.add(row[None])
        index.remove_ids([0])
    assert_array_equal(index.reconstruct_n(), rows[-4:])
    assert index._store.index.ids().max() < 10


def test_the_index_under_a_map_counts_positions(rows):
    index = filled("IDMap,Flat", rows[:3], [30, 10, 20])
    index.remove_ids([30])
    assert faiss.vector_to_array(index.id_map).tolist() == [10, 20]
    assert_array_equal(index.index.reconstruct_n(0, 2), rows[1:3])


def test_the_id_map_is_a_snapshot_with_the_methods_of_a_vector(rows):
    index = filled("IDMap,Flat", rows[:4], np.array([30, 10, 20, 40], float))
    before = index.id_map
    index.remove_ids([10])
    assert (before.tolist(), before.size, before.size()) == ([30, 10, 20, 40], 4, 4)
    assert [index.id_map.at(i) for i in range(index.id_map.size())] == [30, 20, 40]
    assert {index.id_map.max()} == {40}


def test_rows_that_share_an_id_are_each_reconstructed(rows):
    index = filled("IVF2,Flat", rows[:4], [7, 7, 7, 8])
    assert_array_equal(index.search_and_reconstruct(rows[:4], 1)[2][:, 0], rows[:4])


def test_whole_numbers_have_exact_squared_distances(simd_level):
    values = np.random.default_rng(0).integers(256, size=(300, 20))
    scores, ids = faiss.knn(values[:9], values, 300)
    assert_array_equal(scores, ((values[:9, None] - values[ids]) ** 2).sum(-1))


@pytest.mark.parametrize("description", ["IVF2,Flat", "IDMap,Flat"])
def test_selectors_follow_what_they_were_made_from(rows, description):
    index = filled(description, rows[:9], np.arange(9)[::-1])
    bitmap, array, span = np.array([1], np.uint8), np.array([1]), faiss.IDSelectorRange(2, 3)
    either = faiss.IDSelectorOr(faiss.IDSelectorBitmap(bitmap), faiss.IDSelectorArray(array))
    params = faiss.SearchParameters(sel=faiss.IDSelectorOr(either, span))

    def admitted():
        return {*index.search(rows[:1], 9, params=params)[1][0].tolist()} - {-1}

    assert admitted() == {0, 1, 2}
    bitmap[0] = 128
    assert admitted() == {7, 1, 2}
    array[0] = 8
    assert admitted() == {7, 8, 2}
    span.imax = 4
    assert admitted() == {7, 8, 2, 3}
    params.sel = faiss.IDSelectorBatch([])
    assert admitted() == set()


@pytest.mark.parametrize("description", ["IVF2,Flat", "IDMap,Flat"])
def test_a_refused_call_changes_nothing(rows, description):
    index, bad = filled(description, rows[:2], [5, 6]), rows[:3].copy()
    bad[2, 0] = np.nan
    for call, error, message in [
        (lambda: index.add_with_ids(bad, [1, 2, 3]), ValueError, "row 2"),
        (lambda: index.add_with_ids(rows[:2], [1]), ValueError, "2 rows, but there are 1 ids"),
        (lambda: index.add_with_ids(rows[:1], [0.5]), TypeError, "must be integers"),
        (lambda: index.add_with_ids(rows[:1], [2.0**53]), TypeError, "must be integers"),
        (lambda: index.add_with_ids(rows[:1], [-1]), ValueError, "cannot be -1"),
        (lambda: index.add_with_ids(rows[:1, :2], [1]), ValueError, "d is 8"),
        (lambda: index.search(rows[0], 1), ValueError, "2-D"),
        (lambda: index.reconstruct(1), RuntimeError, "key 1 not found"),
        (lambda: index.merge_from(index), RuntimeError, "another index"),
        (lambda: index.merge_from(faiss.IndexFlat(8)), RuntimeError, "same dimension"),
    ]:
        with pytest.raises(error, match=message):
            call()
    index.add_with_ids(rows[2:3], [7])
    assert index.assign(rows[:3], 1).tolist() == [[5], [6], [7]]


def test_training_is_optional(rows):
    trained, untrained = (faiss.IndexIVFFlat(faiss.IndexFlatL2(8), 8, 4) for _ in range(2))
    assert not trained.is_trained
    trained.train(rows)
    assert trained.is_trained
    for row in rows[:5]:
        expected = untrained.ntotal
        untrained.add(row[None])
        assert untrained.assign(row[None], 1).item() == expected


@pytest.mark.parametrize(
    ("description", "dial", "parameters", "settings"),
    [
        ("IVF512,Flat", "nprobe", faiss.SearchParametersIVF, (1, 128)),
        ("IDMap,HNSW16", "efSearch", faiss.SearchParametersHNSW, (1, 400)),
    ],
)
def test_dials_trade_speed_for_recall(crowd, recall_of, description, dial, parameters, settings):
    base, queries, _ = crowd
    index, found = filled(description, base, np.arange(len(base))), []
    for setting in settings:
        overridden = index.search(queries, 10, params=parameters(**{dial: setting}))[1]
        faiss.ParameterSpace().set_index_parameters(index, f"{dial}={setting}")
        assert_array_equal(index.assign(queries, 10), overridden)
        found.append(recall_of(overridden))
    assert 0.4 < found[0] < found[1] > 0.985
    assert_array_equal(copy.deepcopy(index).assign(queries, 10), overridden)
    if dial == "nprobe":
        index.nprobe = index.nlist
        assert recall_of(index.assign(queries, 10)) == 1


def test_flat_stays_exact(crowd, recall_of):
    assert recall_of(faiss.knn(crowd[1], crowd[0], 10)[1]) == 1


def test_files(rows, tmp_path):
    index, stream = filled("IDMap2,IVF2,Flat", rows, np.arange(200) * 3), io.BytesIO()
    faiss.write_index(index, tmp_path / "é")
    faiss.write_index(index, faiss.BufferedIOWriter(faiss.PyCallbackIOWriter(stream.write, 100)))
    stream.seek(0)
    for loaded in (
        faiss.read_index(str(tmp_path / "é"), faiss.IO_FLAG_MMAP | faiss.IO_FLAG_READ_ONLY),
        faiss.read_index(faiss.BufferedIOReader(faiss.PyCallbackIOReader(stream.read, 100))),
    ):
        assert type(loaded) is faiss.IndexIDMap2
        loaded.add_with_ids(-rows[:1], [1])
        assert loaded.assign([rows[5], -rows[0]], 1).tolist() == [[15], [1]]
    with pytest.raises(sl.FileFormatError):
        faiss.deserialize_index(faiss.serialize_index(index)[:-9])
    with pytest.raises(RuntimeError, match="No such file"):
        faiss.read_index(tmp_path / "absent")


def test_normalize_works_in_place():
    values = np.array([[3, 4], [0, 0], [3e30, 4e30]], np.float32)
    faiss.normalize_L2(values)
    assert_allclose(values, [[0.6, 0.8], [0, 0], [0.6, 0.8]], rtol=1e-6)
    with pytest.raises(TypeError, match="float32"):
        faiss.normalize_L2(values.tolist())


@pytest.mark.parametrize(
    "call",
    [
        lambda: faiss.index_factory(8, "PCA4,Flat"),
        lambda: faiss.index_factory(8, "IVF4"),
        lambda: faiss.IndexFlat(8, 2),
        lambda: faiss.IndexBinaryFlat(8),
        lambda: faiss.Kmeans(8, 2),
        lambda: faiss.StandardGpuResources(),
        lambda: faiss.IndexFlat(8).sa_encode,
        lambda: faiss.index_factory(8, "IVF4,Flat").quantizer,
        lambda: faiss.ParameterSpace().set_index_parameter(faiss.IndexFlat(8), "nprobe", 2),
    ],
)
def test_what_is_unsupported_says_so(call):
    with pytest.raises(UnsupportedError, match="not supported"):
        call()


def test_features_can_be_probed_and_typos_are_refused():
    assert not hasattr(faiss, "StandardGpuResources")
    assert not hasattr(faiss.IndexFlat(8), "nprobe")
    assert not isinstance(faiss.IndexFlat(8), faiss.IndexPreTransform)
    with pytest.raises(AttributeError, match="nprobes is not supported"):
        faiss.index_factory(8, "IVF4,Flat").nprobes = 3
