"""A causal transformer over histories of any lengths.

Histories are packed side by side into lines, and kept apart by the attention mask, so that next to
no work goes into padding. Order enters only as a learned bias for each head and distance. That is
the same for every history on a line, and lets a cache go on past the longest history in training.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from shortlist._arrays import as_count
from shortlist._queries import offsets_of
from shortlist.nn._tensors import Dropout, as_rows, feed_forward, require_vectors

_WIDTH_STEP = 8  # few distinct shapes, since oneDNN compiles a kernel for each


class _Packing(NamedTuple):
    places: Tensor  # of each event, among the lines laid end to end
    owners: Tensor  # (lines, width): the history at each place, or -1


def _pack(lengths: NDArray[np.int64], device: torch.device) -> _Packing:
    """Fill each line with the longest histories that are left, and then with the shortest."""
    width = -(-int(lengths.max(initial=1)) // _WIDTH_STEP) * _WIDTH_STEP
    order = np.argsort(lengths)
    sizes, firsts = lengths[order].tolist(), [0] * len(lengths)
    low, high, end = 0, len(lengths) - 1, 0
    while low <= high:
        place, end = end, end + width
        while low <= high and place + sizes[high] <= end:
            firsts[high], place, high = place, place + sizes[high], high - 1
        while low <= high and place + sizes[low] <= end:
            firsts[low], place, low = place, place + sizes[low], low + 1
    starts = offsets_of(lengths)
    shifts = np.array(firsts, np.int64)[np.argsort(order)] - starts[:-1]
    places = np.repeat(shifts, lengths) + np.arange(starts[-1])
    owners = np.full(end, -1)
    owners[places] = np.repeat(np.arange(len(lengths)), lengths)
    return _Packing(
        *(torch.as_tensor(x, device=device) for x in (places, owners.reshape(-1, width)))
    )


@dataclass
class Cache:
    """Each layer's keys and values for a batch of histories, which all end at column `end`."""

    layers: list[Tensor]  # (2, histories, heads, columns, dim / heads)
    lengths: Tensor
    end: int


class _Layer(nn.Module):
    def __init__(self, dim: int, heads: int, dropout: float, reach: int) -> None:
        super().__init__()
        self.before_attention, self.before_mixing = nn.LayerNorm(dim), nn.LayerNorm(dim)
        self.project, self.merge = nn.Linear(dim, 3 * dim, bias=False), nn.Linear(dim, dim)
        self.mix, self.dropout = feed_forward(dim, 2 * dim), Dropout(dropout)
        # The heads start with ever longer memories.
        slopes = torch.linspace(1, 0, heads + 1)[:-1, None]
        self.bias = nn.Parameter(-slopes * torch.arange(1.0, reach + 1).log())

    def split(self, states: Tensor) -> Tensor:
        """Return queries, keys and values, each of shape (lines, heads, width, dim / heads)."""
        parts = self.project(self.before_attention(states)).unflatten(2, (3, len(self.bias), -1))
        return parts.permute(2, 0, 3, 1, 4).contiguous()

    def forward(self, states: Tensor, parts: Any, distances: Tensor, mask: Tensor) -> Tensor:
        queries, keys, values = parts
        distances = distances.clamp(0, self.bias.shape[1] - 1)
        bias = functional.embedding(distances, self.bias.T).permute(2, 0, 1).contiguous()
        scores = (queries * queries.shape[3] ** -0.5) @ keys.mT
        scores = scores.add_(bias.to(scores.dtype)).add_(mask.to(scores.dtype))
        gathered = (scores.softmax(3) @ values).transpose(1, 2).flatten(2)
        states = states + self.dropout(self.merge(gathered))
        return states + self.dropout(self.mix(self.before_mixing(states)))


