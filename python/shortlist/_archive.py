"""The bytes of a saved file: an uncompressed ``.npz`` archive, with arrays aligned for mapping.

`zipfile` and NumPy's own header parser take some 50 microseconds an array, more than the rest of a
small save or load. Only what `pack` writes has to be read, which is little of either format.
"""

import re
import struct
import zlib
from collections.abc import Mapping
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from shortlist import _native

HEADER = "shortlist.json"
ALIGNMENT = 64
COMMENT_BYTES = 8

# ZIP's records, always in their 64-bit form. Both records of a member hold `_SHARED`.
_MEMBER, _ENTRY = b"PK\3\4", b"PK\1\2"
_ZIP64, _UTF8, _DATE, _ELSEWHERE = 45, 1 << 11, 1 << 5 | 1, 0xFFFFFFFF
_SHARED = struct.Struct("<HH4xHIIIH")  # version, flags, date, CRC, two sizes, the name's length
_MEMBER_FIELDS = struct.Struct("<HHQQHH")  # the sizes, then the padding's tag and length
_ENTRY_REST = struct.Struct("<H6xII")  # the fields' length, permissions, offset
_ENTRY_FIELDS = struct.Struct("<HHQQQ")  # the sizes and the offset
_END = struct.Struct("<4sQHH8xQQQQ 4s4xQI 4s4xIIIH")  # 64-bit end, where that is, the plain end
_MEMBER_START = struct.Struct("<4s18xIHH")  # signature, size, lengths of the name and the fields

_NPY = b"\x93NUMPY\1\0"
_NPY_HEADER = re.compile(
    _NPY + rb"..\{'descr': '([<>|][biufcmMSU][\w\[\]]+)', 'fortran_order': False, "
    rb"'shape': \(([\d, ]*)\), \} *\n",
    re.DOTALL,
)


def starts_archive(stream: IO[bytes]) -> bool:
    """Say whether a file starts as `pack` starts one."""
    start = stream.read(_MEMBER_START.size + len(HEADER))
    return start.startswith(_MEMBER) and start.endswith(HEADER.encode())


def pack(header: bytes, arrays: Mapping[str, NDArray[Any]]) -> list[Any]:
    """Return the archive in pieces that share the arrays' memory. Its comment must follow."""
    members = [(HEADER, header, np.empty(0, np.uint8))]
    members += [(f"{key}.npy", *_as_npy(array)) for key, array in arrays.items()]
    pieces: list[Any] = []
    entries, at = [], 0
    for key, head, content in members:
        name, size = key.encode(), len(head) + len(content)
        crc = _crc32(content, zlib.crc32(head))
        shared = _SHARED.pack(_ZIP64, _UTF8, _DATE, crc, _ELSEWHERE, _ELSEWHERE, len(name))
        padding = -(at + _MEMBER_START.size + len(name) + _MEMBER_FIELDS.size) % ALIGNMENT
        fields = _MEMBER_FIELDS.pack(1, 16, size, size, 0xD935, padding) + bytes(padding)
        start = b"".join((_MEMBER, shared, len(fields).to_bytes(2, "little"), name, fields, head))
        pieces += start, content
        entries += [
            _ENTRY + bytes([_ZIP64, 3]) + shared,  # 3: with Unix permissions
            _ENTRY_REST.pack(_ENTRY_FIELDS.size, 0o600 << 16, _ELSEWHERE) + name,
            _ENTRY_FIELDS.pack(1, 24, size, size, at),
        ]
        at += len(start) + len(content)
    directory, count = b"".join(entries), len(members)
    end = _END.pack(
        *(b"PK\6\6", 44, _ZIP64, _ZIP64, count, count, len(directory), at),
        *(b"PK\6\7", at + len(directory), 1),
        *(b"PK\5\6", _ELSEWHERE, _ELSEWHERE, _ELSEWHERE, COMMENT_BYTES),
    )
    return [*pieces, directory + end]


def unpack(data: memoryview) -> tuple[str, dict[str, NDArray[Any]]]:
    """Return the header, and arrays that are views of `data`."""
    content = np.frombuffer(data, np.uint8)  # holds the buffer, and keeps arrays read-only if it is
    arrays: dict[str, NDArray[Any]] = {}
    header, at = "", 0
    while True:
        signature, size, name_length, fields_length = _MEMBER_START.unpack_from(data, at)
        if signature != _MEMBER:
            if signature != _ENTRY:
                raise ValueError(f"byte {at} starts no member")
            return header, arrays
        at += _MEMBER_START.size
        name = str(data[at : at + name_length], "utf-8")
        at += name_length
        if name == HEADER:
            if size == _ELSEWHERE:
                size = _MEMBER_FIELDS.unpack_from(data, at)[2]
            at += fields_length + size
            header = str(data[at - size : at], "utf-8")
        elif found := _NPY_HEADER.match(data, at + fields_length):
            shape = [*map(int, found[2].replace(b",", b"").split())]
            array = np.ndarray(shape, found[1].decode(), content, found.end())  # checks the size
            arrays[name.removesuffix(".npy")] = array
            at = found.end() + array.nbytes
        else:
            raise ValueError(f"{name} is no plain array")


def _as_npy(values: NDArray[Any]) -> tuple[bytes, NDArray[np.uint8]]:
    array = np.asarray(values, order="C")
    if array.dtype.kind not in "biufcmMSU":
        raise ValueError(f"an array of {array.dtype} cannot be saved without pickle")
    text = f"{{'descr': '{array.dtype.str}', 'fortran_order': False, 'shape': {array.shape}, }}"
    text += " " * (-(len(_NPY) + 3 + len(text)) % ALIGNMENT) + "\n"
    return _NPY + len(text).to_bytes(2, "little") + text.encode(), array.ravel().view(np.uint8)


def _crc32(content: Any, crc: int) -> int:
    if len(content) < 1 << 13:
        return zlib.crc32(content, crc)
    return zlib.crc32(_native.shorten_for_crc32(content, crc), 0xFFFFFFFF)
