"""By inner product, rows that lie far out in one direction are coded with an emphasis on it."""

import pickle

import numpy as np
import pytest

import shortlist as sl
from oracles import search as oracle

slow = pytest.mark.unsanitized


def emphasis_of(index):
    return index._state()[1].get("emphasis", [1])[0]


@pytest.mark.parametrize("scale", [1e-12, 1, 1e14])
@pytest.mark.parametrize(("dim", "offset"), [(1, 1), (7, 0), (70, 0), (70, 8)])
def test_products_are_unchanged(simd_level, build, dim, offset, scale):
    random = np.random.default_rng(dim)
    rows = np.float32((random.random((2300, dim)) + offset) * scale)
    rows[::100] *= -1
    queries = np.float32([*rows[:4], *random.normal(size=(4, dim)), np.zeros(dim)])
    index = build(sl.Index, rows[:2200], "ip")
    index.add(rows[2200:])
    index = pickle.loads(pickle.dumps(index))
    assert emphasis_of(index) > 1
    for dial in ({"recall": 1}, {"probes": 10**6}):
        oracle.assert_nearest(index.search(queries, 20, **dial), queries, rows, "ip")
    ids, distances = index.search(queries[1], 20, recall=1)
    assert set(ids) <= set(index.search_radius(queries[1], float(distances[-1]), recall=1).ids)


def test_the_emphasis_follows_the_rows(build):
    rows = np.random.default_rng(0).random((9000, 8), np.float32)
    index = build(sl.Index, rows[:3000], "ip")
    rows[3000:] *= np.tile([[1], [-1], [-1]], (2000, 1))
    index.add(rows[3000:])
    assert emphasis_of(index) == 1
    oracle.assert_nearest(index.search(rows[:5], recall=1), rows[:5], rows, "ip")


@slow
def test_recall_on_uniform_rows(build):
    """Without the emphasis, 16 probes find about half."""
    random = np.random.default_rng(0)
    rows = random.random((30_000, 50), np.float32)
    alike, unlike = random.random((300, 50)), random.normal(size=(300, 50))
    index = build(sl.Index, rows, "ip")
    assert oracle.recall(index.search(alike, probes=16), alike, rows, "ip") > 0.95
    for queries in (alike, unlike):
        assert oracle.recall(index.search(queries), queries, rows, "ip") > 0.945
    index.tune(-alike)
    assert oracle.recall(index.search(unlike), unlike, rows, "ip") > 0.945
