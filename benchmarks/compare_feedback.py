"""Time click-model fitting and Plackett-Luce sampling beside NumPy, on one thread."""

import argparse
from functools import partial

import numpy as np
from feedback_cases import make_log, numpy_plackett_luce, position_fit
from side_by_side import print_head, print_race, race

from shortlist import feedback


def em_table():
    print_head("10 million impressions", "pairs", "shortlist, us", "np.bincount, us", "speed")
    for queries in (1000, 50_000, 1_000_000):
        arrays = make_log(10_000_000, queries)
        log = feedback.ClickLog(*arrays)
        bincount = partial(np.bincount, arrays[1].ravel())
        pairs = f"{log.n_pairs:,}"
        print_race("one EM pass", pairs, times=race(position_fit(log).step, bincount, 3))
        all_in = partial(feedback.PBM(iterations=1, tolerance=0).fit, *arrays)
        print_race("fit from ids, with one pass", pairs, times=race(all_in, bincount, 1))


def sample(scores, size, random):
    return feedback.PlackettLuce(scores).sample(size, k=10, seed=random, threads=1)


def sampling_table():
    print_head("scores", "draws of each", "shortlist, us", "NumPy, us", "speed")
    random = np.random.default_rng(0)
    cases = [((20,), 50_000), ((100,), 10_000), ((1000,), 1000), ((100_000,), 10)]
    cases += [((10_000, 100), None), ((1000, 1000), None), ((1_000_000,), None)]
    cases += [((10_000,), None), ((1000,), None), ((100,), None)]
    for shape, size in cases:
        scores = random.normal(size=shape)
        ours = partial(sample, scores, size, random)
        times = race(ours, partial(numpy_plackett_luce, scores, size, 10, random))
        print_race(" x ".join(f"{side:,}" for side in shape), f"{size or 1:,}", times=times)


if __name__ == "__main__":
    tables = {"em": em_table, "sampling": sampling_table}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=tables)
    tables[parser.parse_args().table]()
