"""Networks from ids and features to vectors."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from shortlist._arrays import as_count, as_real
from shortlist.nn._features import as_feature_matrix, is_dense
from shortlist.nn._tensors import embedding, feed_forward, shape_padding

_ID_LENGTH = 0.3


class _DenseInput(nn.Module):
    values: Tensor

    def __init__(self, features: Any, dim: int) -> None:
        super().__init__()
        spread = features.std(axis=0, dtype=np.float64) * features.shape[1] ** 0.5
        values = (features - features.mean(axis=0, dtype=np.float64)) / np.where(spread, spread, 1)
        self.register_buffer("values", torch.tensor(values, dtype=torch.float32), False)
        self.table = embedding(features.shape[1], dim, _ID_LENGTH)

    def forward(self, rows: Tensor) -> Tensor:
        return self.values[rows] @ self.table.weight


class _SparseInput(nn.Module):
    starts: Tensor
    columns: Tensor
    values: Tensor

    def __init__(self, features: Any, dim: int) -> None:
        super().__init__()
        largest = np.zeros(features.shape[1], np.float32)
        np.maximum.at(largest, features.indices, np.abs(features.data))
        values = (
            features.data / largest[features.indices] / (features.nnz / features.shape[0]) ** 0.5
        )
        self.register_buffer("starts", torch.tensor(features.indptr, dtype=torch.int64), False)
        self.register_buffer("columns", torch.tensor(features.indices, dtype=torch.int64), False)
        self.register_buffer("values", torch.tensor(values, dtype=torch.float32), False)
        self.table = embedding(features.shape[1], dim, _ID_LENGTH)

    def forward(self, rows: Tensor) -> Tensor:
        lengths = self.starts[rows + 1] - self.starts[rows]
        offsets = lengths.cumsum(0) - lengths
        entries = (self.starts[rows] - offsets).repeat_interleave(lengths)
        entries += torch.arange(len(entries), device=rows.device)
        return functional.embedding_bag(
            self.columns[entries],
            self.table.weight,
            offsets,
            mode="sum",
            per_sample_weights=self.values[entries],
        )


class Tower(nn.Module):
    """Gives each user or item a vector: its own embedding, plus a network's view of its features.

    Call it with rows, of any shape.

    Parameters
    ----------
    count, dim : int
    features : array_like or sparse matrix of shape (count, features), optional
        Dense columns are standardised, and sparse ones divided by their largest magnitude.
    ids : bool
        Whether each row has an embedding of its own.
    id_dropout : float
        How often a row must do without its embedding in training. That teaches the features to
        stand alone, for rows with no history. By default 0.3 with features, and 0 without.
    sparse : bool
        Give the embeddings a sparse gradient, as `nn.Embedding` does.
    """

    def __init__(
        self,
        count: int,
        dim: int,
        *,
        features: Any = None,
        ids: bool = True,
        id_dropout: float | None = None,
        sparse: bool = False,
    ) -> None:
        super().__init__()
        self.count, self.dim = as_count(count, "count"), as_count(dim, "dim")
        usual = 0.0 if features is None else 0.3
        self.id_dropout = (
            usual if id_dropout is None else as_real(id_dropout, "id_dropout", below=1)
        )
        if features is None and not ids:
            raise ValueError("a tower without ids needs features")
        self.ids = embedding(self.count, self.dim, _ID_LENGTH, sparse=sparse) if ids else None
        self.features: nn.Module | None = None
        if features is not None:
            matrix = as_feature_matrix(features, self.count)
            read = _DenseInput if is_dense(matrix) else _SparseInput
            self.features, self.mix = read(matrix, self.dim), feed_forward(self.dim, 2 * self.dim)
            for weight in self.mix[-1].parameters():  # it starts as a linear model
                nn.init.zeros_(weight)

    def forward(self, rows: Tensor) -> Tensor:
        """Return the vector of each of `rows`."""
        parts = []
        if self.ids is not None:
            parts.append(self.ids(rows))
            if self.training and self.id_dropout:
                parts[0] = parts[0] * (
                    torch.rand(*rows.shape, 1, device=rows.device) >= self.id_dropout
                )
        if self.features is not None:
            distinct, positions = rows.unique(return_inverse=True)
            distinct = functional.pad(distinct, (0, shape_padding(len(distinct))))
            described = self.features(distinct).to(self.mix[0].weight.dtype)
            parts.append(functional.embedding(positions, described + self.mix(described)))
        return sum(parts[1:], parts[0])

    def pooled(self, rows: Tensor, lengths: Tensor) -> Tensor:
        """Return the mean vector of each of consecutive lists of rows; zeros for an empty one."""
        if (total := int(lengths.sum())) != len(rows):
            raise ValueError(f"lengths add up to {total}, but there are {len(rows)} rows")
        offsets = lengths.cumsum(0) - lengths
        if self.ids is not None and self.features is None and not self.id_dropout:
            return functional.embedding_bag(rows, self.ids.weight, offsets, sparse=self.ids.sparse)
        distinct, positions = rows.unique(return_inverse=True)
        return functional.embedding_bag(positions, self(distinct), offsets)


def on_sphere(vectors: Tensor, radius: float = 1.0) -> Tensor:
    """Like `functional.normalize`, in fewer passes over the vectors."""
    return vectors * (radius * (vectors.square().sum(-1, keepdim=True) + 1e-12).rsqrt())


class TwoTowers(nn.Module):
    """A user's vector and an item's, whose inner product is the score.

    The user's is their tower's, plus the mean of the item tower's vectors over their history. So a
    user who was not there in training has one too.

    Parameters
    ----------
    users : Tower or None
        With None a user is only their history.
    items : Tower
    temperature : float or None
        The score is the cosine divided by this. With None it is the plain inner product.
    """

    def __init__(
        self, users: Tower | None, items: Tower, *, temperature: float | None = 0.1
    ) -> None:
        super().__init__()
        if users is not None and users.dim != items.dim:
            raise ValueError(f"the towers must have one dim, not {users.dim} and {items.dim}")
        if temperature is not None:
            temperature = as_real(temperature, "temperature", positive=True)
        self.users, self.items, self.temperature = users, items, temperature

    def user_vectors(
        self, users: Tensor, history: Tensor | None = None, lengths: Tensor | None = None
    ) -> Tensor:
        """Return the vectors of `users`, among whom -1 is a stranger.

        `history` holds the users' items end to end, and `lengths` how many each has.
        """
        parts = []
        if self.users is not None:
            parts.append(self.users(users.clamp(min=0)) * (users >= 0)[..., None])
        if history is not None or lengths is not None or not parts:
            if history is None or lengths is None:
                raise ValueError("history and lengths are both needed")
            parts.append(self.items.pooled(history, lengths))
        vectors = sum(parts[1:], parts[0])
        return vectors if self.temperature is None else on_sphere(vectors, 1 / self.temperature)

    def item_vectors(self, items: Tensor) -> Tensor:
        """Return the vectors of `items`. The losses take this method in place of a matrix."""
        vectors = self.items(items)
        return vectors if self.temperature is None else on_sphere(vectors)

    def forward(
        self,
        users: Tensor,
        items: Tensor,
        history: Tensor | None = None,
        lengths: Tensor | None = None,
    ) -> Tensor:
        """Score one item for each user, or a line of items for each."""
        queries = self.user_vectors(users, history, lengths)
        return (self.item_vectors(items) * (queries if items.ndim == 1 else queries[:, None])).sum(
            -1
        )
