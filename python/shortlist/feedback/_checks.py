"""Checks on the probabilities, rewards and rankings that this package is given."""

import math
import os
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from shortlist import _arrays, _native
from shortlist._arrays import (
    as_count,
    as_floats,
    as_numbers,
    require_all,
    require_finite,
    require_ndim,
    require_within,
)
from shortlist._ids import IdMap, as_ids

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
Seed = int | np.random.Generator | None


def require_shape(array: NDArray[Any], name: str, shape: tuple[int, ...], like: str) -> None:
    if array.shape != shape:
        raise ValueError(f"{name} must have shape {shape}, to match {like}, not {array.shape}")


def as_finite(values: ArrayLike, name: str, ndim: int | tuple[int, ...]) -> Floats:
    array = as_floats(values, name, ndim=ndim, dtype=np.float64)
    require_finite(array, name)
    return array


def as_weights(values: ArrayLike | None, name: str, count: int, unit: str) -> Floats:
    """Return a non-negative number for each of `count` units; ones for None."""
    return np.ones(count) if values is None else _arrays.as_weights(values, name, (count,), unit)


def as_probabilities(values: ArrayLike, name: str, ndim: int | tuple[int, ...]) -> Floats:
    array = as_floats(values, name, ndim=ndim, dtype=np.float64)
    require_within(array, 0, 1, name, "between 0 and 1")
    return array


def as_propensities(
    values: ArrayLike,
    name: str,
    ndim: int | tuple[int, ...],
    *,
    needed: NDArray[np.bool_] | None = None,
) -> Floats:
    """Return probabilities that are safe to divide by. Those that are not `needed` become 1."""
    array = as_floats(values, name, ndim=ndim, dtype=np.float64)
    if needed is not None:
        require_shape(array, name, needed.shape, "clicks")
        array = np.where(needed, array, 1)
    require_within(array, math.ulp(0), 1, name, "above 0 and at most 1, never missing")
    return array


def as_clicks(values: ArrayLike, name: str, ndim: int | tuple[int, ...]) -> NDArray[np.uint8]:
    array = as_numbers(values, name)
    require_ndim(array, name, ndim)
    if array.dtype.kind == "f":
        require_all((array == 0) | (array == 1), array, name, "0 or 1")
    elif array.dtype != bool:
        require_within(array, 0, 1, name, "0 or 1")
    return array.astype(np.uint8, order="C")


def as_integers(
    values: ArrayLike, name: str, ndim: int | tuple[int, ...], least: int, most: int
) -> Integers:
    array = as_numbers(values, name)
    require_ndim(array, name, ndim)
    rule = f"whole numbers from {least} to {most}"
    require_within(array, least, most, name, rule)
    if array.dtype.kind == "f":
        require_all(array == np.floor(array), array, name, rule)
    return np.ascontiguousarray(array, np.int64)


def as_distinct_ids(values: Any, name: str) -> tuple[IdMap, NDArray[Any]]:
    """Return the map of a list of ids, and the ids in their own order."""
    ids = as_ids(values, name)
    require_ndim(ids, name, 1)
    known = IdMap.factorize(ids, name)[0]
    if len(known) < max(len(ids), 1):
        raise ValueError(f"{name} must hold at least one id, and none twice")
    return known, ids


def require_distinct(rankings: NDArray[Any], name: str) -> None:
    """Refuse a row that has an item twice. Empty slots, which are negative, may repeat."""
    if (row := _native.first_repeat(rankings)) is not None:
        raise ValueError(f"{name} has an item twice in row {row}")


def native_seed(seed: Seed) -> int:
    """Return a seed for native code, without the cost of starting a NumPy generator."""
    if isinstance(seed, np.random.Generator):
        return int(seed.bit_generator.random_raw())
    if seed is None:
        return int.from_bytes(os.urandom(8), "little")
    return as_count(seed, "seed", least=0, most=2**64 - 1)
