"""ShardedIndex beside the same job in Dask's own arrays, on two worker processes."""

from itertools import count

import dask.array as da
import numpy as np
import pytest
from distributed import Client, LocalCluster, wait

from shortlist.sharding import ShardedIndex

FOLDERS = map(str, count())


@pytest.fixture(scope="module")
def client():
    local = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with LocalCluster(n_workers=2, **local) as cluster, Client(cluster) as client:
        yield client


@pytest.mark.parametrize("call", ["build", "open", "search", "get"])
def test_sharded(versus, size, client, tmp_path, call):
    shape = size(1000, 20_000), 50
    rows = da.random.default_rng(0).random(shape, np.float32, chunks=(shape[0] // 4, 50)).persist()
    wait(rows)
    queries, ids = np.random.default_rng(1).random((100, 50), np.float32), np.arange(0, 1000, 9)

    def build():
        return ShardedIndex.build(client, rows, tmp_path / next(FOLDERS), "ip", kind="ExactIndex")

    index = build()
    da.to_npy_stack(stack := tmp_path / "stack", rows)
    ours, theirs = {
        "build": (build, lambda: da.to_npy_stack(tmp_path / next(FOLDERS), rows)),
        "open": (
            lambda: ShardedIndex(client, index.paths[0].parent),
            lambda: wait(client.map(np.load, list(stack.glob("*.npy")), mmap_mode="r", pure=False)),
        ),
        "search": (
            lambda: index.search(queries, threads=1),
            lambda: da.matmul(queries, rows.T).argtopk(10).compute(),
        ),
        "get": (lambda: index.get(ids), lambda: rows[ids].compute()),
    }[call]
    versus(ours, dask=theirs)
