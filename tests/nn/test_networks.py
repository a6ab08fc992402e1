import numpy as np
import pytest
import torch
from safetensors import torch as safetensors
from scipy import sparse
from torch.testing import assert_close

from shortlist import nn
from shortlist.nn import _decoder
from shortlist.nn._tensors import Dropout

pytestmark = pytest.mark.unsanitized
LENGTHS = [3, 1, 12, 5, 8, 1, 2]


def transformer(**options):
    return nn.CausalTransformer(8, reach=6, **options).double().eval()


def events(*shape):
    return torch.randn(*shape, 8, dtype=torch.float64)


def test_a_state_depends_only_on_its_own_past():
    model, vectors = transformer(), events(sum(LENGTHS))
    histories = vectors.split(LENGTHS)
    alone = [model(own[:end])[-1] for own in histories for end in range(1, len(own) + 1)]
    assert_close(model(vectors, LENGTHS), torch.stack(alone))
    assert not torch.allclose(model(vectors[[0, 1, 2]])[-1], model(vectors[[1, 0, 2]])[-1])
    padded = torch.nn.utils.rnn.pad_sequence(histories, batch_first=True, padding_value=torch.nan)
    states = model(padded, LENGTHS)
    assert_close(states[~padded.isnan()].view(-1, 8), torch.stack(alone))
    assert not states[padded.isnan()].any()


def test_the_transformers_gradient():
    model, vectors = transformer(layers=1), events(5).requires_grad_()
    assert torch.autograd.gradcheck(lambda each: model(each, [2, 0, 3]), vectors, fast_mode=True)


@pytest.mark.parametrize("layers", [1, 3])
def test_the_cache_gives_what_a_full_pass_does(layers):
    model, vectors, more = transformer(layers=layers), events(sum(LENGTHS)), events(7, 3)
    histories = zip(vectors.split(LENGTHS), more, strict=True)
    expected = torch.stack([model(torch.cat(parts))[-4:] for parts in histories], 1)
    assert_close(model.start(vectors, LENGTHS)[0], expected[0])
    first, cache = model.start(vectors, LENGTHS, steps=3)
    assert_close(torch.stack([first, *(model.step(x, cache) for x in more.unbind(1))]), expected)
    with pytest.raises(ValueError, match="cache is full"):
        model.step(more[:, 0], cache)


@pytest.mark.parametrize("rate", [0.1, 0.5, 0.9])
def test_dropout_keeps_the_mean(rate):
    kept = Dropout(rate)(torch.ones(50_001, 8))
    assert (kept == 0).float().mean(0).tolist() == pytest.approx([rate] * 8, abs=0.01)
    assert kept.mean().item() == pytest.approx(1, abs=0.02)


@pytest.fixture(params=["dense", "padded", "ragged"])
def decoder(request, monkeypatch):
    """On an uneven tree, with collisions, in which most sequences of tokens are no item."""
    monkeypatch.setattr(_decoder, "_DENSE_ADVANTAGE", 1000 * (request.param == "dense"))
    monkeypatch.setattr(_decoder, "_MOST_PADDING", 1000 * (request.param == "padded"))
    monkeypatch.setattr(_decoder, "_LEAST_PRUNING", 0)
    codes = np.random.default_rng(0).geometric(0.4, (90, 3))
    made = nn.TokenDecoder(nn.ItemTokens(codes), 8).double().eval()
    torch.nn.init.normal_(made.nodes.weight, std=0.5)
    return made


