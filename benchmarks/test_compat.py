"""The same calls on faiss, hnswlib, annoy and scikit-learn, and on their adapters.

compare_drop_in.py checks that the recall is no lower, on real sets.
"""

import importlib
import pickle
from functools import cache, partial
from types import SimpleNamespace

import numpy as np
import pytest
from file_cases import durably
from sklearn import neighbors

from shortlist import compat

K = 10


@cache
def make_rows(count, dim=50, uniform=False):
    """Return rows and 100 queries: in 100 clusters, or uniform."""
    random = np.random.default_rng(0)
    rows = random.random((count + 100, dim), np.float32)
    if not uniform:
        rows += random.random((100, dim), np.float32)[random.integers(100, size=len(rows))]
    return rows[100:], rows[:100]


def build_faiss(lib, rows, description):
    index = lib.index_factory(rows.shape[1], description.format(int(len(rows) ** 0.5)))
    index.train(rows)
    if "IDMap" in description:
        index.add_with_ids(rows, np.arange(len(rows)) * 7)
    else:
        index.add(rows)
    if "IVF" in description:
        index.nprobe = 4
    return index


def build_hnswlib(lib, rows, _):
    index = lib.Index("l2", rows.shape[1])
    index.init_index(2 * len(rows))
    index.add_items(rows)
    return index


def build_annoy(lib, rows, _):
    index = lib.AnnoyIndex(rows.shape[1], "angular")
    for item, row in enumerate(rows):
        index.add_item(item, row.data)  # annoy reads a memoryview faster than an array
    index.build(10)
    return index


KINDS = {
    "flat": ("faiss", build_faiss, "Flat"),
    "idmap": ("faiss", build_faiss, "IDMap2,Flat"),
    "ivf": ("faiss", build_faiss, "IVF{},Flat"),
    "hnsw": ("faiss", build_faiss, "HNSW32"),
    "sq": ("faiss", build_faiss, "IVF{},SQ8"),
    "hnswlib": ("hnswlib", build_hnswlib, None),
    "annoy": ("annoy", build_annoy, None),
}


def libraries(kind):
    return getattr(compat, KINDS[kind][0]), importlib.import_module(KINDS[kind][0])


@cache
def built(kind, *shape):
    (rows, queries), (_, build, description) = make_rows(*shape), KINDS[kind]
    return [
        SimpleNamespace(lib=lib, index=build(lib, rows, description), rows=rows, queries=queries)
        for lib in libraries(kind)
    ]


def run(versus, kind, call, *shape):
    ours, theirs = built(kind, *shape)
    versus(lambda: call(ours), **{KINDS[kind][0]: lambda: call(theirs)})


@pytest.mark.parametrize("kind", KINDS)
def test_build(versus, size, kind):
    rows, (name, build, description) = make_rows(size(300, 2000))[0], KINDS[kind]
    ours, theirs = libraries(kind)
    versus(
        lambda: build(ours, rows, description), **{name: lambda: build(theirs, rows, description)}
    )


@pytest.mark.parametrize("dim", [50, 1536])
@pytest.mark.parametrize("form", [np.ndarray.tolist, np.asarray], ids=["list", "array"])
def test_annoy_add_item(versus, form, dim):
    row = form(make_rows(300, dim)[0][0])
    ours, theirs = (lib.AnnoyIndex(dim, "angular") for lib in libraries("annoy"))
    versus(lambda: ours.add_item(0, row), annoy=lambda: theirs.add_item(0, row))


def search(kind, queries):
    if kind == "annoy":
        return lambda s: [s.index.get_nns_by_vector(q, K) for q in s.queries[:queries]]
    method = "knn_query" if kind == "hnswlib" else "search"
    return lambda s: getattr(s.index, method)(s.queries[:queries], K)


@pytest.mark.parametrize("queries", [1, 100])
@pytest.mark.parametrize("kind", KINDS)
def test_search(versus, size, kind, queries):
    run(versus, kind, search(kind, queries), size(300, 2000))


@pytest.mark.parametrize(
    "shape", [(10_000, 3), (2000, 1536), (1000, 3072), (5000, 50, True)], ids=str
)
@pytest.mark.parametrize("kind", ["flat", "ivf", "hnswlib", "annoy"])
def test_search_other_data(versus, kind, shape):
    run(versus, kind, search(kind, 1), *shape)


def selecting(s):
    selector = s.lib.IDSelectorBatch(np.arange(0, len(s.rows), 10))
    return s.index.search(s.queries[:1], K, params=s.lib.SearchParameters(sel=selector))


def replace_one(s):
    s.index.remove_ids(np.array([70]))
    s.index.add_with_ids(s.rows[10:11], np.array([70]))


def remove_first(s):
    """The rows go round, so this comes after the other cases on the flat index."""
    row = s.index.reconstruct(0)[None]
    s.index.remove_ids(np.array([0]))
    s.index.add(row)
    s.index.search(row, K)


def add_singly(s):
    index = s.lib.IndexFlatL2(50)
    for row in s.rows[:300, None]:
        index.add(row)


def delete_and_restore(s, labels):
    """A query follows each, since the adapter leaves the work to it."""
    for label in labels:
        s.index.mark_deleted(label)
    s.index.knn_query(s.queries[0], K)
    for label in labels:
        s.index.unmark_deleted(label)
    s.index.knn_query(s.queries[0], K)


