"""The banded index of signatures."""

import math
import sys
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from shortlist import _files, _native
from shortlist._arrays import as_count, as_share
from shortlist.index._filters import Ids, as_ids
from shortlist.minhash._hasher import Items, MinHasher, as_list, as_signatures

_KIND = "MinHashIndex"
_RECALL = 0.95


class Matches(NamedTuple):
    """What `MinHashIndex.search` found, the most similar first.

    Attributes
    ----------
    ids, similarities : ndarray
        The matches of all queries, one after another.
    offsets : ndarray
        Query ``i`` found ``ids[offsets[i]:offsets[i + 1]]``.
    """

    ids: NDArray[np.int64]
    similarities: NDArray[np.float32]
    offsets: NDArray[np.int64]


class MinHashIndex:
    """Sets or texts under integer ids, searched for those of a least Jaccard similarity.

    Two items are candidates if their signatures agree throughout some band, and match if their
    estimated similarity also reaches the threshold. Any mix of calls may come from any number of
    threads, and a call that fails changes nothing.

    Parameters
    ----------
    threshold : float
        Above 0, and at most 1.
    bands : int, optional
        Each has ``size // bands`` values. By default they are as long as still makes candidates of
        95% of the pairs at the threshold.
    size, unit, shingle, seed
        As for `MinHasher`.

    Examples
    --------
    >>> index = sl.MinHashIndex(0.6)
    >>> _ = index.add(["The quick brown fox jumps", "A lazy dog", "The quick brown fox jumped"])
    >>> index.clusters()
    [array([0, 2])]
    >>> index.search("A  lazy dog").ids
    array([1])
    """

    __slots__ = ("_bands", "_hasher", "_least", "_rows", "_size", "_threshold")

    def __init__(
        self,
        threshold: float = 0.8,
        *,
        bands: int | None = None,
        size: int = 128,
        unit: str = "chars",
        shingle: int | None = None,
        seed: int = 0,
    ) -> None:
        self._threshold = as_share(threshold, "threshold")
        self._hasher = MinHasher(size, unit=unit, shingle=shingle, seed=seed)
        self._size: int = self._hasher.settings["size"]
        if bands is None:
            bands = _choose_bands(self._threshold, self._size)
        self._bands = as_count(bands, "bands", most=self._size)
        self._least = self._places(self._threshold)
        self._start(0)

    def _start(self, next_id: int) -> None:
        self._rows = _native.BandedIndex(self._hasher._signer, self._bands, next_id)

    @property
    def threshold(self) -> float:
        """The least estimated similarity of a match."""
        return self._threshold

    @property
    def bands(self) -> int:
        """The number of buckets that each item is in."""
        return self._bands

    @property
    def hasher(self) -> MinHasher:
        """What signs the items. Methods take its signatures in their place with ``signed=True``."""
        return self._hasher

    @property
    def memory_bytes(self) -> int:
        """What the signatures, ids and buckets take. The first search fills the buckets."""
        return self._rows.bytes()

    def candidate_probability(self, similarity: ArrayLike) -> NDArray[np.float64]:
        """Return the chance that two items share a bucket: ``1 - (1 - s**band_size)**bands``."""
        return _banding_curve(np.asarray(similarity, np.float64), self._bands, self._size)

    def __len__(self) -> int:
        return self._rows.count()

    def __contains__(self, key: Any) -> bool:
        return hasattr(key, "__index__") and 0 <= key < 2**63 and self._rows.contains(key)

    def ids(self) -> NDArray[np.int64]:
        """Return the ids of all items, in the order that they came."""
        return self._rows.snapshot(False)[0]

    def get(self, ids: Ids) -> NDArray[np.uint32]:
        """Return the signatures of these ids, or raise `KeyError`."""
        wanted = as_ids(ids, "ids")
        return self._rows.get(wanted).reshape(*wanted.shape, self._size)

    def add(
        self,
        items: Items,
        ids: Ids | None = None,
        *,
        signed: bool = False,
        threads: int | None = None,
    ) -> NDArray[np.int64]:
        """Add items, in any form that `MinHasher.sign` takes, and return their ids.

        Parameters
        ----------
        items : iterable, sparse matrix, str or set
        ids : non-negative integers, optional
            None of them may be in the index. By default they count up from the largest id that
            the index has ever held.
        signed : bool
            Whether `items` are signatures from `hasher`.
        threads : int, optional
        """
        given = None if ids is None else as_ids(ids, "ids")
        return self._rows.add(self._ready(items, signed, threads), given, threads)

    def remove(self, ids: Ids) -> None:
        """Remove the items with these ids, or raise `KeyError` and remove none."""
        self._rows.remove(as_ids(ids, "ids"))

    def search(
        self,
        items: Items,
        k: int | None = None,
        *,
        threshold: float | None = None,
        signed: bool = False,
        threads: int | None = None,
    ) -> Matches:
        """Find each item's matches, or the best `k` of them. Ties go to the lower id.

        Parameters
        ----------
        items, signed, threads
            As for `add`.
        k : int, optional
        threshold : float, optional
            Judges the same candidates, so 0 returns the candidates themselves.
            `candidate_probability` says how many pairs of a lower similarity are among them.

        Returns
        -------
        Matches
        """
        most = sys.maxsize if k is None else min(as_count(k, "k"), sys.maxsize)
        least = self._least if threshold is None else self._places(threshold)
        return self._rows.search(self._ready(items, signed, threads), least, most, threads, Matches)

    def clusters(self, *, threshold: float | None = None) -> list[NDArray[np.int64]]:
        """Return the groups of two or more ids that chains of matches join, in ascending order."""
        least = self._least if threshold is None else self._places(threshold)
        return group_ids(*self._rows.clusters(least)[:2])

    def _ready(self, items: Items, signed: bool, threads: int | None) -> Any:
        """Return signatures, or a list that the index signs straight into its own memory."""
        if threads is not None:
            as_count(threads, "threads", most=2**63 - 1)
        if signed:
            return np.atleast_2d(as_signatures(items, "items", (1, 2)))
        if type(items) is list:
            return items
        is_sparse = hasattr(items, "tocsr")
        return self._hasher.sign(items, threads=threads) if is_sparse else as_list(items)

    def _places(self, threshold: float) -> int:
        """Return the places that a match must agree in. 0.07 * 100 is 7, whatever floats say."""
        share = as_share(threshold, "threshold", positive=False)
        # Fewer than a band's worth is no candidate, but a collision of the buckets' 32-bit keys.
        return max(math.ceil(share * self._size - 1e-9), self._size // self._bands)

    @property
    def settings(self) -> dict[str, Any]:
        """The constructor's arguments."""
        return {"threshold": self._threshold, "bands": self._bands, **self._hasher.settings}

    def __repr__(self) -> str:
        settings = ", ".join(f"{name}={value!r}" for name, value in self.settings.items())
        return f"<{_KIND}({settings}): {len(self):,} items, {self.memory_bytes / 1e6:,.1f} MB>"

    def save(self, file: _files.File) -> None:
        """Write the index to a binary file object, or atomically to a path."""
        _files.write(file, _KIND, *self.__getstate__())

    @classmethod
    def load(cls, file: _files.File) -> "MinHashIndex":
        """Open what `save` wrote, or raise `FileFormatError`. Loading never runs code."""
        index, stored = cls.__new__(cls), _files.read(file, [_KIND])
        with _files.interpreting():
            index.__setstate__((stored.settings, stored.arrays))
        return index

    def __getstate__(self) -> tuple[dict[str, Any], dict[str, Any]]:
        """Leave out the buckets: they are filled in about the time it would take to check them."""
        ids, signatures, next_id = self._rows.snapshot(True)
        arrays = {"ids": ids, "signatures": signatures.reshape(-1, self._size)}
        return {**self.settings, "next_id": next_id}, arrays

    def __setstate__(self, state: tuple[dict[str, Any], _files.Arrays]) -> None:
        settings, arrays = dict(state[0]), state[1]
        next_id = settings.pop("next_id")
        MinHashIndex.__init__(self, **settings)
        self._start(next_id)
        self.add(arrays["signatures"], arrays["ids"], signed=True)


def group_ids(ids: NDArray[np.int64], labels: NDArray[Any]) -> list[NDArray[np.int64]]:
    """Return the groups of two or more ids that have the same label, in ascending order."""
    shared = np.bincount(labels)[labels] > 1
    if not shared.any():
        return []
    ids, labels = ids[shared], labels[shared]
    lowest = np.full(labels.max() + 1, ids.max())
    np.minimum.at(lowest, labels, ids)
    order = np.lexsort((ids, lowest[labels]))
    ids, edges = ids[order], np.flatnonzero(np.diff(labels[order])) + 1
    return [ids[start:end] for start, end in pairwise([0, *edges.tolist(), len(ids)])]


def _banding_curve(similarity: Any, bands: Any, size: int) -> Any:
    return 1 - (1 - similarity ** (size // bands)) ** bands


def _choose_bands(threshold: float, size: int) -> int:
    """Take the longest bands that are enough, since candidates are what a search spends time on."""
    counts = size // np.arange(size, 0, -1)
    enough = counts[_banding_curve(threshold, counts, size) >= _RECALL]
    if not len(enough):
        needed = math.ceil(math.log1p(-_RECALL) / math.log1p(-threshold))
        raise ValueError(f"a threshold of {threshold} needs a size of at least {needed:,}")
    return int(enough[0])
