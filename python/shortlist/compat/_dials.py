"""How hard to search, for each library's measure of effort.

`nprobe`, `ef` and `search_k` fix an effort, and the recall follows from the data. So they become
`probes`, which behaves alike: one `recall` high enough for easy data would be slower than the
original on hard data. The rules err towards recall; benchmarks/compare_drop_in.py checks them.
They are cached, being on a query's path.
"""

import math
from functools import lru_cache

from shortlist._arrays import as_count
from shortlist.index._base import MOST_NEIGHBORS, BaseIndex

Effort = tuple[float | None, int | None]  # `recall` and `probes`, as `search` takes them


# A smaller index has fewer buckets, and needs fewer probes. A larger one has fuller buckets.
_LARGE = 250_000


@lru_cache(maxsize=1024)
def for_nprobe(nprobe: int, nlist: int, rows: int) -> Effort:
    """A longer list stands for more buckets. Probing every list is exact."""
    if nprobe >= nlist:
        return 1.0, None
    each = (min(rows, _LARGE) / nlist) ** 0.75 / 8
    return None, 1 + int((6 + nprobe * each) * min(rows / _LARGE, 1) ** 0.125)


def for_ef(ef: int, links: int, rows: int, k: int, index: BaseIndex) -> Effort:
    """`links` is the graph's M.

    By inner product a graph goes straight to a few long rows, which buckets may be slow to find. So
    the probes rise, up to fourfold, to those that the index has measured for a graph's recall.
    """
    probes, recall = _graph_effort(ef, links, rows, k)
    if index._metric == "ip":
        probes = min(max(probes, int(index._engine.probes_for(k, recall))), 4 * probes)
    return None, probes


@lru_cache(maxsize=1024)
def _graph_effort(ef: int, links: int, rows: int, k: int) -> tuple[int, float]:
    """A graph search keeps at least `k` candidates."""
    kept = max(ef, as_count(k, "k", most=MOST_NEIGHBORS))
    each = 3 * math.sqrt(max(links, 8) / 16) * min(rows / _LARGE, 1) ** 0.25
    return 1 + int(each * kept), min(1 - 0.2 * k / kept, 0.97)


@lru_cache(maxsize=1024)
def for_search_k(search_k: int, trees: int, rows: int, k: int) -> Effort:
    """annoy inspects a whole leaf at the least. Inspecting every row of every tree is exact."""
    search_k = trees * k if search_k == -1 else as_count(search_k, "search_k", least=0)
    if search_k >= trees * rows:
        return 1.0, None
    return None, int(12 + search_k // 50)
