"""Tiny models learn planted patterns."""

import io
import pickle

import numpy as np
import pytest

import shortlist as sl
from oracles.recommend import drifting, low_rank, tastes
from shortlist import nn
from shortlist import recommend as rec
from shortlist.nn import _histories
from shortlist.nn._objectives import LOSSES, NEGATIVES
from shortlist.recommend._request import Lists

pytestmark = pytest.mark.unsanitized
QUICK = {"dim": 16, "learning_rate": 0.02, "early_stopping": False, "precision": "float32"}
WALKER = QUICK | {"epochs": 12, "layers": 1, "dropout": 0, "batch_size": 128}
SUCCESSOR = np.random.default_rng(0).permutation(60)
SUCCESSOR = np.roll(SUCCESSOR, -1)[np.argsort(SUCCESSOR)]  # one cycle through all the items


def walks(users=120, each=7):
    """Return a shuffled log of walks along the cycle, and where each goes next."""
    steps = [np.arange(users) % 60]
    for _ in range(each + 4):
        steps.append(SUCCESSOR[steps[-1]])
    table, order = np.column_stack(steps), np.random.default_rng(0).permutation(users * each)
    user, time = np.divmod(order, each)
    return rec.Interactions(user, table[user, time], times=time), table[:, each:]


def test_the_defaults_learn_what_comes_next_and_stop():
    log, future = walks()
    model = nn.SequenceRecommender().fit(log.users, log.items, times=log.times)
    assert (model.recommend(np.arange(120), k=10).ids[:, 0] == future[:, 0]).all()
    assert max(model.validation_scores_.values()) == 1
    assert model.epochs_ < 100


@pytest.fixture(scope="module", params=["items", "tokens"])
def walker(request):
    return nn.SequenceRecommender(head=request.param, **WALKER).fit(walks()[0])


def test_a_slate_follows_on_from_its_own_items(walker):
    future = walks()[1]
    assert (walker.slate(np.arange(120), k=5).ids == future).mean() > 0.95
    assert walker.recommend(999, k=1, history=[5, 17]).ids == SUCCESSOR[17]
    np.testing.assert_allclose(walker.fold_in([[5, 17]]), walker.fold_in([{5: 1, 3: 0, 17: 2}]))


@pytest.mark.parametrize("user", [3, 999])
def test_a_slate_is_recommend_with_a_growing_history(walker, user):
    slate = walker.slate(user, k=6, allow=range(0, 60, 2), exact=True)
    for turn in range(1, 6):
        found = walker.recommend(
            user, 1, history=slate.ids[:turn], allow=range(0, 60, 2), exact=True
        )
        assert found.ids[0] == slate.ids[turn]
        assert found.scores[0] == pytest.approx(slate.scores[turn], abs=1e-3)


@pytest.mark.parametrize("randomness", [0, 5])
def test_a_slate_never_repeats_and_ends_when_the_items_do(walker, randomness):
    allow = [range(12), [4, 9], [], range(20, 23)]
    options = {"allow": allow, "exclude": [21], "exclude_seen": False, "randomness": randomness}
    slates = walker.slate([0, 1, 2, 999], k=14, seed=1, **options)
    for ids, count, allowed in zip(slates.ids, slates.counts, allow, strict=True):
        assert sorted(ids[:count]) == sorted(set(allowed) - {21})
    for seed in (1, 2):
        again = walker.slate([0, 1, 2, 999], k=14, seed=seed, **options)
        assert np.array_equal(again.ids, slates.ids) == (seed == 1 or not randomness)


@pytest.mark.parametrize("walker", ["tokens"], indirect=True)
def test_the_beam_can_change_after_fitting(walker):
    copy, exact = pickle.loads(pickle.dumps(walker)), walker.recommend(range(120), 1, exact=True)
    copy.beam = 1
    assert (copy.recommend(range(120), 1).ids == exact.ids).mean() > 0.95


def test_attention_reaches_past_the_last_item():
    first = np.arange(200) % 10
    filler = np.random.default_rng(0).integers(20, 30, (200, 2))
    log = np.repeat(np.arange(200), 4), np.column_stack([first, filler, first + 10]).ravel()
    model = nn.SequenceRecommender(**WALKER | {"epochs": 25}).fit(*log)
    found = model.recommend(
        [999] * 10, 1, history=[[n, 25, 21] for n in range(10)], allow=range(10, 20)
    )
    assert found.ids[:, 0].tolist() == list(range(10, 20))


