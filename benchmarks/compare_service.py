"""An index in service: growth, churn, filters, memory, loading, size, and users against items.

python benchmarks/compare_service.py stream|churn|filters|memory|load VECTOR_FILE...
python benchmarks/compare_service.py users GOWALLA_FOLDER
python benchmarks/compare_service.py scale
"""

import argparse
import lzma
import multiprocessing
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from footprint import peak_of, resident
from index_cases import (
    best_seconds,
    built,
    generated,
    microseconds_each,
    read_set,
    recall_of,
    timed,
)
from race_peers import faiss_index

import shortlist as sl


def describe(index, queries, **options):
    each = microseconds_each(partial(index.search, **options), queries)
    return f"recall {recall_of(index, queries, **options):.3f}, {each:.1f} us"


def stream(file, cache):
    import hnswlib

    rows, queries, metric = read_set(file)
    rows = rows[:200_000]
    topics = built(sl.ExactIndex, rows[:50], "l2").search(rows, 1).ids[:, 0]
    rows = rows[np.argsort(topics, kind="stable")]
    index = sl.Index(rows.shape[1], metric)
    ours = timed(lambda: [index.add(row) for row in rows])[0]
    print(f"  one at a time: {ours:.1f} s, {describe(index, queries)}")
    print(f"  in bulk: {describe(built(sl.Index, rows, metric), queries)}", flush=True)
    graph = hnswlib.Index(metric, rows.shape[1])
    graph.init_index(len(rows))
    theirs = timed(lambda: [graph.add_items(row) for row in rows[:, None]])[0]
    print(f"  hnswlib at its defaults: {theirs:.1f} s, {theirs / ours:.1f}x")


