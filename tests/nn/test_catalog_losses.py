import heapq

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional
from torch.testing import assert_close

from oracles import nn as plain
from shortlist import nn
from shortlist.nn import _partition

pytestmark = pytest.mark.unsanitized
COUNTS = 1 + np.arange(40) ** 2
SAMPLERS = {
    "uniform": lambda: nn.UniformNegatives(40, 30),
    "popularity": lambda: nn.PopularityNegatives(COUNTS, 30, power=0.3),
    "in_batch": lambda: nn.InBatchNegatives(COUNTS),
    "adaptive": lambda: nn.AdaptiveNegatives(40, 30, hard=2),
}


def vectors(*counts, dim=6):
    return [torch.randn(count, dim, dtype=torch.float64, requires_grad=True) for count in counts]


def assert_same_gradients(found, expected, inputs, **tolerances):
    weights = torch.randn_like(expected)
    assert_close(found.to(expected), expected, **tolerances)
    grads = [torch.autograd.grad((each * weights).sum(), inputs) for each in (found, expected)]
    assert_close([each.to_dense() for each in grads[0]], grads[1], **tolerances)


@pytest.mark.parametrize("kept", [0, 5000, 2**25])
def test_the_full_softmax_is_the_cross_entropy_in_any_blocks(monkeypatch, kept):
    monkeypatch.setattr(_partition, "_BLOCK", 1)
    monkeypatch.setattr(_partition, "_MOST_KEPT", kept)
    queries, items = inputs = vectors(9, 768)
    targets = torch.tensor([0, 255, 256, 767, 5, 5, 511, 512, 300])
    found = nn.FullSoftmax(768, temperature=0.5, reduction="none")(queries, items, targets)
    expected = functional.cross_entropy(2 * queries @ items.T, targets, reduction="none")
    assert_same_gradients(found, expected, inputs)


def test_the_full_softmax_under_autocast():
    queries, items = inputs = [each.float() / 2 for each in vectors(70, 100)]
    targets = torch.randint(100, (70,))
    with torch.autocast("cpu", torch.bfloat16):
        found = nn.FullSoftmax(100)(queries, items, targets)
    expected = functional.cross_entropy(queries @ items.T, targets)
    assert_same_gradients(found, expected, inputs, atol=2e-3, rtol=0.02)


def test_extreme_scores_and_no_rivals_stay_finite():
    queries, items = inputs = vectors(3, 2)
    loss = nn.FullSoftmax(2, temperature=1e-4, reduction="none")
    found = loss(queries, items, [0, 1, 0, 1], owners=[0, 0, 1, 2])
    assert found[:2].tolist() == [0, 0]
    assert all(each.isfinite().all() for each in torch.autograd.grad(found.sum(), inputs))
    assert nn.InfoNCE(nn.InBatchNegatives([1, 1]))(queries[:0], items, []) == 0


@pytest.mark.parametrize("name", SAMPLERS)
@pytest.mark.parametrize("kind", ["corrected", "plain", "logistic"])
def test_sampled_losses_match_plain_pytorch_and_mask_positives(name, kind):
    queries, items = inputs = vectors(4, 40)
    owners, targets = torch.tensor([2, 0, 1, 2, 3, 3]), torch.tensor([39, 39, 38, 5, 20, 38])
    known = torch.tensor([0] * 20), torch.arange(20)
    sampler, draws = SAMPLERS[name](), []
    sampler.register_forward_hook(lambda *call: draws.append(call[-1]))
    if kind == "logistic":
        loss = nn.NegativeSampling(sampler, reduction="none")
    else:
        loss = nn.InfoNCE(sampler, correct=kind == "corrected", reduction="none")
    found = loss(queries, lambda rows: items[rows], targets, owners=owners, known=known)

    (drawn,), weights, scores = draws, torch.zeros(4, 40), queries @ items.T
    weights[:, drawn.items] = drawn.counts / (drawn.expected if kind == "corrected" else 1)
    assert weights[known].any()
    weights[owners, targets] = weights[known] = 0
    expected = plain.contrast(scores, targets, owners, weights)
    if kind == "logistic":
        rivals = (functional.softplus(scores) * weights).sum(1)
        expected = rivals[owners] - functional.logsigmoid(scores[owners, targets])
    assert_same_gradients(found, expected, inputs, atol=1e-5, rtol=1e-5)


@pytest.mark.parametrize("name", SAMPLERS)
def test_the_correction_makes_the_denominator_unbiased(name):
    queries, items = (each.detach().float() for each in vectors(2, 40))
    sampler, total, worth = SAMPLERS[name](), 0.0, torch.arange(40.0) ** 2
    for _ in range(200):
        targets = torch.multinomial(torch.tensor(COUNTS * 1.0), 30, replacement=True)
        drawn = sampler(queries, items, targets, (targets[:0], targets[:0]))
        assert (drawn.items.diff() > 0).all()
        total += (worth[drawn.items] * drawn.counts / drawn.expected).sum() / 200
    assert_close(total, worth.sum(), rtol=0.05, atol=0)


