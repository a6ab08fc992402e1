"""The residual-quantised autoencoder."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn
from torch.nn import functional

from shortlist._arrays import as_count, as_real
from shortlist.nn._tensors import as_rows, device_of, feed_forward, require_vectors
from shortlist.nn._tokens import MOST_LEVELS, ItemTokens, as_item_vectors
from shortlist.nn._towers import on_sphere
from shortlist.nn._training import Task, Trainer, seeded

_DECAY = 0.9  # of the codes' running means
_DEAD_SHARE = 0.05  # a code is restarted once its use falls to this part of an even share
_ROWS_AT_ONCE = 8192


class Quantized(NamedTuple):
    """What `RQVAE` makes of a batch. `loss` is the one to minimise."""

    codes: Tensor
    reconstruction: Tensor
    loss: Tensor


def _nearest(points: Tensor, codebook: Tensor) -> Tensor:
    squares = codebook.square().sum(1)
    blocks = points.split(_ROWS_AT_ONCE)
    return torch.cat(
        [torch.addmm(squares, each, codebook.T, alpha=-2).argmin(1) for each in blocks]
    )


def _sums(points: Tensor, codes: Tensor, size: int) -> tuple[Tensor, Tensor]:
    totals = points.new_zeros(size, points.shape[1]).index_add_(0, codes, points)
    return totals, codes.bincount(minlength=size)


def _restart(codebook: Tensor, dead: Tensor, points: Tensor, codes: Tensor) -> Tensor:
    """Move the `dead` codes onto the points that are served worst. Return those that moved."""
    errors = (points - codebook[codes]).square().sum(1)
    dead = dead.nonzero()[: len(points), 0]
    codebook[dead] = points[errors.topk(len(dead)).indices]
    return dead


class RQVAE(nn.Module):
    """Encodes a vector as a sum of one code from each of several codebooks, and decodes that.

    Each code is the running mean of the residuals that choose it. One that falls out of use is
    moved to where the error is largest, so that none stays dead.

    Parameters
    ----------
    dim : int
        Of the vectors.
    levels, vocabulary : int
        The codebooks, and the codes in each.
    latent : int
        The dimension of the codes.
    commitment : float
        The weight of the term that draws the encoder towards its codes.
    contrastive : float
        The weight of a term that gives related items like codes, where those are given.
    """

    codebooks: Tensor
    usage: Tensor
    center: Tensor
    scale: Tensor

    def __init__(
        self,
        dim: int,
        *,
        levels: int = 3,
        vocabulary: int = 256,
        latent: int = 32,
        commitment: float = 0.25,
        contrastive: float = 0.1,
    ) -> None:
        super().__init__()
        self.dim, latent = as_count(dim, "dim"), as_count(latent, "latent")
        self.commitment = as_real(commitment, "commitment")
        self.contrastive = as_real(contrastive, "contrastive")
        shape = as_count(levels, "levels", most=MOST_LEVELS), as_count(vocabulary, "vocabulary")
        self.encoder = feed_forward(self.dim, 4 * latent, latent)
        self.decoder = feed_forward(latent, 4 * latent, self.dim)
        self.register_buffer("codebooks", torch.zeros(*shape, latent))
        self.register_buffer("usage", torch.zeros(shape))
        self.register_buffer("center", torch.zeros(self.dim))
        self.register_buffer("scale", torch.ones(()))

    def forward(self, vectors: Tensor, related: Tensor | None = None) -> Quantized:
        """Quantise a batch. In training mode this also updates the codebooks.

        Parameters
        ----------
        vectors : Tensor of shape (batch, dim)
        related : Tensor of shape (pairs, 2), optional
            Rows of the batch that belong together. Each pair is contrasted with the other pairs.
        """
        require_vectors(vectors, "vectors", self.dim)
        inputs = (vectors - self.center) / self.scale
        latents = self.encoder(inputs)
        codes, sums = self._quantize(latents.detach(), self.training)
        passed = latents + (sums - latents).detach()  # the gradient goes straight through
        outputs = self.decoder(passed)
        loss = functional.mse_loss(outputs, inputs)
        loss = loss + self.commitment * functional.mse_loss(latents, sums)
        if related is not None and len(related):
            left, right = on_sphere(functional.embedding(related, passed)).unbind(1)
            own = torch.arange(len(related), device=vectors.device)
            loss = loss + self.contrastive * functional.cross_entropy(5 * left @ right.T, own)
        return Quantized(codes, outputs * self.scale + self.center, loss)

    def fit(
        self,
        vectors: ArrayLike,
        *,
        pairs: ArrayLike | None = None,
        steps: int | None = None,
        batch_size: int = 512,
        learning_rate: float = 0.003,
        seed: int = 0,
    ) -> "RQVAE":
        """Train on the items' vectors, from the present weights.

        At the end every code is in use, if there are enough distinct residuals.

        Parameters
        ----------
        vectors : array_like of shape (items, dim)
        pairs : array_like of shape (pairs, 2), optional
            Rows of related items, such as those bought in succession, for the contrastive term.
        steps : int, optional
            By default 50 passes over the items, within 200 to 5,000 steps.
        batch_size, learning_rate, seed
        """
        points, device = self._as_tensor(vectors), device_of(self)
        size = min(as_count(batch_size, "batch_size"), len(points))
        steps = min(max(50 * len(points) // size, 200), 5000) if steps is None else steps
        steps, rate = (
            as_count(steps, "steps"),
            as_real(learning_rate, "learning_rate", positive=True),
        )
        linked = torch.as_tensor([] if pairs is None else np.array(pairs), device=device)
        if linked.numel() and linked.shape[1:] != (2,):
            raise ValueError(f"pairs must have shape (pairs, 2), not {tuple(linked.shape)}")
        linked = as_rows(linked.flatten(), "pairs", len(points), device).view(-1, 2)

        def epoch() -> Iterator[tuple[Tensor, Tensor | None]]:
            for rows in torch.randperm(len(points), device=device).tensor_split(
                len(points) // size
            ):
                if len(linked) and self.contrastive:
                    drawn = linked[torch.randint(len(linked), (size // 4 + 1,), device=device)]
                    related = torch.arange(drawn.numel(), device=device).view(-1, 2)
                    yield points[torch.cat([drawn.flatten(), rows])], related
                else:
                    yield points[rows], None

        self.center.copy_(points.mean(0))
        self.scale.copy_((points - self.center).square().mean().sqrt().clamp(min=1e-20))
        with seeded(as_count(seed, "seed", least=0), device):
            task = Task(epoch, len(points) // size, lambda network, batch: network(*batch).loss)
            Trainer(self, "RQVAE", learning_rate=rate).run(task, steps / task.steps)
        self._settle(points)
        return self.requires_grad_()

    def tokens(self, vectors: ArrayLike) -> ItemTokens:
        """Return the vectors' codes, with any collisions counted and resolved."""
        if not self.usage.any():
            raise ValueError("this RQVAE has not been trained: call fit first")
        codes, _ = self._quantize(self._latents(self._as_tensor(vectors)), False)
        return ItemTokens(codes.cpu())

    def _as_tensor(self, vectors: Any) -> Tensor:
        points = torch.tensor(as_item_vectors(vectors)).to(self.center)
        require_vectors(points, "vectors", self.dim)
        return points

    @torch.no_grad()
    def _latents(self, points: Tensor) -> Tensor:
        blocks = points.split(_ROWS_AT_ONCE)
        return torch.cat([self.encoder((each - self.center) / self.scale) for each in blocks])

    @torch.no_grad()
    def _quantize(self, latents: Tensor, learning: bool) -> tuple[Tensor, Tensor]:
        """Return the codes, and the sums of their vectors."""
        residuals, levels = latents.to(self.codebooks.dtype), []
        for codebook, usage in zip(self.codebooks, self.usage, strict=True):
            levels.append(codes := _nearest(residuals, codebook))
            remaining = residuals - codebook[codes]
            if learning and len(codes):
                totals, counts = _sums(residuals, codes, len(codebook))
                usage.lerp_(counts.to(usage) * (len(usage) / len(codes)), 1 - _DECAY)
                pull = (1 - _DECAY) * len(usage) / len(codes) / usage.clamp(min=1e-9)
                codebook += pull[:, None] * (totals - counts[:, None] * codebook)
                usage[_restart(codebook, usage < _DEAD_SHARE, residuals, codes)] = 0.5
            residuals = remaining
        return torch.stack(levels, 1), latents - residuals

    @torch.no_grad()
    def _settle(self, points: Tensor) -> None:
        """Fit the codebooks to the final encoder, by k-means on all the items."""
        residuals = self._latents(points)
        for codebook in self.codebooks:
            for turn in range(5 + len(codebook)):
                codes = _nearest(residuals, codebook)
                totals, counts = _sums(residuals, codes, len(codebook))
                is_exact = (residuals - codebook[codes]).abs().max() <= 1e-5 * residuals.abs().max()
                if turn >= 5 and (counts.all() or is_exact):
                    break
                if turn < 5:
                    codebook[counts > 0] = (totals / counts[:, None])[counts > 0]
                _restart(codebook, counts == 0, residuals, codes)
            residuals = residuals - codebook[_nearest(residuals, codebook)]
