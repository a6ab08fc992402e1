"""Ways to choose the items that a batch's targets are compared with.

The whole batch shares one draw, so that scoring it is a single matrix product.
"""

from typing import Any, NamedTuple

import numpy as np
import torch
from scipy import sparse
from torch import Tensor, nn

from shortlist._arrays import as_count, as_real, require_choice
from shortlist.nn._tensors import Items, Pairs, look_up
from shortlist.nn._trees import as_counts
from shortlist.recommend import _serving


class Negatives(NamedTuple):
    """A draw of negatives.

    Attributes
    ----------
    items : Tensor
        Distinct, in rising order.
    counts, expected : Tensor
        How often each was drawn, and how often it would be on average.
    """

    items: Tensor
    counts: Tensor
    expected: Tensor

    def find(self, pairs: Pairs) -> Pairs:
        """Return the (query, position among `items`) of the pairs whose item was drawn."""
        owners, items = pairs
        positions = torch.searchsorted(self.items, items).clamp_(max=len(self.items) - 1)
        drawn = (self.items[positions] == items).nonzero()[:, 0]
        return owners[drawn], positions[drawn]


class Sampler(nn.Module):
    """The base class of the samplers."""

    def __init__(self, item_count: int) -> None:
        super().__init__()
        self.item_count = as_count(item_count, "item_count")

    def forward(
        self, queries: Tensor, items: Items, targets: Tensor, positives: Pairs
    ) -> Negatives:
        """Draw for a batch. `positives` are the queries and items of pairs that will be masked."""
        raise NotImplementedError


class UniformNegatives(Sampler):
    """`samples` draws, with replacement, in which all of `item_count` items are equally likely."""

    def __init__(self, item_count: int, samples: int = 1024) -> None:
        super().__init__(item_count)
        self.samples = as_count(samples, "samples")

    def forward(self, queries: Tensor, *_: Any) -> Negatives:
        drawn = torch.randint(self.item_count, (self.samples,), device=queries.device)
        items, counts = drawn.unique(return_counts=True)
        expected = torch.full_like(items, self.samples / self.item_count, dtype=torch.float32)
        return Negatives(items, counts, expected)


class _Weighted(Sampler):
    chances: Tensor

    def __init__(self, counts: Any, power: float) -> None:
        weights = as_counts(counts)
        super().__init__(len(weights))
        weights = np.where(weights > 0, weights**power, 0)
        chances = torch.tensor(weights / weights.sum(), dtype=torch.float32)
        self.register_buffer("chances", chances, persistent=False)

    def _tally(self, drawn: Tensor) -> Negatives:
        items, counts = drawn.unique(return_counts=True)
        expected = self.chances[items] * len(drawn)
        return Negatives(items, counts, torch.where(expected > 0, expected, counts))


class PopularityNegatives(_Weighted):
    """`samples` draws, with replacement, in proportion to each item's count to the `power`."""

    _bounds: Tensor
    _TICKETS = 2**52

    def __init__(self, counts: Any, samples: int = 1024, *, power: float = 0.75) -> None:
        super().__init__(counts, as_real(power, "power", below=8))
        self.samples = as_count(samples, "samples")
        # Integers, since float32 cannot tell a million items' bounds apart.
        shares = self.chances.double().cumsum(0)
        self.register_buffer("_bounds", (shares / shares[-1] * self._TICKETS).long(), False)

    def forward(self, queries: Tensor, *_: Any) -> Negatives:
        tickets = torch.randint(self._TICKETS, (self.samples,), device=queries.device)
        return self._tally(torch.searchsorted(self._bounds, tickets, right=True))


class InBatchNegatives(_Weighted):
    """The batch's own targets. `counts` says how often each item is a target in the whole data."""

    def __init__(self, counts: Any) -> None:
        super().__init__(counts, 1)

    def forward(self, queries: Tensor, items: Items, targets: Tensor, *_: Any) -> Negatives:
        return self._tally(targets)


class AdaptiveNegatives(UniformNegatives):
    """The items that the model now scores highest, found by an index, and a uniform draw.

    The mined items count once and the draw stands for all the others, so the estimate of the
    softmax's denominator stays unbiased however stale the index is.

    Parameters
    ----------
    item_count, samples : int
        See `UniformNegatives`.
    hard : int
        How many items to mine for each query, other than its positives.
    refresh : int
        The index is built again from the items' vectors after so many batches.
    index : {"auto", "exact", "learned", "lsh"}
        See `shortlist.recommend.VectorRecommender`.
    """

    def __init__(
        self,
        item_count: int,
        samples: int = 1024,
        *,
        hard: int = 4,
        refresh: int = 100,
        index: str = "auto",
    ) -> None:
        super().__init__(item_count, samples)
        require_choice(index, "index", ("auto", *_serving.INDEXES))
        self.hard, self.refresh = as_count(hard, "hard"), as_count(refresh, "refresh")
        self._kind, self._batches = _serving.resolve_index(index, self.item_count), 0

    @torch.no_grad()
    def forward(self, queries: Tensor, items: Items, _: Tensor, positives: Pairs) -> Negatives:
        threads, asked = torch.get_num_threads(), queries.float().numpy(force=True)
        if self._batches % self.refresh == 0:
            vectors = look_up(items, torch.arange(self.item_count, device=queries.device))
            stored = vectors.float().numpy(force=True)
            self._index = _serving.build_index(self._kind, stored, "ip", threads)
        self._batches += 1
        pairs: Any = tuple(part.numpy(force=True) for part in positives)
        known = sparse.csr_array((np.ones(len(pairs[0])), pairs), (len(asked), self.item_count))
        found = self._index.search(asked, self.hard, exclude=known, threads=threads).ids
        mined = torch.as_tensor(np.unique(found[found >= 0]), device=queries.device)

        drawn = super().forward(queries)
        others = ~torch.isin(drawn.items, mined)
        once = torch.ones_like(mined)
        parts = zip(drawn, (mined, once, once.float()), strict=True)
        rows, counts, expected = (torch.cat([part[others], more]) for part, more in parts)
        order = rows.argsort()
        return Negatives(rows[order], counts[order], expected[order])
