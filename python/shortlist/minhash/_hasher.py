"""Signatures of sets and texts."""

from collections.abc import Mapping, Set
from functools import partial
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from shortlist import _native
from shortlist._arrays import as_count, require_choice, require_ndim
from shortlist.index._base import as_threads
from shortlist.index._filters import sparse_lists

# Texts or sets in an iterable, the rows of a sparse matrix, or a single str or set.
Items: TypeAlias = Any

MOST_SIZE = 16_384
_ONE_ITEM = (str, Set)
_DEFAULT_SHINGLES = {"chars": 5, "words": 3}


class MinHasher:
    """Makes signatures, which agree in each place with the probability of the Jaccard similarity.

    Signatures can be compared if their hashers had the same settings, on any machine.

    Parameters
    ----------
    size : int
        The values in a signature, up to 16,384. The standard error of an estimate is at most
        ``0.5 / sqrt(size)``.
    unit : {"chars", "words"}
        What a text's shingles are made of.
    shingle : int, optional
        The units in a shingle: by default 5 characters, or 3 words.
    seed : int

    Examples
    --------
    >>> a, b = sl.MinHasher(1024).sign([range(0, 300), range(100, 400)])
    >>> round(float(sl.jaccard(a, b)), 1)
    0.5
    """

    __slots__ = ("_settings", "_sign_list", "_signer")

    def __init__(
        self, size: int = 128, *, unit: str = "chars", shingle: int | None = None, seed: int = 0
    ) -> None:
        require_choice(unit, "unit", _DEFAULT_SHINGLES)
        size = as_count(size, "size", most=MOST_SIZE)
        shingle = _DEFAULT_SHINGLES[unit] if shingle is None else shingle
        shingle = as_count(shingle, "shingle", most=1000)
        seed = as_count(seed, "seed", least=0, most=2**64 - 1)
        self._settings = {"size": size, "unit": unit, "shingle": shingle, "seed": seed}
        self._signer = _native.Signer(size, shingle, unit == "words", seed)
        self._sign_list = self._signer.list_signer()

    @property
    def settings(self) -> dict[str, Any]:
        """The constructor's arguments."""
        return dict(self._settings)

    def sign(self, items: Items, *, threads: int | None = None) -> NDArray[np.uint32]:
        """Return the signature of each item.

        Parameters
        ----------
        items : iterable, sparse matrix, str or set
            Each item is a collection of integers, strings or bytes, in which order and repeats do
            not matter; or a `str`, which stands for its shingles once its white space has been
            collapsed. A sparse matrix's row stands for the columns where it is not zero.
        threads : int, optional

        Returns
        -------
        ndarray of uint32
            Of shape (n, size), or (size,) if `items` is itself one `str` or one `set`.
        """
        if threads is not None:
            threads = as_threads(threads)
        if type(items) is list:
            return self._sign_list(items, threads)
        if hasattr(items, "tocsr"):
            return self._signer.sign_lists(*sparse_lists(items, "items"), threads)
        signatures = self._sign_list(as_list(items), threads)
        return signatures[0] if isinstance(items, _ONE_ITEM) else signatures

    def __repr__(self) -> str:
        return f"MinHasher({', '.join(f'{k}={v!r}' for k, v in self._settings.items())})"

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(MinHasher, **self.settings), ()


def as_list(items: Items) -> list[Any]:
    if isinstance(items, _ONE_ITEM):
        return [items]
    if isinstance(items, Mapping) or hasattr(items, "columns"):  # which would yield their keys
        raise TypeError(f"items must not be a {type(items).__name__}: pass its texts or sets")
    return list(items)


def as_signatures(values: ArrayLike, name: str, ndim: tuple[int, ...] = ()) -> NDArray[np.uint32]:
    array = np.asarray(values)
    require_ndim(array, name, ndim or max(array.ndim, 1))
    if array.dtype.kind in "iu":
        signatures = np.require(array, np.uint32, ["C_CONTIGUOUS", "ALIGNED"])
        if array.dtype == np.uint32 or np.array_equal(array, signatures):
            return signatures
    raise TypeError(f"{name} must be signatures, as MinHasher.sign returns them")


def jaccard(a: ArrayLike, b: ArrayLike) -> NDArray[np.float64] | float:
    """Estimate the Jaccard similarity of sets from their signatures.

    Parameters
    ----------
    a, b : array_like of shape (..., size)
        From hashers with the same settings. The other axes broadcast.

    Returns
    -------
    float or ndarray
        The share of places that agree. Two empty sets have similarity 1.
    """
    if (shares := _native.jaccard(a, b)) is not None:
        return shares
    a, b = as_signatures(a, "a"), as_signatures(b, "b")
    if a.shape[-1] != b.shape[-1]:
        raise ValueError(f"signatures of size {a.shape[-1]} and {b.shape[-1]} cannot be compared")
    return _native.jaccard(*np.broadcast_arrays(a, b))
