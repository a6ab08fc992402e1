"""The scripts of examples/ that take their data as arguments, on generated data."""

import re
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from oracles.recommend import tastes

EXAMPLES = Path(__file__).resolve().parents[1] / "examples"


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    def run(command):
        monkeypatch.setattr(sys, "argv", command.split())
        runpy.run_path(str(EXAMPLES / sys.argv[0]), run_name="__main__")
        return capsys.readouterr().out

    monkeypatch.chdir(tmp_path)
    return run


def test_semantic_search(run):
    angles = np.arange(100) / 100
    np.save("rows.npy", np.column_stack([np.cos(angles), np.sin(angles)]))
    rows = [(f"k{at}", f"Text, {at}", ["even", "odd"][at % 2]) for at in range(100)]
    pd.DataFrame(rows, columns=["Key", "Text", "parity"]).to_csv("texts.csv", index=False)
    output = run("semantic_search.py texts.csv rows.npy --where parity=odd")
    assert re.findall(r"^  (\w+)", output, re.M) == ["k1", "k3", "k5", "new", "k3", "k5"]


def test_recommender(run):
    columns = dict(zip(["userId", "movieId", "rating", "timestamp"], tastes(), strict=True))
    pd.DataFrame(columns).to_csv("ratings.csv", index=False)
    assert "re-ranking changes ndcg@10" in run("recommender.py train ratings.csv model")
    command = [sys.executable, EXAMPLES / "recommender.py", "serve", "model", "1", "2"]
    served = np.loadtxt(subprocess.check_output(command, text=True).splitlines(), int)
    assert served.shape == (2, 6)
    assert np.mean(served[:, 1:] % 4 == served[:, :1] % 4) >= 0.8


def test_letor_ranker(run):
    for seed, name in enumerate("abcd"):
        rows = enumerate(np.random.default_rng(seed).random((400, 2)))
        lines = [f"{int(2 * (a + b))} qid:{name}{at // 20} 1:{a} 2:{b}\n" for at, (a, b) in rows]
        Path(name).write_text("".join(lines))
    output = run("letor_ranker.py a b --valid c --test d")
    assert float(re.search(r"95%: (\S+)", output)[1]) > 0
