"""Items as short sequences of tokens. Nothing here needs PyTorch."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from shortlist import _files, _native
from shortlist._arrays import (
    as_count,
    as_floats,
    as_numbers,
    require_all,
    require_finite,
    require_ndim,
)

MOST_LEVELS = 40
MOST_CLUSTERS = 256
_USUAL_VOCABULARY = 32
_KIND = "nn.ItemTokens"


@dataclass(frozen=True, eq=False, init=False)
class ItemTokens:
    """A distinct sequence of tokens for each item.

    Parameters
    ----------
    codes : array_like of shape (items, levels)
        Integers from 0. If any items share all of theirs, every item gets one more token, which
        numbers the items with those codes.

    Attributes
    ----------
    codes : ndarray of shape (items, levels), or (items, levels + 1) after collisions
    collisions : int
        How many items had the same codes as an earlier one.

    Examples
    --------
    >>> tokens = ItemTokens([[4, 1], [0, 2], [4, 1]])
    >>> tokens.collisions, tokens.codes.tolist()
    (1, [[4, 1, 0], [0, 2, 0], [4, 1, 1]])
    >>> tokens.decode([[4, 1, 1], [0, 1, 0]]).tolist()
    [2, -1]
    """

    codes: NDArray[np.int64]
    collisions: int

    def __init__(self, codes: ArrayLike) -> None:
        given = _as_codes(codes)
        require_ndim(given, "codes", 2)
        if not (len(given) and 1 <= given.shape[1] <= MOST_LEVELS):
            raise ValueError(f"codes needs items and 1 to {MOST_LEVELS} levels, not {given.shape}")
        require_all((given >= 0) & (given < 2**31), given, "codes", "from 0 to below 2**31")
        groups = prefixes(given)[-1]
        collisions = len(given) - int(groups.max()) - 1
        if collisions:
            order = np.argsort(groups, kind="stable")
            rank = np.empty_like(order)
            rank[order] = np.arange(len(order)) - np.searchsorted(groups[order], groups[order])
            given = np.column_stack([given, rank])
        given.flags.writeable = False
        vars(self).update(codes=given, collisions=collisions)

    def __len__(self) -> int:
        return len(self.codes)

    def __repr__(self) -> str:
        return (
            f"<ItemTokens: {len(self):,} items, vocabularies {self.vocabularies}, "
            f"{self.collisions:,} collisions resolved>"
        )

    @property
    def vocabularies(self) -> tuple[int, ...]:
        """One more than the highest token of each level."""
        return tuple((self.codes.max(axis=0) + 1).tolist())

    def decode(self, codes: ArrayLike) -> NDArray[np.int64]:
        """Return the item that each sequence along the last axis names, or -1 if there is none."""
        asked = _as_codes(codes)
        if asked.shape[-1:] != self.codes.shape[1:]:
            raise ValueError(f"an item has {self.codes.shape[1]} tokens, not shape {asked.shape}")
        order, keys = self._sorted
        items = order[np.searchsorted(keys[:-1], _as_keys(asked))]
        return np.where((self.codes[items] == asked).all(axis=-1), items, -1)

    def save(self, file: _files.File) -> None:
        """Write to a path or a binary file, without pickle."""
        _files.write(file, _KIND, {}, {"codes": self.unresolved})

    @classmethod
    def load(cls, file: _files.File) -> "ItemTokens":
        """Read what `save` wrote."""
        stored = _files.read(file, [_KIND])
        with _files.interpreting():
            return cls(stored.arrays["codes"])

    @property
    def unresolved(self) -> NDArray[np.int64]:
        """The codes as they were given."""
        return self.codes[:, :-1] if self.collisions else self.codes

    @cached_property
    def _sorted(self) -> tuple[NDArray[np.int64], NDArray[Any]]:
        keys = _as_keys(self.codes)
        order = np.argsort(keys)
        return order, keys[order]


def _as_codes(codes: Any) -> NDArray[np.int64]:
    array = as_numbers(codes.cpu() if hasattr(codes, "cpu") else codes, "codes")
    if array.dtype.kind not in "iu":
        raise TypeError(f"codes must be integers, not {array.dtype}")
    return array.astype(np.int64, order="C")


def _as_keys(codes: NDArray[np.int64]) -> NDArray[Any]:
    return codes.view(f"V{8 * codes.shape[-1]}")[..., 0]


def prefixes(codes: NDArray[np.int64]) -> list[NDArray[np.int64]]:
    """For each level, return the rank of each item's tokens up to there among the distinct ones."""
    ranks = [np.zeros(len(codes), np.int64)]
    for tokens in codes.T:
        ranks.append(np.unique(ranks[-1] << 31 | tokens, return_inverse=True)[1])
    return ranks[1:]


