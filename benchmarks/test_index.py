"""The indexes on generated rows and one thread, each case in a group with faiss."""

import itertools
from functools import cache, partial

import pytest
from index_cases import built, generated
from race_peers import CONTENDERS, faiss_index

import shortlist as sl
from shortlist import bench

pytestmark = pytest.mark.benchmark(max_time=0.3)
ROWS, QUERIES = generated(50_000, 128), generated(1000, 128)


def run(benchmark, mode, one, batch):
    if mode == "batch":
        benchmark(batch, QUERIES)
    else:
        rows = itertools.cycle(QUERIES[:, None])
        benchmark(lambda: one(next(rows)))


@cache
def sweeps(name):
    return CONTENDERS[name](ROWS, "l2", None)


@pytest.mark.parametrize("mode", ["single", "batch"])
@pytest.mark.parametrize("name", ["shortlist", "faiss-hnsw", "shortlist-lsh", "faiss-lsh"])
def test_search_at_recall_95(benchmark, name, mode):
    benchmark.group = f"{'LSH' if 'lsh' in name else 'search'} at recall 0.95, {mode}"
    judge = bench.Workload(ROWS, QUERIES, "l2").recall
    setting = next(each for each in sweeps(name)(10)[0] if judge(each.batch(QUERIES)) >= 0.95)
    run(benchmark, mode, setting.single, setting.batch)


@pytest.mark.parametrize("mode", ["single", "batch"])
@pytest.mark.parametrize("library", ["shortlist", "faiss"])
@pytest.mark.parametrize("count", [1000, 50_000])
def test_exact_search(benchmark, count, library, mode):
    benchmark.group = f"exact search of {count:,} rows, {mode}"
    if library == "faiss":
        search = partial(faiss_index(ROWS[:count], "l2", None, "Flat").search, k=10)
    else:
        search = partial(built(sl.ExactIndex, ROWS[:count], "l2").search, k=10, threads=1)
    run(benchmark, mode, search, search)


@pytest.mark.parametrize("name", ["shortlist", "shortlist-lsh", "faiss-hnsw"])
def test_build(benchmark, name):
    benchmark.group = "build, on every core"
    benchmark.pedantic(CONTENDERS[name], (ROWS, "l2", None), rounds=1)
