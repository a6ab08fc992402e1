"""The logarithm of a softmax's denominator, a block of items at a time.

Each block is scored, exponentiated in place and summed while it is in the cache. It is never
normalised: the backward pass scales the thin matrices on either side instead. Powers and logarithms
are to base 2, in which PyTorch exponentiates up to four times as fast.
"""

import math
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable
from torch.nn import functional

from shortlist.nn._tensors import shape_padding

_LN_2 = math.log(2)
_BLOCK = 2**20  # scores
_MOST_KEPT = 2**25  # scores kept for the backward pass, which computes the rest again


def log_partition(
    queries: Tensor, items: Tensor, offsets: Tensor | None, masked: tuple[Tensor, Tensor]
) -> Tensor:
    """Return ``logsumexp(queries @ items.T + offsets, 1)`` without the `masked` (row, column)s."""
    count, device = len(queries), queries.device.type
    queries, offsets = queries / _LN_2, None if offsets is None else offsets / _LN_2
    if torch.amp.is_autocast_available(device) and torch.is_autocast_enabled(device):
        dtype, more_items = torch.get_autocast_dtype(device), shape_padding(len(items))
        offsets = items.new_zeros(len(items)) if offsets is None else offsets
        offsets = functional.pad(offsets, (0, more_items), value=-torch.inf)
        queries = functional.pad(queries.to(dtype), (0, 0, 0, shape_padding(count)))
        items = functional.pad(items.to(dtype), (0, 0, 0, more_items))
    offsets = None if offsets is None else offsets.to(queries.dtype)
    apply: Any = _LogPartition.apply
    total = apply(queries, items.to(queries.dtype), offsets, *masked)
    return (total if len(total) == count else total[:count]) * _LN_2


def _blocks(
    queries: Tensor,
    items: Tensor,
    offsets: Tensor | None,
    rows: Tensor,
    columns: Tensor,
    skip: int = 0,
) -> Iterator[tuple[Tensor, Tensor]]:
    """Yield ``2 ** (scores - top)`` and each query's `top` for the blocks, but the first `skip`."""
    width = max(_BLOCK // max(len(queries), 1) // 64, 4) * 64
    if queries.device.type != "cpu":
        width *= 16  # no cache to fit, and a launch to pay for each call
    edges = torch.arange(0, len(items) + width, width, device=columns.device)
    ends = torch.searchsorted(columns, edges).cpu().tolist()
    for number in range(skip, len(ends) - 1):
        block, pairs = slice(number * width, (number + 1) * width), slice(*ends[number:][:2])
        scores = queries @ items[block].T
        if offsets is not None:
            scores += offsets[block]
        scores[rows[pairs], columns[pairs] - block.start] = -torch.inf
        top = scores.amax(1, keepdim=True).clamp_(min=torch.finfo(scores.dtype).min)
        yield scores.sub_(top).exp2_(), top


class _LogPartition(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        queries: Tensor,
        items: Tensor,
        offsets: Tensor | None,
        rows: Tensor,
        columns: Tensor,
    ) -> Tensor:
        columns, order = columns.sort()
        inputs = queries, items, offsets, rows[order], columns
        wide = torch.promote_types(queries.dtype, torch.float32)
        total = queries.new_full((len(queries),), torch.finfo(wide).min, dtype=wide)
        room, ctx.kept = _MOST_KEPT * any(ctx.needs_input_grad), []
        for powers, top in _blocks(*inputs):
            total = torch.logaddexp2(total, powers.sum(1).to(wide).log2_() + top[:, 0])
            if (room := room - powers.numel()) >= 0:
                ctx.kept.append((powers, top))
        ctx.save_for_backward(total, *inputs)
        return total

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        total, queries, items, *rest = ctx.saved_tensors
        kept, ctx.kept = ctx.kept, []
        of_queries, of_items = torch.zeros_like(queries, dtype=total.dtype), torch.empty_like(items)
        first = 0
        for part in (kept, _blocks(queries, items, *rest, skip=len(kept))):  # type: ignore[misc]
            for powers, top in part:
                block = slice(first, first := first + powers.shape[1])
                scale = grad[:, None] * (top - total[:, None]).clamp_(max=0).exp2_()
                of_queries.addcmul_(powers @ items[block], scale)
                torch.mm(powers.T, (queries * scale).to(powers.dtype), out=of_items[block])
        return of_queries.to(queries.dtype), of_items, None, None, None
