"""The recommenders' losses, by name."""

from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from shortlist.nn._negatives import (
    AdaptiveNegatives,
    InBatchNegatives,
    PopularityNegatives,
    Sampler,
    UniformNegatives,
)
from shortlist.nn._ranking import RankingLoss
from shortlist.nn._softmax import FullSoftmax, InfoNCE, NegativeSampling, SampledLoss
from shortlist.nn._tensors import Items, Pairs

_RANKING = ("lambdarank", "ranknet", "hinge", "listmle", "gumbel", "gaussian")
LOSSES = ("softmax", "infonce", "negative_sampling", "hierarchical", "squared", *_RANKING)
NEGATIVES = ("uniform", "in_batch", "popularity", "adaptive")
_NEGATIVES_PER_TARGET = 4  # what a whole draw weighs in a pointwise loss


class Targets(NamedTuple):
    """What a batch's queries should pick. Items are the catalogue's rows."""

    items: Tensor
    owners: Tensor | None = None
    known: Pairs | None = None
    ratings: Tensor | None = None


class _SampledLists(SampledLoss):
    """A ranking loss, on a list for each query of its targets and the negatives."""

    def __init__(self, sampler: Sampler, objective: str) -> None:
        super().__init__(sampler, 1.0, "mean")
        self.rank = RankingLoss(objective, reduction="none")

    def _losses(
        self, queries: Tensor, items: Items, scores: Tensor, targets: Pairs, positives: Pairs
    ) -> Tensor:
        _, vectors, masked = self._draw(queries, items, targets, positives)
        owners = targets[0]  # in rising order
        counts = owners.bincount(minlength=len(queries))
        places = (
            torch.arange(len(owners), device=owners.device) - (counts.cumsum(0) - counts)[owners]
        )
        own = scores.new_zeros(len(queries), int(counts.max())).index_put((owners, places), scores)
        lists = torch.cat([(queries @ vectors.T).to(own.dtype), own], 1)
        columns = torch.arange(lists.shape[1], device=owners.device) - len(vectors)
        mask = columns < counts[:, None]
        mask[masked] = False
        return self.rank((columns >= 0).expand_as(lists), lists, mask=mask)


class _SampledSquares(SampledLoss):
    """The squared error, with 1 for a target and 0 for a negative."""

    def _losses(
        self, queries: Tensor, items: Items, scores: Tensor, targets: Pairs, positives: Pairs
    ) -> Tensor:
        drawn, vectors, masked = self._draw(queries, items, targets, positives)
        rivals = queries @ vectors.T
        rivals[masked] = 0
        weights = drawn.counts * (_NEGATIVES_PER_TARGET / drawn.counts.sum())
        return (scores - 1).square() + (rivals.square() @ weights).index_select(0, targets[0])


def _sampler(name: str, counts: NDArray[Any], samples: int) -> Sampler:
    if name == "in_batch":
        return InBatchNegatives(counts)
    if name == "popularity":
        return PopularityNegatives(counts, samples)
    return (UniformNegatives if name == "uniform" else AdaptiveNegatives)(len(counts), samples)


class Objective(nn.Module):
    """A loss on inner products, over the items whose `counts` are above 0.

    An item without a history is kept out of it. It could only ever be a negative, and the model
    would learn to avoid whatever is new.
    """

    _rows: Tensor
    _positions: Tensor

    def __init__(self, loss: str, negatives: str, samples: int, counts: NDArray[Any]) -> None:
        super().__init__()
        self.register_buffer("_rows", torch.tensor(np.flatnonzero(counts)), False)
        self.register_buffer("_positions", torch.tensor(np.cumsum(counts > 0) - 1), False)
        counts = counts[counts > 0]
        sampler = _sampler(negatives, counts, samples)
        if loss == "softmax":
            self.loss: nn.Module = FullSoftmax(len(counts))
        elif loss == "infonce":
            self.loss = InfoNCE(sampler)
        elif loss == "negative_sampling":
            self.loss = NegativeSampling(sampler, weight=_NEGATIVES_PER_TARGET)
        elif loss == "squared":
            self.loss = _SampledSquares(sampler, 1.0, "mean")
        else:
            self.loss = _SampledLists(sampler, loss)

    def forward(self, queries: Tensor, items: Any, targets: Targets) -> Tensor:
        if targets.ratings is not None and targets.owners is not None:
            scores = (queries.index_select(0, targets.owners) * items(targets.items)).sum(1)
            return functional.mse_loss(scores, targets.ratings)
        return self.loss(
            queries,
            lambda positions: items(self._rows[positions]),
            self._positions[targets.items],
            owners=targets.owners,
            known=targets.known and (targets.known[0], self._positions[targets.known[1]]),
        )
