"""Generates an item token by token, along the prefix tree of the real ones."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from shortlist._queries import offsets_of
from shortlist.nn._hierarchical import Eligible, Generated, TreeModel
from shortlist.nn._tensors import (
    Dropout,
    Pairs,
    embedding,
    feed_forward,
    shape_padding,
)
from shortlist.nn._tokens import ItemTokens, prefixes

# Scoring all of a level's nodes in one product beats gathering a node's children, up to this ratio.
_DENSE_ADVANTAGE = 32
_MOST_PADDING = 3  # on a more uneven level, only the real children are gathered
# Scoring every item beats a beam that holds more than one in so many of the longest prefixes.
_LEAST_PRUNING = 4


class _Step(nn.Module):
    """Takes a token into the decoder's state."""

    def __init__(self, dim: int, dropout: float) -> None:
        super().__init__()
        self.of_token, self.before, self.after = (nn.LayerNorm(dim) for _ in range(3))
        self.mix, self.dropout = feed_forward(dim, 2 * dim), Dropout(dropout)
        nn.init.constant_(self.of_token.weight, 0.3)

    def forward(self, states: Tensor, tokens: Tensor) -> Tensor:
        states = states + self.dropout(self.of_token(tokens))
        return self.after(states + self.dropout(self.mix(self.before(states))))


class TokenDecoder(TreeModel):
    """A distribution over items, as a softmax for each of their tokens given those before.

    A token is embedded together with its prefix, since in a tree of clusters its meaning depends on
    that. Each softmax covers only the tokens that lead to a real item, so all the probability is on
    real items. Called with queries and targets, it gives their cross-entropy.

    Parameters
    ----------
    tokens : ItemTokens
    dim : int
    dropout : float
    sparse : bool
        Give the embeddings a sparse gradient, as `nn.Embedding` does.
    reduction : {"mean", "sum", "none"}
    """

    # Nodes are numbered level by level, in the order of their tokens, from the root at 0.
    _paths: Tensor  # (items, levels + 1)
    _first_children: Tensor  # of each inner node, and then the number of nodes
    _parents: Tensor
    _sizes: Tensor  # how many items lie under each node
    _items: Tensor  # of each leaf

    def __init__(
        self,
        tokens: ItemTokens,
        dim: int,
        *,
        dropout: float = 0.0,
        sparse: bool = False,
        reduction: str = "mean",
    ) -> None:
        if not isinstance(tokens, ItemTokens):
            raise TypeError(f"tokens must be ItemTokens, not {type(tokens).__name__}")
        super().__init__(len(tokens), dim, reduction)
        ranks = np.column_stack([np.zeros(len(tokens), np.int64), *prefixes(tokens.codes)])
        self.tokens, starts = tokens, offsets_of(ranks.max(axis=0) + 1)
        paths, parents = ranks + starts[:-1], np.zeros(starts[-1], np.int64)
        parents[paths[:, 1:]] = paths[:, :-1]
        children = np.bincount(parents[1:])
        self._starts = starts.tolist()
        self._widths = np.maximum.reduceat(children, starts[:-2]).tolist()
        for name, array in [
            ("_paths", paths),
            ("_first_children", 1 + offsets_of(children)),
            ("_parents", parents),
            ("_sizes", np.bincount(paths.ravel())),
            ("_items", np.argsort(paths[:, -1])),
        ]:
            self.register_buffer(name, torch.tensor(array), persistent=False)
        self.nodes = embedding(len(parents), dim, 0.1, sparse=sparse)
        self.steps = nn.ModuleList(_Step(dim, dropout) for _ in self._widths[1:])

    def embed(self, items: Tensor) -> Tensor:
        """Return for each item the sum of its tokens' embeddings: the input of a sequence model."""
        paths = self._paths[items.flatten(), 1:]
        sums = functional.embedding_bag(
            paths, self.nodes.weight, mode="sum", sparse=self.nodes.sparse
        )
        return sums.view(*items.shape, self.dim)

    def _is_pruned_by(self, beam: int) -> bool:
        return _LEAST_PRUNING * beam < self._starts[-2] - self._starts[-3]

    def _search(self, queries: Tensor, k: int, beam: int | None, eligible: Eligible) -> Generated:
        if beam is None or not self._is_pruned_by(beam):
            return super()._search(queries, k, beam, eligible)
        count = len(queries)
        gate = _Gate(self, eligible)
        nodes = torch.zeros(count, 1, dtype=torch.int64, device=queries.device)
        states, totals = queries[:, None], queries.new_zeros(count, 1)
        for level, width in enumerate(self._widths):
            logits = self._logits(level, states.flatten(0, 1), nodes.flatten())
            scores = logits.log_softmax(1).view(*nodes.shape, width).add_(totals[:, :, None])
            gate.close(level, nodes, scores)
            is_last = level == len(self.steps)
            wanted = min(k if is_last else beam, self._starts[level + 2] - self._starts[level + 1])
            totals, best = scores.flatten(1).topk(
                min(wanted, nodes.shape[1] * width), sorted=is_last
            )
            sources = best // width
            nodes = self._first_children[nodes.gather(1, sources)] + best % width
            nodes = nodes.masked_fill_(totals == -torch.inf, self._starts[level + 1])
            if not is_last:
                states = states.gather(1, sources[:, :, None].expand(-1, -1, self.dim))
                states = self.steps[level](states, self.nodes(nodes))
        return Generated(self._items[nodes - self._starts[-2]], totals)

    def _children(self, level: int, nodes: Tensor) -> tuple[Tensor, Tensor]:
        """Return a line of children for each of `nodes`, and where those are only padding."""
        firsts, ends = (self._first_children[nodes + each][..., None] for each in (0, 1))
        children = firsts + torch.arange(self._widths[level], device=nodes.device)
        return torch.minimum(children, ends - 1), children >= ends

    def _level(self, level: int) -> Tensor:
        device = self._paths.device
        return self.nodes(torch.arange(*self._starts[level : level + 2], device=device))

    def _logits(self, level: int, states: Tensor, nodes: Tensor) -> Tensor:
        first, end = self._starts[level + 1 : level + 3]
        if level == 0:
            return states @ self._level(1).T
        children, is_padding = self._children(level, nodes)
        usual_width = (end - first) / (first - self._starts[level])
        if end - first <= _DENSE_ADVANTAGE * usual_width:
            logits = (states @ self._level(level + 1).T).gather(1, children - first)
        elif self._widths[level] > _MOST_PADDING * usual_width:
            real = (~is_padding).nonzero(as_tuple=True)
            products = (self.nodes(children[real]) * states.index_select(0, real[0])).sum(1)
            logits = products.new_zeros(children.shape).index_put(real, products)
        else:
            logits = (self.nodes(children) * states[:, None]).sum(2)
        return logits.masked_fill(is_padding, -torch.inf)

    def _of_targets(self, queries: Tensor, targets: Tensor) -> Tensor:
        paths, total = self._paths[targets], queries.new_zeros(len(queries))
        spare = shape_padding(len(queries))
        paths = torch.cat([paths, paths[:spare]])
        states = functional.pad(queries, (0, 0, 0, spare))
        for level in range(len(self._widths)):
            nodes = paths[:, level]
            if level:
                states = self.steps[level - 1](states, self.nodes(nodes))
            chosen = paths[:, level + 1] - self._first_children[nodes]
            logits = self._logits(level, states, nodes)
            total = total - functional.cross_entropy(logits, chosen, reduction="none")[: len(total)]
        return total

    def _of_all(self, queries: Tensor) -> Tensor:
        states, totals = queries[None], queries.new_zeros(1, len(queries))
        for level in range(len(self._widths)):
            first, middle, end = self._starts[level : level + 3]
            children, is_padding = self._children(
                level, torch.arange(first, middle, device=queries.device)
            )
            logits = (self.nodes(children) @ states.mT).masked_fill(
                is_padding[:, :, None], -torch.inf
            )
            totals = (logits.log_softmax(1) + totals[:, None])[~is_padding]
            if level < len(self.steps):
                states = states[self._parents[middle:end] - first]
                states = self.steps[level](states, self._level(level + 1)[:, None])
        return totals[self._paths[:, -1] - self._starts[-2]].T


