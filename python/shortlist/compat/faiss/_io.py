"""faiss's ways to save an index, all in shortlist's file format."""

import os
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shortlist import _files
from shortlist.compat import _common
from shortlist.compat.faiss._base import Index
from shortlist.compat.faiss._id_map import ID_MAPS, IndexIDMap
from shortlist.compat.faiss._kinds import CLASSES

IO_FLAG_READ_ONLY = 2
IO_FLAG_MMAP = 0x646F0008
IO_FLAG_MMAP_IFC = 512
_KIND = "faiss.Index"
_BLOCK = 2**20


class PyCallbackIOWriter:
    """Hands what `write_index` writes to `callback`, in blocks of at most `bs` bytes."""

    def __init__(self, callback: Callable[[bytes], object], bs: int = _BLOCK) -> None:
        self._callback, self._size = callback, bs

    def write(self, content: memoryview) -> None:
        """Pass `content` on."""
        for start in range(0, len(content), self._size):
            self._callback(bytes(content[start : start + self._size]))


class PyCallbackIOReader:
    """Lets `read_index` read from ``callback(bs)``, to the end of the stream."""

    def __init__(self, callback: Callable[[int], bytes], bs: int = _BLOCK) -> None:
        self._callback, self._size = callback, bs

    def read(self) -> bytes:
        """Return the whole stream."""
        return b"".join(iter(lambda: self._callback(self._size), b""))


def BufferedIOWriter(writer: PyCallbackIOWriter, bsz: int = _BLOCK) -> PyCallbackIOWriter:
    """Return `writer`, which works in blocks already."""
    return writer


def BufferedIOReader(reader: PyCallbackIOReader, bsz: int = _BLOCK) -> PyCallbackIOReader:
    """Return `reader`, which works in blocks already."""
    return reader


def _class_name(index: Index, known: dict[str, Any]) -> str:
    return next(kind.__name__ for kind in type(index).__mro__ if kind in known.values())


def _state(index: Index) -> _common.State:
    if not isinstance(index, Index):
        raise TypeError(f"cannot write {type(index)}: convert it with compat.from_faiss")
    settings, arrays = index._state()
    if isinstance(index, IndexIDMap):
        settings["id_map"], index = _class_name(index, ID_MAPS), index.index
    return {**settings, "class": _class_name(index, CLASSES)}, arrays


def write_index(index: Index, file: Any) -> None:
    """Write to a writer, or atomically to a path. faiss itself cannot read the result."""
    _files.write(file, _KIND, *_state(index))


def read_index(file: Any, io_flags: int = 0) -> Index:
    """Open what `write_index` wrote. For a file of faiss's own, see `from_faiss`.

    ``IO_FLAG_MMAP`` maps the file. It is never written to, whatever the flags.
    """
    mapping = IO_FLAG_MMAP | IO_FLAG_MMAP_IFC
    if io_flags & ~(mapping | IO_FLAG_READ_ONLY):
        raise _common.unsupported(f"io_flags={io_flags}")
    mmap = bool(io_flags & mapping) and isinstance(file, str | os.PathLike)
    settings, arrays = _common.read(file, _KIND, mmap=mmap)
    with _files.interpreting():
        index = CLASSES[settings["class"]]._from_state(settings, arrays)
        if "id_map" in settings:
            return ID_MAPS[settings["id_map"]]._over(index, arrays["id_map"][: index.ntotal])
        return index


def serialize_index(index: Index) -> NDArray[np.uint8]:
    """Return what `write_index` would write."""
    return _files.dumps(_KIND, *_state(index))


def deserialize_index(data: NDArray[np.uint8]) -> Index:
    """Undo `serialize_index`."""
    return read_index(np.ascontiguousarray(data).data)


def clone_index(index: Index) -> Index:
    """Return an independent copy."""
    return deserialize_index(serialize_index(index))
