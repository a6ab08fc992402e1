"""A page of recommendations, ranked on two levels: the rows, and the items within each."""

from collections import defaultdict
from collections.abc import Mapping
from operator import mul
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from shortlist.recommend._serving import Recommendations

_COLLECTIONS = (list, tuple, set, frozenset, np.ndarray)


class Row(NamedTuple):
    """One row of a page.

    Attributes
    ----------
    category
        As the caller named it.
    ids, scores : ndarray
        Its items, best first.
    """

    category: Any
    ids: NDArray[Any]
    scores: NDArray[np.float32]


def lay_out(ranked: Recommendations, categories: Mapping[Any, Any], rows: int, k: int) -> list[Row]:
    """Fill a page from the top, each time with the row worth most among the items still free.

    An item's worth comes from its rank, since scores may have any sign and scale. It is discounted
    again by its place in the row, which is read from the left.
    """
    members: dict[Any, list[int]] = defaultdict(list)
    ids = ranked.ids[: int(ranked.counts)].tolist()
    for rank, own in enumerate(map(categories.get, ids)):
        for category in sorted(set(own), key=str) if isinstance(own, _COLLECTIONS) else (own,):
            if category is not None and category == category:  # a table's gap is NaN
                members[category].append(rank)
    if ids and not members:
        raise ValueError(f"categories has none of the recommended items, such as {ids[0]!r}")
    discounts = (1 / np.log2(2 + np.arange(len(ids)))).tolist()

    def worth(ranks: list[int]) -> float:
        return sum(map(mul, map(discounts.__getitem__, ranks[:k]), discounts))

    worths = {category: worth(ranks) for category, ranks in members.items()}
    page: list[Row] = []
    while members and len(page) < rows:
        best = max(members, key=worths.__getitem__)
        shown = members.pop(best)[:k]
        page.append(Row(best, ranked.ids.take(shown), ranked.scores.take(shown)))
        taken = set(shown)
        for category in [name for name, ranks in members.items() if not taken.isdisjoint(ranks)]:
            members[category] = [rank for rank in members[category] if rank not in taken]
            worths[category] = worth(members[category])
            if not members[category]:
                del members[category]
    return page