def as_item_vectors(vectors: Any) -> NDArray[np.float32]:
    array = as_floats(vectors.cpu() if hasattr(vectors, "cpu") else vectors, "vectors", ndim=2)
    if array.size == 0:
        raise ValueError(f"vectors must have rows and columns, but has shape {array.shape}")
    require_finite(array, "vectors")
    return array


def token_shape(items: int, levels: int | None, vocabulary: int | None) -> tuple[int, int]:
    """Fill in whichever of the two is missing, with the least that tells all items apart."""
    if vocabulary is not None:
        vocabulary = as_count(vocabulary, "vocabulary", least=2, most=MOST_CLUSTERS)
    if levels is None:
        base = vocabulary or _USUAL_VOCABULARY
        levels = next(count for count in range(1, MOST_LEVELS) if base**count >= items)
    levels = as_count(levels, "levels", most=MOST_LEVELS)
    enough = (size for size in range(2, MOST_CLUSTERS) if size**levels >= items)
    return levels, vocabulary or next(enough, MOST_CLUSTERS)


def kmeans_tokens(
    vectors: ArrayLike,
    *,
    levels: int | None = None,
    vocabulary: int | None = None,
    seed: int = 0,
    threads: int | None = None,
) -> ItemTokens:
    """Name each item by its path through a tree of k-means clusters.

    The clusters of a node differ in size by at most one. So there is no collision unless there are
    more than ``vocabulary ** levels`` items, even among equal vectors.

    Parameters
    ----------
    vectors : array_like of shape (items, dim)
        Compared by Euclidean distance: normalise them for the cosine.
    levels, vocabulary : int, optional
        The tokens of an item, and the choices for each: at most 256. By default the least that
        tell all items apart, with a vocabulary of up to 32.
    seed : int
    threads : int, optional
        At most this many; all CPUs by default. The result does not depend on it.

    Examples
    --------
    >>> codes = kmeans_tokens([[0.0], [9.0], [1.0], [8.0]], vocabulary=2).codes
    >>> (codes[:, 0] == codes[0, 0]).tolist()
    [True, False, True, False]
    """
    array = as_item_vectors(vectors)
    levels, vocabulary = token_shape(len(array), levels, vocabulary)
    seed = as_count(seed, "seed", least=0, most=2**64 - 1)
    return ItemTokens(_native.cluster_paths(array, levels, vocabulary, seed, threads))


def random_tokens(
    item_count: int, *, levels: int | None = None, vocabulary: int | None = None, seed: int = 0
) -> ItemTokens:
    """Return a tree as balanced as that of `kmeans_tokens`, with the items placed at random.

    It is the baseline that shows what meaningful tokens are worth.
    """
    levels, vocabulary = token_shape(as_count(item_count, "item_count"), levels, vocabulary)
    rest = np.random.default_rng(as_count(seed, "seed", least=0)).permutation(item_count)
    codes = np.empty((item_count, levels), np.int64)
    for level in range(levels):
        rest, codes[:, level] = np.divmod(rest, vocabulary)
    return ItemTokens(codes)
