"""Every call of the indexes, on one thread, beside faiss, hnswlib, SciPy or NumPy."""

import itertools
from functools import lru_cache, partial

import faiss
import hnswlib
import numpy as np
import pytest
from index_cases import SHAPES, built, generated, uneven_lengths, uniform, unscaled_table
from scipy.spatial import cKDTree

import shortlist as sl
from shortlist import bench

faiss.omp_set_num_threads(1)
QUERIES = 200
KINDS = [sl.Index, sl.LSHIndex, sl.ExactIndex]


def flat(rows, metric="l2"):
    index = (faiss.IndexFlatIP if metric == "ip" else faiss.IndexFlatL2)(rows.shape[1])
    index.add(rows)
    return index


def flat_with_ids(rows):
    index = faiss.IndexIDMap2(faiss.IndexFlatL2(rows.shape[1]))
    index.add_with_ids(rows, np.arange(len(rows)))
    return index


def graph(rows, threads=-1, metric="l2"):
    index = hnswlib.Index(metric, rows.shape[1])
    index.init_index(2 * len(rows), M=16, ef_construction=100)
    index.add_items(rows, num_threads=threads)
    index.set_num_threads(1)
    return index


def faiss_lsh(rows):
    index = faiss.index_factory(rows.shape[1], "LSH512rt,RFlat")
    index.train(rows)
    index.add(rows)
    return index


@lru_cache(maxsize=3)
def topics(count):
    """Rows of 50 values, queries like them, and an index that must not be changed."""
    rows = generated(count, 50)
    return rows, generated(QUERIES, 50), built(sl.Index, rows, "l2")


def rows_of(shape, size):
    """Wide rows come in smaller numbers."""
    make, dim = SHAPES[shape]
    return np.split(make(QUERIES + size(1000, 10_000 if dim < 1000 else 2000), dim), [QUERIES])[
        ::-1
    ]


def searches_at_recall(rows, queries, metric="l2"):
    """The peers that can reach recall 0.95 here, each at the least effort that does."""
    found = {"faiss flat": partial(flat(rows, metric).search, k=10)}
    judge, index = bench.Workload(rows, queries, metric).recall, graph(rows, metric=metric)
    for beam in (10, 14, 20, 28, 40, 56, 80, 112, 160, 320):
        index.set_ef(beam)
        if judge(index.knn_query(queries, 10)[0]) >= 0.95:
            found["hnswlib"] = partial(index.knn_query, k=10)
            break
    if rows.shape[1] < 10:
        found["k-d tree"] = partial(cKDTree(rows).query, k=10)
    return found


def both_modes(versus, queries, ours, rivals):
    def one_by_one(search, rows=tuple(queries[:25, None])):
        return [search(row) for row in rows]

    for mode, run in {"single": one_by_one, "batch": lambda search: search(queries)}.items():
        calls = {name: partial(run, search) for name, search in rivals.items()}
        versus(partial(run, ours), part=mode, **calls)


@pytest.mark.parametrize("shape", SHAPES)
def test_search(versus, size, shape):
    rows, queries = rows_of(shape, size)
    search = partial(built(sl.Index, rows, "l2").search, k=10, threads=1)
    both_modes(versus, queries, search, searches_at_recall(rows, queries))


@pytest.mark.parametrize(
    ("make", "metric"), [(uniform, "ip"), (uneven_lengths, "ip"), (unscaled_table, "cosine")]
)
def test_search_by_other_metrics(versus, size, make, metric):
    rows = make(QUERIES + size(1000, 10_000), 50)
    if metric == "cosine":
        faiss.normalize_L2(rows)
    queries, rows = np.split(rows, [QUERIES])
    search = partial(built(sl.Index, rows, metric).search, k=10, threads=1)
    both_modes(versus, queries, search, searches_at_recall(rows, queries, metric))


@pytest.mark.parametrize("shape", SHAPES)
def test_exact_search(versus, size, shape):
    rows, queries = rows_of(shape, size)
    search = partial(built(sl.ExactIndex, rows, "l2").search, k=10, threads=1)
    both_modes(versus, queries, search, {"faiss flat": partial(flat(rows).search, k=10)})


@pytest.mark.parametrize("shape", ["topics-50", "uniform-50", "topics-1536"])
def test_lsh_search(versus, size, shape):
    rows, queries = rows_of(shape, size)
    judge, theirs = bench.Workload(rows, queries, "l2").recall, faiss_lsh(rows)
    while judge(theirs.search(queries, 10)[1]) < 0.95:
        theirs.k_factor *= 1.5
    search = partial(built(sl.LSHIndex, rows, "l2").search, k=10, threads=1)
    both_modes(versus, queries, search, {"faiss LSH": partial(theirs.search, k=10)})


@pytest.mark.parametrize("shape", ["uniform-3", "topics-50", "half-copies-50", "topics-1536"])
@pytest.mark.parametrize(
    ("kind", "rival"),
    list(zip(KINDS, [partial(graph, threads=1), faiss_lsh, flat], strict=True)),
    ids=[kind.__name__ for kind in KINDS],
)
def test_build(versus, size, kind, rival, shape):
    rows, _ = rows_of(shape, size)
    versus(lambda: kind(rows.shape[1], "l2").add(rows, threads=1), peer=lambda: rival(rows))


