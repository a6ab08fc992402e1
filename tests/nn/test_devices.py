"""Everything runs on a device that is not the CPU, and gives the same there."""

import numpy as np
import pytest
import torch
from scipy import sparse
from torch.testing import assert_close

from oracles.nn import another_device
from oracles.recommend import drifting
from shortlist import nn
from shortlist.nn import _decoder

pytestmark = pytest.mark.unsanitized
COUNTS = np.arange(1, 31)


def test_the_device_catches_a_mix_up():
    with another_device() as device:
        away = torch.ones(2, device=device)
        with pytest.raises(RuntimeError, match="two devices"):
            away + torch.ones(2)
        with pytest.raises((TypeError, RuntimeError)):
            away.numpy()


def on_both(run):
    """`run(device)` returns a loss and its inputs."""

    def outcome(device):
        torch.manual_seed(0)
        loss, inputs = run(device)
        assert loss.device == device
        return [each.detach().cpu() for each in (loss, *torch.autograd.grad(loss, inputs))]

    with another_device() as device:
        found = outcome(device)
    assert_close(found, outcome(torch.device("cpu")))


@pytest.mark.parametrize("objective", ["lambdarank", "ranknet", "hinge", "listmle", "gumbel"])
def test_ranking_losses(objective):
    def run(device):
        labels, scores = torch.randint(3, (2, 3, 6)).to(device)
        scores, lengths = (scores / 3).requires_grad_(), torch.tensor([6, 2, 4]).to(device)
        return nn.RankingLoss(objective)(labels, scores, lengths=lengths), [scores]

    on_both(run)


@pytest.mark.parametrize(
    "make",
    [
        lambda: nn.FullSoftmax(30),
        lambda: nn.InfoNCE(nn.UniformNegatives(30, 8)),
        lambda: nn.InfoNCE(nn.InBatchNegatives(COUNTS)),
        lambda: nn.InfoNCE(nn.AdaptiveNegatives(30, 8)),
        lambda: nn.NegativeSampling(nn.PopularityNegatives(COUNTS, 8)),
    ],
)
def test_catalog_losses(make):
    def run(device):
        inputs = [torch.randn(count, 4).to(device).requires_grad_() for count in (3, 30)]
        return make().to(device)(*inputs, [4, 9, 2], known=([0, 1], [9, 3])), inputs

    on_both(run)


FEATURES = nn.Features(np.arange(32), np.random.default_rng(0).random((32, 3)))
TAGS = nn.Features(np.arange(32), sparse.csr_array(np.eye(4)[np.arange(32) % 4]))


@pytest.mark.parametrize(
    ("make", "settings"),
    [
        (nn.SequenceRecommender, {"layers": 1}),
        (nn.SequenceRecommender, {"layers": 1, "head": "tokens", "levels": 2}),
        (nn.TwoTowerRecommender, {"item_features": TAGS, "user_features": FEATURES}),
        (nn.TwoTowerRecommender, {"loss": "hierarchical"}),
        (nn.TwoTowerRecommender, {"loss": "lambdarank"}),
    ],
)
def test_recommenders_train_and_serve_there(make, settings, monkeypatch):
    monkeypatch.setattr(_decoder, "_LEAST_PRUNING", 0)
    users, items, _, times = drifting(users=40, items=30, each=5)

    def serve(model):
        ask = getattr(model, "slate", model.recommend)
        return ask([0, 99], 3, history=[[], [4, 5]], allow=range(20)).scores

    with another_device() as device:
        model = make(dim=8, epochs=1, device=device, **settings).fit(users, items, times=times)
        expected = serve(model)
        model.network_.to(device)
        np.testing.assert_allclose(serve(model), expected, atol=1e-4)
    assert np.isfinite(expected).all()


def test_the_rqvae_trains_there():
    vectors = np.random.default_rng(0).random((20, 3))
    with another_device() as device:
        model = nn.RQVAE(3, levels=2, vocabulary=4).to(device)
        assert len(model.fit(vectors, pairs=[[0, 1]], steps=2).tokens(vectors)) == 20