def test_meaningful_tokens_beat_random_ones():
    train, test = rec.leave_last_out(drifting(users=150, items=600, each=12))
    recalls = {}
    for tokenizer in ("kmeans", "rqvae", "random"):
        settings = WALKER | {"head": "tokens", "tokenizer": tokenizer, "epochs": 3}
        model = nn.SequenceRecommender(**settings).fit(train)
        recalls[tokenizer] = model.evaluate(test, exact=False)["recall@10"]
        assert len(model.tokens_) == len(model.item_ids_)
    assert min(recalls["kmeans"], recalls["rqvae"]) > recalls["random"] + 0.05


def test_the_held_back_interactions_are_learned_in_the_end_and_given_ones_never(monkeypatch):
    log, trained, task = walks(users=40, each=4)[0], [], nn.SequenceRecommender._task
    spy = lambda model, lists, *rest: trained.append(len(lists.items)) or task(model, lists, *rest)  # noqa: E731
    monkeypatch.setattr(nn.SequenceRecommender, "_task", spy)
    tokenize = nn.SequenceRecommender._neighbourhoods
    spy = lambda model, lists: trained.append(len(lists.items)) or tokenize(model, lists)  # noqa: E731
    monkeypatch.setattr(nn.SequenceRecommender, "_neighbourhoods", spy)
    model = nn.SequenceRecommender(dim=8, epochs=1, head="tokens")
    model.fit(log)
    train, validation = rec.leave_last_out(log)
    model.fit(train, validation=validation)
    assert trained == [140, 140, 160, 120, 120]


def test_validation_sees_progress_on_a_log_of_repeats():
    users, steps = np.divmod(np.arange(40 * 12), 12)
    settings = WALKER | {"early_stopping": True, "epochs": 20}
    model = nn.SequenceRecommender(**settings).fit(users, (users + steps) % 5)
    assert max(model.validation_scores_.values()) == 1
    assert model.recommend(range(5), 1, exclude_seen=False).ids[:, 0].tolist() == [2, 3, 4, 0, 1]


def test_windows_hold_every_step_once():
    lengths = np.array([0, 1, 2, 4, 5, 11])
    lists = Lists(np.append(0, lengths.cumsum()), np.arange(lengths.sum()), None)
    windows = _histories.windows(lists, 3)
    targets = np.delete(windows.items, windows.starts[:-1])
    assert sorted(targets) == np.delete(lists.items, lists.starts[1:-1]).tolist()
    assert 2 <= windows.lengths.min() <= windows.lengths.max() <= 4


def test_with_no_two_items_in_a_row_popularity_serves():
    model = nn.SequenceRecommender().fit(range(6), [1, 2, 2, 2, 3, 3])
    assert model.recommend(0, k=2).ids.tolist() == [2, 3]


def share_of_own_group(model, users=range(120), **options):
    return np.mean(model.recommend(users, k=4, **options).ids % 4 == np.c_[users] % 4)


@pytest.mark.parametrize(
    "settings",
    [
        *({"loss": loss} for loss in LOSSES),
        *({"loss": "infonce", "negatives": kind} for kind in NEGATIVES),
        {"loss": "hierarchical", "tree": "clustering"},
        {"precision": "bfloat16"},
        {"embed_users": True},
    ],
    ids=lambda settings: "-".join(map(str, settings.values())),
)
def test_two_towers_learn_tastes_by_every_loss(settings):
    if not {"softmax", "hierarchical", "in_batch"} & set(settings.values()):
        settings = settings | {"samples": 32}
    model = nn.TwoTowerRecommender(**QUICK | settings, epochs=12, batch_size=512)
    assert share_of_own_group(model.fit(*tastes()[:2])) > 0.9  # a guess gets 0.12


@pytest.mark.parametrize("loss", ["hierarchical", "negative_sampling", "lambdarank", "squared"])
def test_the_sequence_model_takes_the_same_losses(loss):
    log, future = walks()
    model = nn.SequenceRecommender(
        loss=loss, samples=None if loss == "hierarchical" else 16, **WALKER
    ).fit(log)
    assert (model.recommend(np.arange(120), k=3).ids == future[:, :1]).any(axis=1).mean() > 0.9


