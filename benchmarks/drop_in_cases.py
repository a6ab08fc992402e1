"""Each library's own way to build, store and query an index. `lib` is the original or ours."""

import numpy as np

from shortlist.compat._dials import for_ef, for_search_k

K = 10


class FaissIVF:
    library, dial, settings = "faiss", "nprobe", (1, 4, 16, 64)
    description = "IVF1024,Flat"

    def __init__(self, lib, dim, metric):
        self.lib, self.dim, self.metric = lib, dim, metric

    def prepare(self, rows):
        if self.metric == "cosine":
            rows = rows.copy()
            self.lib.normalize_L2(rows)
        return rows

    def build(self, rows, path):
        metric = self.lib.METRIC_L2 if self.metric == "l2" else self.lib.METRIC_INNER_PRODUCT
        index, rows = self.lib.index_factory(self.dim, self.description, metric), self.prepare(rows)
        index.train(rows)
        index.add(rows)
        self.lib.write_index(index, path)

    def load(self, path):
        self.lib.omp_set_num_threads(1)
        self.index = self.lib.read_index(path)

    def turn(self, setting):
        self.index.nprobe = setting

    def inner(self):
        return self.index._store.index

    def effort(self):
        return self.index._effort(K, None)

    def search(self, queries):
        search = self.index.search
        return [search(query, K)[1] for query in queries[:, None]]


class FaissHNSW(FaissIVF):
    dial, settings = "efSearch", (16, 32, 64, 256)
    description = "HNSW32"

    def turn(self, setting):
        self.index.hnsw.efSearch = setting


class Hnswlib:
    library, dial, settings = "hnswlib", "ef", (10, 20, 50, 200)

    def __init__(self, lib, dim, metric):
        self.index = lib.Index(metric, dim)

    def prepare(self, rows):
        return rows

    def build(self, rows, path):
        # The default, 200, where it takes no more than a minute or so.
        self.index.init_index(len(rows), ef_construction=200 if len(rows) < 200_000 else 100)
        self.index.add_items(rows)
        self.index.save_index(path)

    def load(self, path):
        self.index.load_index(path)
        self.index.set_num_threads(1)

    def turn(self, setting):
        self.index.set_ef(setting)

    def inner(self):
        return self.index._index

    def effort(self):
        return for_ef(self.index.ef, self.index.M, self.index.element_count, K, self.inner())

    def search(self, queries):
        search = self.index.knn_query
        return [search(query, K)[0] for query in queries]


class Annoy:
    library, dial, settings = "annoy", "search_k", (-1, 2000, 10_000, 50_000)
    trees = 10

    def __init__(self, lib, dim, metric):
        names = {"l2": "euclidean", "cosine": "angular", "ip": "dot"}
        self.index = lib.AnnoyIndex(dim, names[metric])

    def prepare(self, rows):
        return rows

    def build(self, rows, path):
        # A memoryview yields Python floats, which annoy reads several times as fast as NumPy's.
        for item, row in enumerate(rows):
            self.index.add_item(item, row.data)
        self.index.build(self.trees)
        self.index.save(path)

    def load(self, path):
        self.index.load(path, prefault=True)
        # One exhaustive search touches every page of the mapped file, so that no timed one faults.
        self.index.get_nns_by_item(0, K, self.trees * self.index.get_n_items())

    def turn(self, setting):
        self.search_k = setting

    def inner(self):
        return self.index._index

    def effort(self):
        return for_search_k(self.search_k, self.trees, self.index.get_n_items(), K)

    def search(self, queries):
        search, search_k = self.index.get_nns_by_vector, self.search_k
        return [search(query, K, search_k) for query in queries]


CASES = {"ivf": FaissIVF, "hnsw": FaissHNSW, "hnswlib": Hnswlib, "annoy": Annoy}


def recall(found, truth):
    return np.mean([np.isin(row[:K], ids).mean() for ids, row in zip(found, truth, strict=True)])
