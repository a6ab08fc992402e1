"""Losses that pick a query's targets out of a catalogue, by inner product."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from shortlist._arrays import as_count, as_real, require_choice
from shortlist.nn._negatives import Negatives, Sampler
from shortlist.nn._partition import log_partition
from shortlist.nn._tensors import (
    REDUCTIONS,
    Items,
    Pairs,
    look_up,
    paired,
    reduce,
    require_vectors,
)


class CatalogLoss(nn.Module):
    """The base class of the losses whose scores are ``query @ item / temperature``."""

    def __init__(self, item_count: int, temperature: float, reduction: str) -> None:
        super().__init__()
        require_choice(reduction, "reduction", REDUCTIONS)
        self.item_count, self.reduction = as_count(item_count, "item_count"), reduction
        self.temperature = as_real(temperature, "temperature", positive=True)

    def forward(
        self,
        queries: Tensor,
        items: Items,
        targets: Any,
        *,
        owners: Any = None,
        known: tuple[Any, Any] | None = None,
    ) -> Tensor:
        """Return the loss of the targets.

        Parameters
        ----------
        queries : Tensor of shape (queries, dim)
        items : Tensor of shape (item_count, dim), or callable
            All the items' vectors, or a module such as `nn.Embedding` or `Tower`, which is asked
            only for the rows that are needed.
        targets : Tensor of shape (targets,)
            The item that each query should pick.
        owners : Tensor of shape (targets,), optional
            Each target's query, if there is not one target for each.
        known : (Tensor, Tensor), optional
            The queries and the items of further positive pairs. Like a query's targets, these are
            never its negatives.
        """
        require_vectors(queries, "queries")
        if isinstance(items, Tensor):
            require_vectors(items, "items", queries.shape[1])
            if len(items) != self.item_count:
                raise ValueError(f"items has {len(items)} rows, not {self.item_count}")
        is_one_each = owners is None
        targets, owners = paired(queries, targets, owners, self.item_count)
        positives = owners, targets
        if known is not None:
            others, of_others = paired(queries, known[1], known[0], self.item_count)
            positives = torch.cat([owners, of_others]), torch.cat([targets, others])
        if self.temperature != 1:
            queries = queries / self.temperature
        asking = queries if is_one_each else queries.index_select(0, owners)
        scores = (asking * look_up(items, targets)).sum(1)
        if len(targets):
            scores = self._losses(queries, items, scores, (owners, targets), positives)
        return reduce(scores, self.reduction)

    def _losses(
        self, queries: Tensor, items: Items, scores: Tensor, targets: Pairs, positives: Pairs
    ) -> Tensor:
        """Return a loss for each of the `targets`, which have these `scores`."""
        raise NotImplementedError


class FullSoftmax(CatalogLoss):
    """The cross-entropy over all items, in memory that does not grow with queries x items.

    Parameters
    ----------
    item_count : int
    temperature : float
    reduction : {"mean", "sum", "none"}
        Over the targets.
    """

    def __init__(
        self, item_count: int, *, temperature: float = 1.0, reduction: str = "mean"
    ) -> None:
        super().__init__(item_count, temperature, reduction)

    def _losses(
        self, queries: Tensor, items: Items, scores: Tensor, targets: Pairs, positives: Pairs
    ) -> Tensor:
        if not isinstance(items, Tensor):
            items = items(torch.arange(self.item_count, device=queries.device))
        rivals = log_partition(queries, items, None, positives)
        return functional.softplus(rivals.index_select(0, targets[0]) - scores)


class SampledLoss(CatalogLoss):
    """The base class of the losses that compare the targets with a sampler's draw."""

    def __init__(self, sampler: Sampler, temperature: float, reduction: str) -> None:
        if not isinstance(sampler, Sampler):
            raise TypeError(f"sampler must be one such as UniformNegatives, not {sampler!r}")
        super().__init__(sampler.item_count, temperature, reduction)
        self.sampler = sampler

    def _draw(
        self, queries: Tensor, items: Items, targets: Pairs, positives: Pairs
    ) -> tuple[Negatives, Tensor, Pairs]:
        """Return negatives, their vectors, and where a query meets a positive among them."""
        drawn = self.sampler(queries, items, targets[1], positives)
        return drawn, look_up(items, drawn.items), drawn.find(positives)


class InfoNCE(SampledLoss):
    """A softmax over each target and a sample of negatives.

    Parameters
    ----------
    sampler : Sampler
    correct : bool
        Take from each negative's score the logarithm of how often it is expected in the sample.
        The denominator is then an unbiased estimate of the full softmax's. Without it, items are
        penalised for being sampled often.
    temperature, reduction
        See `FullSoftmax`.
    """

    def __init__(
        self,
        sampler: Sampler,
        *,
        correct: bool = True,
        temperature: float = 1.0,
        reduction: str = "mean",
    ) -> None:
        super().__init__(sampler, temperature, reduction)
        self.correct = correct

    def _losses(
        self, queries: Tensor, items: Items, scores: Tensor, targets: Pairs, positives: Pairs
    ) -> Tensor:
        drawn, vectors, masked = self._draw(queries, items, targets, positives)
        weights = drawn.counts / (drawn.expected if self.correct else 1)
        rivals = log_partition(queries, vectors, weights.log(), masked)
        return functional.softplus(rivals.index_select(0, targets[0]) - scores)


class NegativeSampling(SampledLoss):
    """Word2vec's loss: a logistic one, with each target labelled 1 and the negatives 0.

    Parameters
    ----------
    sampler : Sampler
    weight : float, optional
        Count the whole draw as so many negatives for each target. By default each counts as one.
    temperature, reduction
        See `FullSoftmax`.
    """

    def __init__(
        self,
        sampler: Sampler,
        *,
        weight: float | None = None,
        temperature: float = 1.0,
        reduction: str = "mean",
    ) -> None:
        super().__init__(sampler, temperature, reduction)
        self.weight = None if weight is None else as_real(weight, "weight", positive=True)

    def _losses(
        self, queries: Tensor, items: Items, scores: Tensor, targets: Pairs, positives: Pairs
    ) -> Tensor:
        drawn, vectors, masked = self._draw(queries, items, targets, positives)
        rivals = queries @ vectors.T
        rivals[masked] = -torch.inf
        weights = drawn.counts * (1 if self.weight is None else self.weight / drawn.counts.sum())
        of_queries = functional.softplus(rivals) @ weights.to(rivals.dtype)
        return functional.softplus(-scores) + of_queries.index_select(0, targets[0])