class _Gate:
    """Shuts the branches that hold no eligible item, at a cost that follows the filters' sizes."""

    def __init__(self, tree: TokenDecoder, eligible: Eligible) -> None:
        among, allow, exclude = eligible
        self._tree, self._is_allowed, count = tree, allow is not None, tree.item_count

        def keys(pairs: Pairs | None) -> Tensor:
            return tree._items[:0] if pairs is None else (pairs[0] * count + pairs[1]).unique()

        listed = keys(exclude)
        if allow is not None:
            allowed = keys(allow)
            listed = allowed[~torch.isin(allowed, listed)]
        self._open = None  # how many items under each node any query may have
        if among is not None:
            listed = listed[among[listed % count]]
            self._open = tree._paths[among].flatten().bincount(minlength=tree._starts[-1])
        self._owners, self._paths = listed // count, tree._paths[listed % count]

    def close(self, level: int, nodes: Tensor, scores: Tensor) -> None:
        """Give such children of `nodes` -inf in `scores`, of shape (queries, beam, width)."""
        if not (self._is_allowed or self._open is not None or len(self._owners)):
            return
        tree, span = self._tree, self._tree._starts[-1]
        keys, counts = (self._owners * span + self._paths[:, level + 1]).unique(return_counts=True)
        if not self._is_allowed:
            if self._open is not None:
                scores.masked_fill_(self._open[tree._children(level, nodes)[0]] == 0, -torch.inf)
            keys = keys[counts == (tree._sizes if self._open is None else self._open)[keys % span]]
        owners, children = keys // span, keys % span
        parents = tree._parents[children]
        pairs, slots = (nodes[owners] == parents[:, None]).nonzero(as_tuple=True)
        where = owners[pairs], slots, (children - tree._first_children[parents])[pairs]
        if self._is_allowed:
            kept = scores[where]
            scores.fill_(-torch.inf)[where] = kept
        else:
            scores[where] = -torch.inf
