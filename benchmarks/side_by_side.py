"""Time rivals in turn, and print the results as Markdown tables."""

import timeit

import numpy as np


def best_times(works, rounds=5, calls=1):
    """Return each one's best seconds a call. They take turns, so that all meet the same noise."""
    times = [[timeit.timeit(work, number=calls) for work in works] for _ in range(rounds)]
    return np.min(times, axis=0) / calls


def race(ours, theirs, rounds=5):
    """Like `best_times`, with a call that is too short to time repeated for a millisecond."""
    calls = max(1, int(0.001 / timeit.timeit(theirs, number=1)))
    return best_times((ours, theirs), rounds, calls).tolist()


def print_head(*titles):
    print("|", " | ".join(titles), "|\n" + "|---" * len(titles) + "|")


def print_row(*cells):
    print("|", " | ".join(map(str, cells)), "|")


def print_race(*cells, times):
    ours, theirs = (f"{seconds * 1e6:,.{2 if seconds < 1e-4 else 0}f}" for seconds in times)
    print_row(*cells, ours, theirs, f"{times[1] / times[0]:.2f}x")