def test_an_item_that_never_occurs_is_never_drawn():
    drawn = nn.PopularityNegatives([0, 3, 0, 1, 0], 4000, power=1)(torch.zeros(1, 1))
    assert drawn.items.tolist() == [1, 3]
    assert drawn.counts.tolist() == pytest.approx([3000, 1000], abs=100)


def test_adaptive_negatives_are_the_best_non_positives_as_of_the_last_refresh():
    sampler, query = nn.AdaptiveNegatives(1000, 1, hard=2, refresh=2), torch.ones(1, 1)
    items, positives = torch.arange(1000.0)[:, None], (torch.tensor([0]), torch.tensor([998]))
    for sign, expected in [(1, [997, 999]), (-1, [997, 999]), (-1, [0, 1])]:
        drawn = sampler(query, sign * items, positives[1], positives)
        assert drawn.items[drawn.expected == 1].tolist() == expected


@given(st.lists(st.integers(1, 1000), min_size=1, max_size=60))
def test_a_huffman_tree_has_the_shortest_paths(counts):
    heap, least = sorted(counts), 0
    while len(heap) > 1:
        least += (merged := heapq.heappop(heap) + heapq.heappop(heap))
        heapq.heappush(heap, merged)
    chances = nn.HierarchicalSoftmax(nn.huffman_tree(counts), 1).log_probs(torch.ones(1, 1))[0]
    assert (chances.detach().numpy() / -np.log(2)).round() @ counts == least


def test_a_clustering_tree_keeps_groups_together():
    points = np.random.default_rng(0).normal(size=(64, 4)) + 20 * (np.arange(64) % 2)[:, None]
    tree = nn.clustering_tree(points)
    assert (tree[tree[:, 0] < 64] % 2).std(axis=1).max() == 0


@pytest.mark.parametrize("count", [2, 3, 37])
@pytest.mark.parametrize("kind", ["huffman", "clustering"])
def test_the_hierarchical_softmax_sums_to_one_and_matches_a_walk(kind, count):
    counts = COUNTS[:count] - 1
    tree = nn.huffman_tree(counts) if kind == "huffman" else nn.clustering_tree(counts[:, None])
    softmax = nn.HierarchicalSoftmax(tree, 6, reduction="none").double()
    inputs = vectors(5)[0], torch.nn.init.normal_(softmax.nodes.weight)
    targets, owners = torch.arange(count), torch.randint(5, (count,))
    assert_close(softmax.log_probs(inputs[0]).exp().sum(1), torch.ones(5).double())
    for found, pick in [
        (softmax.log_probs(inputs[0]), ...),
        (-softmax(inputs[0], targets, owners=owners), (owners, targets)),
    ]:
        assert_same_gradients(found, plain.path_log_probs(tree, *inputs[::-1])[pick], inputs)


def test_a_hierarchical_step_touches_only_the_paths():
    softmax = nn.HierarchicalSoftmax(nn.huffman_tree(np.ones(2**16)), 4)
    softmax(torch.ones(3, 4), [0, 7, 60_000]).backward()
    assert softmax.nodes.weight.grad._nnz() == 3 * 16


def test_mistakes_are_errors():
    (queries, items), loss = vectors(2, 5), nn.FullSoftmax(5)
    for call, error, message in [
        (lambda: loss(queries, items, [0, 5]), ValueError, "from 0 to 4, but has 5"),
        (lambda: loss(queries, items, [0, -1]), ValueError, "but has -1"),
        (lambda: loss(queries, items, [0.0, 1.0]), TypeError, "must be integers"),
        (lambda: loss(queries, items, [0]), ValueError, "queries has 2 rows, but targets has 1"),
        (lambda: loss(queries, items[:4], [0, 1]), ValueError, "items has 4 rows"),
        (lambda: loss(queries, items[:, :3], [0, 1]), ValueError, r"shape \(rows, 6\)"),
        (lambda: nn.InfoNCE("uniform"), TypeError, "sampler must be"),
        (lambda: nn.PopularityNegatives([1, -1]), ValueError, "item 1 has -1"),
        (lambda: nn.huffman_tree([0, 0]), ValueError, "a count above 0"),
        (lambda: nn.HierarchicalSoftmax([[0, 1], [1, 3]], 2), ValueError, "a child once"),
        (lambda: nn.HierarchicalSoftmax([[0, 3], [1, 2]], 2), ValueError, "of a later node"),
    ]:
        with pytest.raises(error, match=message):
            call()
