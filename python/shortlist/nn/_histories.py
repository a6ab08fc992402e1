"""Users' histories as `Lists` of item rows, oldest first, and what is derived from them."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shortlist import _native
from shortlist._queries import offsets_of
from shortlist.nn._features import Features, is_dense
from shortlist.recommend._catalog import Catalog, to_matrix
from shortlist.recommend._request import Lists


def ages(lists: Lists) -> NDArray[np.int64]:
    """Return how many entries follow each in its list."""
    return np.repeat(lists.starts[1:] - 1, lists.lengths) - np.arange(len(lists.items))


def latest(lists: Lists, count: int) -> Lists:
    return lists.only(ages(lists) < count)


def windows(lists: Lists, length: int) -> Lists:
    """Cut the lists from their ends, so that every entry but a list's first follows another once.

    A window has from 2 to ``length + 1`` entries.
    """
    counts = np.maximum(-(-(lists.lengths - 1) // length), 0)
    owners = np.repeat(np.arange(len(counts)), counts)
    ends = lists.starts[owners + 1] - length * (np.arange(len(owners)) - offsets_of(counts)[owners])
    firsts = np.maximum(ends - length - 1, lists.starts[owners])
    starts = offsets_of(ends - firsts)
    entries = np.repeat(firsts - starts[:-1], ends - firsts) + np.arange(starts[-1])
    return Lists(starts, lists.items[entries], None)


def batches(lengths: NDArray[Any], size: int, order: NDArray[Any]) -> Iterator[NDArray[Any]]:
    """Cut `order` into runs of lists that have about `size` entries in all."""
    ends = lengths[order].cumsum()
    if len(ends):
        runs = ((ends - 1).clip(0) * max(round(ends[-1] / size), 1)) // max(ends[-1], 1)
        yield from np.split(order, np.flatnonzero(np.diff(runs)) + 1)


def neighbourhoods(
    lists: Lists, catalog: Catalog, features: Features | None, reach: int, seed: int
) -> NDArray[np.float32]:
    """Return unit vectors that are alike for items that occur together, or have like features.

    Items are linked to those up to `reach` places away in a list, more weakly with distance, and
    the vectors span the leading directions of a few steps along the links.
    """
    count, remaining = len(catalog.items), ages(lists)
    links: Any = 0
    for distance in range(1, reach + 1):
        at = np.flatnonzero(remaining >= distance)
        links += (
            to_matrix(lists.items[at], lists.items[at + distance], None, (count, count)) / distance
        )
    links = links + links.T
    degrees = links.sum(axis=1)
    scale = ((degrees + degrees.mean() / 4 + 1e-6) ** -0.5).astype(np.float32)[:, None]
    random = np.random.default_rng(seed)
    vectors = random.standard_normal((count, 64), np.float32)
    described = None if features is None else _sketch(features.of(catalog.items), random)
    for _ in range(6):
        vectors = _whitened(vectors + 2 * scale * (links @ (scale * vectors)))
    vectors = _unit_rows(scale * (links @ (scale * vectors)))
    return vectors if described is None else _unit_rows(np.hstack([vectors, described]))


def _unit_rows(vectors: NDArray[Any]) -> NDArray[np.float32]:
    vectors = np.array(vectors, np.float32, order="C")
    _native.normalize_rows(vectors)
    return vectors


def _whitened(vectors: NDArray[np.float32]) -> NDArray[np.float32]:
    squares, axes = np.linalg.eigh(vectors.T @ vectors)
    return vectors @ (axes / np.sqrt(np.maximum(squares, 1e-6 * squares[-1])))


def _sketch(features: Any, random: np.random.Generator) -> NDArray[np.float32]:
    """Return unit vectors with about the cosines of the features, each column scaled alike."""
    if not is_dense(features):
        spread = np.maximum(abs(features).max(axis=0).toarray().ravel(), 1e-30)
    else:
        features = features - features.mean(axis=0)
        spread = np.maximum(features.std(axis=0), 1e-30)
    planes = random.standard_normal((features.shape[1], 64), np.float32)
    return _unit_rows(features @ (planes / spread[:, None]))
