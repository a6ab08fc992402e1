"""Matrices of vectors, from the formats that they are published in."""

import os
import sys
import zipfile
from collections.abc import Collection, Iterable, Iterator
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from shortlist._arrays import as_count
from shortlist._runtime import import_extra
from shortlist.io._table import Column, PathLike
from shortlist.io._vector_tables import matrices
from shortlist.io.tables import TableFile, plain_name, reading, suffix_of

Blocks = Iterator[NDArray[Any]]

_RECORDS = {".fvecs": "<f4", ".ivecs": "<i4", ".bvecs": "u1"}  # each row follows its length
_MATRICES = {
    ".fbin": "<f4",
    ".ibin": "<i4",
    ".u8bin": "u1",
    ".i8bin": "i1",
}  # rows follow the shape
_COPIED_BYTES = 1 << 18
HDF5 = (".hdf5", ".h5")
_ARRAYS = (".npy", ".npz", *_RECORDS, *_MATRICES, *HDF5)
_TABLES = (".csv", ".tsv", ".txt", ".parquet", ".pq")


def read_vectors(
    path: PathLike,
    *,
    key: str | None = None,
    columns: Column | Iterable[Column] | None = None,
    **table_options: Any,
) -> NDArray[Any]:
    """Read a file of vectors, whose format its name gives.

    Parameters
    ----------
    path : str or path-like
        A .npy, .npz, .fvecs, .ivecs, .bvecs, .fbin, .ibin, .u8bin, .i8bin, .hdf5, .parquet, .csv,
        .tsv or .txt file.
    key : str, optional
        The array in a .npz or HDF5 file. By default the only one, or ``"train"``.
    columns : str, int or a sequence of them, optional
        The columns of a table that hold the vectors. By default, the column of lists; else those
        with numbered names, like ``d0, d1, ...``; else all but ids and text.
    **table_options
        As for `read_table`.

    Returns
    -------
    ndarray of shape (n, dim)
        In the file's own type; float64 from a table's separate columns, or from text.

    Examples
    --------
    >>> np.savez("vectors.npz", train=np.eye(3), test=np.ones((2, 3)))
    >>> sl.io.read_vectors("vectors.npz", key="test").shape
    (2, 3)
    """
    blocks = list(
        iter_vectors(path, block_rows=sys.maxsize, key=key, columns=columns, **table_options)
    )
    return blocks[0] if len(blocks) == 1 else np.concatenate(blocks)


def iter_vectors(
    path: PathLike,
    *,
    block_rows: int = 16_384,
    key: str | None = None,
    columns: Column | Iterable[Column] | None = None,
    **table_options: Any,
) -> Blocks:
    """Like `read_vectors`, at most `block_rows` at a time. A file with no rows gives one block."""
    block_rows = as_count(block_rows, "block_rows")
    suffix = suffix_of(path)
    if suffix not in _ARRAYS and not is_table(path):
        raise ValueError(f"cannot tell the format of {path}: use {', '.join(_ARRAYS + _TABLES)}")
    if key is not None and suffix not in (".npz", *HDF5):
        raise ValueError(f"key applies to .npz and HDF5 files, not to {path}")
    if suffix not in _ARRAYS:
        return _table_blocks(path, block_rows, columns, table_options)
    if columns is not None or table_options:
        raise ValueError(f"{next(iter(table_options), 'columns')} applies to tables, not to {path}")
    return _array_blocks(path, suffix, block_rows, key)


def is_table(path: PathLike) -> bool:
    return suffix_of(plain_name(path)) in _TABLES


def is_vector_file(path: PathLike) -> bool:
    return is_table(path) or suffix_of(path) in _ARRAYS


def in_batches(blocks: Iterable[NDArray[Any]], rows: int) -> Blocks:
    """Regroup blocks into batches of `rows`, and a last one of what is left, if anything is."""
    held: list[NDArray[Any]] = []
    room = rows

    def release() -> NDArray[Any]:
        batch = held[0] if len(held) == 1 else np.concatenate(held)
        held.clear()
        return batch

    for block in blocks:
        while len(block):
            held.append(block[:room])
            block, room = block[room:], room - len(held[-1])
            if not room:
                yield release()
                room = rows
    if held:
        yield release()


def _array_blocks(path: PathLike, suffix: str, block_rows: int, key: str | None) -> Blocks:
    with open(path, "rb") as stream, reading(path):
        size = os.fstat(stream.fileno()).st_size
        if suffix in HDF5:
            yield from _hdf5_blocks(stream, block_rows, key)
        elif suffix == ".npz":
            yield from _npz_blocks(stream, block_rows, key)
        elif suffix == ".npy":
            yield from _npy_blocks(stream, size, block_rows)
        elif suffix in _RECORDS:
            yield from _record_blocks(stream, size, np.dtype(_RECORDS[suffix]), block_rows)
        else:
            shape = _read_block(stream, (2,), np.dtype("<u4")).tolist()
            yield from _raw_blocks(stream, size, shape, np.dtype(_MATRICES[suffix]), block_rows)


