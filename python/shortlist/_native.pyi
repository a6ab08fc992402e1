from __future__ import annotations

import collections.abc
import typing

import numpy
import numpy.typing

__all__: list[str] = [
    "LONGEST_NARROW_ROW",
    "REPEATED_ID",
    "SCORE_LIMIT",
    "Conventions",
    "Measure",
    "PairLoss",
    "checksum",
    "evaluate",
    "gain_names",
    "hyperplane_hash",
    "lambdas",
    "limit_simd_level",
    "listed_lambdas",
    "listmle",
    "match_integers",
    "match_strings",
    "metric_names",
    "set_default_threads",
    "simd_level",
    "simd_levels",
    "smoothed_metric",
    "tie_names",
    "topk",
    "utilities",
]

class Measure:
    def __init__(
        self, metric: str, depth: typing.SupportsInt | typing.SupportsIndex | None
    ) -> None: ...

class Conventions:
    def __init__(
        self,
        gain: str,
        ties: str,
        threshold: typing.SupportsFloat | typing.SupportsIndex,
        top_grade: typing.SupportsFloat | typing.SupportsIndex,
        capped_ap: bool,
    ) -> None: ...

class PairLoss:
    def __init__(
        self,
        hinge: bool,
        sigma: typing.SupportsFloat | typing.SupportsIndex,
        normalize: bool,
        hessian_scale: typing.SupportsFloat | typing.SupportsIndex,
    ) -> None: ...

def checksum(data: typing.Annotated[numpy.typing.ArrayLike, numpy.uint8]) -> int: ...
def evaluate(
    labels: numpy.ndarray,
    offsets: typing.Annotated[numpy.typing.ArrayLike, numpy.int64],
    scores: numpy.ndarray | None,
    judgments: tuple[numpy.ndarray, typing.Annotated[numpy.typing.ArrayLike, numpy.int64]] | None,
    measures: collections.abc.Sequence[Measure],
    conventions: Conventions,
    threads: typing.SupportsInt | typing.SupportsIndex | None,
) -> numpy.typing.NDArray[numpy.float64]: ...
def gain_names() -> list[str]: ...
def hyperplane_hash(
    vectors: typing.Any,
    planes: typing.Any,
    bias: typing.Any,
    threads: typing.SupportsInt | typing.SupportsIndex | None,
) -> numpy.typing.NDArray[numpy.uint8] | None: ...
def lambdas(
    utilities: typing.Annotated[numpy.typing.ArrayLike, numpy.float32],
    offsets: typing.Annotated[numpy.typing.ArrayLike, numpy.int64],
    scores: numpy.ndarray,
    weights: typing.Annotated[numpy.typing.ArrayLike, numpy.float32] | None,
    swap: str,
    discounts: typing.Annotated[numpy.typing.ArrayLike, numpy.float32],
    truncation: typing.SupportsInt | typing.SupportsIndex,
    loss: PairLoss,
    with_loss: bool,
    threads: typing.SupportsInt | typing.SupportsIndex | None,
) -> tuple[numpy.typing.NDArray[numpy.float32], numpy.typing.NDArray[numpy.float64] | None]: ...
def limit_simd_level(name: str) -> None: ...
def listed_lambdas(
    pairs: typing.Annotated[numpy.typing.ArrayLike, numpy.int64],
    weights: typing.Annotated[numpy.typing.ArrayLike, numpy.float32] | None,
    scores: typing.Annotated[numpy.typing.ArrayLike, numpy.float64],
    loss: PairLoss,
    with_loss: bool,
) -> tuple[numpy.typing.NDArray[numpy.float32], numpy.typing.NDArray[numpy.float64] | None]: ...
def listmle(
    labels: numpy.ndarray,
    offsets: typing.Annotated[numpy.typing.ArrayLike, numpy.int64],
    scores: numpy.ndarray,
    depth: typing.SupportsInt | typing.SupportsIndex | None,
    threads: typing.SupportsInt | typing.SupportsIndex | None,
) -> tuple[numpy.typing.NDArray[numpy.float32], numpy.typing.NDArray[numpy.float64] | None]: ...
def match_integers(
    ranked: typing.Annotated[numpy.typing.ArrayLike, numpy.int64],
    ranked_offsets: typing.Annotated[numpy.typing.ArrayLike, numpy.int64],
    judged: typing.Annotated[numpy.typing.ArrayLike, numpy.int64],
    judged_offsets: typing.Annotated[numpy.typing.ArrayLike, numpy.int64],
    threads: typing.SupportsInt | typing.SupportsIndex | None,
) -> tuple[numpy.typing.NDArray[numpy.int64], numpy.typing.NDArray[numpy.int64]]: ...
def match_strings(
    ranked: tuple[
        typing.Annotated[numpy.typing.ArrayLike, numpy.int64],
        typing.Annotated[numpy.typing.ArrayLike, numpy.uint8],
    ],
    ranked_offsets: typing.Annotated[numpy.typing.ArrayLike, numpy.int64],
    judged: tuple[
        typing.Annotated[numpy.typing.ArrayLike, numpy.int64],
        typing.Annotated[numpy.typing.ArrayLike, numpy.uint8],
    ],
    judged_offsets: typing.Annotated[numpy.typing.ArrayLike, numpy.int64],
    threads: typing.SupportsInt | typing.SupportsIndex | None,
) -> tuple[numpy.typing.NDArray[numpy.int64], numpy.typing.NDArray[numpy.int64]]: ...
def metric_names() -> list[str]: ...
def set_default_threads(count: typing.SupportsInt | typing.SupportsIndex) -> None: ...
def simd_level() -> str: ...
def simd_levels() -> list[str]: ...
def smoothed_metric(
    labels: numpy.ndarray,
    offsets: typing.Annotated[numpy.typing.ArrayLike, numpy.int64],
    scores: numpy.ndarray,
    measure: Measure,
    conventions: Conventions,
    gaussian: bool,
    bandwidth: typing.SupportsFloat | typing.SupportsIndex,
    samples: typing.SupportsInt | typing.SupportsIndex,
    seed: typing.SupportsInt | typing.SupportsIndex,
    threads: typing.SupportsInt | typing.SupportsIndex | None,
) -> tuple[numpy.typing.NDArray[numpy.float32], numpy.typing.NDArray[numpy.float64] | None]: ...
def tie_names() -> list[str]: ...
def topk(
    scores: typing.Any,
    k: typing.Any,
    largest: bool,
    threads: typing.SupportsInt | typing.SupportsIndex | None,
) -> numpy.typing.NDArray[numpy.int64] | None: ...
def utilities(
    labels: numpy.ndarray,
    offsets: typing.Annotated[numpy.typing.ArrayLike, numpy.int64],
    measure: Measure,
    conventions: Conventions,
    threads: typing.SupportsInt | typing.SupportsIndex | None,
) -> numpy.typing.NDArray[numpy.float32]: ...

LONGEST_NARROW_ROW: int = 2147483583
REPEATED_ID: int = -2
SCORE_LIMIT: float = 1e30
