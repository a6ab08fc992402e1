"""Exact search, small indexes, threads, the recall dial and the scan's bandwidth.

python benchmarks/compare_search.py exact
python benchmarks/compare_search.py small|threads|dial|bandwidth VECTOR_FILE...
"""

import argparse
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import faiss
import numpy as np
from index_cases import best_seconds, built, generated, microseconds_each, read_set, recall_of
from race_peers import CONTENDERS

import shortlist as sl
from shortlist import bench


def flat(rows, metric):
    index = (faiss.IndexFlatL2 if metric == "l2" else faiss.IndexFlatIP)(rows.shape[1])
    index.add(rows)
    return index


def exact():
    print(
        "| rows | dim | metric | one query, us | faiss | ratio | in a batch, us | faiss | ratio |"
    )
    for dim, metric in [(32, "ip"), (128, "l2"), (768, "ip")]:
        everything, queries = generated(1_000_000, dim), generated(4096, dim)
        for count in (1000, 10_000, 100_000, 1_000_000):
            rows = everything[:count]
            ours = partial(built(sl.ExactIndex, rows, metric).search, k=10, threads=1)
            searches = ours, partial(flat(rows, metric).search, k=10)
            alone = queries[: max(3, 10**8 // (count * dim))]
            batch = queries[: max(256, 2**17 // dim)]  # so many that faiss uses BLAS
            times = [
                [microseconds_each(search, alone) for search in searches],
                [
                    best_seconds(partial(search, batch), 1 if count > 10**5 else 3)
                    / len(batch)
                    * 1e6
                    for search in searches
                ],
            ]
            cells = [f"{mine:,.1f} | {other:,.1f} | {other / mine:.1f}x |" for mine, other in times]
            print(f"| {count:,} | {dim} | {metric} |", *cells, flush=True)


def small(rows, queries, metric):
    for part in (rows[:1000], rows[:10_000]):
        workload, speeds = bench.Workload(part, queries[:500], metric), {}
        for name in ("shortlist", "hnswlib"):
            points = workload.sweep(CONTENDERS[name](part, metric, None)(10)[0], until=0.95)
            speeds[name] = 1e6 / bench.speed_at(list(points), 0.95)
        speeds["faiss flat"] = microseconds_each(
            partial(flat(part, metric).search, k=10), queries[:200]
        )
        print(f"  {len(part):,} rows:", ", ".join(f"{n} {us:.1f} us" for n, us in speeds.items()))


def threads(rows, queries, metric):
    index, queries = built(sl.Index, rows, metric), np.tile(queries, (4, 1))
    one, two = (best_seconds(partial(index.search, queries, threads=count)) for count in (1, 2))

    def serve(part):
        for first in range(0, len(part), 16):
            index.search(part[first : first + 16], threads=1)

    with ThreadPoolExecutor(2) as pool:
        both = best_seconds(lambda: list(pool.map(serve, np.array_split(queries, 2))))
    alone = best_seconds(partial(serve, queries))
    print(f"  threads=2: {one / two:.2f}x; two Python threads, batches of 16: {alone / both:.2f}x")


def dial(rows, queries, metric):
    """Measured recall, and the time beside that of the fewest probes that reach the recall."""
    index = built(sl.Index, rows, metric)
    for k in (1, 10, 100):
        some = queries[: 2000 if k < 100 else 500]
        search, cells = partial(index.search, some, k, threads=1), []
        bars = search(recall=1).distances[:, -1:]
        probes = 1
        for asked in (0.9, 0.95, 0.99):
            low = probes
            while np.mean(search(probes=probes, threads=None).distances <= bars) < asked:
                low, probes = probes + 1, 2 * probes
            while probes > 1.03 * low:
                middle = (low + probes) // 2
                reached = np.mean(search(probes=middle, threads=None).distances <= bars) >= asked
                low, probes = (low, middle) if reached else (middle + 1, probes)
            ratio = best_seconds(partial(search, recall=asked), 2) / best_seconds(
                partial(search, probes=probes), 2
            )
            cells.append(f"{np.mean(search(recall=asked).distances <= bars):.3f}, {ratio:.2f}x |")
        print(f"  | {k} |", *cells, flush=True)


def bandwidth(rows, queries, metric):
    """The bytes of sketches that further probes add, over the time that they add."""
    index, queries = built(sl.Index, rows, metric), queries[:500]
    stats = index.stats()
    bucket = stats.rows * stats.tables / stats.buckets * (stats.sketch_bits / 8 + 4)
    few, many = (
        best_seconds(partial(index.search, queries, probes=p, threads=1)) for p in (64, 256)
    )
    words = np.ones(2**26, np.int64)
    print(
        f"  probing {192 * bucket * len(queries) / (many - few) / 1e9:.1f} GB/s at recall"
        f" {recall_of(index, queries, probes=256):.3f};"
        f" reading memory in order {words.nbytes / best_seconds(words.max) / 1e9:.1f} GB/s"
    )


if __name__ == "__main__":
    parts = {part.__name__: part for part in (exact, small, threads, dial, bandwidth)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("part", choices=parts)
    parser.add_argument("files", nargs="*")
    arguments = parser.parse_args()
    faiss.omp_set_num_threads(1)
    if arguments.part == "exact":
        exact()
    for file in arguments.files:
        print(file)
        parts[arguments.part](*read_set(file))
