"""Race nearest-neighbour libraries on one vector file, in one run, and draw recall against speed.

    ./dev setup race && .venv/bin/python benchmarks/race.py glove-100-angular.hdf5 --plot race.png

Searches run on one thread. Each contender sweeps its own settings, and its speed at a recall is
read off its frontier. A peer's sweep stops once it is too slow to be the best at any recall, and a
setting at under half the speed of an earlier peer is timed only once.
"""

import argparse
import json
from functools import partial
from pathlib import Path

from index_cases import microseconds_each, read_set, timed
from race_peers import CONTENDERS

from shortlist import _native, bench

MODES = ("single", "batch")
LOWEST_TIMED = 0.7
MOST_RATIO = 12  # a peer that is slower than this at the highest recall gets no figure there


def rough_point(setting, recall, batch_speed, queries):
    single = microseconds_each(setting.single or setting.batch, queries[: len(queries) // 10], 1)
    return bench.Point(setting.label, recall, 1e6 / single, batch_speed)


def measure(workload, sweeps, until, leader=lambda recall: 0, slowest=0):
    """`leader` gives the best speed at a recall among the peers so far, one query a call."""
    points, slowest = [], max(slowest, leader(until) / 1.2)
    for sweep in sweeps:
        recall_before, speed_before = 0, 0
        for setting in sweep:
            seconds, found = timed(lambda setting=setting: setting.batch(workload.queries))
            recall, speed = workload.recall(found), len(workload.queries) / seconds
            if recall >= LOWEST_TIMED and speed < leader(recall) / 2:
                points.append(rough_point(setting, recall, speed, workload.queries))
            elif recall >= LOWEST_TIMED:
                points.append(workload.measure(setting))
                speed = points[-1].batch
            stalled = (
                recall - recall_before < 0.02 * (until - recall) and speed < 0.8 * speed_before
            )
            if recall >= until or speed < slowest or stalled:
                break
            recall_before, speed_before = recall, speed
    return points


def best_speed(curves, recall, mode="single"):
    """Among the peers."""
    speeds = [
        bench.speed_at(points, recall, mode) or 0
        for name, points in curves.items()
        if not name.startswith("shortlist") and name != "faiss-lsh"
    ]
    return max(speeds, default=0)


def report(k, curves, recalls):
    print(f"\n| k = {k}, queries a second |", *(f"{m} {r} |" for m in MODES for r in recalls))
    print("|---" * (1 + 2 * len(recalls)) + "|")
    for name, points in curves.items():
        cells = []
        for mode in MODES:
            for recall in recalls:
                speed, best = bench.speed_at(points, recall, mode), best_speed(curves, recall, mode)
                ratio = f" ({speed / best:.2f}x)" if speed and best and "shortlist" in name else ""
                cells.append(f"{speed:,.0f}{ratio} |" if speed else "|")
        print(f"| {name} |", *cells, flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("file", type=Path)
    parser.add_argument("names", nargs="*", help=f"by default all: {', '.join(CONTENDERS)}")
    parser.add_argument("--metric", choices=["l2", "cosine", "ip"])
    parser.add_argument("-k", default="10", help="one or more, as in 10,100,1000")
    parser.add_argument("--queries", type=int, help="use only so many")
    parser.add_argument("--simd", help="also race shortlist at this lower level, for the first k")
    parser.add_argument("--cache", type=Path, help="a folder for the peers that are slow to build")
    parser.add_argument("--plot", type=Path, help="where to draw the first k")
    parser.add_argument("--json", type=Path, help="where to write every point")
    arguments = parser.parse_intermixed_args()

    rows, queries, metric = read_set(arguments.file, arguments.metric)
    queries = queries[: arguments.queries]
    ks = [int(k) for k in arguments.k.split(",")]
    # Recall varies less from query to query at larger k.
    workloads = {k: bench.Workload(rows, queries[: max(100, 30_000 // k)], metric, k=k) for k in ks}
    recalls = {k: (0.9, 0.95, 0.99) if k == ks[0] else (0.95,) for k in ks}
    curves = {k: {} for k in ks}
    for name in arguments.names or CONTENDERS:
        cache = arguments.cache and arguments.cache / f"{arguments.file.stem}.{name}"
        verb = "loaded" if cache and cache.exists() else "built"
        seconds, sweeps = timed(lambda n=name, c=cache: CONTENDERS[n](rows, metric, c))
        print(f"{name}: {verb} in {seconds:.2f} s", flush=True)
        hashed = name.endswith("lsh")
        for k in ks[:1] if hashed else ks:
            until = 0.95 if hashed else recalls[k][-1]
            rivals = {} if hashed or name == "shortlist" else curves[k]
            ours = (
                bench.speed_at(rivals["shortlist"], until, "single") if "shortlist" in rivals else 0
            )
            leader = partial(best_speed, rivals)
            curves[k][name] = measure(
                workloads[k], sweeps(k), until, leader, (ours or 0) / MOST_RATIO
            )
        if name == "shortlist" and arguments.simd:
            k, widest = ks[0], _native.simd_level()
            _native.limit_simd_level(arguments.simd)
            curves[k][f"shortlist-{arguments.simd}"] = measure(workloads[k], sweeps(k), 0.99)
            _native.limit_simd_level(widest)
        del sweeps

    for k in ks:
        report(k, curves[k], recalls[k])
    if arguments.json:
        arguments.json.write_text(json.dumps(curves))
    if arguments.plot:
        title = f"{arguments.file.stem}: {len(rows):,} x {rows.shape[1]}, k = {ks[0]}"
        bench.plot(curves[ks[0]], arguments.plot, title=title)


if __name__ == "__main__":
    main()
