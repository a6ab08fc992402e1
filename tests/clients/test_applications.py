"""Real clients give the same results after `compat.install` as on the real libraries."""

import os
import pickle
import subprocess
import sys
from pathlib import Path

import pytest

OFFLINE = {"HF_HUB_OFFLINE": "1", "LANGSMITH_TRACING": "false", "LANGCHAIN_TRACING_V2": "false"}


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    def run(side):
        folder = tmp_path_factory.mktemp(side)
        command = [sys.executable, Path(__file__).with_name("applications.py"), side, folder]
        subprocess.run(command, env=os.environ | OFFLINE | {"HF_HOME": str(folder)}, check=True)
        return pickle.loads((folder / "results").read_bytes())

    ours, theirs = run("ours"), run("theirs")
    assert ours["modules"] == ["shortlist.compat.faiss", "shortlist.compat.annoy"]
    assert theirs["modules"] == ["faiss", "annoy"]
    return ours, theirs


@pytest.mark.parametrize("client", ["langchain", "llama_index", "datasets", "implicit"])
def test_the_same_results(results, assert_same, client):
    ours, theirs = results
    assert theirs[client]
    assert_same(ours[client], theirs[client])
