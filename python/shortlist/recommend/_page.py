"""A page of recommendations, ranked on two levels: the rows, and the items within each."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from shortlist.recommend._serving import Recommendations


class Row(NamedTuple):
    """One row of a page: a category, and its items with their scores, best first."""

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
    for rank, item in enumerate(ids):
        own: Any = categories.get(item)
        many = isinstance(own, list | tuple | set | frozenset | np.ndarray)
        for category in sorted(set(own), key=str) if many else [own]:
            if category is not None and category == category:  # a table's gap is NaN
                members[category].append(rank)
    if ids and not members:
        raise ValueError(f"categories has none of the recommended items, such as {ids[0]!r}")
    discount = 1 / np.log2(2 + np.arange(len(ids)))

    def worth(category: Any) -> float:
        ranks = members[category][:k]
        return float(discount[ranks] @ discount[: len(ranks)])

    page: list[Row] = []
    while members and len(page) < rows:
        best = max(members, key=worth)
        shown = members.pop(best)[:k]
        page.append(Row(best, ranked.ids[shown], ranked.scores[shown]))
        taken = set(shown)
        free = {name: [at for at in ranks if at not in taken] for name, ranks in members.items()}
        members = {name: ranks for name, ranks in free.items() if ranks}
    return page
