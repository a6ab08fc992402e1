"""The contenders of race.py. Each builds an index, and returns its sweeps for a given k.

A sweep is a sequence of settings from the cheapest to the most accurate. Under cosine the rows and
queries are already normalised. Builds use every core, and searches one.
"""

import math
import os
from functools import partial

import shortlist as sl
from shortlist.bench import Setting, recall_settings

STEPS = sorted({round(2 ** (half / 2)) for half in range(23)})
RECALLS = (0.7, 0.8, 0.85, 0.88, 0.91, 0.93, 0.95, 0.97, 0.98, 0.99, 0.995, 0.999)


def beams(k):
    return [k + round(max(2, k / 20) * (step - 1)) for step in STEPS]


def cells(rows):
    return 2 ** round(math.log2(2 * math.sqrt(len(rows))))


def refinements(k, *factors):
    """How many rows to re-rank. A long list needs less slack than a short one."""
    return [round(k * (1 + (factor - 1) * (10 / max(k, 10)) ** 0.3)) for factor in factors]


def cached(path, build, save, load):
    if path is not None and path.exists():
        return load(str(path))
    index = build()
    if path is not None:
        save(index, str(path))
    return index


def ours(rows, metric, cache, kind):
    index = kind(rows.shape[1], metric)
    index.add(rows)
    return lambda k: [recall_settings(index, k=k, recalls=RECALLS)]


def symphonyqg(rows, metric, cache, **options):
    from rabitqlib import SymqgIndex

    def build():
        index = SymqgIndex(rows.shape[1], metric="l2" if metric == "l2" else "ip", **options)
        index.add(rows)
        return index

    index = cached(cache, build, SymqgIndex.save, SymqgIndex.load)
    return lambda k: [[rabitq_setting(index, k, beam) for beam in beams(k)]]


def rabitq_setting(index, k, effort):
    def search(queries):
        return index.search(queries, k, effort, num_threads=1)

    return Setting(str(effort), lambda queries: search(queries)[0], search)


def rabitq_ivf(rows, metric, cache):
    from rabitqlib import IvfIndex

    def build():
        kind = "l2" if metric == "l2" else "ip"
        index = IvfIndex(rows.shape[1], cells(rows), nbits=9, metric=kind)
        index.add(rows, fast_quantization=True)
        return index

    index = cached(cache, build, IvfIndex.save, IvfIndex.load)
    return lambda k: [[rabitq_setting(index, k, probes) for probes in STEPS]]


def lorann(rows, metric, cache, reduce):
    import lorann

    dim = rows.shape[1]
    kept = (96 if dim < 200 else 192 if dim <= 500 else 128) if reduce else None
    distance = lorann.L2 if metric == "l2" else lorann.IP
    index = lorann.LorannIndex(rows, cells(rows) // 2, kept, distance=distance)
    index.build()

    def setting(*arguments):
        return Setting(
            str(arguments[1:3]),
            lambda queries: index.search(queries, *arguments),
            lambda queries: index.search(queries[0], *arguments),
        )

    usable = [probes for probes in STEPS if probes <= cells(rows) // 2]
    return lambda k: [
        [setting(k, probes, refined, False, 1) for probes in usable]
        for refined in refinements(k, 4, 12, 40)
    ]


def scann(rows, metric, cache):
    from scann import scann_ops_pybind

    spilling = {"soar_lambda": 1.0, "overretrieve_factor": 1.5, "spherical": True}
    builder = (
        scann_ops_pybind.builder(rows, 10, "squared_l2" if metric == "l2" else "dot_product")
        .tree(
            cells(rows), 1, 150_000, quantize_centroids=True, **({} if metric == "l2" else spilling)
        )
        .score_ah(2, anisotropic_quantization_threshold=0.2 if metric == "cosine" else math.nan)
        .reorder(10)
    )

    def save(index, folder):
        os.mkdir(folder)
        index.serialize(folder)

    index = cached(cache, builder.build, save, scann_ops_pybind.load_searcher)

    def setting(*arguments):
        return Setting(
            str(arguments[1:]),
            lambda queries: index.search_batched(queries, *arguments)[0].astype(int),
            lambda queries: index.search(queries[0], *arguments),
        )

    return lambda k: [
        [setting(k, refined, probes) for probes in STEPS] for refined in refinements(k, 3, 8, 24)
    ]


def faiss_index(rows, metric, cache, recipe):
    import faiss

    def build():
        kind = faiss.METRIC_L2 if metric == "l2" else faiss.METRIC_INNER_PRODUCT
        index = faiss.index_factory(rows.shape[1], recipe, kind)
        index.train(rows[:150_000])
        index.add(rows)
        return index

    faiss.omp_set_num_threads(os.cpu_count())
    index = cached(cache, build, faiss.write_index, faiss.read_index)
    faiss.omp_set_num_threads(1)
    return index


def faiss_sweep(index, k, settings):
    import faiss

    search = partial(index.search, k=k)
    for setting in settings:
        faiss.ParameterSpace().set_index_parameters(index, setting)
        yield Setting(setting, lambda queries: search(queries)[1], search)


def faiss_hnsw(rows, metric, cache):
    index = faiss_index(rows, metric, cache, "HNSW32")
    return lambda k: [faiss_sweep(index, k, [f"efSearch={beam}" for beam in beams(k)])]


def faiss_lsh(rows, metric, cache):
    index = faiss_index(rows, "l2", cache, "LSH512rt,RFlat")
    return lambda k: [faiss_sweep(index, k, [f"k_factor_rf={step}" for step in STEPS[1:]])]


def faiss_fastscan(rows, metric, cache):
    codes = f"PQ{rows.shape[1] // 2}x4fs{'r' if metric == 'l2' else ''}"
    index = faiss_index(rows, metric, cache, f"IVF{cells(rows)},{codes},RFlat")
    return lambda k: [
        faiss_sweep(index, k, [f"nprobe={probes},k_factor_rf={refined / k}" for probes in STEPS])
        for refined in refinements(k, 3, 8, 24)
    ]


def hnswlib(rows, metric, cache):
    import hnswlib

    index = hnswlib.Index("l2" if metric == "l2" else "ip", rows.shape[1])

    def build():
        index.init_index(len(rows), M=24, ef_construction=200)
        index.add_items(rows)
        return index

    cached(cache, build, hnswlib.Index.save_index, index.load_index)
    index.set_num_threads(1)

    def sweep(k):
        search = partial(index.knn_query, k=k)
        for beam in beams(k):
            index.set_ef(beam)
            yield Setting(f"ef={beam}", lambda queries: search(queries)[0], search)

    return lambda k: [sweep(k)]


CONTENDERS = {
    "shortlist": partial(ours, kind=sl.Index),
    "shortlist-lsh": partial(ours, kind=sl.LSHIndex),
    "symphonyqg": symphonyqg,
    "symphonyqg-8bit": partial(symphonyqg, nbits=8),
    "symphonyqg-wide": partial(symphonyqg, max_degree=64, ef_construction=400),
    "lorann": partial(lorann, reduce=False),
    "lorann-reduced": partial(lorann, reduce=True),
    "rabitq-ivf": rabitq_ivf,
    "faiss-fastscan": faiss_fastscan,
    "scann": scann,
    "faiss-hnsw": faiss_hnsw,
    "hnswlib": hnswlib,
    "faiss-lsh": faiss_lsh,
}
