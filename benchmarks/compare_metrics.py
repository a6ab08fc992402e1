"""Time NDCG@10 + AP + MRR beside ranx and pytrec_eval, on one thread, and print a Markdown table.

In memory, each library starts from its own form, built beforehand, and its second call is timed.
The qrels list only the relevant rows, which is the least work for the peers.
"""

import argparse
import os
import tempfile
import warnings
from pathlib import Path

os.environ["NUMBA_NUM_THREADS"] = "1"


import numpy as np
import pytrec_eval
import ranx
from index_cases import timed
from scipy import sparse

import shortlist as sl

OURS = ["ndcg@10", "map", "mrr"]  # ranx takes the same names
THEIRS = ["ndcg_cut_10", "map", "recip_rank"]
SIZE = 100


def write_files(folder, labels, scores, ids):
    with open(folder / "qrels.txt", "w") as qrels, open(folder / "run.txt", "w") as run:
        for query, lists in enumerate(zip(labels, scores, ids, strict=True)):
            for rank, (label, score, item) in enumerate(
                zip(*map(np.ndarray.tolist, lists), strict=True)
            ):
                run.write(f"q{query} Q0 d{item} {rank} {score:.7f} run\n")
                if label:
                    qrels.write(f"q{query} 0 d{item} {label}\n")
    return str(folder / "qrels.txt"), str(folder / "run.txt")


def make_data(queries, share):
    random = np.random.default_rng(0)
    shape = (queries, SIZE)
    labels = random.integers(1, 4, shape) * (random.random(shape) < share)
    labels[:, 0] = np.maximum(labels[:, 0], 1)  # the peers drop a query that has no judgment
    scores = np.argsort(np.argsort(labels + 2 * random.standard_normal(shape))) / SIZE
    ids = random.integers(100_000, size=shape) * SIZE + np.arange(SIZE)
    return labels, scores + random.random(shape) / (2 * SIZE), ids


def timed_again(work):
    """Time the second call."""
    work()
    return timed(work)


def with_shortlist(paths, labels, scores, ids):
    options = {"metrics": OURS, "threads": 1, "gain": "linear"}
    ranked = np.take_along_axis(ids, np.argsort(-scores), 1)
    relevant = sparse.csr_array((labels[labels > 0], (labels.nonzero()[0], ids[labels > 0])))
    parsed = sl.io.read_qrels(paths[0]), sl.io.read_run(paths[1])
    calls = {
        "labels and scores": lambda: sl.metrics.evaluate(labels, scores, **options),
        "ranked ids": lambda: sl.metrics.evaluate_ids(ranked, relevant, **options),
        "parsed TREC lists": lambda: sl.metrics.evaluate_trec(*parsed, **options),
        "TREC files": lambda: sl.metrics.evaluate_trec(*paths, **options),
    }
    results = {
        name: (timed if name == "TREC files" else timed_again)(call) for name, call in calls.items()
    }
    return {name: (list(means.values()), took) for name, (took, means) in results.items()}


def with_ranx(paths):
    def load(qrels, run):
        return ranx.Qrels.from_file(qrels, kind="trec"), ranx.Run.from_file(run, kind="trec")

    with tempfile.TemporaryDirectory() as folder:  # compiles its kernels
        ranx.evaluate(*load(*write_files(Path(folder), *make_data(20, 0.1))), OURS)
    loading, parsed = timed(lambda: load(*paths))
    seconds, means = timed_again(lambda: ranx.evaluate(*parsed, OURS, save_results_in_run=False))
    return list(means.values()), seconds, loading + seconds


def with_pytrec_eval(paths):
    def load():
        with open(paths[0]) as qrels, open(paths[1]) as run:
            judged = pytrec_eval.parse_qrel(qrels)
            return pytrec_eval.RelevanceEvaluator(judged, THEIRS), pytrec_eval.parse_run(run)

    loading, (evaluator, run) = timed(load)
    seconds, values = timed_again(lambda: evaluator.evaluate(run))
    means = [np.mean([query[name] for query in values.values()]) for name in THEIRS]
    return means, seconds, loading + seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--queries", type=int, default=100_000)
    parser.add_argument("--relevant", type=float, default=0.1, help="share of rows")
    parser.add_argument("--folder", type=Path, help="keep the TREC files here, and reuse them")
    arguments = parser.parse_args()
    warnings.filterwarnings("ignore", module="ranx")
    data = make_data(arguments.queries, arguments.relevant)
    with tempfile.TemporaryDirectory() as scratch:
        folder = arguments.folder or Path(scratch)
        paths = str(folder / "qrels.txt"), str(folder / "run.txt")
        if not os.path.exists(paths[1]):
            write_files(folder, *data)
        ours = with_shortlist(paths, *data)
        peers = with_ranx(paths), with_pytrec_eval(paths)
    print("| from | shortlist, s | ranx, s | ratio | pytrec_eval, s | ratio |\n" + "|---" * 6 + "|")
    for name, (means, seconds) in ours.items():
        np.testing.assert_allclose([peer[0] for peer in peers], [means] * 2, atol=1e-6)
        times = [peer[2 if name == "TREC files" else 1] for peer in peers]
        cells = " | ".join(f"{took:.2f} | {took / seconds:.1f}x" for took in times)
        print(f"| {name} | {seconds:.3f} | {cells} |")


if __name__ == "__main__":
    main()
