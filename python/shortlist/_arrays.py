"""The one place where users' input becomes arrays that native code can read."""

import math
import operator
from collections.abc import Collection
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from shortlist import _native

_NATIVE_TYPES = frozenset(map(np.dtype, (np.float32, np.float64, np.int32, np.int64)))
_FLOATS: dict[type, np.dtype[Any]] = {kind: np.dtype(kind) for kind in (np.float32, np.float64)}


def as_numbers(values: ArrayLike, name: str) -> NDArray[Any]:
    """Return `values` as an array of booleans, integers or reals, without a copy if possible."""
    if type(values) is np.ndarray and values.dtype.kind in "biuf":
        return values
    if hasattr(values, "detach"):  # a tensor, which refuses conversion while it tracks gradients
        values = values.detach()
    if hasattr(values, "toarray"):
        raise TypeError(f"{name} must be dense: call .toarray() on a sparse matrix")
    require_unmasked(values, name)
    try:
        array = np.asarray(values)
        if array.dtype == object:
            if hasattr(values, "isna"):  # pandas' NA is no number, and should count as NaN
                array = np.where(values.isna(), np.nan, array)
            array = array.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be a rectangular array of numbers: {error}") from error
    if array.dtype.kind not in "biuf":
        raise TypeError(f"{name} must hold real numbers, not {array.dtype}")
    return array


def as_floats(
    values: ArrayLike, name: str, *, ndim: int | tuple[int, ...], dtype: type = np.float32
) -> NDArray[Any]:
    """Return `values` as a C-ordered float array. What overflows `dtype` becomes infinite."""
    array = as_numbers(values, name)
    if array.ndim != ndim:
        require_ndim(array, name, ndim)
    given, wanted, flags = array.dtype, _FLOATS[dtype], array.flags
    if given == wanted and flags.c_contiguous and flags.aligned:
        return array
    if given.kind != "f" or given.itemsize <= wanted.itemsize:
        return array.astype(dtype, order="C")  # errstate takes a microsecond
    with np.errstate(over="ignore"):
        return array.astype(dtype, order="C")


def require_unmasked(values: Any, name: str) -> None:
    if hasattr(values, "filled") and np.ma.is_masked(values):  # NumPy would drop the mask
        raise TypeError(f"{name} has masked values: call .filled() with what they should count as")


def require_ndim(array: NDArray[Any], name: str, ndim: int | tuple[int, ...]) -> None:
    allowed = (ndim,) if isinstance(ndim, int) else ndim
    if array.ndim not in allowed:
        wanted = " or ".join(f"{count}-D" for count in allowed)
        raise ValueError(f"{name} must be {wanted}, but has shape {array.shape}")


def are_whole(floats: NDArray[Any]) -> NDArray[np.bool_]:
    """Tell which floats are integers, and too small to have lost a last digit."""
    exact = 2.0 ** (np.finfo(floats.dtype).nmant + 1)
    return (np.abs(floats) < exact) & (floats == np.floor(floats))


def extremes(array: NDArray[Any]) -> tuple[float, float]:
    """Return the least and greatest value, in one pass: NaN if any is, and (inf, -inf) if empty."""
    if found := _native.extremes(array):
        return found
    return (float(array.min()), float(array.max())) if array.size else (math.inf, -math.inf)


def require_finite(array: NDArray[Any], name: str, *, first_row: int = 0) -> None:
    low, high = extremes(array)
    if not (-math.inf < low and high < math.inf) and not (finite := np.isfinite(array)).all():
        row = first_row + np.argwhere(~finite)[0, 0]
        raise ValueError(f"{name} has a NaN or an infinity in row {row}")


def as_count(value: Any, name: str, *, least: int = 1, most: int | None = None) -> int:
    """Return `value` as an integer within its limits."""
    count = value
    if type(value) is not int:
        if isinstance(value, bool) or not hasattr(value, "__index__"):
            raise TypeError(f"{name} must be an integer, not {value!r}")
        count = operator.index(value)
    if count < least or (most is not None and count > most):
        limits = f"at least {least}" if most is None else f"between {least} and {most:,}"
        raise ValueError(f"{name} must be {limits}, not {count}")
    return count


def as_real(value: Any, name: str, *, positive: bool = False, below: float = math.inf) -> float:
    """Return a float that is at least 0, or above it if `positive`, and under `below`."""
    if isinstance(value, bool) or not isinstance(value, (float, int, Real)):  # Real is slow
        raise TypeError(f"{name} must be a number, not {value!r}")
    number = float(value)
    if not ((number > 0 if positive else number >= 0) and number < below):
        upper = "finite" if below == math.inf else f"below {below}"
        rule = "above 0" if positive else "at least 0"
        raise ValueError(f"{name} must be {upper} and {rule}, not {value}")
    return number


def as_share(value: Any, name: str, *, positive: bool = True) -> float:
    """Return a float that is at most 1, and above 0 or if not `positive` at least 0."""
    if (share := as_real(value, name, positive=positive)) > 1:
        raise ValueError(f"{name} must be at most 1, not {value}")
    return share


def require_choice(value: Any, name: str, choices: Collection[Any]) -> None:
    if value not in tuple(choices):
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")


def as_column(values: ArrayLike, name: str, shape: tuple[int, ...] | None = None) -> NDArray[Any]:
    """Return one number for each row, in a type that the ranking kernels read."""
    array = as_numbers(values, name)
    if shape is not None and array.shape != shape:
        raise ValueError(f"{name} must have shape {shape}, one for each row, not {array.shape}")
    if array.ndim != 1:
        require_ndim(array, name, (1, 2))
    if array.dtype not in _NATIVE_TYPES:
        return array.astype(np.float32 if array.itemsize < 4 else np.float64, order="C")
    flags = array.flags
    return array if flags.c_contiguous and flags.aligned else array.copy()


def as_weights(values: ArrayLike, name: str, shape: tuple[int, ...], unit: str) -> NDArray[Any]:
    """Return finite, non-negative weights, one for each `unit`."""
    weights = as_numbers(values, name)
    if weights.shape != shape:
        raise ValueError(
            f"{name} must have shape {shape}, one for each {unit}, not {weights.shape}"
        )
    weights = weights.astype(np.float64, order="C")
    require_within(weights, 0, 1e30, name, "finite and not negative", unit)
    return weights


def require_within(
    values: NDArray[Any], least: float, most: float, name: str, rule: str, unit: str = "row"
) -> None:
    """Like `require_all` for a closed range, which takes one pass and no temporary array."""
    low, high = extremes(values)
    if not (least <= low and high <= most):
        require_all((values >= least) & (values <= most), values, name, rule, unit)


def require_all(
    valid: NDArray[np.bool_], values: NDArray[Any], name: str, rule: str, unit: str = "row"
) -> None:
    """Raise an error that shows the first of `values` that is not `valid`."""
    if not valid.all():
        first = int(np.argmin(valid))
        where = np.unravel_index(first, valid.shape)[0]
        raise ValueError(f"{name} must be {rule}, but {unit} {where} has {values.flat[first]}")