def churn(file, cache):
    rows, queries, metric = read_set(file)
    random, count = np.random.default_rng(0), len(rows) // 2
    index = built(sl.Index, rows[:count], metric)
    for number in range(1, 11):
        absent = np.setdiff1d(np.arange(len(rows)), index.ids())
        index.remove(random.choice(index.ids(), count // 5, replace=False))
        fresh = random.choice(absent, count // 5, replace=False)
        index.add(rows[fresh], fresh)
        if number >= 9:
            for name, each in [
                (number, index),
                ("fresh", built(sl.Index, rows[index.ids()], metric)),
            ]:
                print(
                    f"  {name}: {describe(each, queries)}, {each.stats().memory_bytes / 1e6:.0f} MB"
                )


def filters(file, cache):
    import faiss

    rows, queries, metric = read_set(file)
    index = built(sl.Index, rows, metric)
    graph = faiss_index(rows, metric, cache and cache / f"{Path(file).stem}.faiss-hnsw", "HNSW32")
    # The queries nearest to one of them, so that one filter is far from them all.
    near = queries[built(sl.ExactIndex, queries, metric).search(queries[0], 100).ids]
    orders = {
        "random": (np.random.default_rng(0).permutation(len(rows)), queries[:200]),
        "far": (index.search(queries[0], len(rows), recall=1).ids[::-1], near),
    }
    for name, (order, some) in orders.items():
        for share in (0.5, 0.05, 0.001):
            ids = order[: int(share * len(rows))]
            allow = sl.IdSet(ids)
            assert (index.search(some, allow=allow).ids >= 0).all()
            truth, ours = (
                index.search(some, recall=1, allow=allow).ids,
                recall_of(index, some, allow=allow),
            )
            bits = np.packbits(np.isin(np.arange(len(rows)), ids), bitorder="little")
            selector = faiss.IDSelectorBitmap(bits)
            for beam in (16, 24, 32, 48, 64, 96, 128, 192, 256, 384, 512, 1024, 4096):
                options = faiss.SearchParametersHNSW(sel=selector, efSearch=beam)
                search = partial(graph.search, k=10, params=options)
                theirs = (search(some)[1][:, :, None] == truth[:, None]).any(2).mean()
                if theirs >= min(ours, 0.95):
                    break
            print(
                f"  {name} {share:.1%}: {describe(index, some, allow=allow)};"
                f" faiss recall {theirs:.3f}, {microseconds_each(search, some, 1):.0f} us",
                flush=True,
            )


def measure_memory(file, kind, options):
    rows, queries, metric = read_set(file)
    built(kind, rows[:3000], metric, **options)  # loads the libraries and their buffers
    before = resident()
    index, peak = peak_of(lambda: built(kind, rows, metric, **options))
    final = resident() - before
    text = f"  {kind.__name__} {options or ''}: {final / rows.nbytes:.2f}x"
    text += f", peak {peak / final:.2f}x that"
    if options:
        found, exact = index.search(queries), built(sl.ExactIndex, rows, metric)
        true = exact.search(queries, allow=found.ids).distances
        error = np.abs(found.distances - true) / np.abs(true).mean()
        recall = np.mean(true <= exact.search(queries).distances[:, -1:])
        text += (
            f"; recall {recall:.3f}, distance error {error.mean():.2%}, at most {error.max():.2%}"
        )
    print(text, flush=True)


def memory(file, cache):
    for case in [(sl.Index, {}), (sl.Index, {"small": True}), (sl.LSHIndex, {})]:
        process = multiprocessing.get_context("spawn").Process(
            target=measure_memory, args=(file, *case)
        )
        process.start()
        process.join()


def load(file, cache):
    import faiss

    rows, queries, metric = read_set(file)
    with tempfile.TemporaryDirectory() as folder:
        theirs, ours = (
            Path(cache or folder) / f"{Path(file).stem}.faiss-hnsw",
            Path(folder, "index"),
        )
        faiss_index(rows, metric, theirs, "HNSW32")
        seconds = best_seconds(lambda: faiss.read_index(str(theirs)).search(queries[:1], 10))
        print(f"  faiss: {seconds * 1e3:.0f} ms")
        for name, stored in [("as given", rows), ("not integers", rows + 0.5)]:
            built(sl.Index, stored, metric).save(ours)
            for mmap in (False, True):
                seconds = best_seconds(
                    lambda mmap=mmap: sl.load(ours, mmap=mmap).search(queries[0])
                )
                before = resident("RssAnon")
                index = sl.load(ours, mmap=mmap)
                private = resident("RssAnon") - before
                print(f"  {name}, mmap={mmap}: {seconds * 1e3:.0f} ms, {private / 1e6:.0f} MB own")
                del index


def users(folder, cache):
    with lzma.open(Path(folder, "train.txt.xz"), "rt") as lines:
        histories = [list(map(int, line.split())) for line in lines]
    pairs = np.array([(user, item) for user, *items in histories for item in items])
    for factors in (64, 128):
        model = sl.recommend.ALS(factors=factors).fit(*pairs.T)
        sample, queries = np.split(
            np.random.default_rng(0).permutation(model.user_vectors_)[:4000], 2
        )
        index, exact = (
            built(kind, model.item_vectors_, "ip") for kind in (sl.Index, sl.ExactIndex)
        )
        print(f"  {factors} factors, exact: {describe(exact, queries)}")
        print(f"  untuned: {describe(index, queries)}")
        index.tune(sample)
        print(f"  tuned: {describe(index, queries)}")


def scale():
    for count in (1_000_000, 10_000_000):
        seconds, index = timed(partial(built, sl.Index, generated(count, 96), "l2"))
        print(f"{count:,} rows: built in {seconds:.1f} s, {describe(index, generated(1000, 96))}")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (stream, churn, filters, memory, load, users, scale)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("part", choices=parts)
    parser.add_argument("files", nargs="*")
    parser.add_argument("--cache", type=Path, help="a folder for faiss's slow builds")
    arguments = parser.parse_args()
    if arguments.part == "scale":
        scale()
    for file in arguments.files:
        print(file)
        parts[arguments.part](file, arguments.cache)
