"""What every recommender promises."""

import io
import pickle
import tracemalloc
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy import sparse

import shortlist as sl
from oracles.recommend import tastes
from shortlist import _files
from shortlist import recommend as rec

GOLDEN = Path(__file__).parent / "golden"
USERS, ITEMS, RATINGS, TIMES = tastes()
MODELS = {
    "BPR": lambda: rec.BPR(factors=8, epochs=12),
    "BPR-popularity": lambda: rec.BPR(factors=8, epochs=12, negatives="popularity"),
    "ALS": lambda: rec.ALS(factors=6, epochs=4),
    "MatrixFactorization": lambda: rec.MatrixFactorization(factors=4, epochs=4, regularization=3),
    "NuclearNorm": lambda: rec.NuclearNorm(factors=4, epochs=8, regularization=3),
    "Popularity": rec.Popularity,
    "Blend": lambda: rec.Blend(rec.ALS(factors=6, epochs=4)),
    "Pipeline": lambda: rec.Pipeline(
        rec.ALS(factors=6, epochs=4),
        sl.ranking.LambdaMART(n_estimators=3, num_leaves=4, threads=1),
        candidates=80,
    ),
}
EVERYONE = np.arange(120)


@pytest.fixture(scope="module", params=MODELS)
def name(request):
    return request.param


@pytest.fixture(scope="module")
def model(name):
    return MODELS[name]().fit(USERS, ITEMS, RATINGS)


def assert_same(found, expected):
    for part, other in zip(found, expected, strict=True):
        np.testing.assert_array_equal(part, other)


def lists(found):
    return [ids[:count].tolist() for ids, count in zip(found.ids, found.counts, strict=True)]


def test_every_form_of_the_log_gives_one_model(model):
    halves = np.tile(RATINGS / 2, 2), (np.tile(USERS, 2), np.tile(ITEMS, 2))
    with_zero = np.append(RATINGS, 0), (np.append(USERS, 0), np.append(ITEMS, 1))
    order = np.lexsort((ITEMS, USERS))
    frame = pd.DataFrame({"Rating": RATINGS, "movieId": ITEMS, "user_id": USERS})
    forms = [
        sparse.csc_matrix((RATINGS, (USERS, ITEMS))),
        sparse.coo_array(halves),
        sparse.csr_array(with_zero),
        frame,
        (USERS[::-1], ITEMS[::-1].tolist(), RATINGS[::-1]),
        rec.Interactions(USERS, ITEMS, RATINGS)[order],
    ]
    for form in forms:
        assert_same(replace(model).fit(form).recommend(EVERYONE), model.recommend(EVERYONE))


def test_ids_are_the_callers_own(model):
    users, items = np.array([f"ü{n:03}" for n in range(120)]), 2**40 + 7 * np.arange(80)
    expected = model.recommend(EVERYONE).ids
    assert (
        replace(model).fit(users[USERS], items[ITEMS], RATINGS).recommend(users).ids
        == items[expected]
    ).all()
    names = np.array([f"item {n:02}" for n in range(80)])
    found = replace(model).fit(USERS - 50, names[ITEMS], RATINGS).recommend(-50, k=70)
    assert found.ids[:10].tolist() == names[expected[0]].tolist()
    assert (found.counts, found.ids[68:].tolist()) == (68, ["", ""])


def test_seen_items_are_left_out_even_when_k_is_too_large(model):
    found = model.recommend(EVERYONE, k=100)
    assert found.ids.shape == (120, 100)
    assert (found.counts == 68).all()
    assert (found.ids[:, 68:] == -1).all()
    assert (found.scores[:, 68:] == -np.inf).all()
    assert (np.diff(found.scores[:, :68]) <= 0).all()
    for user, ids in enumerate(lists(found)):
        assert sorted([*ids, *ITEMS[user == USERS]]) == list(range(80))
    assert (model.recommend(EVERYONE, k=100, exclude_seen=False).counts == 80).all()


