"""A softmax whose cost is the depth of a binary tree."""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from shortlist._arrays import as_count, require_choice
from shortlist.nn._tensors import REDUCTIONS, Pairs, embedding, paired, reduce, require_vectors
from shortlist.nn._trees import as_tree


class Generated(NamedTuple):
    """Items and their log-probabilities, of shape (queries, k), padded with -1 and -inf."""

    items: Tensor
    log_probs: Tensor


class Eligible(NamedTuple):
    """The filters of `TreeModel.search`."""

    among: Tensor | None
    allow: Pairs | None
    exclude: Pairs | None


class TreeModel(nn.Module):
    """The base class of the distributions that reach an item by a path of choices."""

    def __init__(self, item_count: int, dim: int, reduction: str) -> None:
        super().__init__()
        require_choice(reduction, "reduction", REDUCTIONS)
        self.item_count, self.dim, self.reduction = item_count, as_count(dim, "dim"), reduction

    def forward(self, queries: Tensor, targets: Any, *, owners: Any = None) -> Tensor:
        """Return minus the targets' log-probability. The arguments are those of `log_prob`."""
        return reduce(-self.log_prob(queries, targets, owners=owners), self.reduction)

    def log_prob(self, queries: Tensor, targets: Any, *, owners: Any = None) -> Tensor:
        """Return the log-probability of each target.

        Parameters
        ----------
        queries : Tensor of shape (queries, dim)
        targets : Tensor of shape (targets,)
        owners : Tensor of shape (targets,), optional
            Each target's query, if there is not one target for each.
        """
        require_vectors(queries, "queries", self.dim)
        items, rows = paired(queries, targets, owners, self.item_count)
        return self._of_targets(queries if owners is None else queries.index_select(0, rows), items)

    def log_probs(self, queries: Tensor) -> Tensor:
        """Return the log-probability of every item, in shape (queries, items)."""
        require_vectors(queries, "queries", self.dim)
        return self._of_all(queries)

    @torch.no_grad()
    def search(
        self,
        queries: Tensor,
        k: int = 10,
        *,
        beam: int | None = 32,
        among: Tensor | None = None,
        allow: tuple[Any, Any] | None = None,
        exclude: tuple[Any, Any] | None = None,
    ) -> Generated:
        """Return the likeliest `k` items for each query, or all that are eligible if fewer.

        Parameters
        ----------
        queries : Tensor of shape (queries, dim)
        k : int
        beam : int or None
            How many prefixes a `TokenDecoder` keeps, or `k` if that is more. Every item is scored
            with None, where that is quicker, and by a `HierarchicalSoftmax`.
        among : Tensor of shape (items,), optional
            True for the items that any query may have.
        allow, exclude : (Tensor, Tensor), optional
            The queries and the items of the only eligible pairs, and of pairs that are not.

        Returns
        -------
        (items, log_probs)
            Of shape (queries, k), best first, padded with -1 and -inf.
        """
        require_vectors(queries, "queries", self.dim)
        k, count = as_count(k, "k"), self.item_count
        beam = None if beam is None else max(as_count(beam, "beam"), k)
        if among is not None and (among.shape != (count,) or among.dtype != torch.bool):
            raise ValueError(f"among must be {count:,} booleans, one for each item")
        pairs: Any = (
            None if each is None else paired(queries, each[1], each[0], count)[::-1]
            for each in (allow, exclude)
        )
        items, scores = self._search(queries, min(k, count), beam, Eligible(among, *pairs))
        items.masked_fill_(scores.isneginf(), -1)
        if spare := k - items.shape[1]:
            items = functional.pad(items, (0, spare), value=-1)
            scores = functional.pad(scores, (0, spare), value=-torch.inf)
        return Generated(items, scores)

    def _is_pruned_by(self, beam: int) -> bool:
        return False

    def _search(self, queries: Tensor, k: int, beam: int | None, eligible: Eligible) -> Generated:
        scores, (among, allow, exclude) = self._of_all(queries).contiguous(), eligible
        if allow is not None:
            scores = torch.full_like(scores, -torch.inf).index_put_(allow, scores[allow])
        if exclude is not None:
            scores[exclude] = -torch.inf
        if among is not None:
            scores.masked_fill_(~among, -torch.inf)
        return Generated(*scores.topk(k)[::-1])

    def _of_targets(self, queries: Tensor, targets: Tensor) -> Tensor:
        raise NotImplementedError

    def _of_all(self, queries: Tensor) -> Tensor:
        raise NotImplementedError


class HierarchicalSoftmax(TreeModel):
    """Reaches an item by a logistic choice at each node of a binary tree.

    It holds a vector for each inner node, in place of one for each item. Called with queries and
    targets, it gives their cross-entropy.

    Parameters
    ----------
    tree : array_like of shape (items - 1, 2)
        From `huffman_tree` or `clustering_tree`.
    dim : int
    sparse : bool
        A sparse gradient keeps a step's cost to the nodes on the targets' paths. It needs an
        optimiser such as `SGD`, `Adagrad` or `SparseAdam`.
    reduction : {"mean", "sum", "none"}

    Examples
    --------
    >>> softmax = HierarchicalSoftmax(sl.nn.huffman_tree([5, 1, 2]), dim=4)
    >>> softmax.log_probs(torch.ones(1, 4)).exp().tolist()
    [[0.5, 0.25, 0.25]]
    """

    _edges: Tensor

    def __init__(
        self, tree: Any, dim: int, *, sparse: bool = True, reduction: str = "mean"
    ) -> None:
        self.tree = as_tree(tree)
        super().__init__(len(self.tree) + 1, dim, reduction)
        # The edge above each node: twice its parent's line, plus its side. The root has -1.
        edges = np.full(2 * self.item_count - 1, -1)
        edges[self.tree.ravel()] = np.arange(self.tree.size)
        self.register_buffer("_edges", torch.tensor(edges), persistent=False)
        self.nodes = embedding(len(self.tree), dim, 0, sparse=sparse)

    def _of_targets(self, queries: Tensor, targets: Tensor) -> Tensor:
        steps, above = [self._edges[targets]], self._edges[self.item_count :]
        while len(targets) and steps[-1].max() >= 0:
            # Past the root, -1 halves to -1, which finds the root's -1 again.
            steps.append(above[steps[-1] >> 1])
        paths = torch.stack(steps, 1)
        owners, depths = (paths >= 0).nonzero(as_tuple=True)
        edges = paths[owners, depths]
        logits = (self.nodes(edges >> 1) * queries.index_select(0, owners)).sum(1)
        choices = functional.logsigmoid(logits * (1 - 2 * (edges & 1)))
        return choices.new_zeros(len(targets)).index_add(0, owners, choices)

    def _of_all(self, queries: Tensor) -> Tensor:
        logits = self.nodes.weight @ queries.T
        choices = functional.logsigmoid(torch.stack([logits, -logits], 1)).flatten(0, 1)
        totals = functional.pad(choices, (0, 0, 0, 1))[self._edges]
        # Sums along the inner nodes' paths, in jumps that double. The root's is 0, and stays so.
        of_items, inner = totals.split([self.item_count, len(self.tree)])
        parents = self._edges >> 1
        jumps = parents[self.item_count :]
        if len(jumps) == 0:
            return of_items.T
        while jumps.max() >= 0:
            inner, jumps = inner + inner[jumps], jumps[jumps]
        return (of_items + inner[parents[: self.item_count]]).T