def test_squared_error_learns_ratings():
    matrix, known = low_rank(users=80, items=40, share=0.6)
    ratings = 100 + 10 * matrix
    model = nn.TwoTowerRecommender(
        loss="squared", dim=8, learning_rate=0.02, batch_size=512, epochs=80
    )
    model.fit(*known.nonzero(), ratings[known])
    errors = model.predict(*(~known).nonzero()) - ratings[~known]
    assert np.sqrt(np.mean(errors**2)) < 0.3 * ratings.std()
    found = model.recommend(0)
    np.testing.assert_allclose(found.scores, model.predict(0, found.ids), rtol=1e-5)


@pytest.mark.parametrize("make", [nn.TwoTowerRecommender, nn.SequenceRecommender])
def test_items_with_features_and_no_history_are_recommended(make):
    tags = nn.Features.from_tags({item: f"kind {item % 4}" for item in range(-20, 100)})
    model = make(item_features=tags, epochs=8, batch_size=256, **QUICK).fit(*tastes()[:2])
    new = [*range(-20, 0), *range(80, 100)]
    assert model.item_ids_.tolist() == list(range(-20, 100))
    assert share_of_own_group(model, allow=new) > 0.95
    assert np.isin(model.recommend(range(120), k=18).ids, new).mean() > 0.4


def test_users_with_features_and_no_history_are_served_from_them():
    features = nn.Features(np.arange(160), 1000 * np.eye(4)[np.arange(160) % 4])
    model = nn.TwoTowerRecommender(user_features=features, epochs=10, **QUICK).fit(*tastes()[:2])
    assert share_of_own_group(model, range(120, 160)) > 0.95


def test_an_exported_index_finds_what_the_model_does():
    model = nn.TwoTowerRecommender(epochs=2, **QUICK).fit(*tastes()[:2])
    index = model.to_index()
    assert isinstance(index, sl.Index)
    found = model.item_ids_[index.search(model.user_vectors_, 5).ids]
    np.testing.assert_array_equal(found, model.recommend(range(120), 5, exclude_seen=False).ids)


def test_two_towers_retrieve_for_a_pipeline():
    tags = nn.Features.from_tags({item: item % 4 for item in range(-8, 88)})
    retriever = nn.TwoTowerRecommender(item_features=tags, epochs=5, **QUICK)
    ranker = sl.ranking.LambdaMART(n_estimators=3, num_leaves=4, threads=1)
    users, items, _, times = tastes()
    pipeline = rec.Pipeline(retriever, ranker, candidates=12).fit(users, items, times=times)
    pipeline.save(file := io.BytesIO())
    assert share_of_own_group(pipeline) > 0.9
    found = pipeline.recommend(range(120), k=12).ids
    assert found.min() < 0 < 80 <= found.max()
    copy = rec.load(io.BytesIO(file.getvalue()))
    np.testing.assert_array_equal(copy.recommend(range(120), k=12).ids, found)


def test_mistakes_are_errors():
    log = tastes(users=8)[:2]
    tags = nn.Features.from_tags({"fig": "fruit"})
    for call, error, message in [
        (lambda: nn.SequenceRecommender(head="token"), ValueError, "head must be one of"),
        (lambda: nn.SequenceRecommender(beam=0), ValueError, "beam must be at least 1"),
        (lambda: nn.TwoTowerRecommender(loss="softmax", samples=9), ValueError, "no negatives"),
        (lambda: nn.SequenceRecommender(dim=5), ValueError, "multiple of heads"),
        (lambda: nn.SequenceRecommender(tokenizer="rqvae"), ValueError, "for head='tokens'"),
        (lambda: nn.SequenceRecommender(head="tokens", loss="softmax"), ValueError, "its own loss"),
        (lambda: nn.TwoTowerRecommender(item_features=np.eye(3)), TypeError, "must be Features"),
        (lambda: nn.TwoTowerRecommender(item_features=tags).fit(*log), TypeError, "item_features"),
        (
            lambda: nn.TwoTowerRecommender(**QUICK).fit(*log, validation=log),
            ValueError,
            "turned off",
        ),
        (lambda: nn.TwoTowerRecommender().fit(*log, validation=([99], [0])), ValueError, "no user"),
        (lambda: nn.TwoTowerRecommender(learning_rate=1e30).fit(*log), ValueError, "diverged"),
        (
            lambda: nn.TwoTowerRecommender(loss="hierarchical", epochs=1).fit(*log).to_index(),
            ValueError,
            "tree",
        ),
    ]:
        with pytest.raises(error, match=message):
            call()
