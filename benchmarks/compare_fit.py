"""Time a whole LambdaMART.fit beside LGBMRanker's, and print a Markdown table.

Both have LightGBM's default tree parameters. Each runs in a new process, whose peak memory includes
the features.
"""

import argparse
import multiprocessing
import resource
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import lightgbm
from index_cases import timed
from ranking_cases import make_training_set

from shortlist.ranking import LambdaMART

RANKERS = {
    "LambdaMART": lambda threads, trees: LambdaMART(threads=threads, n_estimators=trees),
    "LGBMRanker": lambda threads, trees: lightgbm.LGBMRanker(
        n_jobs=threads, n_estimators=trees, verbose=-1
    ),
}


def measure(name, arguments):
    x, labels, group = make_training_set(arguments.rows, 136)
    make = partial(RANKERS[name], arguments.threads, arguments.trees)
    seconds, _ = timed(lambda: make().fit(x, labels, group=group))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return seconds, peak / (2**20 if sys.platform == "darwin" else 2**10)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--trees", type=int, default=100)
    parser.add_argument("--threads", type=int, default=2)
    arguments = parser.parse_args()
    print("| ranker | fit, s | peak memory, MiB |\n|---|---|---|")
    for name in RANKERS:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            seconds, memory = process.submit(measure, name, arguments).result()
        print(f"| {name} | {seconds:.1f} | {memory:,.0f} |", flush=True)
