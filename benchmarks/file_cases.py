"""Generated files, and the plain ways to write them, for the benchmarks of readers and commands."""

import os
import subprocess
import sys

import numpy as np
import pandas as pd

DIMS = (3, 50, 1536, 3072)


def vectors(values, dim, seed=0):
    """Return uniform random rows that hold about `values` numbers."""
    return np.random.default_rng(seed).random((max(2, values // dim), dim), np.float32)


def ratings(rows):
    """Return a log with string users, and a few items that are far more popular than the rest."""
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "user_id": [f"u{user}" for user in rng.integers(rows // 20 + 1, size=rows)],
            "item_id": (rng.random(rows) ** 3 * (rows // 30 + 20)).astype(int),
            "rating": rng.integers(1, 11, rows) / 2,
            "timestamp": rng.integers(10**9, 2 * 10**9, rows),
        }
    )


def skewed_queries(rows):
    return np.sort((np.random.default_rng(0).random(rows) ** 2 * (rows // 50 + 2)).astype(int))


def write_svmlight(path, rows, features):
    X = np.random.default_rng(1).random((rows, features))
    line = "%d qid:%d " + " ".join(f"{at + 1}:%.6f" for at in range(features)) + " # a comment"
    np.savetxt(path, np.column_stack([3 * X[:, 0], skewed_queries(rows), X]), line)
    return str(path)


def write_trec(folder, rows):
    """Write qrels and a run of `rows` lines each."""
    rng, queries = np.random.default_rng(2), skewed_queries(rows).tolist()
    lines = list(enumerate(zip(queries, rng.random(rows).tolist(), strict=True)))
    (folder / "qrels").write_text("".join(f"{q} 0 d{at} {at % 3}\n" for at, (q, _) in lines))
    (folder / "run").write_text("".join(f"{q} Q0 d{at} 1 {s:.6f} t\n" for at, (q, s) in lines))
    return str(folder / "qrels"), str(folder / "run")


def process(*arguments, runs=3):
    """Return a function that runs Python, on modules compiled into the working folder as by pip."""
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": "compiled"}

    def run():
        command = [sys.executable, *arguments]
        subprocess.run(command, env=environment, stdout=subprocess.DEVNULL, check=True)

    run()
    return lambda: [run() for _ in range(runs)]


def durably(write, path):
    """Give another library's writer the guarantee of `save`: whole and on disk, or not at all."""
    draft = f"{path}.draft.npz"
    write(draft)
    with open(draft, "rb") as stream:
        os.fsync(stream.fileno())
    os.replace(draft, path)