def test_all_probability_is_on_real_items(decoder):
    queries = events(3)
    everything = decoder.log_probs(queries)
    assert_close(everything.exp().sum(1), torch.ones(3).double())
    pairs = torch.arange(270)
    assert_close(decoder.log_prob(queries, pairs % 90, owners=pairs // 90), everything.flatten())


def test_a_wide_beam_is_exact_and_a_narrow_one_is_valid(decoder):
    queries = events(20)
    everything = decoder.log_probs(queries).detach()
    found, expected = decoder.search(queries, 5, beam=90), everything.topk(5)
    assert_close(tuple(found), (expected.indices, expected.values))
    found = decoder.search(queries, 5, beam=1)
    assert_close(found.log_probs, everything.gather(1, found.items))
    assert (found.items.sort().values.diff() > 0).all()


@pytest.mark.parametrize("given", range(8))
def test_filters_act_inside_the_beam(decoder, given):
    shares = torch.linspace(0, 1, 30)[:, None] ** 2
    among, allow, exclude = (
        torch.rand(90) < 0.4,
        torch.rand(30, 90) < shares,
        torch.rand(30, 90) > shares,
    )
    filters, eligible = {}, torch.ones(30, 90, dtype=bool)
    if given & 1:
        filters["among"], eligible = among, eligible & among
    if given & 2:
        filters["allow"], eligible = allow.nonzero(as_tuple=True), eligible & allow
    if given & 4:
        filters["exclude"], eligible = exclude.nonzero().repeat(2, 1).T, eligible & ~exclude
    found = decoder.search(events(30), 4, beam=1, **filters).items
    for items, own in zip(found, eligible, strict=True):
        count = min(int(own.sum()), 4)
        assert own[items[:count]].all()
        assert len(set(items[:count].tolist()) - {-1}) == count
        assert (items[count:] == -1).all()


def clusters(count=300, groups=10):
    random = np.random.default_rng(0)
    return (
        random.normal(size=(groups, 12))[np.arange(count) % groups] * 50
        + random.normal(size=(count, 12)) * 5
    )


def test_the_rqvae_reconstructs_with_no_dead_code_and_resolves_collisions():
    vectors = clusters() + 1000
    model = nn.RQVAE(12, levels=2, vocabulary=32, latent=8).fit(vectors, steps=150)
    tokens, inputs = model.tokens(vectors), torch.tensor(vectors).float()
    assert [len(set(column)) for column in tokens.unresolved.T] == [32, 32]
    assert tokens.collisions == 300 - len(np.unique(tokens.unresolved, axis=0)) > 0
    assert len(np.unique(tokens.codes, axis=0)) == 300
    assert (model(inputs).reconstruction - inputs).square().mean() < 0.03 * inputs.var(0).mean()
    copy = nn.RQVAE(12, levels=2, vocabulary=32, latent=8)
    with pytest.raises(ValueError, match="call fit first"):
        copy.tokens(vectors)
    copy.load_state_dict(safetensors.load(safetensors.save(model.state_dict())))
    np.testing.assert_array_equal(copy.tokens(vectors).codes, tokens.codes)


def test_codes_come_back_to_life_in_a_users_own_loop():
    model, vectors = nn.RQVAE(12, levels=1, vocabulary=8), torch.tensor(clusters() / 50).float()
    model.codebooks.normal_(100)
    model.usage.fill_(1)
    codes = torch.stack([model(vectors).codes for _ in range(80)])
    assert (len(codes[0].unique()), len(codes[-10:].unique())) == (1, 8)


def test_the_contrastive_term_gives_related_items_one_code():
    vectors = np.random.default_rng(0).normal(size=(64, 32))
    pairs, shared = np.arange(64).reshape(-1, 2), []
    for weight in (0, 2):
        model = nn.RQVAE(32, levels=2, vocabulary=8, latent=8, contrastive=weight)
        firsts = model.fit(vectors, pairs=pairs, steps=150).tokens(vectors).codes[pairs, 0]
        shared.append(np.mean(firsts[:, 0] == firsts[:, 1]))
    assert shared[0] < 0.4 < 0.7 < shared[1]


@pytest.mark.parametrize("count", [1, 5])
def test_the_rqvae_on_fewer_items_than_codes(count):
    vectors = np.ones((count, 3))
    assert nn.RQVAE(3).fit(vectors, steps=3).tokens(vectors).collisions == count - 1


@pytest.mark.parametrize("form", [np.asarray, sparse.coo_array])
def test_a_tower_is_blind_to_the_scale_of_its_features(form):
    values, outputs = np.random.default_rng(0).integers(3, size=(6, 4)) * [1.0, 1, 1, 0], []
    for scale in (1, [1e6, 1, 1e-6, 1]):
        torch.manual_seed(0)
        tower = nn.Tower(6, 8, features=form(values * scale)).eval()
        outputs.append(tower(torch.tensor([[5, 0], [2, 5]])))
    assert_close(*outputs)
    pooled = tower.pooled(torch.tensor([5, 0, 2, 5]), torch.tensor([2, 0, 2]))
    assert_close(pooled[[0, 2]], outputs[1].mean(1))
    assert not pooled[1].any()


def test_two_towers_learn_in_a_users_own_loop():
    model = nn.TwoTowers(nn.Tower(8, 8), nn.Tower(16, 8))
    optimizer, users = torch.optim.Adam(model.parameters(), 0.03), torch.arange(8)
    loss = nn.InfoNCE(nn.UniformNegatives(16, 8))
    for _ in range(60):
        optimizer.zero_grad()
        loss(model.user_vectors(users), model.item_vectors, 2 * users).backward()
        optimizer.step()
    assert model(users, torch.arange(16).expand(8, 16)).argmax(1).tolist() == (2 * users).tolist()


def test_mistakes_are_errors():
    for call, error, message in [
        (lambda: transformer()(events(4), [1, 2]), ValueError, "add up to 3, but there are 4"),
        (lambda: transformer()(events(2, 3), [1, 4]), ValueError, "from 0 to 3, but has 4"),
        (lambda: transformer().start(events(2), [2, 0]), ValueError, "history 1 is empty"),
        (lambda: transformer(heads=3), ValueError, "multiple of heads"),
        (lambda: nn.Tower(2, 4, features=np.ones((3, 1))), ValueError, "3 rows, but there are 2"),
        (lambda: nn.TwoTowers(nn.Tower(2, 4), nn.Tower(2, 8)), ValueError, "not 4 and 8"),
        (lambda: nn.TokenDecoder([[0]], 4), TypeError, "must be ItemTokens"),
        (lambda: nn.RQVAE(2).fit(np.ones((3, 2)), pairs=[[0, 3]]), ValueError, "but has 3"),
        (lambda: nn.Features([7, 7], np.ones((2, 1))), ValueError, "7 is repeated"),
        (lambda: nn.Features([7, 8], sparse.csr_array([[1], [np.inf]])), ValueError, "in row 1"),
    ]:
        with pytest.raises(error, match=message):
            call()
