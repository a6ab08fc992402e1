"""One script for each library gives the same results on the original and on our adapter."""

import importlib
import pickle

import numpy as np
import pytest

from shortlist import compat


def outcome(call, *arguments):
    try:
        return call(*arguments)
    except (RuntimeError, IndexError) as error:
        return "RuntimeError" if isinstance(error, RuntimeError) else "IndexError"


def use_faiss(faiss, rows, path, description, metric):
    base, more, queries = rows[:250], rows[250:290], rows[290:]
    index, other = (faiss.index_factory(8, description, metric) for _ in range(2))
    stable = description.startswith(("IDMap", "IVF"))
    yield type(index).__name__, index.d, index.metric_type, index.is_trained, bool(index)
    for each, part, first in ((index, base, 0), (other, more, 250)):
        each.train(base)
        if "IVF" in description:
            each.nprobe = 4
        if "HNSW" in description:
            faiss.ParameterSpace().set_index_parameter(each, "efSearch", 500)
        yield each.search(queries, 2)
        ids = (first + np.arange(len(part))) // 2 * 3  # each of them twice
        each.add_with_ids(part, ids) if stable else each.add(part)
    yield index.ntotal, index.search(queries, 5), index.assign(queries, 2)
    yield other.search(queries, 45) if "HNSW" not in description else None
    if "HNSW" not in description:
        offsets, scores, ids = index.range_search(queries, 4.0)
        order = np.lexsort([scores, np.repeat(np.arange(10), np.diff(offsets).astype(int))])
        yield offsets, scores[order], ids[order]
        yield index.remove_ids(np.array([3, 6, 6, 9999])), index.search(queries, 5)
        yield index.remove_ids(faiss.IDSelectorRange(20, 40))
        index.merge_from(other, 0)
        yield index.ntotal, other.ntotal, index.search(queries, 5)
    if description == "Flat":
        yield index.reconstruct(7), index.reconstruct_n(3, 4), outcome(index.reconstruct, 9999)
        yield (
            index.search_and_reconstruct(queries, 2),
            outcome(index.add_with_ids, base, np.arange(250)),
        )
        batch, span = faiss.IDSelectorBatch(np.arange(0, 300, 7)), faiss.IDSelectorRange(50, 99)
        bitmap = np.packbits(np.arange(300) % 5 == 0, bitorder="little")
        for selector in (
            batch,
            faiss.IDSelectorBitmap(bitmap),
            faiss.IDSelectorNot(span),
            faiss.IDSelectorAnd(batch, span),
            faiss.IDSelectorOr(batch, span),
            faiss.IDSelectorXOr(batch, span),
        ):
            yield index.search(queries, 9, params=faiss.SearchParameters(sel=selector))
    faiss.write_index(index, path)
    for copy in (
        faiss.read_index(path),
        pickle.loads(pickle.dumps(index)),
        faiss.clone_index(index),
    ):
        yield copy.ntotal, copy.search(queries, 5)
    index.reset()
    unit = queries.copy()
    faiss.normalize_L2(unit)
    yield index.ntotal, unit, faiss.knn(queries, base, 3, metric)


def use_hnswlib(hnswlib, rows, path, space):
    index, queries = hnswlib.Index(space=space, dim=8), rows[290:]
    index.init_index(max_elements=200, ef_construction=300, M=24, allow_replace_deleted=True)
    index.set_ef(300)
    index.add_items(rows[:150])
    index.add_items(rows[150:200], np.arange(50) + 2**40)
    yield index.space, index.dim, index.M, index.ef, index.ef_construction, index.max_elements
    yield index.knn_query(queries, k=5), index.knn_query(queries[0].tolist())
    yield index.knn_query(queries, 3, num_threads=1, filter=lambda label: label % 3 == 0)
    yield outcome(index.add_items, rows[:1], [999]), outcome(index.knn_query, queries, 201)
    index.resize_index(300)
    index.add_items(rows[200:203], [0, 999, 999], num_threads=1)
    for label in (1, 2, 3):
        index.mark_deleted(label)
    index.unmark_deleted(2)
    yield [outcome(index.mark_deleted, label) for label in (1, 5000)], outcome(index.get_items, [1])
    yield index.get_current_count(), sorted(index.get_ids_list()), index.get_items([0, 2, 999])
    index.add_items(rows[203:206], [500, 501, 502], num_threads=1, replace_deleted=True)
    index.save_index(path)
    loaded = hnswlib.Index(space, 8)
    loaded.load_index(path, max_elements=400)
    loaded.set_ef(300)
    for copy in (loaded, pickle.loads(pickle.dumps(index))):
        yield copy.get_max_elements(), sorted(copy.get_ids_list()), copy.knn_query(queries, 5)


def use_annoy(annoy, rows, path, metric):
    index, everything = annoy.AnnoyIndex(8, metric), 10**6
    for item, row in enumerate(rows[:200]):
        index.add_item(2 * item, row)
    yield outcome(index.add_item, -1, rows[0]), outcome(index.add_item, 0, [1]), index.build(5)
    yield index.f, index.get_n_items(), index.get_n_trees(), index.get_distance(2, 4)
    yield index.get_item_vector(2), index.get_item_vector(3), outcome(index.get_item_vector, 399)
    loaded = annoy.AnnoyIndex(8, metric)
    yield index.save(path), loaded.load(path)
    for each in (index, loaded):
        yield each.get_nns_by_item(6, 500, everything)
        yield each.get_nns_by_vector(rows[290].tolist(), 5, everything, include_distances=True)
    yield loaded.unload(), loaded.get_n_items()


@pytest.mark.parametrize(
    ("name", "options"),
    [
        *(
            ("faiss", (description, metric))
            for description in ("Flat", "IDMap,Flat", "IVF4,Flat", "HNSW32", "IDMap2,HNSW32")
            for metric in (0, 1)
        ),
        *(("hnswlib", (space,)) for space in ("l2", "ip", "cosine")),
        *(("annoy", (metric,)) for metric in ("angular", "euclidean", "dot")),
    ],
    ids=str,
)
def test_one_script_gives_the_same_results(rows, tmp_path, assert_same, name, options):
    script = {"faiss": use_faiss, "hnswlib": use_hnswlib, "annoy": use_annoy}[name]
    ours = list(script(getattr(compat, name), rows, str(tmp_path / "ours"), *options))
    theirs = list(script(importlib.import_module(name), rows, str(tmp_path / "theirs"), *options))
    assert_same(ours, theirs)
