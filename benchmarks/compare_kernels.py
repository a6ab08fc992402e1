"""Time topk and hyperplane_hash beside NumPy, on one thread, and print Markdown tables."""

import argparse
import itertools
from functools import partial

from kernel_cases import make_hash_input, make_scores, numpy_hash, numpy_topk
from side_by_side import print_head, print_race, race
from threadpoolctl import threadpool_info, threadpool_limits

import shortlist as sl

PATTERNS = ("random", "ascending", "descending", "ties", "equal")


def race_topk(scores, k, rounds=5):
    return race(lambda: sl.topk(scores, k, threads=1), partial(numpy_topk, scores, k), rounds)


def topk_table():
    print_head("scores", "order", "k", "shortlist, us", "NumPy, us", "ratio")
    long_rows = [(10_000,), (100, 10_000), (1000, 10_000), (100, 100_000), (10_000_000,)]
    cases = [(shape, "float32", "random", (10, 100)) for shape in long_rows]
    cases += [((100, 10_000), dtype, "random", (100,)) for dtype in ("float64", "int32", "int64")]
    cases += [((100_000, 100), "float32", pattern, (10,)) for pattern in PATTERNS[:2]]
    cases += [((100, 10_000), "float32", "ascending", (100,))]
    cases += [((1_000_000,), "float32", "random", (10_000, 1_000_000))]
    for shape, dtype, pattern, ks in cases:
        scores = make_scores(shape, dtype, pattern)
        for k in ks:
            size = " x ".join(f"{side:,}" for side in shape)
            print_race(f"{size} {dtype}", pattern, f"{k:,}", times=race_topk(scores, k))


def topk_worst_table():
    print_head("shape", "type", "order", "k", "shortlist, us", "NumPy, us", "ratio")
    shapes = [(50,), (2000, 3), (2000, 8), (1000, 24), (300, 100), (10, 3000), (200_000,)]
    dtypes = ["float32", "float64", "uint8", "int16", "int32", "int64"]
    results = []
    for shape, dtype, pattern in itertools.product(shapes, dtypes, PATTERNS):
        scores, n = make_scores(shape, dtype, pattern), shape[-1]
        for k in {1, n // 20 + 1, n // 3, n}:
            results.append((race_topk(scores, k, rounds=3), shape, dtype, pattern, k))
    for times, *case in sorted(results, key=lambda result: result[0][1] / result[0][0])[:12]:
        print_race(*case, times=times)
    print(f"The slowest of {len(results)} cases.")


def hash_table():
    print_head("rows", "dimensions", "bits", "shortlist, us", "NumPy, us", "ratio")
    sizes = [(128, 64), (128, 512), (300, 200), (768, 64), (768, 512)]
    for rows, (dim, bits) in itertools.product((1, 2, 4, 16, 1000, 100_000), sizes):
        given = make_hash_input(rows, dim, bits)
        ours = partial(sl.hyperplane_hash, *given, threads=1)
        times = race(ours, partial(numpy_hash, *given), 2 if rows > 1000 else 9)
        print_race(f"{rows:,}", dim, bits, times=times)


if __name__ == "__main__":
    tables = {"topk": topk_table, "topk-worst": topk_worst_table, "hash": hash_table}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="+", choices=tables)
    names = parser.parse_args().tables
    print(
        "shortlist:", sl.simd_level(), "BLAS:", [p.get("architecture") for p in threadpool_info()]
    )
    with threadpool_limits(1):
        for name in names:
            print()
            tables[name]()
