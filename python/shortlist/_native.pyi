from __future__ import annotations

import typing

import numpy
import numpy.typing

__all__: list[str] = [
    "LONGEST_NARROW_ROW",
    "checksum",
    "hyperplane_hash",
    "limit_simd_level",
    "set_default_threads",
    "simd_level",
    "simd_levels",
    "topk",
]

def checksum(data: typing.Annotated[numpy.typing.ArrayLike, numpy.uint8]) -> int: ...
def hyperplane_hash(
    vectors: typing.Any,
    planes: typing.Any,
    bias: typing.Any,
    threads: typing.SupportsInt | typing.SupportsIndex | None,
) -> numpy.typing.NDArray[numpy.uint8] | None: ...
def limit_simd_level(name: str) -> None: ...
def set_default_threads(count: typing.SupportsInt | typing.SupportsIndex) -> None: ...
def simd_level() -> str: ...
def simd_levels() -> list[str]: ...
def topk(
    scores: typing.Any,
    k: typing.Any,
    largest: bool,
    threads: typing.SupportsInt | typing.SupportsIndex | None,
) -> numpy.typing.NDArray[numpy.int64] | None: ...

LONGEST_NARROW_ROW: int = 2147483583
