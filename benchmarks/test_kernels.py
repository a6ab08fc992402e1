"""topk and hyperplane_hash on one thread, each case in a group with NumPy."""

import pytest
from kernel_cases import make_hash_input, make_scores, numpy_hash, numpy_topk
from threadpoolctl import threadpool_limits

import shortlist as sl

pytestmark = pytest.mark.benchmark(max_time=0.2)


@pytest.mark.parametrize("library", ["shortlist", "numpy"])
@pytest.mark.parametrize(
    ("shape", "pattern", "k"),
    [
        ((10_000,), "random", 10),
        ((100, 10_000), "random", 100),
        ((100, 10_000), "ascending", 100),
        ((100, 10_000), "ties", 100),
        ((100_000, 100), "random", 10),
        ((10_000_000,), "random", 100),
        ((100_000,), "random", 100_000),
    ],
    ids=str,
)
def test_topk(benchmark, shape, pattern, k, library):
    benchmark.group = f"topk {shape} {pattern} k={k}"
    scores = make_scores(shape, pattern=pattern)
    if library == "numpy":
        benchmark(numpy_topk, scores, k)
    else:
        benchmark(sl.topk, scores, k, threads=1)


@pytest.mark.parametrize("library", ["shortlist", "numpy"])
@pytest.mark.parametrize(
    ("rows", "dim", "bits"), [(1, 128, 64), (100_000, 128, 64), (1, 768, 512), (10_000, 768, 512)]
)
def test_hyperplane_hash(benchmark, rows, dim, bits, library):
    benchmark.group = f"hyperplane_hash {rows} x {dim}, {bits} bits"
    given = make_hash_input(rows, dim, bits)
    if library == "numpy":
        with threadpool_limits(1):
            benchmark(numpy_hash, *given)
    else:
        benchmark(sl.hyperplane_hash, *given, threads=1)
