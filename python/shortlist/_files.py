"""The one file format, for indexes and models alike; docs/files.md describes it.

A file is an uncompressed ``.npz`` archive: a JSON header, and arrays aligned for mapping. The
archive's comment, which ends the file, is a checksum of every byte before it.
"""

import io
import json
import math
import mmap as mapping
import os
import struct
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from shortlist import _native

File = str | os.PathLike[str] | IO[bytes]
Arrays = Mapping[str, NDArray[Any]]

FORMAT_VERSION = 1
HEADER = "shortlist.json"
_ALIGNMENT = 64
_DIGITS = 8
_PIECE = 1 << 20
_LOCAL_HEADER = struct.Struct("<26xHH")  # of a ZIP member: the lengths of its name and extra field
_ZIP64_FIELD = 20
_PADDING_FIELD = struct.Struct("<HH")
_CONVERTERS = (  # all three are named, since hnswlib's and annoy's files have no signature
    ". If faiss, hnswlib or annoy wrote it, open it with that library and pass the index to "
    "shortlist.compat.from_faiss, from_hnswlib or from_annoy"
)


class FileFormatError(ValueError):
    """A file is damaged, or is not one that this version of shortlist can open."""


class Stored(NamedTuple):
    """What a file holds. The arrays are read-only."""

    kind: str
    settings: dict[str, Any]
    arrays: dict[str, NDArray[Any]]


def write(file: File, kind: str, settings: Mapping[str, Any], arrays: Arrays) -> None:
    """Save JSON-compatible `settings` and plain `arrays`. A path is replaced atomically."""
    header = {"version": FORMAT_VERSION, "kind": kind, "settings": settings}
    if isinstance(file, str | os.PathLike):
        with _replacing(file) as stream:
            _write_archive(stream, header, arrays)
            stream.flush()
            with mapping.mmap(stream.fileno(), 0, access=mapping.ACCESS_READ) as written:
                digits = _checksum(written)
            stream.seek(-_DIGITS, os.SEEK_END)
            stream.write(digits)
    else:
        buffer = io.BytesIO()
        _write_archive(buffer, header, arrays)
        content = buffer.getbuffer()
        content[-_DIGITS:] = _checksum(content)
        while content:  # a raw stream may take only a part
            content = content[file.write(content) or len(content) :]


def to_bytes(save: Callable[[IO[bytes]], object]) -> bytes:
    """Return what `save` writes to a file."""
    content = io.BytesIO()
    save(content)
    return content.getvalue()


def read(file: File | Stored, kinds: Collection[str] | None, *, mmap: bool = False) -> Stored:
    """Open and verify a file that holds one of `kinds`, or any. A `Stored` passes through."""
    name = name_of(file)
    stored = file if isinstance(file, Stored) else _parse(_content(file, mmap), name, kinds)
    if kinds is not None and stored.kind not in kinds:
        raise FileFormatError(f"{name} holds {stored.kind}, not {' or '.join(kinds)}")
    return stored


def nest(part: str, arrays: Arrays) -> dict[str, NDArray[Any]]:
    """Name arrays as those of one part of a larger file."""
    return {f"{part}/{name}": array for name, array in arrays.items()}


def unnest(part: str, arrays: Arrays) -> dict[str, NDArray[Any]]:
    """Undo `nest`, leaving out the other parts."""
    prefix = f"{part}/"
    return {name[len(prefix) :]: array for name, array in arrays.items() if name.startswith(prefix)}


def name_of(file: object) -> str:
    return repr(os.fspath(file)) if isinstance(file, str | os.PathLike) else "the file"


def _parse(content: NDArray[np.uint8], name: str, kinds: Collection[str] | None) -> Stored:
    if content[:2].tobytes() != b"PK":
        advice = _CONVERTERS if kinds is None or any("Index" in kind for kind in kinds) else ""
        raise FileFormatError(f"{name} is not a shortlist file{advice}")
    if content[-_DIGITS:].tobytes() != _checksum(content):
        raise FileFormatError(f"{name} is damaged, cut short or not shortlist's: wrong checksum")
    with interpreting(name):
        members = _members(content)
        header = json.loads(members.pop(HEADER).tobytes())
        if header["version"] != FORMAT_VERSION:
            raise FileFormatError(f"{name} has format {header['version']}: upgrade shortlist")
        arrays = {key.removesuffix(".npy"): _array(member) for key, member in members.items()}
        return Stored(str(header["kind"]), dict(header["settings"]), arrays)


@contextmanager
def interpreting(name: str = "the file") -> Iterator[None]:
    """Report whatever goes wrong in making sense of a file's content as one kind of error."""
    try:
        yield
    except (FileFormatError, MemoryError):
        raise
    except Exception as error:
        raise FileFormatError(f"{name} has invalid content: {error!r}") from error


