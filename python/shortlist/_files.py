"""The one file format, for indexes and models alike; docs/files.md describes it.

A file is an uncompressed ``.npz`` archive: a JSON header, and arrays aligned for mapping. The
archive's comment, which ends the file, is a checksum of every byte before it.
"""

import io
import json
import mmap as mapping
import os
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from shortlist import _archive, _native
from shortlist._archive import ALIGNMENT, COMMENT_BYTES, Bytes

File = str | os.PathLike[str] | IO[bytes]
Arrays = Mapping[str, NDArray[Any]]

FORMAT_VERSION = 2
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
    pieces = _pieces(kind, settings, arrays)
    checksum = _checksum(pieces)
    with _destination(file) as stream:
        for content in (piece.data for piece in (*pieces, checksum)):
            while content:  # a raw stream may take only a part
                content = content[stream.write(content) or len(content) :]
        if bytes(_checksum(pieces)) != bytes(checksum):
            raise RuntimeError(f"{kind} was changed by another thread while it was being saved")


def dumps(kind: str, settings: Mapping[str, Any], arrays: Arrays) -> Bytes:
    """Return the bytes that `write` would write. `read` takes a memoryview of them."""
    content = np.concatenate([*_pieces(kind, settings, arrays), np.empty(COMMENT_BYTES, np.uint8)])
    content[-COMMENT_BYTES:] = _checksum([content[:-COMMENT_BYTES]])
    return content


def to_bytes(save: Callable[[IO[bytes]], object]) -> bytes:
    """Return what `save` writes to a file."""
    content = io.BytesIO()
    save(content)
    return content.getvalue()


def read(
    file: File | memoryview | Stored, kinds: Collection[str] | None, *, mmap: bool = False
) -> Stored:
    """Open and verify a file, or a view of its bytes, that holds one of `kinds`, or any.

    A `Stored` passes through.
    """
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


def _pieces(kind: str, settings: Mapping[str, Any], arrays: Arrays) -> list[Bytes]:
    header = {"version": FORMAT_VERSION, "kind": kind, "settings": settings}
    return _archive.pack(json.dumps(header), arrays)


def _checksum(pieces: list[Bytes]) -> Bytes:
    return np.frombuffer(b"%08x" % _native.checksum(pieces), np.uint8)


def _parse(content: Bytes, name: str, kinds: Collection[str] | None) -> Stored:
    if bytes(content[:2]) != b"PK":
        advice = _CONVERTERS if kinds is None or any("Index" in kind for kind in kinds) else ""
        raise FileFormatError(f"{name} is not a shortlist file{advice}")
    if bytes(content[-COMMENT_BYTES:]) != bytes(_checksum([content[:-COMMENT_BYTES]])):
        raise FileFormatError(f"{name} is damaged, cut short or not shortlist's: wrong checksum")
    with interpreting(name):
        text, arrays = _archive.unpack(content.data.toreadonly())
        header = json.loads(text)
        if not 1 <= header["version"] <= FORMAT_VERSION:
            raise FileFormatError(f"{name} has format {header['version']}: upgrade shortlist")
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


def _destination(file: File) -> AbstractContextManager[IO[bytes]]:
    if not isinstance(file, str | os.PathLike):
        return nullcontext(file)
    is_special = os.path.exists(file) and not os.path.isfile(file)  # a pipe or a device must stay
    return open(file, "wb") if is_special else _replacing(file)


@contextmanager
def _replacing(path: str | os.PathLike[str]) -> Iterator[IO[bytes]]:
    """Yield a new file that takes the place of `path` once it is whole and on disk."""
    target = os.path.realpath(path) if os.path.islink(path) else os.fspath(path)
    draft = os.path.join(os.path.dirname(target), f".shortlist-{os.urandom(8).hex()}.tmp")
    try:
        with open(draft, "xb", buffering=1 << 16) as stream:
            with suppress(FileNotFoundError):
                os.chmod(stream.fileno(), os.stat(target).st_mode)
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        os.replace(draft, target)
    except BaseException as error:
        with suppress(OSError):
            os.unlink(draft)
        if isinstance(error, OSError):
            raise OSError(error.errno, error.strerror, os.fspath(path)) from None
        raise


def _content(file: File | memoryview, mmap: bool) -> Bytes:
    """Return the file's bytes, aligned."""
    if not isinstance(file, str | os.PathLike):
        if mmap:
            raise ValueError("mmap=True needs a path, not a file object")
        data = np.frombuffer(file if isinstance(file, memoryview) else file.read(), np.uint8)
        content = _aligned(len(data))
        content[:] = data
        return content
    with open(file, "rb") as stream:
        size = os.fstat(stream.fileno()).st_size
        if mmap and size:
            mapped = mapping.mmap(stream.fileno(), 0, access=mapping.ACCESS_READ)
            return np.frombuffer(mapped, np.uint8)
        content = _aligned(size)
        return content[: stream.readinto(content.data)]


def _aligned(size: int) -> Bytes:
    space = np.empty(size + ALIGNMENT, np.uint8)
    return space[-space.ctypes.data % ALIGNMENT :][:size]