def test_exact_build_of_a_million(versus):
    """At this size faiss too copies into memory that is new to the process."""
    rows = generated(1_000_000, 50)
    versus(lambda: sl.ExactIndex(50, "l2").add(rows, threads=1), faiss=lambda: flat(rows))


@pytest.mark.parametrize("form", ["float64", "strided", "list"])
def test_search_converting(versus, form):
    rows, queries, index = topics(10_000)
    given = {
        "float64": queries.astype(float),
        "strided": np.repeat(queries, 2, axis=1)[:, ::2],
        "list": np.array(queries.tolist(), object),
    }[form]
    rivals = {"hnswlib": searches_at_recall(rows, queries)["hnswlib"]}
    both_modes(versus, given, partial(index.search, k=10, threads=1), rivals)


@pytest.mark.parametrize("form", [np.asarray, sl.IdSet])
@pytest.mark.parametrize("option", ["allow", "exclude"])
def test_search_filtered(versus, size, option, form):
    rows, queries, index = topics(size(1000, 10_000))
    ids, theirs = np.arange(0, len(rows), 20), flat(rows)

    def selected():
        selector = faiss.IDSelectorBatch(ids)
        return faiss.SearchParameters(
            sel=selector if option == "allow" else faiss.IDSelectorNot(selector)
        )

    kept = selected()
    ours = partial(index.search, k=10, threads=1, **{option: form(ids)})
    rivals = {"faiss": lambda rows: theirs.search(rows, 10, params=kept)}
    both_modes(versus, queries, ours, rivals)


def test_id_set(versus, size):
    ids = np.random.default_rng(0).permutation(size(100, 100_000))
    versus(lambda: sl.IdSet(ids), faiss=lambda: faiss.IDSelectorBatch(ids))


def test_radius(versus, size):
    rows, queries, index = topics(size(1000, 10_000))
    radius = float(np.median(index.search(queries, 3).distances[:, -1]))
    rivals = {"faiss": partial(flat(rows).range_search, thresh=radius**2)}
    both_modes(versus, queries, partial(index.search_radius, radius=radius, threads=1), rivals)
    hashed = built(sl.LSHIndex, rows, "l2")
    near = partial(hashed.near, queries, radius, threads=1)
    versus(near, part="near", faiss=partial(rivals["faiss"], queries))


def test_all_pairs(versus, size):
    rows, queries, index = topics(size(300, 3000))
    theirs, exact = searches_at_recall(rows, queries)["hnswlib"], flat(rows)
    versus(lambda: index.knn_graph(9, threads=1), part="knn_graph", hnswlib=lambda: theirs(rows))
    ours = partial(index.near_duplicates, 2.0, threads=1)
    versus(ours, part="near_duplicates", faiss=lambda: exact.range_search(rows, 4.0))


def test_tune(versus, size):
    rows, queries, _ = topics(size(3000, 10_000))
    index, theirs, exact = built(sl.Index, rows, "l2"), graph(rows), flat(rows)

    def sweep_beams():  # what tuning takes by hand, for the same values of k
        exact.search(queries, 100)
        for k, step in itertools.product((1, 10, 100), range(5)):
            theirs.set_ef(k + 4 * 2**step)
            theirs.knn_query(queries, k)

    versus(lambda: index.tune(queries, threads=1), hnswlib=sweep_beams)


@pytest.mark.parametrize("at_once", [1, 100])
def test_changes(versus, size, at_once):
    rows = topics(size(1000, 10_000))[0]
    ours, theirs, fresh = built(sl.Index, rows, "l2"), graph(rows), generated(100, 50, seed=1)
    parts = np.split(np.arange(100), 100 // at_once)

    def in_parts(change, first_id):
        return lambda: [change(fresh[part], part + first_id) for part in parts]

    def mark_deleted(_, ids):
        for key in ids.tolist():
            theirs.mark_deleted(key)

    for part, first_id, change, rival in [
        ("add", len(rows), partial(ours.add, threads=1), theirs.add_items),
        ("upsert", 0, partial(ours.upsert, threads=1), theirs.add_items),
        ("remove", 200, lambda _, ids: ours.remove(ids, threads=1), mark_deleted),
    ]:
        versus(in_parts(change, first_id), part=part, once=True, hnswlib=in_parts(rival, first_id))


def test_reading(versus, size):
    rows, _, index = topics(size(1000, 10_000))
    theirs, known = flat_with_ids(rows), np.arange(len(rows))
    wanted = np.random.default_rng(0).permutation(len(rows))[: len(rows) // 10]
    versus(lambda: index.get(wanted), part="get", faiss=lambda: theirs.reconstruct_batch(wanted))
    versus(lambda: index.get(7), part="get one", faiss=lambda: theirs.reconstruct(7))
    versus(index.ids, part="ids", faiss=lambda: faiss.vector_to_array(theirs.id_map))
    versus(lambda: 7 in index, part="in", numpy=lambda: 7 in known)
    sizes = np.ones(index.stats().buckets + 1)
    versus(index.stats, part="stats", numpy=lambda: np.percentile(sizes, [0, 50, 100]))
