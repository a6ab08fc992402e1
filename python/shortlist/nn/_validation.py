"""What a neural recommender stops on: entries that are held back, and how well it ranks them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from shortlist._ids import UNKNOWN
from shortlist.nn._histories import ages
from shortlist.recommend import Interactions
from shortlist.recommend._catalog import Catalog, row_of_entries
from shortlist.recommend._evaluate import Truth
from shortlist.recommend._request import Filters, Lists
from shortlist.recommend._serving import Top

_MOST_USERS = 4000
_FEWEST_USERS = 16
_CUTOFF = 50


def held_out(lists: Lists, counts: NDArray[Any], seed: int) -> NDArray[np.bool_] | None:
    """Mark the last `counts` entries of up to half the users; None if they would be too few."""
    eligible = np.flatnonzero(lists.lengths >= counts + 2)
    wanted = min(len(eligible) // 2, _MOST_USERS)
    if wanted < _FEWEST_USERS:
        return None
    taken = np.zeros(len(counts), np.int64)
    users = np.random.default_rng(seed).choice(eligible, wanted, replace=False)
    taken[users] = counts[users]
    return ages(lists) < np.repeat(taken, lists.lengths)


def as_log(catalog: Catalog, lists: Lists) -> Interactions:
    users = catalog.users.ids[row_of_entries(lists.starts)]
    return Interactions(users, catalog.items.ids[lists.items], lists.values)


class RankingCheck:
    """Asks for the best `k` items of some `users`, given their `histories` and `filters`."""

    def __init__(self, catalog: Catalog, lists: Lists, validation: Interactions) -> None:
        rows = catalog.users.rows(validation.users, "the validation users")
        known = (rows != UNKNOWN) & (lists.lengths[rows] > 0)
        if not known.any():
            raise ValueError("no user of the validation data is in the training data")
        truth = self._truth = Truth.of(validation[known]).sample(_MOST_USERS)
        self._items, self.users = catalog.items, truth.users.ids
        self.k = min(_CUTOFF, len(catalog.items))
        seen = self.histories = lists.take(catalog.users.rows(self.users, "users"))
        # An item that comes again must stay eligible, or a log of repeats would always score 0.
        columns = truth.items.rows(catalog.items.ids[seen.items], "the validation items")
        stale = (columns == UNKNOWN) | (truth.relevant[row_of_entries(seen.starts), columns] == 0)
        self.filters = Filters(None, seen.only(stale))

    def score(self, top: Top) -> float:
        metric = f"ndcg@{_CUTOFF}"
        return self._truth.measure(top.widened(_CUTOFF).named(self._items), [metric])[metric]
