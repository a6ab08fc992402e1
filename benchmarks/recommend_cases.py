"""The data of the recommenders' benchmarks: generated logs, and readers of the public sets."""

import lzma
from pathlib import Path

import numpy as np

import shortlist as sl
from shortlist.recommend import Interactions


def make_log(rows, seed=0):
    """A log with 25 rows a user and 20 an item, skewed popularity and 50 groups of taste."""
    random = np.random.default_rng(seed)
    users = (rows // 25 * random.random(rows, np.float32) ** 1.5).astype(np.int32)
    items = (rows // 1000 * random.random(rows, np.float32) ** 2).astype(np.int32) * 50
    items += (users + random.geometric(0.7, rows).astype(np.int32)) % 50
    return Interactions(users, items, random.integers(1, 6, rows, np.int8))


def read_lists(*paths):
    """Read lines of a user and then that user's items, as Gowalla and Beauty have them."""
    lines = []
    for path in paths:
        with lzma.open(path, "rt") as file:
            lines += [np.array(line.split(), np.int64) for line in file]
    users = np.repeat([line[0] for line in lines], [len(line) - 1 for line in lines])
    return Interactions(users, np.concatenate([line[1:] for line in lines]))


def gowalla(data):
    """The published split: training and validation data together, and the test data."""
    train, valid, test = (
        Path(data, "gowalla", f"{part}.txt.xz") for part in ("train", "valid", "test")
    )
    return read_lists(train, valid), read_lists(test)


def beauty(data):
    return sl.recommend.leave_last_out(read_lists(Path(data, "beauty", "Beauty.txt.xz")))


def movielens(data):
    table = sl.io.read_table(Path(data, "ml-latest-small", "ratings.csv.xz"))
    return Interactions(
        table.ids("userId"), table.ids("movieId"), table.numbers("rating"), table.times("timestamp")
    )
