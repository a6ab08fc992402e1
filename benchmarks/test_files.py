"""Importing, saving and loading, and keys and metadata."""

import os
import pickle
import subprocess
import sys
from functools import partial

import faiss
import numpy as np
import pytest
from file_cases import DIMS, durably, vectors

import shortlist as sl


@pytest.mark.parametrize("name", ["shortlist", "shortlist.cli.search"])
def test_import(versus, tmp_path, name):
    """The library may take 1.5 times as long as NumPy, which is a ratio of 0.67."""
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(tmp_path)}

    def importing(name):
        command = [sys.executable, "-c", f"import {name}"]
        subprocess.run(command, env=environment, check=True)  # compiles the modules, as pip does
        return lambda: [subprocess.run(command, env=environment, check=True) for _ in range(8)]

    versus(importing(name), numpy=importing("numpy"))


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


@pytest.mark.parametrize("task", ["save", "load"])
def test_model_file(versus, size, tmp_path, task):
    from implicit.cpu.als import AlternatingLeastSquares

    count = size(100, 10_000)
    ours = sl.recommend.ALS(factors=50, epochs=1).fit(np.arange(count), np.arange(count) // 2)
    theirs = AlternatingLeastSquares(factors=50)
    theirs.user_factors, theirs.item_factors = ours.user_vectors_, ours.item_vectors_
    mine, other = tmp_path / "mine", tmp_path / "other.npz"
    works = {
        "save": (lambda: ours.save(mine), lambda: durably(theirs.save, other)),
        "load": (lambda: sl.load(mine), lambda: AlternatingLeastSquares.load(str(other))),
    }
    for save in works["save"]:
        save()
    versus(works[task][0], implicit=works[task][1])


@pytest.mark.parametrize("task", ["add", "search", "filter", "upsert", "load"])
def test_collection(versus, size, tmp_path, task):
    """The rival is what one writes by hand: faiss, a dictionary of keys and arrays beside them."""
    rows = vectors(50 * size(100, 10_000), 50)
    keys = np.array([f"key {at}" for at in range(len(rows))], object)
    colours = np.array(["red", "green", "blue"], object)[np.arange(len(rows)) % 3]

    def our_add():
        collection = sl.Collection(sl.ExactIndex(50, "l2"))
        collection.add(rows, keys, {"colour": colours})
        return collection

    def their_add():
        index = faiss.IndexIDMap(faiss.IndexFlatL2(50))
        index.add_with_ids(rows, np.arange(len(rows)))
        return index, dict(zip(keys.tolist(), range(len(keys)), strict=True))

    ours, (index, ids) = our_add(), their_add()
    red = faiss.SearchParameters(sel=faiss.IDSelectorBatch(np.flatnonzero(colours == "red")))

    def their_search(parameters=None):
        found = index.search(rows[:1], 10, params=parameters)[1]
        return keys[found], colours[found]

    def their_upsert():
        index.remove_ids(changed := np.array([ids["key 7"]]))
        index.add_with_ids(rows[7:8], changed)

    ours.save(tmp_path / "mine")
    (tmp_path / "other").write_bytes(pickle.dumps((index, ids, keys, colours)))
    mine, other = {
        "add": (our_add, their_add),
        "search": (lambda: ours.search(rows[0]), their_search),
        "filter": (
            lambda: ours.search(rows[0], where={"colour": "red"}),
            lambda: their_search(red),
        ),
        "upsert": (lambda: ours.upsert(rows[7], "key 7", {"colour": "green"}), their_upsert),
        "load": (
            lambda: sl.load(tmp_path / "mine"),
            lambda: pickle.loads((tmp_path / "other").read_bytes()),
        ),
    }[task]
    versus(mine, faiss=other)
