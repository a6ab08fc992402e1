"""Pull a shortlist from millions of vectors, and rank it.

Importing this package loads only NumPy, the indexes and the kernels. The rest loads on first use.
"""

import importlib
from typing import TYPE_CHECKING, Any

from shortlist._files import FileFormatError
from shortlist._hash import hyperplane_hash
from shortlist._loading import load
from shortlist._runtime import simd_level
from shortlist._topk import topk
from shortlist.index import ExactIndex, IdSet, Index, LSHIndex, SearchResult
from shortlist.index.theory import (
    angular_collision_rates,
    euclidean_collision_rates,
    lsh_parameters,
)

if TYPE_CHECKING:
    from shortlist.collection import Collection
    from shortlist.minhash import MinHasher, MinHashIndex, jaccard
    from shortlist.ranking import lambdarank

__all__ = [
    "Collection",
    "ExactIndex",
    "FileFormatError",
    "IdSet",
    "Index",
    "LSHIndex",
    "MinHashIndex",
    "MinHasher",
    "SearchResult",
    "angular_collision_rates",
    "euclidean_collision_rates",
    "hyperplane_hash",
    "jaccard",
    "lambdarank",
    "load",
    "lsh_parameters",
    "simd_level",
    "topk",
]

_SUBPACKAGES: set[str] = {
    "bench",
    "cli",
    "collection",
    "compat",
    "feedback",
    "io",
    "metrics",
    "minhash",
    "nn",
    "ranking",
    "recommend",
    "sharding",
}
_HOMES = {
    "Collection": "collection",
    "MinHashIndex": "minhash",
    "MinHasher": "minhash",
    "jaccard": "minhash",
    "lambdarank": "ranking",
}


def __getattr__(name: str) -> Any:
    if name in _SUBPACKAGES:
        return importlib.import_module(f"{__name__}.{name}")
    if name in _HOMES:
        globals()[name] = getattr(__getattr__(_HOMES[name]), name)
        return globals()[name]
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *_SUBPACKAGES, *_HOMES})
