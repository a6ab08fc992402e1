"""The neural parts beside plain PyTorch, and the tokenizer beside faiss and scikit-learn.

Both sides compute in float32. A loss is timed forward and backward.
"""

import heapq
from functools import cache

import faiss
import numpy as np
import pytest
import torch
from index_cases import generated
from nn_cases import DIM, backward, ranking_steps, sgd_step, tree_step, zipf_counts
from recommend_cases import make_log
from sklearn.cluster import KMeans
from torch.nn import functional

from shortlist import nn

BATCH, LENGTH = 1024, 50


@pytest.mark.parametrize("objective", ["lambdarank", "ranknet", "hinge", "listmle"])
def test_ranking_loss(versus, size, objective):
    ours, theirs = ranking_steps(size(4, 32), min(size(20, 200), 200), objective)
    versus(ours, torch=theirs)


def vectors(*counts):
    return [torch.randn(count, DIM).div_(3).requires_grad_() for count in counts]


def test_full_softmax(versus, size):
    count = size(500, 10_000)
    (queries, items), targets = vectors(BATCH, count), torch.randint(count, (BATCH,))
    loss = nn.FullSoftmax(count)
    versus(
        backward(lambda: loss(queries, items, targets), queries, items),
        torch=backward(
            lambda: functional.cross_entropy(queries @ items.T, targets), queries, items
        ),
    )


def test_infonce(versus, size):
    count, samples = 100_000, size(128, 2048)
    (queries,), targets = vectors(BATCH), torch.randint(count, (BATCH,))
    items, counts = torch.nn.Embedding(count, DIM, sparse=True), zipf_counts(count)
    loss = nn.InfoNCE(nn.PopularityNegatives(counts, samples))
    chances = torch.tensor(counts**0.75 / (counts**0.75).sum()).float()
    torch.nn.init.normal_(items.weight, std=0.3)

    def plain():
        drawn = torch.multinomial(chances, samples, replacement=True)
        rivals = queries @ items(drawn).T - (samples * chances[drawn]).log()
        rivals = rivals.masked_fill(drawn == targets[:, None], -torch.inf)
        own = (queries * items(targets)).sum(1, keepdim=True)
        return functional.cross_entropy(torch.cat([own, rivals], 1), torch.zeros_like(targets))

    inputs = queries, items.weight
    versus(backward(lambda: loss(queries, items, targets), *inputs), torch=backward(plain, *inputs))


def test_hierarchical_softmax(versus, size):
    counts = zipf_counts(size(1000, 20_000))
    cutoffs = [len(counts) // 100, len(counts) // 10]
    adaptive = torch.nn.AdaptiveLogSoftmaxWithLoss(DIM, len(counts), cutoffs)
    theirs = sgd_step(adaptive, lambda *batch: adaptive(*batch).loss, counts, BATCH)
    versus(tree_step(counts)[1], adaptive_softmax=theirs)


def test_huffman_tree(versus, size):
    counts = zipf_counts(size(100, 20_000))

    def with_a_heap():
        heap, lines = sorted(zip(counts.tolist(), range(len(counts)), strict=True)), []
        while len(heap) > 1:
            (one, left), (other, right) = heapq.heappop(heap), heapq.heappop(heap)
            heapq.heappush(heap, (one + other, len(counts) + len(lines)))
            lines.append((left, right))

    versus(lambda: nn.huffman_tree(counts), heapq=with_a_heap)


def test_kmeans_tokens(versus, size):
    """The peers' clusters are not balanced."""
    rows, branches = generated(size(1000, 10_000), DIM), min(size(10, 22), 47)

    def two_levels(cluster):
        first = cluster(rows)
        return [cluster(rows[first == n]) for n in range(branches) if (first == n).sum() > branches]

    def with_faiss(part):
        means = faiss.Kmeans(DIM, branches, niter=10, min_points_per_centroid=1)
        means.train(part)
        return means.assign(part)[1]

    versus(
        lambda: nn.kmeans_tokens(rows, levels=3, vocabulary=branches),
        faiss=lambda: two_levels(with_faiss),
        sklearn=lambda: two_levels(
            KMeans(branches, init="random", n_init=1, max_iter=10).fit_predict
        ),
    )


@pytest.mark.parametrize("lengths", ["mixed", "equal"])
def test_transformer_step(versus, lengths):
    """`mixed` is like a shop's log: mostly short histories, and a few long ones."""
    sizes = np.minimum(2 + np.random.default_rng(0).pareto(1.5, 128) * 4, LENGTH).astype(int)
    sizes = sizes if lengths == "mixed" else np.full(20, LENGTH)
    packed, padded = vectors(sizes.sum())[0], torch.randn(len(sizes), sizes.max(), DIM)
    ours = nn.CausalTransformer(DIM)
    layer = torch.nn.TransformerEncoderLayer(DIM, 2, 2 * DIM, 0.2, "gelu", batch_first=True)
    layer.self_attn.dropout = layer.dropout.p = 0.0  # as in ours
    theirs = torch.nn.TransformerEncoder(layer, 2)
    mask = torch.nn.Transformer.generate_square_subsequent_mask(sizes.max())
    padded.requires_grad_()
    versus(
        backward(lambda: ours(packed, sizes).sum(), packed, *ours.parameters()),
        torch=backward(
            lambda: theirs(padded, mask, is_causal=True).sum(), padded, *theirs.parameters()
        ),
    )


@pytest.mark.parametrize("queries", [1, 64])
def test_beam_search(versus, size, queries):
    count = size(1000, 20_000)
    decoder = nn.TokenDecoder(nn.random_tokens(count), DIM).eval().requires_grad_(False)
    asked = torch.randn(queries, DIM)
    versus(lambda: decoder.search(asked), every_item=lambda: decoder.log_probs(asked).topk(10))


@cache
def fitted():
    return nn.SequenceRecommender(epochs=1, early_stopping=False).fit(make_log(20_000))


@pytest.mark.parametrize("users", [1, 256])
def test_slate(versus, users):
    model = fitted()
    asked = model.user_ids_[:users]

    def without_a_cache():
        chosen = np.empty((users, 0), int)
        for _ in range(10):
            chosen = np.hstack([chosen, model.recommend(asked, 1, history=chosen).ids])

    versus(lambda: model.slate(asked, 10), recommend=without_a_cache)