@contextmanager
def locked(path: str | os.PathLike[str], *, create: bool = False) -> Iterator[None]:
    """Hold off other processes that lock `path`, so that one's change cannot undo another's."""
    import fcntl

    while True:
        with open(path, "ab" if create else "r+b") as held:
            fcntl.flock(held, fcntl.LOCK_EX)
            if os.path.samestat(os.fstat(held.fileno()), os.stat(path)):  # or it has been replaced
                yield
                return


def _checksum(content: Any) -> bytes:
    return b"%08x" % _native.checksum(np.frombuffer(content, np.uint8)[:-_DIGITS])


@contextmanager
def _replacing(path: str | os.PathLike[str]) -> Iterator[IO[bytes]]:
    """Yield a new file that takes the place of `path` once it is whole and on disk."""
    target = os.path.realpath(path)
    draft = os.path.join(os.path.dirname(target), f".shortlist-{os.urandom(8).hex()}.tmp")
    try:
        with open(draft, "xb+") as stream:
            with suppress(FileNotFoundError):
                os.chmod(draft, os.stat(target).st_mode)
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        os.replace(draft, target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
    finally:
        with suppress(OSError):
            os.unlink(draft)


def _write_archive(stream: IO[bytes], header: Mapping[str, Any], arrays: Arrays) -> None:
    import zipfile

    with zipfile.ZipFile(stream, "w") as archive:
        archive.comment = b"0" * _DIGITS
        archive.writestr(zipfile.ZipInfo(HEADER), json.dumps(header))
        for key, array in arrays.items():
            info = zipfile.ZipInfo(f"{key}.npy")
            fixed = _LOCAL_HEADER.size + _PADDING_FIELD.size + _ZIP64_FIELD
            padding = -(stream.tell() + fixed + len(info.filename.encode())) % _ALIGNMENT
            info.extra = _PADDING_FIELD.pack(0xD935, padding) + bytes(padding)
            with archive.open(info, "w", force_zip64=True) as member:
                _write_array(member, np.asarray(array, order="C"))


def _write_array(member: Any, array: NDArray[Any]) -> None:
    """Write as NumPy would, but with no copy, in pieces that ZIP's checksum leaves in the cache."""
    if array.dtype.hasobject:
        raise ValueError("an array of Python objects cannot be saved without pickle")
    np.lib.format.write_array_header_1_0(member, np.lib.format.header_data_from_array_1_0(array))
    content = array.reshape(-1).view(np.uint8)
    for start in range(0, len(content), _PIECE):
        member.write(content[start : start + _PIECE].data)


def _content(file: File, mmap: bool) -> NDArray[np.uint8]:
    """Return the file's bytes, read-only and aligned."""
    if not isinstance(file, str | os.PathLike):
        if mmap:
            raise ValueError("mmap=True needs a path, not a file object")
        data = file.read()
        return _read_aligned(io.BytesIO(data), len(data))
    with open(file, "rb") as stream:
        size = os.fstat(stream.fileno()).st_size
        if mmap and size:
            mapped = mapping.mmap(stream.fileno(), 0, access=mapping.ACCESS_READ)
            return np.frombuffer(mapped, np.uint8)
        return _read_aligned(stream, size)


def _read_aligned(stream: io.BufferedIOBase, size: int) -> NDArray[np.uint8]:
    space = np.empty(size + _ALIGNMENT, np.uint8)
    content = space[-space.ctypes.data % _ALIGNMENT :][:size]
    content = content[: stream.readinto(content.data)]
    content.flags.writeable = False
    return content


class _Reader(io.RawIOBase):
    """Lets zipfile and NumPy parse headers without a copy of the whole content."""

    def __init__(self, content: NDArray[np.uint8]) -> None:
        self._content, self._position = content, 0

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = max(0, (0, self._position, len(self._content))[whence] + offset)
        return self._position

    def readinto(self, buffer: Any) -> int:
        chunk = self._content[self._position : self._position + len(buffer)]
        buffer[: len(chunk)] = chunk.data
        self._position += len(chunk)
        return len(chunk)


def _members(content: NDArray[np.uint8]) -> dict[str, NDArray[np.uint8]]:
    import zipfile

    members = {}
    with zipfile.ZipFile(_Reader(content)) as archive:
        if sum(info.file_size for info in archive.infolist()) > len(content):
            raise ValueError("its members overlap")
        for info in archive.infolist():
            lengths = _LOCAL_HEADER.unpack_from(content.data, info.header_offset)
            start = info.header_offset + _LOCAL_HEADER.size + sum(lengths)
            members[info.filename] = content[start : start + info.file_size]
    return members


def _array(member: NDArray[np.uint8]) -> NDArray[Any]:
    reader: Any = _Reader(member)
    np.lib.format.read_magic(reader)
    shape, _, dtype = np.lib.format.read_array_header_1_0(reader)
    if min(shape, default=0) < 0:
        raise ValueError(f"an array has shape {shape}")
    # frombuffer checks the length, and refuses arrays of Python objects.
    return np.frombuffer(member, dtype, math.prod(shape), reader.tell()).reshape(shape)
