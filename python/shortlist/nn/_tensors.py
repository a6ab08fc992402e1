"""What the modules share: checks on tensors, and a few operations that PyTorch does slowly."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from shortlist._arrays import as_real

# The items' vectors: a matrix, or whatever turns rows into vectors, such as an `nn.Embedding`.
Items = Tensor | Callable[[Tensor], Tensor]
Pairs = tuple[Tensor, Tensor]  # queries' rows, and items


def look_up(items: Items, rows: Tensor) -> Tensor:
    return functional.embedding(rows, items) if isinstance(items, Tensor) else items(rows)


def device_of(module: nn.Module) -> torch.device:
    return next(module.parameters()).device


def shape_padding(count: int) -> int:
    """Return how many rows to add to a matrix of varying height, before a product.

    In bfloat16 oneDNN compiles a kernel for each shape, which takes longer than the product.
    """
    return -count % 64 if count > 64 else 0


def require_vectors(vectors: Any, name: str, dim: int | None = None) -> None:
    if not (isinstance(vectors, Tensor) and vectors.is_floating_point()):
        found = getattr(vectors, "dtype", type(vectors).__name__)
        raise TypeError(f"{name} must be a tensor of floats, not {found}")
    if vectors.ndim != 2 or dim not in (None, vectors.shape[1]):
        wanted = f"(rows, {dim or 'dim'})"
        raise ValueError(f"{name} must have shape {wanted}, not {tuple(vectors.shape)}")


def as_rows(values: Any, name: str, count: int, device: torch.device) -> Tensor:
    """Return a vector of int64 on `device`, each of which is from 0 to below `count`."""
    rows = torch.as_tensor(values, device=device)
    if rows.numel() and (rows.is_floating_point() or rows.dtype == torch.bool):
        raise TypeError(f"{name} must be integers, not {rows.dtype}")
    if rows.ndim != 1:
        raise ValueError(f"{name} must be 1-D, but has shape {tuple(rows.shape)}")
    rows = rows.long()
    if len(rows):
        for extreme in map(int, rows.aminmax()):
            if not 0 <= extreme < count:
                raise ValueError(f"{name} must be from 0 to {count - 1:,}, but has {extreme}")
    return rows


def paired(queries: Tensor, targets: Any, owners: Any, items: int) -> tuple[Tensor, Tensor]:
    """Check the targets of a loss, and return them with the query of each."""
    targets = as_rows(targets, "targets", items, queries.device)
    if owners is None:
        name, owners = "queries", torch.arange(len(queries), device=queries.device)
    else:
        name, owners = "owners", as_rows(owners, "owners", len(queries), queries.device)
    if len(owners) != len(targets):
        raise ValueError(f"{name} has {len(owners)} rows, but targets has {len(targets)}")
    return targets, owners


REDUCTIONS = ("mean", "sum", "none")


def reduce(losses: Tensor, reduction: str) -> Tensor:
    if reduction == "none":
        return losses
    return losses.mean() if reduction == "mean" and losses.numel() else losses.sum()


def embedding(count: int, dim: int, length: float, *, sparse: bool = False) -> nn.Embedding:
    """Return a table of random vectors that are about `length` long."""
    weights = torch.randn(count, dim).mul_(length / dim**0.5) if length else torch.zeros(count, dim)
    return nn.Embedding(count, dim, sparse=sparse, _weight=weights)


def feed_forward(dim: int, hidden: int, out: int | None = None) -> nn.Sequential:
    return nn.Sequential(nn.Linear(dim, hidden), nn.GELU(), nn.Linear(hidden, out or dim))


class Dropout(nn.Module):
    """Dropout that on a CPU spends a random byte on a value, where PyTorch's draws a double."""

    def __init__(self, rate: float) -> None:
        super().__init__()
        self.dropped = min(round(256 * as_real(rate, "dropout", below=1)), 255)

    def forward(self, values: Tensor) -> Tensor:
        if not (self.training and self.dropped):
            return values
        if values.device.type != "cpu":
            return functional.dropout(values, self.dropped / 256)
        words = torch.empty(-(-values.numel() // 8), dtype=torch.int64, device="cpu")
        draws = words.random_(-(2**63), None).view(torch.uint8)[: values.numel()]
        kept = draws.clamp_(self.dropped - 1, self.dropped).sub_(self.dropped - 1)
        return values * kept.view(values.shape).to(values.dtype).mul_(256 / (256 - self.dropped))
