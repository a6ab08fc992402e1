"""What the adapters share: refusing what they lack, and saving an index with their own state."""

from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from shortlist import _files, _native
from shortlist._arrays import are_whole, as_floats
from shortlist.index import BaseIndex
from shortlist.index._filters import as_ids
from shortlist.index._kinds import KINDS

State = tuple[dict[str, Any], dict[str, NDArray[Any]]]


class UnsupportedError(NotImplementedError):
    """The original library offers this, and the adapter does not."""


class _UnsupportedAttributeError(UnsupportedError, AttributeError):
    """Lets `hasattr` probe for features."""


class _MissingFileError(FileNotFoundError, RuntimeError):
    """Callers of faiss and hnswlib catch RuntimeError to learn that there is no index yet."""


def unsupported(what: str, advice: str = "see docs/migrating.md") -> UnsupportedError:
    return UnsupportedError(f"{what} is not supported by shortlist.compat: {advice}")


def refuse_attribute(owner: str, name: str) -> NoReturn:
    raise _UnsupportedAttributeError(*unsupported(f"{owner}.{name}").args)


def as_threads(count: int) -> int | None:
    """Translate the convention in which -1 stands for every CPU."""
    return count if count > 0 else None


def as_labels(values: Any, name: str, ndim: tuple[int, ...] = (0, 1)) -> NDArray[np.int64]:
    """Take whole floats too, as faiss and hnswlib do: pandas makes them of integers."""
    try:
        return as_ids(values, name, ndim)
    except TypeError:
        array = np.asarray(values)
        if array.dtype.kind != "f" or not are_whole(array).all():
            raise
        return as_ids(array.astype(np.int64), name, ndim)


def normalize(rows: NDArray[np.float32]) -> None:
    """Scale each row to length 1, in place. Zero rows stay as they are."""
    plain = as_floats(rows, "x", ndim=2)
    _native.normalize_rows(plain)
    if plain is not rows:
        rows[:] = plain


def in_step(index: BaseIndex, change: Callable[[], object], note: Callable[[], None]) -> None:
    """Add or remove rows, and `note` it even if Ctrl-C comes between. `note` may run twice."""
    before = len(index)
    try:
        change()
        note()
    except BaseException:
        if len(index) != before:
            note()
        raise


def pack(index: BaseIndex, settings: dict[str, Any], **arrays: NDArray[Any]) -> State:
    """Put an adapter's own settings and arrays beside those of its index."""
    index_settings, index_arrays = index._state()
    arrays |= _files.nest("index", index_arrays)
    return {**settings, "index": {"kind": index._KIND, "settings": index_settings}}, arrays


def unpack(settings: dict[str, Any], arrays: _files.Arrays, dim: int, metric: str) -> BaseIndex:
    """Return the index that `pack` stored, which must have this dimension and metric."""
    own = _files.unnest("index", arrays)
    index = KINDS[settings["index"]["kind"]]._from_state(settings["index"]["settings"], own)
    if (index.dim, index.metric) != (dim, metric):
        raise _files.FileFormatError(
            f"the file has dimension {index.dim} and metric {index.metric!r}, "
            f"but this index was made for {dim} and {metric!r}"
        )
    return index


def read(file: _files.File | memoryview, kind: str, *, mmap: bool = False) -> State:
    try:
        return _files.read(file, [kind], mmap=mmap)[1:]
    except FileNotFoundError as error:
        raise _MissingFileError(error.errno, error.strerror, error.filename) from None