def test_filters_in_every_form(model):
    users, some = [3, 999, 5], [[1, 2, 70, 12345], [4, 5], []]
    flat, every = list(range(0, 80, 2)), set(range(80))
    matrix = sparse.csr_array(
        ([1, 1, 1, 0, 1, 1], ([0, 0, 0, 0, 1, 1], [1, 2, 70, 8, 4, 5])), (3, 80)
    )
    forms = [
        (flat, [flat] * 3),
        (set(flat), [flat] * 3),
        ([], [[]] * 3),
        (some, some),
        (matrix, some),
        (pa.array(some), some),
    ]
    forms += [(np.array([[1, 2], [4, 5], [6, 8]]), [[1, 2], [4, 5], [6, 8]])]
    for allow, allowed in [(None, [every] * 3), *forms]:
        for exclude, excluded in [(None, [[]] * 3), *forms]:
            found = lists(model.recommend(users, k=80, allow=allow, exclude=exclude))
            for user, ids, yes, no in zip(users, found, allowed, excluded, strict=True):
                assert sorted(ids) == sorted(every & set(yes) - set(no) - set(ITEMS[user == USERS]))


def test_a_user_gets_the_same_alone_and_in_any_batch(model):
    batch = model.recommend([7, 999, 3, 7])
    for position, user in enumerate([7, 999, 3, 7]):
        assert_same(model.recommend(user), [part[position] for part in batch])
    assert model.recommend([], k=4).ids.shape == (0, 4)


def test_a_stranger_gets_popular_items(name, model):
    if name == "Pipeline":  # which then re-ranks them
        model = model.retriever_
    found = model.recommend([-1, 120, 2**50], k=5)
    assert (found.ids == np.argsort(-np.bincount(ITEMS), kind="stable")[:5]).all()
    assert_same(model.recommend([120], k=5, history=[{12345: 3}]), [part[:1] for part in found])


def test_history_in_every_form(model):
    before = model.recommend(EVERYONE)
    history = [{0: 5, 4: 4, 8: 1}, {}, {1: 5}]
    users, columns = [500, 3, 2], ([500, 500, 500, 2, 77], [0, 4, 8, 1, 1], [5, 4, 1, 5, 1])
    expected = model.recommend(users, k=80, history=history)
    assert expected.counts.tolist() == [77, 68, 67]
    assert_same([part[1] for part in expected], model.recommend(3, k=80))
    assert_same([part[0] for part in expected], model.recommend(501, k=80, history=history[0]))
    for form in (
        {500: history[0], 2: history[2]},
        rec.Interactions(*columns),
        pd.DataFrame(dict(zip(["user", "item", "rating"], columns, strict=True))),
        sparse.coo_array(([5, 4, 1, 5], ([0, 0, 0, 2], [0, 4, 8, 1]))),
    ):
        assert_same(model.recommend(users, k=80, history=form), expected)
    assert_same(model.recommend(EVERYONE), before)


def test_scores_are_the_best_predictions(name, model):
    model = getattr(model, "retriever_", model)
    options = {"clip": False} if hasattr(model, "rmse") else {}
    scores = model.predict(np.repeat(EVERYONE, 80), np.tile(np.arange(80), 120), **options)
    scores = scores.reshape(120, 80)
    scores[USERS, ITEMS] = -np.inf
    found = model.recommend(EVERYONE)
    np.testing.assert_allclose(found.scores, -np.sort(-scores)[:, :10], atol=1e-4)
    np.testing.assert_allclose(found.scores, np.take_along_axis(scores, found.ids, 1), atol=1e-4)


def test_similar_items_are_other_items(model):
    found = model.similar_items([5, 9], k=90, exclude=[0])
    assert [sorted(ids) for ids in lists(found)] == [
        sorted(set(range(1, 80)) - {n}) for n in (5, 9)
    ]
    assert model.similar_items(5, k=3, exclude=[0]).ids.tolist() == found.ids[0, :3].tolist()
    with pytest.raises(KeyError, match="80"):
        model.similar_items(80)


@pytest.mark.parametrize("make", [rec.BPR, rec.ALS, rec.MatrixFactorization, rec.NuclearNorm])
def test_the_seed_alone_fixes_the_model(make):
    log = tastes(users=1500, items=2400, each=14)[:3]
    one, two, other = (
        make(factors=14, epochs=2, seed=seed, threads=threads).fit(*log).item_vectors_
        for seed, threads in [(1, 1), (1, 2), (2, 1)]
    )
    np.testing.assert_array_equal(one, two)
    assert not np.array_equal(one, other)


def behaviour(model):
    found = model.recommend([0, 1, 500, 501], k=4, history=[{}, {}, {}, {1: 5, 5: 4}])
    return np.append(found.scores, model.similar_items(3, k=2).scores)


