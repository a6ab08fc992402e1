"""The best items under a `TreeModel`, which no index of vectors can find."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from shortlist.nn._hierarchical import TreeModel
from shortlist.recommend._catalog import row_of_entries
from shortlist.recommend._request import Filters, Lists
from shortlist.recommend._serving import Top

_SCORES_AT_ONCE = 2**20
_PREFIXES_AT_ONCE = 2**11


def best(head: TreeModel, queries: Tensor, k: int, filters: Filters, beam: int | None) -> Top:
    """Search with a `beam`, or without one score every item."""
    among = None
    if not isinstance(filters.allow, Lists | None):
        among = torch.zeros(head.item_count, dtype=torch.bool, device=queries.device)
        among[torch.tensor(filters.allow, dtype=torch.int64, device=queries.device)] = True
    width = max(beam or head.item_count, k)
    size = (
        _PREFIXES_AT_ONCE // width
        if head._is_pruned_by(width)
        else _SCORES_AT_ONCE // head.item_count
    )
    top, size = Top.empty(len(queries), k), max(size, 1)
    for first in range(0, len(queries), size):
        block = np.arange(first, min(first + size, len(queries)))
        allow, exclude = (_pairs(each, queries.device) for each in filters.take(block))
        items, scores = head.search(
            queries[first : first + size], k, beam=beam, among=among, allow=allow, exclude=exclude
        )
        top.rows[block], top.scores[block] = items.numpy(force=True), scores.numpy(force=True)
    return top


def _pairs(lists: Any, device: torch.device) -> Any:
    if not isinstance(lists, Lists):
        return None
    parts = row_of_entries(lists.starts), lists.items
    return tuple(torch.tensor(part, dtype=torch.int64, device=device) for part in parts)
