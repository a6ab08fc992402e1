"""In up to six dimensions, trees make every search exact."""

import io

import numpy as np
import pytest

import shortlist as sl


def places(count, dim=2):
    """Tight towns far apart, in which a byte for each value cannot tell rows from each other."""
    random = np.random.default_rng(count)
    towns = np.random.default_rng(0).uniform(-90, 90, (20, dim))
    return np.float32(random.choice(towns, count) + random.normal(0, 0.01, (count, dim)))


@pytest.fixture(params=["l2", "cosine"])
def pair(request):
    """An index with several trees and a few rows after them, and one too wide for trees."""
    rows = places(5000, 3)
    rows[::50] = 0
    narrow, wide = sl.Index(3, request.param), sl.ExactIndex(8, request.param)
    for part in np.split(rows, [4000, 4700, 4950]):
        narrow.add(part)
    wide.add(np.pad(rows, [(0, 0), (0, 5)]))
    return narrow, wide


def assert_agree(pair, search):
    queries = np.vstack([places(50, 3), np.zeros((1, 3)), -places(5, 3)])
    ours, walked = search(pair[0], queries), search(pair[1], np.pad(queries, [(0, 0), (0, 5)]))
    assert ours.ids.size > 0
    for found, expected in zip(ours, walked, strict=True):
        np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize("option", ["allow", "exclude"])
@pytest.mark.parametrize("step", [2, 100])
def test_filters(pair, option, step):
    ids = np.arange(1, 5000, step)
    assert_agree(pair, lambda index, queries: index.search(queries, 7, **{option: ids}))


def test_radius(pair):
    radius = 0.01 if pair[0].metric == "l2" else 1e-8
    assert_agree(pair, lambda index, queries: index.search_radius(queries, radius))


@pytest.mark.parametrize("step", [20, 2])
def test_removal_and_reloading(pair, step):
    for index in pair:
        index.remove(np.arange(1, 5000, step))
    assert_agree(pair, lambda index, queries: index.search(queries, 300))
    pair[0].save(file := io.BytesIO())
    file.seek(0)
    assert_agree((sl.load(file), pair[1]), lambda index, queries: index.search(queries))


def test_no_buckets_are_learned():
    index = sl.Index(2, "l2")
    index.add(places(5000))
    assert index.stats().buckets == 0
