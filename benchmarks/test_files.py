"""Importing, saving and loading."""

from functools import partial

import faiss
import pytest
from file_cases import DIMS, durably, process, vectors

import shortlist as sl


@pytest.mark.parametrize("name", ["shortlist", "shortlist.cli.search"])
def test_import(versus, tmp_path, monkeypatch, name):
    """The library may take 1.5 times as long as NumPy, which is a ratio of 0.67."""
    monkeypatch.chdir(tmp_path)
    versus(process("-c", f"import {name}", runs=8), numpy=process("-c", "import numpy", runs=8))


@pytest.mark.parametrize("dim", DIMS)
@pytest.mark.parametrize("task", ["save", "load", "map"])
def test_index_file(versus, size, tmp_path, task, dim):
    rows = vectors(size(10_000, 1_000_000), dim)
    ours, theirs = sl.ExactIndex(dim, "l2"), faiss.IndexIDMap(faiss.IndexFlatL2(dim))
    theirs.add_with_ids(rows, ours.add(rows))
    mine, other = str(tmp_path / "mine"), str(tmp_path / "other")
    write = partial(faiss.write_index, theirs)
    works = {
        "save": (lambda: ours.save(mine), lambda: durably(write, other)),
        "load": (lambda: sl.load(mine), lambda: faiss.read_index(other)),
        "map": (lambda: sl.load(mine, mmap=True), lambda: faiss.read_index(other)),
    }
    for save in works["save"]:
        save()
    versus(works[task][0], faiss=works[task][1])