class CausalTransformer(nn.Module):
    """Turns the vectors of each history's events into states that depend only on the past.

    Parameters
    ----------
    dim : int
        A multiple of `heads`.
    layers, heads : int
    dropout : float
    reach : int
        Events further back than this are all equally far.
    """

    def __init__(
        self, dim: int, *, layers: int = 2, heads: int = 2, dropout: float = 0.2, reach: int = 50
    ) -> None:
        super().__init__()
        self.dim, heads = as_count(dim, "dim"), as_count(heads, "heads")
        if dim % heads:
            raise ValueError(f"dim must be a multiple of heads, but they are {dim} and {heads}")
        self.first, self.last = nn.LayerNorm(dim), nn.LayerNorm(dim)
        self.dropout, reach = Dropout(dropout), as_count(reach, "reach")
        self.layers: Any = nn.ModuleList(
            _Layer(dim, heads, dropout, reach) for _ in range(as_count(layers, "layers"))
        )

    def forward(self, vectors: Tensor, lengths: Any = None) -> Tensor:
        """Return the state after each event, in the shape of `vectors`.

        Parameters
        ----------
        vectors : Tensor of shape (events, dim) or (histories, width, dim)
            The histories end to end, oldest event first; or one on each line, padded at its end.
        lengths : array_like, optional
            Of the histories. By default there is one, or each fills its line.
        """
        if getattr(vectors, "ndim", None) == 3:
            count, width, _ = vectors.shape
            lengths = [width] * count if lengths is None else lengths
            lengths = as_rows(lengths, "lengths", width + 1, vectors.device)
            if len(lengths) != count:
                raise ValueError(f"there are {count} histories, but {len(lengths)} lengths")
            is_event = torch.arange(width, device=vectors.device) < lengths[:, None]
            states = self.forward(vectors[is_event], lengths)
            return states.new_zeros(vectors.shape).index_put((is_event,), states)
        packing = _pack(self._checked(vectors, lengths), vectors.device)
        states = self._run(vectors, packing, self.layers, [])
        return self.last(states.flatten(0, 1).index_select(0, packing.places))

    def start(self, vectors: Tensor, lengths: Any, steps: int = 0) -> tuple[Tensor, Cache]:
        """Return the state after each history's last event, and a cache with room for `steps`.

        The histories lie end to end, as for `forward`, and none is empty.
        """
        sizes, device = self._checked(vectors, lengths), vectors.device
        if not sizes.all():
            raise ValueError(f"history {sizes.argmin()} is empty")
        packing, end, parts = _pack(sizes, device), int(sizes.max(initial=1)), list[Tensor]()
        states = self._run(vectors, packing, self.layers[:-1], parts)
        parts.append(self.layers[-1].split(states))

        # Only the last event of each history needs to go through the last layer.
        lasts = packing.places[torch.as_tensor(sizes.cumsum() - 1, device=device)]
        columns = torch.arange(1 - end, 1 + steps, device=device).clamp_(max=0)
        places, width = (lasts[:, None] + columns).clamp_(min=0), states.shape[1]
        heads = torch.arange(parts[0].shape[2], device=device)[:, None]
        rows = ((places // width)[:, None] * len(heads) + heads) * width + (places % width)[:, None]
        cached = [
            part[1:].flatten(1, 3).index_select(1, rows.flatten()).unflatten(1, rows.shape)
            for part in (parts if steps else parts[-1:])
        ]
        cache = Cache(cached, torch.as_tensor(sizes, device=device), end)
        queries = parts[-1][0].flatten(0, 2)[rows[:, :, end - 1 : end]]
        states = states.flatten(0, 1)[lasts, None]
        states = self._attend(self.layers[-1], states, queries, cached[-1], cache)
        return self.last(states[:, 0]), cache

    def step(self, vectors: Tensor, cache: Cache) -> Tensor:
        """Add one event to each history of `cache`, and return the states after it."""
        require_vectors(vectors, "vectors", self.dim)
        if cache.end == cache.layers[0].shape[3]:
            raise ValueError("the cache is full: ask start for more steps")
        cache.end, cache.lengths = cache.end + 1, cache.lengths + 1
        states = self.dropout(self.first(vectors))[:, None]
        for layer, cached in zip(self.layers, cache.layers, strict=True):
            parts = layer.split(states)
            cached[:, :, :, cache.end - 1] = parts[1:, :, :, 0]
            states = self._attend(layer, states, parts[0], cached, cache)
        return self.last(states[:, 0])

    def _checked(self, vectors: Tensor, lengths: Any) -> NDArray[np.int64]:
        require_vectors(vectors, "vectors", self.dim)
        lengths = [len(vectors)] if lengths is None else lengths
        sizes = as_rows(lengths, "lengths", len(vectors) + 1, torch.device("cpu")).numpy()
        if sizes.sum() != len(vectors):
            raise ValueError(
                f"lengths add up to {sizes.sum()}, but there are {len(vectors)} events"
            )
        return sizes

    def _run(self, vectors: Tensor, packing: _Packing, layers: Any, parts: list[Tensor]) -> Tensor:
        """Return the packed states after `layers`, and add each one's `split` to `parts`."""
        owners, inputs = packing.owners, self.dropout(self.first(vectors))
        states = inputs.new_zeros(owners.numel(), self.dim).index_copy_(0, packing.places, inputs)
        states = states.view(*owners.shape, self.dim)
        columns = torch.arange(owners.shape[1], device=owners.device)
        distances = columns[:, None] - columns
        mask = _mask((owners[:, :, None] == owners[:, None]) & (distances >= 0))[:, None]
        for layer in layers:
            parts.append(layer.split(states))
            states = layer(states, parts[-1], distances, mask)
        return states

    @staticmethod
    def _attend(
        layer: Any, states: Tensor, queries: Tensor, cached: Tensor, cache: Cache
    ) -> Tensor:
        distances = torch.arange(cache.end - 1, -1, -1, device=states.device)[None]
        mask = _mask(distances < cache.lengths[:, None])[:, None, None]
        return layer(states, (queries, *cached[:, :, :, : cache.end]), distances, mask)


def _mask(visible: Tensor) -> Tensor:
    return torch.where(visible, 0.0, -torch.inf)