def test_a_copy_behaves_like_the_original(model, tmp_path):
    model.save(tmp_path / "modèle")
    file = io.BytesIO()
    model.save(file)
    file.seek(0)
    for copy in (
        rec.load(tmp_path / "modèle"),
        type(model).load(file),
        pickle.loads(pickle.dumps(model)),
    ):
        assert repr(copy) == repr(model)
        assert_same(copy.recommend(EVERYONE), model.recommend(EVERYONE))
        np.testing.assert_array_equal(behaviour(copy), behaviour(model))


def test_files_of_the_first_release_still_open(name):
    expected = np.load(GOLDEN / "expected.npz")[name]
    np.testing.assert_allclose(behaviour(rec.load(GOLDEN / f"{name}.npz")), expected, atol=2e-3)


def test_a_file_with_a_wrong_array_is_refused(model):
    settings, arrays = model._state()
    for key, array in arrays.items():
        wrong = [array[:-1], np.full(array.shape, np.nan if array.dtype.kind == "f" else 2**30)]
        for replacement in wrong:
            file = io.BytesIO()
            _files.write(file, model._kind, settings, arrays | {key: replacement})
            with pytest.raises(sl.FileFormatError):
                rec.load(io.BytesIO(file.getvalue()))


@pytest.mark.parametrize(
    ("log", "error", "message"),
    [
        (([], [], []), ValueError, "no interactions"),
        (([1, 2], [1], [1, 1]), ValueError, "users has 2 rows, but items has 1"),
        (([1, 2], [1, 2], [1, np.nan]), ValueError, "NaN .* row 1"),
        (([1, 1], [2, 2], [3e38, 3e38]), ValueError, "overflow"),
        (([1, None], [1, 2], [1, 1]), ValueError, "users .* row 1"),
        ((np.ones((3, 3)),), TypeError, "a sparse matrix"),
        ((pd.DataFrame({"a": [1], "b": [2]}),), ValueError, "cannot tell the users"),
    ],
)
def test_a_failed_fit_changes_nothing(model, log, error, message):
    before = model.recommend(EVERYONE)
    with pytest.raises(error, match=message):
        model.fit(*log)
    assert_same(model.recommend(EVERYONE), before)


def test_mistakes_are_errors(name, model):
    with pytest.raises(rec.NotFittedError, match="call fit first"):
        MODELS[name]().recommend(1)
    with pytest.raises(rec.NotFittedError):
        MODELS[name]().save(io.BytesIO())
    with pytest.raises(AttributeError, match="no setting 'epoch'"):
        model.epoch = 3
    with pytest.raises(AttributeError, match="fitted with its seed"):
        model.seed = 3
    with pytest.raises(TypeError, match="must be integers"):
        model.recommend("1")
    with pytest.raises(TypeError, match="not bool"):
        model.recommend(1, allow=np.ones(80, bool))
    with pytest.raises(ValueError, match="2 lists, but there are 3"):
        model.recommend([1, 2, 3], exclude=[[1], [2]])
    with pytest.raises(ValueError, match="k must be at least 1"):
        model.recommend(1, k=0)


@pytest.mark.parametrize(
    "make", [rec.BPR, rec.ALS, rec.MatrixFactorization, rec.NuclearNorm, rec.Blend]
)
def test_the_smallest_logs(make):
    assert make().fit([1], [1], [3]).recommend([1, 2], k=2).ids.tolist() == [[-1, -1], [1, -1]]
    found = make().fit([1, 1, 2], [1, 2, 1], [3, 3, 3]).recommend(2, k=1)
    assert found.ids.tolist() == [2]
    assert np.isfinite(found.scores).all()


def test_memory_does_not_grow_with_users_times_items():
    count = 6000
    model = rec.ALS(factors=4, epochs=1).fit(np.arange(count), np.arange(count))
    tracemalloc.start()
    found = model.recommend(model.user_ids_, exclude=np.arange(count // 2))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert found.ids.min() >= count // 2
    assert peak < count * count / 8


if __name__ == "__main__":  # adds a golden file for each new kind; the old ones must never change
    known = dict(np.load(GOLDEN / "expected.npz")) if (GOLDEN / "expected.npz").exists() else {}
    *small, times = tastes(users=24, items=24, each=5)
    for kind in MODELS.keys() - known.keys():
        fitted = MODELS[kind]().fit(*small, times=times)
        fitted.save(GOLDEN / f"{kind}.npz")
        known[kind] = behaviour(fitted)
    np.savez(GOLDEN / "expected.npz", **known)
