"""How well a recommender ranks held-out interactions."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from shortlist._arrays import as_count
from shortlist._ids import UNKNOWN, IdMap, Rows
from shortlist.metrics import Evaluation, evaluate_ids
from shortlist.metrics._id_lists import parse_list_metrics
from shortlist.recommend._catalog import Matrix, to_matrix
from shortlist.recommend._log import Interactions
from shortlist.recommend._serving import Recommendations

DEFAULT_METRICS = ("recall", "ndcg", "precision", "hit_rate", "mrr")


class Truth(NamedTuple):
    """The items that each test user turned out to want."""

    users: IdMap
    items: IdMap
    relevant: Matrix

    @classmethod
    def of(cls, test: Any, *, graded: bool = False) -> "Truth":
        log = Interactions(test)
        if log.values is not None:
            log = log[log.values > 0]
        if len(log) == 0:
            raise ValueError("the held-out data has no interaction with a value above 0")
        users, rows = IdMap.factorize(log._users, "the held-out users")
        items, columns = IdMap.factorize(log._items, "the held-out items")
        shape = len(users), len(items) + 1  # the last column stands for every other item
        return cls(
            users,
            items,
            to_matrix(rows, columns, log.values if graded else None, shape, average=True),
        )

    def sample(self, most: int) -> "Truth":
        """Keep at most so many users, evenly spaced."""
        count = len(self.users)
        return self if count <= most else self.take(np.arange(most) * count // most)

    def take(self, rows: NDArray[Any]) -> "Truth":
        return Truth(IdMap(self.users.ids[rows]), self.items, self.relevant[rows])

    def labels(self, ids: NDArray[Any]) -> NDArray[np.float32]:
        """Return the label of each of `ids`, which has a line for each user."""
        columns = self._columns(ids)
        rows = np.repeat(np.arange(len(ids)), ids.shape[1])
        return self.relevant[rows, columns.ravel()].reshape(ids.shape)

    def measure(self, found: Recommendations, metrics: Iterable[str]) -> Evaluation:
        columns = self._columns(found.ids)
        columns[np.arange(columns.shape[1]) >= found.counts[:, None]] = len(self.items)
        result = evaluate_ids(columns, self.relevant, metrics)
        return Evaluation(result.per_query, self.users.ids, result.empty_queries)

    def _columns(self, ids: NDArray[Any]) -> Rows:
        columns = self.items.rows(ids, "the model's items")
        columns[columns == UNKNOWN] = len(self.items)
        return columns


def evaluate(
    model: Any,
    test: Any,
    k: int = 10,
    *,
    metrics: str | Iterable[str] | None = None,
    **options: Any,
) -> Evaluation:
    """Rank all items for every user in `test`, and measure the top of each ranking.

    No negatives are sampled and no approximate index is used. A held-out item that the model has
    never seen counts as a miss, and a user that it has never seen is served like any other.

    Parameters
    ----------
    model : Recommender
    test : Interactions, DataFrame, sparse matrix or tuple of columns
        Every interaction with a value above 0 is relevant, and equally so.
    k : int
        The cut-off of the default metrics, and of those named without one.
    metrics : str or iterable of str, optional
        Names for `shortlist.metrics.evaluate_ids`. By default ``"recall@k"``, ``"ndcg@k"``,
        ``"precision@k"``, ``"hit_rate@k"`` and ``"mrr@k"``, with the number in place of k.
    **options
        For `recommend`: `history`, `allow`, `exclude`, `exclude_seen`; ``exact=False`` measures
        the index too. Lists for each user follow the sorted ids of the test users.

    Returns
    -------
    Evaluation
        The means over users, by name. `shortlist.metrics.compare` takes two of them.
    """
    k = as_count(k, "k")
    names = [f"{name}@{k}" for name in DEFAULT_METRICS] if metrics is None else metrics
    measures = parse_list_metrics(names)
    depth = max((measure.k or k for measure in measures.values()), default=k)
    truth = Truth.of(test)
    found = model.recommend(truth.users.ids, depth, **{"exact": True, **options})
    return truth.measure(found, list(measures))
