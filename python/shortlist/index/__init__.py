"""Nearest-neighbour indexes: three ways to choose where to look, on one native engine.

Python converts arguments, does the dense algebra and writes files. Everything on the path of a
query, its validation included, is native. docs/architecture.md follows a query through it.
"""

from shortlist.index._base import BaseIndex
from shortlist.index._filters import IdSet
from shortlist.index._kinds import ExactIndex, Index, LSHIndex, load
from shortlist.index._results import (
    DuplicatePairs,
    IndexStats,
    NeighborGraph,
    RadiusResult,
    SearchResult,
)

__all__ = [
    "BaseIndex",
    "DuplicatePairs",
    "ExactIndex",
    "IdSet",
    "Index",
    "IndexStats",
    "LSHIndex",
    "NeighborGraph",
    "RadiusResult",
    "SearchResult",
    "load",
]
