"""Measure recall and speed on your own vectors.

It builds an index, and times it at each recall= setting beside exact search: one query a call, and
all in one call. The queries are --queries, or the file's own test array, or rows held out of it.
"""

import argparse
import time
from pathlib import Path

import numpy as np

from shortlist import bench
from shortlist._arrays import as_count
from shortlist._runtime import import_extra, progress_bar
from shortlist.cli._indexing import KINDS, new_index
from shortlist.cli._input import METRICS, QUERIES, VectorFile, add_file_arguments
from shortlist.cli._output import add_format_argument, check_output, note, print_rows


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("vectors", help=".npy, .npz, .fvecs, .fbin, HDF5, Parquet, CSV...")
    add("--queries", metavar="FILE", help="real queries, if you have them")
    add("--query-key", metavar="KEY", help="the array of queries in a .npz or HDF5 file")
    add("--sample", type=int, default=500, help="the most queries to use (default: 500)")
    add("-k", type=int, default=10, help="default: 10")
    add("--metric", choices=METRICS, help="default: what the file names, or else cosine")
    add("--kind", choices=KINDS, action="append", help="repeatable (default: learned and exact)")
    add("--plot", metavar="FILE", help="draw speed against recall to a .png, .svg or .pdf")
    add("--threads", type=int, default=1, help="for searching (default: 1)")
    add("--seed", type=int, default=0, help="of the sample of queries")
    add_format_argument(parser)
    add_file_arguments(parser)


def run(arguments: argparse.Namespace) -> None:
    threads = as_count(arguments.threads, "--threads")
    if arguments.plot is not None:
        check_output(arguments.plot, [arguments.vectors])
        if not arguments.plot.lower().endswith((".png", ".svg", ".pdf")):
            raise ValueError(f"--plot must end in .png, .svg or .pdf, not be {arguments.plot}")
        import_extra("matplotlib", "plot")
    workload = _workload(arguments)
    (count, dim), k = workload.base.shape, workload.k
    title = f"{Path(arguments.vectors).name}: {count:,} x {dim}, {workload.metric}, k = {k}"
    note(f"{title}, {len(workload.queries):,} queries")

    curves: dict[str, list[bench.Point]] = {}
    for kind in dict.fromkeys(arguments.kind or ["learned", "exact"]):
        index, start = new_index(kind, dim, workload.metric), time.perf_counter()
        index.add(workload.base)
        seconds, megabytes = time.perf_counter() - start, index.stats().memory_bytes / 1e6
        note(f"{kind}: built in {seconds:.1f} s, {megabytes:,.1f} MB")
        recalls = [1] if kind == "exact" else bench.RECALLS
        settings = bench.recall_settings(index, k=k, recalls=recalls, threads=threads)
        with progress_bar(f"timing {kind}", len(settings), "setting") as advance:
            for point in workload.sweep(settings, until=1):
                curves.setdefault(kind, []).append(point)
                advance(1)

    rows = [
        {"index": kind, "setting": label, "recall": recall}
        | {"single_qps": round(single), "batch_qps": round(batch)}
        for kind, points in curves.items()
        for label, recall, single, batch in points
    ]
    print_rows(rows, arguments.format)
    if arguments.plot is not None:
        bench.plot(curves, arguments.plot, title=title)


def _workload(arguments: argparse.Namespace) -> bench.Workload:
    sample, k = as_count(arguments.sample, "--sample"), as_count(arguments.k, "-k")
    random = np.random.default_rng(as_count(arguments.seed, "--seed", least=0))
    file = VectorFile(arguments.vectors, arguments)
    metric, base = file.metric(arguments.metric), file.read()
    has_own = arguments.key not in QUERIES and len(file.names) > 1 and {*QUERIES} & {*file.names}
    if arguments.queries or arguments.query_key or has_own:
        options = argparse.Namespace(**vars(arguments) | {"key": arguments.query_key})
        queries = VectorFile(arguments.queries or arguments.vectors, options, QUERIES).read()
        queries = queries[random.permutation(len(queries))[:sample]]
    else:
        held_out = random.permutation(len(base))[: min(sample, len(base) // 10 or 1)]
        base, queries = np.delete(base, held_out, axis=0), base[held_out]
    return bench.Workload(base, queries, metric, k=k)
