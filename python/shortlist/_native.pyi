from __future__ import annotations

import typing

import numpy
import numpy.typing

__all__: list[str] = [
    "LONGEST_NARROW_ROW",
    "checksum",
    "limit_simd_level",
    "set_default_threads",
    "simd_level",
    "simd_levels",
    "topk",
]

def checksum(data: typing.Annotated[numpy.typing.ArrayLike, numpy.uint8]) -> int: ...
def limit_simd_level(name: str) -> None: ...
def set_default_threads(count: typing.SupportsInt | typing.SupportsIndex) -> None: ...
def simd_level() -> str: ...
def simd_levels() -> list[str]: ...
def topk(
    scores: numpy.ndarray,
    k: typing.SupportsInt | typing.SupportsIndex,
    largest: bool,
    threads: typing.SupportsInt | typing.SupportsIndex | None,
) -> numpy.typing.NDArray[numpy.int64]: ...

LONGEST_NARROW_ROW: int = 2147483583
