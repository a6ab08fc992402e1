import numpy as np
import pytest
import torch
from torch.testing import assert_close

import shortlist as sl
from oracles import lambdas
from oracles import nn as plain
from shortlist import nn


def lists(count=5, length=17):
    return torch.randint(4, (count, length)), torch.randn(count, length, requires_grad=True)


def gradient(loss, scores):
    return torch.autograd.grad(loss, scores)[0]


@pytest.mark.parametrize(
    ("make", "metric"),
    [(nn.LambdaRankLoss, "ndcg"), (nn.RankNetLoss, "ranknet"), (nn.HingeLoss, "hinge")],
)
def test_pairwise_losses_match_plain_pytorch(make, metric):
    labels, scores = lists(length=70)
    labels[0], weights = 0, torch.randn(5)
    found, expected = (
        make(reduction="none")(labels, scores),
        plain.lambdarank(labels, scores, metric),
    )
    assert_close(found, expected, rtol=1e-4, atol=1e-5)
    grads = (gradient(each @ weights, scores) for each in (found, expected))
    assert_close(*grads, rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize("metric", ["err", "ap", "mrr", "precision@5", "ndcg@3", "auc"])
def test_lambdarank_for_any_metric(metric):
    labels, scores = (each[0] for each in lists())
    name, _, k = metric.partition("@")
    loss, grad, _ = lambdas.textbook(labels.numpy(), scores.detach(), name, int(k) if k else None)
    found = nn.LambdaRankLoss(metric)(labels, scores)
    assert found.item() == pytest.approx(loss, rel=1e-3)
    np.testing.assert_allclose(gradient(found, scores), grad, atol=1e-4)


def test_listmle_matches_plain_pytorch():
    labels, scores = torch.rand(5, 17), lists()[1]
    found, expected = nn.ListMLELoss()(labels, scores), plain.listmle(labels, scores).mean()
    assert_close(found, expected, rtol=1e-4, atol=1e-5)
    assert_close(gradient(found, scores), gradient(expected, scores), rtol=1e-3, atol=1e-5)


def test_the_smoothed_metric_has_the_gradient_of_its_expectation():
    labels, scores = torch.tensor([1, 0]), torch.tensor([0.3, 0.8], requires_grad=True)
    wins = (scores[0] - scores[1]).sigmoid()
    expected = -(wins + (1 - wins) / 2)
    found = nn.SmoothedMetricLoss("mrr", samples=40_000)(labels, scores)
    assert_close(found, expected, atol=0.01, rtol=0)
    assert_close(gradient(found, scores), gradient(expected, scores), atol=0.01, rtol=0)


def test_the_noise_is_new_each_call_and_follows_the_seed():
    loss, batch = nn.SmoothedMetricLoss(noise="gaussian"), lists()
    torch.manual_seed(1)
    first, second = loss(*batch), loss(*batch)
    torch.manual_seed(1)
    assert loss(*batch) == first != second


@pytest.mark.parametrize("loss", [nn.LambdaRankLoss(), nn.ListMLELoss(reduction="sum")])
def test_padded_and_ragged_batches_agree(loss):
    labels, scores = lists(4, 9)
    lengths = torch.tensor([9, 1, 0, 4])
    mask = torch.arange(9) < lengths[:, None]
    ragged = [[line[:n] for line, n in zip(x, lengths, strict=True)] for x in (labels, scores)]
    expected = sum(loss(*pair) for pair in zip(*ragged, strict=True) if len(pair[0]))
    expected = expected / (4 if loss.reduction == "mean" else 1)
    padded = labels.masked_fill(~mask, -100), scores.masked_fill(~mask, torch.nan)
    for found in (
        loss(*padded, lengths=lengths),
        loss(*(each.flip(1) for each in padded), mask=mask.flip(1)),
        loss(*ragged),
        loss(*(torch.nested.as_nested_tensor(each, layout=torch.jagged) for each in ragged)),
        loss(labels[mask], scores[mask], group=lengths),
        loss(labels.T[mask.T], scores.T[mask.T], qid=mask.T.nonzero()[:, 1])
        * (0.75 if loss.reduction == "mean" else 1),  # qid cannot name the empty list
    ):
        assert_close(found, expected)
        grads = (torch.autograd.grad(x, scores, retain_graph=True) for x in (found, expected))
        assert_close(*grads)


@pytest.mark.parametrize("dtype", [torch.float64, torch.float16, torch.bfloat16])
def test_other_types_of_scores(dtype):
    labels, scores = lists()
    scores = scores.to(dtype)
    grad = gradient(nn.LambdaRankLoss()(labels, scores), scores)
    expected = sl.lambdarank(labels.numpy(), scores.float(), preset="textbook")[0] / 5
    assert grad.dtype == dtype
    np.testing.assert_allclose(grad.float(), expected, rtol=0.01, atol=1e-5)


def test_mistakes_are_errors():
    loss, (labels, scores) = nn.LambdaRankLoss(), lists(2, 3)
    with pytest.raises(TypeError, match="labels come first"):
        loss(scores, labels.float())
    with pytest.raises(ValueError, match=r"labels has shape \(2, 2\)"):
        loss(labels[:, :2], scores)
    with pytest.raises(ValueError, match="up to 3, but list 1 has 4"):
        loss(labels, scores, lengths=[1, 4])
    with pytest.raises(ValueError, match="only one of"):
        loss(labels, scores, lengths=[1, 2], mask=labels > 0)
    with pytest.raises(ValueError, match="as long as"):
        loss([labels[0], labels[1, :2]], list(scores))
    with pytest.raises(ValueError, match="finite"):
        loss(labels, scores * torch.nan)
    with pytest.raises(TypeError, match="no option 'sigmas'"):
        nn.RankNetLoss(sigmas=2)
    with pytest.raises(ValueError, match="ndgc"):
        nn.LambdaRankLoss("ndgc")
