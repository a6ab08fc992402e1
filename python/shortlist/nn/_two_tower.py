"""The two-tower recommender."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from shortlist._arrays import require_choice
from shortlist._files import Arrays
from shortlist._ids import UNKNOWN, IdMap, Rows
from shortlist.nn import _histories
from shortlist.nn._features import Features
from shortlist.nn._objectives import Targets
from shortlist.nn._recommender import NeuralRecommender
from shortlist.nn._towers import Tower, TwoTowers
from shortlist.nn._training import Task
from shortlist.recommend import Interactions
from shortlist.recommend._catalog import row_of_entries
from shortlist.recommend._factors import Factors
from shortlist.recommend._request import Lists, Request
from shortlist.recommend._serving import Top

_TARGET_SHARE = 0.3
_USER_ID_DROPOUT = 0.5


@dataclass(kw_only=True, eq=False)
class TwoTowerRecommender(NeuralRecommender, kind="nn.TwoTowerRecommender"):
    """`TwoTowers` over ids, features and the user's history, served through an index.

    A step takes some users, hides a random part of each one's items, and learns to find those from
    the rest. So one query meets the negatives for many targets, and an epoch is cheap.

    With ``loss="squared"`` and values that differ, those are ratings, and scores estimate them.
    Otherwise a value only says whether the user liked the item: above 0, or not.

    Parameters
    ----------
    user_features : Features, optional
        A user who is here but has no history is served from them.
    embed_users : bool, optional
        Give each user an embedding of their own. By default only for ratings: otherwise the history
        says as much, and overfits less.
    **settings
        See `NeuralRecommender`.
    """

    dim: int = 128
    temperature: float | None = 0.08
    learning_rate: float = 0.006
    user_features: Features | None = None
    embed_users: bool | None = None

    _features: ClassVar[tuple[str, ...]] = ("item_features", "user_features")
    _usual_batch: ClassVar[int] = 16384
    _usual_samples: ClassVar[int] = 8192

    def __post_init__(self) -> None:
        super().__post_init__()
        require_choice(self.embed_users, "embed_users", (None, True, False))

    def _is_explicit(self, log: Interactions) -> bool:
        values = log.values if len(log) else None
        return self.loss == "squared" and values is not None and values.min() < values.max()

    def _read(self, log: Interactions) -> Lists:
        feedback = self._catalog.feedback
        owners = row_of_entries(feedback.indptr)
        order = np.argsort(owners + np.random.default_rng(self.seed).random(len(owners)))
        ratings = feedback.data[order] if self._catalog.explicit else None
        return Lists(feedback.indptr.astype(np.int64), feedback.indices[order], ratings)

    def _held_back(self, lengths: NDArray[Any]) -> NDArray[Any]:
        return np.maximum(lengths // 5, 1)

    @cached_property
    def _tower_users(self) -> IdMap:
        users = self._catalog.users
        return self.user_features.joined(users, "user_features") if self.user_features else users

    @cached_property
    def _rating_scale(self) -> tuple[float, float]:
        """The mean and the spread. The network learns ratings in these units."""
        ratings = self._catalog.seen.data
        return float(ratings.mean(dtype=np.float64)), float(ratings.std(dtype=np.float64)) or 1

    def _build(self, structure: Arrays) -> Any:
        users = None
        has_ids = self._catalog.explicit if self.embed_users is None else self.embed_users
        if has_ids or self.user_features:
            users = Tower(
                len(self._tower_users),
                self.dim,
                features=self.user_features and self.user_features.of(self._tower_users),
                ids=has_ids,
                id_dropout=_USER_ID_DROPOUT,
                sparse=self.device == "cpu",
            )
            if users.ids is not None:
                torch.nn.init.zeros_(users.ids.weight)
        temperature = None if self.loss == "squared" else self.temperature
        network = TwoTowers(users, self._item_tower(), temperature=temperature)
        network.head = self._head(structure)
        return network

    def _task(self, lists: Lists, batch_size: int, random: np.random.Generator) -> Task:
        active = np.flatnonzero(lists.lengths)
        tower_rows = self._tower_users.rows(self.user_ids_, "users")

        def epoch() -> Iterator[NDArray[Any]]:
            return _histories.batches(lists.lengths, batch_size, random.permutation(active))

        def loss(network: Any, users: NDArray[Any]) -> Tensor:
            own = lists.take(users)
            hidden = random.random(len(own.items)) < _TARGET_SHARE
            hidden[own.starts[:-1] + random.integers(own.lengths)] = True
            shown, owners = own.only(~hidden), row_of_entries(own.starts)
            queries = network.user_vectors(
                *map(self._tensor, (tower_rows[users], shown.items, shown.lengths))
            )
            ratings = None
            if own.values is not None:
                mean, spread = self._rating_scale
                ratings = self._tensor((own.values[hidden] - mean) / spread)
            known = self._tensor(owners[~hidden]), self._tensor(shown.items)
            targets = self._tensor(own.items[hidden]), self._tensor(owners[hidden])
            return self._loss(network, queries, Targets(*targets, known, ratings))

        return Task(epoch, sum(1 for _ in epoch()), loss)

    def _validator(self, lists: Lists, validation: Interactions) -> Callable[[], float]:
        if not self._catalog.explicit:
            return super()._validator(lists, validation)
        if (ratings := validation.values) is None:
            raise ValueError("this model needs ratings in the validation data")
        users, owners = IdMap.factorize(validation.users, "the validation users")
        histories = lists.take(self._catalog.users.rows(users.ids, "the validation users"))
        items = self._catalog.items.rows(validation.items, "the validation items")

        def score() -> float:
            self._forget_vectors()
            self._users = self._vectors_of(histories, users.ids, self.threads)
            errors = self._score_pairs(owners, items) - ratings
            return -float(np.sqrt(np.mean(errors**2)))

        return score

    def _encode(self, lists: Lists, users: NDArray[Any] | None) -> Tensor:
        rows = np.full(len(lists.lengths), UNKNOWN)
        rows = rows if users is None else self._tower_users.rows(users, "users")
        vectors = self.network_.user_vectors(*map(self._tensor, (rows, lists.items, lists.lengths)))
        return vectors * self._rating_scale[1] if self._catalog.explicit else vectors

    def _queries(self, request: Request) -> Factors:
        queries, changed = self._users[request.rows], request.rows == UNKNOWN
        if request.added is not None:
            changed |= request.added.lengths > 0
        if len(rows := np.flatnonzero(changed)):
            lists = request.liked.take(rows)
            queries[rows] = self._vectors_of(lists, request.users[rows], request.threads)
        return queries

    def _rank(self, request: Request, k: int) -> Top:
        top = super()._rank(request, k)
        if self.user_features is not None:
            is_described = self.user_features._ids.rows(request.users, "users") != UNKNOWN
            if len(new := np.flatnonzero(is_described & (request.liked.lengths == 0))):
                top.rows[new], top.scores[new] = self._top(request.take(new), k)
        return top

    def _top(self, request: Request, k: int) -> Top:
        top = super()._top(request, k)
        return top._replace(scores=top.scores + self._offset)

    def _score_pairs(self, rows: Rows, columns: Rows) -> NDArray[np.float32]:
        return super()._score_pairs(rows, columns) + self._offset

    @property
    def _offset(self) -> np.float32:
        return np.float32(self._rating_scale[0] if self._catalog.explicit else 0)
