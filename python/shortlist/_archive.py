"""An uncompressed ``.npz`` archive whose arrays are aligned, made and opened without copies."""

import math
import os
import struct
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

Bytes = NDArray[np.uint8]

HEADER = "shortlist.json"
ALIGNMENT = 64
COMMENT_BYTES = 8
_LOCAL_HEADER = struct.Struct("<26xHH")  # of a ZIP member: the lengths of its name and extra field
_ZIP64_FIELD = 20
_PADDING_FIELD = struct.Struct("<HH")


class _Stream:
    """What zipfile needs of a file. Writes are noted by their place, where a later one may go."""

    def __init__(self, content: memoryview | bytes = b"") -> None:
        self._content, self._position = content, 0
        self.pieces: dict[int, Bytes] = {}

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> None:
        self._position = max(0, (0, self._position, len(self._content))[whence] + offset)

    def tell(self) -> int:
        return self._position

    def read(self, size: int = -1) -> bytes:
        chunk = bytes(self._content[self._position :][: None if size < 0 else size])
        self._position += len(chunk)
        return chunk

    def write(self, data: bytes) -> None:
        self.pieces[self._position] = piece = np.frombuffer(data, np.uint8)
        self._position += len(piece)

    def flush(self) -> None:
        pass


def pack(header: str, arrays: Mapping[str, NDArray[Any]]) -> list[Bytes]:
    """Return the archive, less its comment, in pieces that share the arrays' memory."""
    import zipfile

    stream: Any = _Stream()
    with zipfile.ZipFile(stream, "w") as archive:
        archive.comment = bytes(COMMENT_BYTES)
        archive.writestr(zipfile.ZipInfo(HEADER), header)
        for key, array in arrays.items():
            info = zipfile.ZipInfo(f"{key}.npy")
            fixed = _LOCAL_HEADER.size + _PADDING_FIELD.size + _ZIP64_FIELD
            padding = -(stream.tell() + fixed + len(info.filename.encode())) % ALIGNMENT
            info.extra = _PADDING_FIELD.pack(0xD935, padding) + bytes(padding)
            with archive.open(info, "w", force_zip64=True) as member:
                _write_array(member, np.asarray(array, order="C"))
    *pieces, last = stream.pieces.values()
    return [*pieces, last[:-COMMENT_BYTES]]


def _write_array(member: Any, array: NDArray[Any]) -> None:
    if array.dtype.hasobject:
        raise ValueError("an array of Python objects cannot be saved without pickle")
    np.lib.format.write_array_header_1_0(member, np.lib.format.header_data_from_array_1_0(array))
    member.write(array.reshape(-1).view(np.uint8).data)


def unpack(content: memoryview) -> tuple[bytes, dict[str, NDArray[Any]]]:
    """Return the header, and arrays that are views of `content`."""
    import zipfile

    members = {}
    stream: Any = _Stream(content)
    with zipfile.ZipFile(stream) as archive:
        if sum(info.file_size for info in archive.infolist()) > len(content):
            raise ValueError("its members overlap")
        for info in archive.infolist():
            lengths = _LOCAL_HEADER.unpack_from(content, info.header_offset)
            start = info.header_offset + _LOCAL_HEADER.size + sum(lengths)
            members[info.filename] = content[start : start + info.file_size]
    header = bytes(members.pop(HEADER))
    return header, {key.removesuffix(".npy"): _array(member) for key, member in members.items()}


def _array(member: memoryview) -> NDArray[Any]:
    stream: Any = _Stream(member)
    np.lib.format.read_magic(stream)
    shape, _, dtype = np.lib.format.read_array_header_1_0(stream)
    if min(shape, default=0) < 0:
        raise ValueError(f"an array has shape {shape}")
    # frombuffer checks the length, and refuses arrays of Python objects.
    return np.frombuffer(member, dtype, math.prod(shape), stream.tell()).reshape(shape)