def _spans(rows: int, block_rows: int) -> Iterator[tuple[int, int]]:
    return ((start, min(rows, start + block_rows)) for start in range(0, rows or 1, block_rows))


def _require_matrix(shape: Collection[int], dtype: np.dtype[Any]) -> None:
    if len(shape) != 2 or dtype.kind not in "biuf" or tuple(shape)[1] < 1:
        raise ValueError(f"it holds {dtype} of shape {tuple(shape)}, not a matrix of numbers")


def _read_block(stream: Any, shape: tuple[int, ...], dtype: np.dtype[Any]) -> NDArray[Any]:
    block = np.empty(shape, dtype)
    space = block.reshape(-1).view(np.uint8)
    # A member of an archive is read into a copy first, which is best kept small.
    step = _COPIED_BYTES if isinstance(stream, zipfile.ZipExtFile) else len(space) + 1
    counts = [stream.readinto(space[at : at + step]) for at in range(0, len(space), step)]
    if sum(counts) != len(space):
        raise ValueError("it is cut short")
    return block


def _raw_blocks(
    stream: IO[bytes], size: int, shape: Collection[int], dtype: np.dtype[Any], block_rows: int
) -> Blocks:
    """Read the rest of `stream`, which is `size` bytes long in all, as a matrix."""
    _require_matrix(shape, dtype)
    rows, dim = shape
    if (left := size - stream.tell()) != rows * dim * dtype.itemsize:
        raise ValueError(
            f"its header promises {rows:,} x {dim:,} {dtype}, but {left:,} bytes follow"
        )
    for start, end in _spans(rows, block_rows):
        yield _read_block(stream, (end - start, dim), dtype)


def _npy_blocks(stream: IO[bytes], size: int, block_rows: int) -> Blocks:
    npy = np.lib.format
    first_version = npy.read_magic(stream) == (1, 0)
    read_header = npy.read_array_header_1_0 if first_version else npy.read_array_header_2_0
    shape, by_column, dtype = read_header(stream)
    if not by_column:
        yield from _raw_blocks(stream, size, shape, dtype, block_rows)
        return
    (whole,) = _raw_blocks(stream, size, shape, dtype, sys.maxsize)
    for start, end in _spans(len(whole), block_rows):
        yield np.ascontiguousarray(whole.reshape(shape[::-1]).T[start:end])


def _choose(key: str | None, keys: list[str]) -> str:
    chosen = key if key is not None else keys[0] if len(keys) == 1 else "train"
    if chosen not in keys:
        raise ValueError(f"key must be one of its arrays ({', '.join(keys)}), not {key!r}")
    return chosen


def _npz_blocks(stream: IO[bytes], block_rows: int, key: str | None) -> Blocks:
    with zipfile.ZipFile(stream) as archive:
        members = {info.filename.removesuffix(".npy"): info for info in archive.infolist()}
        info = members[_choose(key, list(members))]
        with archive.open(info) as member:
            yield from _npy_blocks(member, info.file_size, block_rows)


def _hdf5_blocks(stream: IO[bytes], block_rows: int, key: str | None) -> Blocks:
    h5py = import_extra("h5py", "io")
    with h5py.File(stream, "r") as file:  # by name, it would clash with the caller's own handle
        data = file.get("train" if key is None else key)
        if not isinstance(data, h5py.Dataset):
            names: list[str] = []
            file.visit(names.append)
            arrays = [name for name in names if isinstance(file[name], h5py.Dataset)]
            data = file[_choose(key, arrays)]
        _require_matrix(data.shape, data.dtype)
        for start, end in _spans(len(data), block_rows):
            yield data[start:end]


def _record_blocks(stream: IO[bytes], size: int, dtype: np.dtype[Any], block_rows: int) -> Blocks:
    dim = _read_block(stream, (1,), np.dtype("<i4")).item()
    row_bytes = 4 + dim * dtype.itemsize
    if dim < 1 or size % row_bytes:
        raise ValueError(f"its {size:,} bytes are not whole rows of {dim:,} {dtype}")
    stream.seek(0)
    for start, end in _spans(size // row_bytes, block_rows):
        records = _read_block(stream, (end - start, row_bytes), np.dtype(np.uint8))
        lengths = records[:, :4].view("<i4")[:, 0]
        if (lengths != dim).any():
            row = int(np.argmax(lengths != dim))
            raise ValueError(f"row {start + row} has {lengths[row]} values, and the first {dim}")
        yield records[:, 4:].view(dtype).copy()


def _table_blocks(
    path: PathLike,
    block_rows: int,
    columns: Column | Iterable[Column] | None,
    options: dict[str, Any],
) -> Blocks:
    for matrix in matrices(TableFile(path, **options), columns, block_rows):
        for start, end in _spans(len(matrix), block_rows):
            yield matrix[start:end]
