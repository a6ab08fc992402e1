"""Run the same code on faiss, hnswlib and annoy and on their adapters, and print Markdown tables.

SETS holds NAME.npz files with `base`, `queries`, `truth` and `metric`. Indexes are built once, into
CACHE: delete its *.ours files after a change to shortlist. Needs the `clients` dependency group.
"""

import argparse
import importlib
from pathlib import Path

import numpy as np
from drop_in_cases import CASES, K, recall
from index_cases import timed

from shortlist import compat

# The rules in compat/_dials.py were chosen on the queries before these.
TIMED = slice(1000, 2000)


def opened(case, side, data, path):
    lib = getattr(compat, case.library) if side == "ours" else importlib.import_module(case.library)
    arguments = lib, data["queries"].shape[1], str(data["metric"])
    if not path.exists():
        case(*arguments).build(data["base"], str(path))
    index = case(*arguments)
    index.load(str(path))
    return index


def timed_each(search, queries):
    """Return what one query at a time finds, and the microseconds for each."""
    seconds, found = timed(lambda: search(queries))
    return found, seconds / len(queries) * 1e6


def compare(ours, theirs, data):
    """Yield, for each setting: the original's recall, ours, and how many times as fast ours is."""
    queries, truth = theirs.prepare(data["queries"]), data["truth"][TIMED]
    for setting in ours.settings:
        recalls, times = [], []
        for index in (theirs, ours):
            index.turn(setting)
            index.search(queries[:100])
            found, microseconds = timed_each(index.search, queries[TIMED])
            recalls.append(recall(found, truth))
            times.append(microseconds)
        cell = f"{recalls[0]:.3f}, {recalls[1]:.3f}, {times[0] / times[1]:.1f}x"
        yield cell if recalls[1] >= recalls[0] - 0.01 and times[1] < times[0] else f"**{cell}**"


def overhead(ours, data, rounds=5):
    """Time the adapter and the index under it in turns, at the setting that is fastest."""
    ours.turn(ours.settings[0])
    queries = ours.prepare(data["queries"])
    search, probes = ours.inner().search, ours.effort()[1]

    def direct(queries):
        return [search(query, K, probes=probes)[0] for query in queries]

    times = [[timed_each(run, queries)[1] for run in (direct, ours.search)] for _ in range(rounds)]
    alone, adapted = np.min(times, axis=0)
    return f"{adapted / alone - 1:+.0%} of {alone:.1f} us"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", type=Path)
    parser.add_argument("cache", type=Path)
    parser.add_argument("names", nargs="+")
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    arguments = parser.parse_args()
    arguments.cache.mkdir(parents=True, exist_ok=True)
    for kind in arguments.cases:
        case = CASES[kind]
        titles = [kind, *(f"`{case.dial}` {setting}" for setting in case.settings), "adapter adds"]
        print("\n|", " | ".join(titles), "|\n" + "|---" * len(titles) + "|")
        for name in arguments.names:
            data = np.load(arguments.sets / f"{name}.npz")
            ours, theirs = (
                opened(case, side, data, arguments.cache / f"{name}.{kind}.{side}")
                for side in ("ours", "theirs")
            )
            cells = [name, *compare(ours, theirs, data), overhead(ours, data)]
            print("|", " | ".join(cells), "|", flush=True)
            del ours, theirs


if __name__ == "__main__":
    main()
