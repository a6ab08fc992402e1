"""Pull a shortlist from millions of vectors, and rank it.

Importing this package loads only NumPy. Subpackages load on first use.
"""

import importlib
from types import ModuleType

from shortlist._files import FileFormatError
from shortlist._hash import hyperplane_hash
from shortlist._runtime import simd_level
from shortlist._topk import topk
from shortlist.index import ExactIndex, IdSet, Index, LSHIndex, SearchResult, load
from shortlist.index.theory import (
    angular_collision_rates,
    euclidean_collision_rates,
    lsh_parameters,
)
from shortlist.minhash import MinHasher, MinHashIndex, jaccard
from shortlist.ranking import lambdarank

__all__ = [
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
    "compat",
    "feedback",
    "io",
    "metrics",
    "ranking",
    "recommend",
    "sharding",
}


def __getattr__(name: str) -> ModuleType:
    if name in _SUBPACKAGES:
        return importlib.import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
