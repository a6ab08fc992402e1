"""Passing arrays between Arrow and NumPy.

Arrow's own conversions import pandas if it is installed, which takes longer than reading a file of
a million rows. These go through the buffers instead.
"""

from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shortlist._runtime import import_extra

_FEW = 50_000


@cache
def import_arrow(module: str = "") -> Any:
    return import_extra(f"pyarrow{module}", "io")


def to_numpy(cells: Any) -> NDArray[Any]:
    """Return a copy of an array, chunked or not, that has no nulls."""
    arrow = import_arrow()
    if arrow.types.is_integer(cells.type) or arrow.types.is_floating(cells.type):
        chunks = [np.from_dlpack(chunk) for chunk in getattr(cells, "chunks", [cells]) if chunk]
        if chunks:
            return np.concatenate(chunks)
    elif is_text(cells) and len(cells) < _FEW:
        return np.array(cells.to_pylist(), object)
    return cells.to_numpy(zero_copy_only=False)


def from_positions(positions: NDArray[np.int64]) -> Any:
    arrow = import_arrow()
    buffers = [None, arrow.py_buffer(positions)]
    return arrow.Array.from_buffers(arrow.int64(), len(positions), buffers)


def from_spans(text: Any, bounds: NDArray[np.int64]) -> Any:
    """Return the strings that lie between each of `bounds` and the next, in a buffer of UTF-8."""
    arrow = import_arrow()
    buffers = map(arrow.py_buffer, (bounds, text))
    return arrow.LargeStringArray.from_buffers(len(bounds) - 1, *buffers)


def spans_of(texts: Any) -> tuple[NDArray[Any], NDArray[np.int8]]:
    """Undo `from_spans`. The bytes of all characters but ASCII's are negative."""
    _, bounds, text = texts.buffers()
    kind = np.int64 if texts.type == import_arrow().large_string() else np.int32
    offsets = np.frombuffer(bounds, kind)[texts.offset :][: len(texts) + 1]
    return offsets, np.frombuffer(text, np.int8, offsets[-1])


@cache
def text_scalar(text: bytes, kind: Any) -> Any:
    return from_spans(text, np.array([0, len(text)])).cast(kind)[0]


def is_text(cells: Any) -> bool:
    return str(cells.type) in ("string", "large_string")


def casts(cells: Any, kind: Any) -> bool:
    try:
        cells.cast(kind, safe=False)
    except import_arrow().ArrowException:
        return False
    return True


def first_uncastable(cells: Any, kind: Any) -> int:
    """Find the cell that made a cast fail, which Arrow does not name."""
    good, bad = 0, len(cells)
    while bad - good > 1:
        middle = (good + bad) // 2
        good, bad = (middle, bad) if casts(cells[good:middle], kind) else (good, middle)
    return good
