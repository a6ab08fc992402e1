"""Time the lambdas beside LightGBM's gradient step, on one thread, and print Markdown tables."""

import argparse
from functools import partial

from ranking_cases import lightgbm_step, make_queries
from side_by_side import best_times

import shortlist as sl

SIZES = (20, 120, 1000, 10_000)
OTHERS = ("dcg", "err", "ap", "mrr", "precision@30", "recall@30", "auc", "ranknet", "hinge")


def against_lightgbm(rows):
    print("| rows a query | LightGBM, ms | `lambdarank`, ms | ratio | prepared, ms | ratio |")
    print("|---" * 6 + "|")
    cases = [(size, "") for size in SIZES] + [(20, "ragged"), (120, "ragged"), (120, "tied")]
    for size, kind in cases:
        labels, scores, group = make_queries(size, rows, ragged=kind == "ragged")
        scores = (4 * scores).round() / 4 if kind == "tied" else scores
        step, call, prepared = 1e3 * best_times(
            [
                lightgbm_step(labels, scores, group),
                partial(sl.lambdarank, labels, scores, group=group, threads=1),
                partial(sl.ranking.LambdaRank(labels, group=group, threads=1), scores),
            ],
            rounds=4,
        )
        ours = " | ".join(f"{time:.1f} | {step / time:.1f}x" for time in (call, prepared))
        print(f"| {size:,} {kind} | {step:.0f} | {ours} |")


def against_ndcg(rows):
    print("| rows a query |", " | ".join(OTHERS), "|\n" + "|---" * (len(OTHERS) + 1) + "|")
    for size in SIZES:
        labels, scores, group = make_queries(size, rows)
        call = partial(sl.lambdarank, labels, scores, group=group, truncation=30, threads=1)
        ndcg, *others = best_times([partial(call, metric=name) for name in ("ndcg", *OTHERS)], 3)
        print(f"| {size:,} |", " | ".join(f"{time / ndcg:.2f}" for time in others), "|")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    rows = parser.parse_args().rows
    print("SIMD level:", sl.simd_level())
    against_lightgbm(rows)
    print("\nTime as a multiple of NDCG's, all truncated at 30:")
    against_ndcg(rows)
