"""Measure what sharding adds to a search, and the bytes and time that a row costs.

`overhead` needs no data. `rows` takes a .npz file with the arrays base, queries and metric.
"""

import argparse
import tempfile
import timeit
from functools import partial
from pathlib import Path

import dask.array as da
import numpy as np
from distributed import Client, LocalCluster
from index_cases import timed
from side_by_side import print_head

import shortlist as sl
from shortlist.sharding import ShardedIndex

DIM = 128


def median_ms(work, rounds):
    return 1e3 * np.median(timeit.repeat(work, number=1, repeat=rounds))


def overhead(folder):
    """Shards of 100 rows take next to no time to search, so nearly all of this is overhead."""
    batches = (1, 100, 1000)
    print_head("shards", *(f"{count:,} queries, ms" for count in batches))
    queries = np.random.default_rng(0).random((max(batches), DIM), np.float32)
    local = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with LocalCluster(n_workers=2, **local) as cluster, Client(cluster) as client:
        for shards in (2, 8, 32):
            rows = da.random.default_rng(0).random((100 * shards, DIM), chunks=(100, DIM))
            index = ShardedIndex.build(client, rows, folder / str(shards))
            times = [median_ms(partial(index.search, queries[:n], threads=1), 7) for n in batches]
            print(f"| {shards} |", " | ".join(f"{ms:.0f}" for ms in times), "|")


def row_costs(folder, path):
    data = np.load(path)
    base, queries, metric = data["base"], data["queries"][:1000], str(data["metric"])
    titles = ("file, bytes a row", "build, us a row", "open, ns a row", "search, us a query")
    print_head("rows", "small", *titles, "recall")
    for count, small in ((len(base) // 8, False), (len(base), False), (len(base), True)):
        workload = sl.bench.Workload(base[:count], queries, metric)
        index = sl.Index(base.shape[1], metric, small=small)
        build, _ = timed(partial(index.add, workload.base, threads=1))
        index.save(file := folder / "shard")
        opening = median_ms(partial(sl.load, file, mmap=True), 3) * 1e6
        search = partial(sl.load(file, mmap=True).search, queries, threads=1)
        costs = f"{file.stat().st_size / count:.0f} | {build / count * 1e6:.1f}"
        costs += f" | {opening / count:.0f} | {median_ms(search, 3) * 1e3 / len(queries):.1f}"
        print(f"| {count:,} | {small} | {costs} | {workload.recall(search().ids):.3f} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=("overhead", "rows"))
    parser.add_argument("file", nargs="?")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if arguments.table == "overhead":
            overhead(Path(folder))
        else:
            row_costs(Path(folder), arguments.file)
