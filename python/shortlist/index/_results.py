"""What an index returns."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray


class SearchResult(NamedTuple):
    """Neighbours, nearest first. Id -1, at distance ``inf``, pads where too few are eligible."""

    ids: NDArray[np.int64]
    distances: NDArray[np.float32]


class RadiusResult(NamedTuple):
    """Query ``i`` found ``ids[offsets[i]:offsets[i + 1]]``, nearest first."""

    ids: NDArray[np.int64]
    distances: NDArray[np.float32]
    offsets: NDArray[np.int64]


class NeighborGraph(NamedTuple):
    """The row with id ``ids[i]`` is nearest to ``neighbors[i]``, at ``distances[i]``."""

    ids: NDArray[np.int64]
    neighbors: NDArray[np.int64]
    distances: NDArray[np.float32]


class DuplicatePairs(NamedTuple):
    """Each row of ``pairs`` is two ids, the lower first. The rows are in ascending order."""

    pairs: NDArray[np.int64]
    distances: NDArray[np.float32]


class IndexStats(NamedTuple):
    """Size, memory and bucket balance. The bucket figures are 0 while every search is exact."""

    rows: int
    removed_rows: int
    """Removed, and still holding memory."""
    memory_bytes: int
    buckets: int
    tables: int
    """How many buckets each row is in."""
    sketch_bits: int
    smallest_bucket: int
    median_bucket: int
    largest_bucket: int
    imbalance: float
    """The size of the average entry's bucket over the mean size: 1 if all are equal."""
    sample_queries: int
    """Kept from `tune`."""