CALLS = {
    "flat: float64 strided": lambda s: s.index.search(s.queries.astype(float)[::2], K),
    "flat: range_search": lambda s: s.index.range_search(s.queries, 7.0),
    "flat: selector": selecting,
    "flat: reconstruct": lambda s: s.index.reconstruct(7),
    "flat: reconstruct_n": lambda s: s.index.reconstruct_n(0, len(s.rows)),
    "flat: search_and_reconstruct": lambda s: s.index.search_and_reconstruct(s.queries, K),
    "flat: add singly": add_singly,
    "flat: knn": lambda s: s.lib.knn(s.queries, s.rows, K),
    "flat: normalize_L2": lambda s: s.lib.normalize_L2(s.rows.copy()),
    "flat: merge_from": lambda s: s.lib.index_factory(50, "Flat").merge_from(
        build_faiss(s.lib, s.rows, "Flat")
    ),
    "flat: remove, add, search": remove_first,
    "idmap: selector": selecting,
    "idmap: reconstruct_batch": lambda s: s.index.reconstruct_batch(np.arange(0, len(s.rows), 7)),
    "idmap: replace one": replace_one,
    "ivf: replace one": replace_one,
    "ivf: serialize": lambda s: s.lib.deserialize_index(s.lib.serialize_index(s.index)),
    "hnswlib: filter": lambda s: s.index.knn_query(
        s.queries[0], K, 1, lambda label: label % 4 == 0
    ),
    "hnswlib: replace one": lambda s: s.index.add_items(s.rows[:1], [0]),
    "hnswlib: mark and unmark": lambda s: (s.index.mark_deleted(5), s.index.unmark_deleted(5)),
    "hnswlib: delete and restore 1": lambda s: delete_and_restore(s, [5]),
    "hnswlib: delete and restore 100": lambda s: delete_and_restore(s, range(100)),
    "hnswlib: get_items": lambda s: s.index.get_items(range(100)),
    "hnswlib: get_ids_list": lambda s: s.index.get_ids_list(),
    "hnswlib: pickle": lambda s: pickle.loads(pickle.dumps(s.index)),
    "annoy: get_nns_by_item": lambda s: s.index.get_nns_by_item(7, K, include_distances=True),
    "annoy: query a list": lambda s: s.index.get_nns_by_vector(s.queries[0].tolist(), K),
    "annoy: get_item_vector": lambda s: s.index.get_item_vector(7),
    "annoy: get_distance": lambda s: s.index.get_distance(7, 8),
}


@pytest.mark.parametrize("call", CALLS)
def test_call(versus, size, call):
    run(versus, call.partition(":")[0], CALLS[call], size(300, 2000))


def save(kind, s, path):
    if kind == "ivf":
        return s.lib.write_index(s.index, path)
    return s.index.save(path) if kind == "annoy" else s.index.save_index(path)


def load(kind, s, path):
    if kind == "ivf":
        return s.lib.read_index(path)
    if kind == "annoy":
        return s.lib.AnnoyIndex(50, "angular").load(path)
    return s.lib.Index("l2", 50).load_index(path)


@pytest.mark.parametrize("kind", ["ivf", "hnswlib", "annoy"])
def test_file(versus, size, tmp_path, kind):
    (ours, theirs), name = built(kind, size(300, 2000)), KINDS[kind][0]
    mine, other = str(tmp_path / "mine"), str(tmp_path / "other")
    rival = {name: lambda: durably(partial(save, kind, theirs), other)}
    versus(lambda: save(kind, ours, mine), part="save", **rival)
    versus(lambda: load(kind, ours, mine), part="load", **{name: lambda: load(kind, theirs, other)})


@pytest.mark.parametrize("kind", ["ivf", "hnswlib", "annoy"])
def test_convert(versus, size, kind):
    """The other way to move is to have the original build it again."""
    theirs, (name, build, description) = built(kind, size(300, 2000))[1], KINDS[kind]
    arguments = (theirs.index, "angular") if kind == "annoy" else (theirs.index,)
    versus(
        lambda: getattr(compat, f"from_{name}")(*arguments),
        rebuilding=lambda: build(theirs.lib, theirs.rows, description),
    )


def test_ann_benchmarks(versus):
    (rows, queries), ours = make_rows(20_000), compat.ann_benchmarks.Shortlist("euclidean")
    ours.fit(rows)
    graph = built("hnswlib", 20_000)[1].index
    versus(lambda: ours.query(queries[0], K), hnswlib=lambda: graph.knn_query(queries[0], K))


NEIGHBOURS = {
    "graph": lambda lib, rows, _: lib.KNeighborsTransformer(n_jobs=-1).fit_transform(rows),
    "kneighbors": lambda _, rows, fitted: fitted.kneighbors(rows[:100]),
    "kneighbors of one": lambda _, rows, fitted: fitted.kneighbors(rows[:1]),
    "radius_neighbors": lambda _, rows, fitted: fitted.radius_neighbors(rows[:100]),
    "radius_neighbors_graph": lambda _, rows, fitted: fitted.radius_neighbors_graph(rows[:100]),
}


@pytest.mark.parametrize("dim", [3, 50])
@pytest.mark.parametrize("call", NEIGHBOURS)
def test_sklearn(versus, size, call, dim):
    rows, work = make_rows(size(300, 2000), dim)[0].astype(np.float64), NEIGHBOURS[call]
    ours, theirs = (
        lib.NearestNeighbors(radius=dim / 20, n_jobs=-1 if dim > 3 else None).fit(rows)
        for lib in (compat, neighbors)
    )
    versus(lambda: work(compat, rows, ours), sklearn=lambda: work(neighbors, rows, theirs))
