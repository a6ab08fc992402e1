"""That each model learns what it should, and minimises what it says."""

import io

import numpy as np
import pytest

import shortlist as sl
from oracles import recommend as oracle
from shortlist import recommend as rec

USERS, ITEMS, RATINGS, _ = oracle.tastes()
IMPLICIT = [
    rec.BPR(),
    rec.BPR(negatives="uniform"),
    rec.BPR(negatives="popularity"),
    rec.ALS(),
    rec.Blend(),
]


def entries(matrix, known):
    return *np.nonzero(known), matrix[known]


def completed(model, shape):
    return model.predict(*np.indices(shape).reshape(2, -1), clip=False).reshape(shape)


@pytest.mark.parametrize(
    "model", IMPLICIT, ids=["adaptive", "uniform", "popularity", "ALS", "Blend"]
)
def test_defaults_find_planted_tastes(model):
    model.fit(USERS, ITEMS)
    users = np.arange(120)
    assert (model.recommend(users, k=5).ids % 4 == users[:, None] % 4).mean() > 0.95
    assert (
        model.similar_items(np.arange(80), k=5).ids % 4 == np.arange(80)[:, None] % 4
    ).mean() > 0.95
    strangers = model.recommend(
        users[:4] + 1000, k=5, history=[range(n, n + 24, 4) for n in range(4)]
    )
    assert (strangers.ids % 4 == users[:4, None]).mean() > 0.9


def test_a_value_of_zero_or_less_is_seen_but_not_liked():
    log = (
        np.append(USERS, [0, 0, 500]),
        np.append(ITEMS, [1, 5, 2]),
        np.append(RATINGS, [0, -9, -1]),
    )
    model = rec.ALS().fit(*log)
    assert not {1, 5} & set(model.recommend(0, k=80).ids)
    assert (model.recommend(0, k=5).ids % 4 == 0).all()
    assert (
        model.recommend(500, k=80).ids.tolist()
        == model.recommend(501, k=80, exclude=[2]).ids.tolist()
    )


def test_bpr_learns_explicit_triples():
    random = np.random.default_rng(0)
    users, first, second = random.integers([[30], [20], [20]], size=(3, 4000))
    users, first, second = (column[first != second] for column in (users, first, second))
    prefers_first = (first > second) == (users % 2 == 0)
    better, worse = np.where(prefers_first, first, second), np.where(prefers_first, second, first)
    names = np.array([f"item {n}" for n in range(20)])
    model = rec.BPR(factors=8).fit_triples(users[300:], names[better[300:]], names[worse[300:]])
    margins = model.predict(users[:300], names[better[:300]]) - model.predict(
        users[:300], names[worse[:300]]
    )
    assert (margins > 0).mean() > 0.95
    with pytest.raises(ValueError, match="same item in row 1"):
        model.fit_triples([1, 1], ["a", "b"], ["b", "b"])


def test_a_single_draw_gets_more_epochs_by_default():
    assert [rec.BPR(negatives=kind).epochs for kind in ("adaptive", "uniform")] == [50, 200]
    assert rec.BPR(negatives="uniform", epochs=50).epochs == 50


def test_divergence_is_an_error():
    with pytest.raises(ValueError, match="diverged"):
        rec.BPR(learning_rate=50, regularization=1).fit(USERS, ITEMS)


def test_a_high_learning_rate_does_not_turn_the_factors_to_noise():
    model = rec.BPR(negatives="popularity", learning_rate=1, epochs=50).fit(USERS, ITEMS)
    assert np.linalg.norm(model.user_vectors_, axis=1).max() < 10


def test_als_solves_its_normal_equations(simd_level):
    model = rec.ALS(factors=5, alpha=2, regularization=3, epochs=2, steps=20).fit(
        USERS, ITEMS, RATINGS
    )
    values = np.zeros((120, 80))
    values[USERS, ITEMS] = RATINGS
    confidence = 1 + 2 * values
    targets = confidence * (values > 0)
    items = oracle.ridge_rows(model.user_vectors_, confidence.T, targets.T, np.full((80, 5), 3))
    np.testing.assert_allclose(model.item_vectors_, items, atol=1e-3)
    users = oracle.ridge_rows(model.item_vectors_, confidence, targets, np.full((120, 5), 3))
    histories = [{item: row[item] for item in np.flatnonzero(row)} for row in values]
    np.testing.assert_allclose(model.fold_in(histories), users, atol=1e-3)


@pytest.mark.parametrize("weighted", [False, True])
def test_factorisation_ends_where_its_gradient_vanishes(weighted):
    matrix, known = oracle.low_rank(noise=0.3)
    matrix += 3 + np.linspace(-1, 1, 40)
    strength = 0.1 if weighted else 2
    model = rec.MatrixFactorization(
        factors=3, regularization=strength, weighted=weighted, epochs=300
    )
    model.fit(*entries(matrix, known))
    errors = known * (matrix - completed(model, matrix.shape))
    users, items = model.user_vectors_, model.item_vectors_
    for own, other, bias, error, mask in (
        (users, items, 0, errors, known),
        (items, users, 1, errors.T, known.T),
    ):
        penalty = strength * (mask.sum(axis=1, keepdims=True) if weighted else 1)
        np.testing.assert_allclose(error @ other[:, 2:], penalty * own[:, 2:], atol=0.01)
        np.testing.assert_allclose(error.sum(axis=1), 4 * own[:, bias], atol=0.01)
    folded = model.fold_in([{item: matrix[7, item] for item in np.flatnonzero(known[7])}])
    np.testing.assert_allclose(folded[0], users[7], atol=0.01)


def test_nuclear_norm_and_factorisation_reach_the_same_optimum():
    """The nuclear norm of X is the least (|P|^2 + |Q|^2) / 2 over all X = P Q'."""
    matrix, known = oracle.low_rank(users=30, items=20, rank=3, noise=0.3)
    options = {"factors": 12, "regularization": 2, "biases": False, "epochs": 400}
    nuclear = rec.NuclearNorm(tolerance=0, **options).fit(*entries(matrix, known))
    factored = rec.MatrixFactorization(**options).fit(*entries(matrix, known))
    optimum = oracle.soft_impute(matrix, known, 2, steps=500)
    values = np.linalg.svd(optimum, compute_uv=False)
    for model in nuclear, factored:
        np.testing.assert_allclose(completed(model, matrix.shape), optimum, atol=5e-3)
        squares = np.square(model.user_vectors_).sum() + np.square(model.item_vectors_).sum()
        assert squares / 2 == pytest.approx(values.sum(), rel=1e-3)
    np.testing.assert_allclose(nuclear.singular_values_, values[values > 1e-6], atol=5e-3)
    assert len(nuclear.singular_values_) < 12


def test_nuclear_norm_never_forms_the_matrix():
    ids = np.arange(200_000)  # dense, it would take 160 GB
    assert rec.NuclearNorm(factors=1, epochs=1).fit(ids, ids, ids % 5).user_vectors_.shape == (
        200_000,
        3,
    )


@pytest.mark.parametrize("scale", [1e-3, 1, 1e4])
@pytest.mark.parametrize(
    "model",
    [rec.MatrixFactorization(), rec.MatrixFactorization(weighted=True), rec.NuclearNorm()],
    ids=["plain", "weighted", "nuclear"],
)
def test_default_regularization_suits_any_scale_and_noise(model, scale):
    for noise in 0.1, 1:
        matrix, known = oracle.low_rank(users=120, items=80, noise=noise)
        matrix = scale * (matrix + 3)
        model.fit(*entries(matrix, known))
        assert model.rmse(*entries(matrix, ~known)) < 1.3 * noise * scale


def test_ratings_of_strangers_fall_back_on_the_biases():
    model = rec.MatrixFactorization().fit(USERS, ITEMS, RATINGS)
    expected = RATINGS.mean() + np.array([model.user_vectors_[3, 0], model.item_vectors_[5, 1], 0])
    np.testing.assert_allclose(model.predict([3, -1, -1], [-1, 5, -1]), expected, atol=1e-5)
    assert rec.ALS().fit(USERS, ITEMS).predict([3, -1], [-1, 5]).tolist() == [0, 0]
    with pytest.raises(ValueError, match="needs ratings"):
        model.recommend(500, history=[1, 2])
    with pytest.raises(ValueError, match="needs ratings"):
        model.fit(USERS, ITEMS)


def test_repeated_ratings_are_averaged_and_repeated_visits_added():
    twice = np.tile(USERS, 2), np.tile(ITEMS, 2), np.append(RATINGS - 0.5, RATINGS + 0.5)
    for model, once in (rec.MatrixFactorization, RATINGS), (rec.ALS, 2 * RATINGS):
        expected = model().fit(USERS, ITEMS, once).item_vectors_
        np.testing.assert_array_equal(model().fit(*twice).item_vectors_, expected)


def test_early_stopping_keeps_the_best_epoch():
    matrix, known = oracle.low_rank(noise=1)
    validation = entries(matrix, ~known)
    model = rec.MatrixFactorization(regularization=0.5, epochs=200).fit(
        *entries(matrix, known), validation=validation
    )
    scores = model.validation_scores_
    assert max(scores) == model.epochs_ + 3 < 200
    assert model.rmse(validation) == scores[model.epochs_] == min(scores.values())


@pytest.mark.parametrize("make", [rec.BPR, rec.ALS])
def test_early_stopping_on_a_ranking(make):
    train, validation = rec.random_split((USERS, ITEMS))
    model = make(epochs=300).fit(train, validation=validation)
    assert max(model.validation_scores_) < 300
    assert model.evaluate(validation, 20)["ndcg@20"] == pytest.approx(
        max(model.validation_scores_.values())
    )


def test_blend_leans_on_whichever_signal_is_real():
    random = np.random.default_rng(0)
    users = np.repeat(np.arange(400), 10)
    crowd = rec.Blend(rec.ALS(regularization=0.1)).fit(
        users, (300 * random.random(4000) ** 3).astype(int)
    )
    personal = rec.Blend(rec.ALS()).fit(USERS, ITEMS)
    assert crowd.weights_[1] > 0.5 > abs(crowd.weights_[0])
    assert personal.weights_[0] > 1 > personal.weights_[1]


@pytest.mark.parametrize("index", ["learned", "lsh"])
def test_serving_through_an_approximate_index(index):
    users, items, *_ = oracle.tastes(users=1500, items=4000, groups=40, each=20)
    model = rec.ALS(factors=32, epochs=3, index=index).fit(users, items)
    some = np.arange(0, 1500, 5)
    found, exact = model.recommend(some), model.recommend(some, exact=True)
    assert sl.metrics.evaluate_ids(found, exact.ids, "recall@10")["recall@10"] > 0.9
    assert not np.isin(some[:, None] * 4000 + found.ids, users * 4000 + items).any()
    file = io.BytesIO()
    model.save(file)
    loaded = rec.load(io.BytesIO(file.getvalue()))
    assert list(loaded._indexes) == [(index, "ip")]
    np.testing.assert_array_equal(loaded.recommend(some).ids, found.ids)


@pytest.mark.parametrize(
    "make",
    [
        lambda: rec.BPR(negatives="hard"),
        lambda: rec.BPR(negatives="uniform", candidates=8),
        lambda: rec.BPR(learning_rate=0),
        lambda: rec.ALS(alpha=float("nan")),
        lambda: rec.ALS(factors=10**6),
        lambda: rec.ALS(index="hnsw"),
        lambda: rec.ALS(iterations=3),
        lambda: rec.Blend("bpr"),
    ],
)
def test_bad_settings_are_refused(make):
    with pytest.raises(
        (TypeError, ValueError),
        match=r"negatives|learning_rate|alpha|factors|index|iterations|model",
    ):
        make()


def test_movielens_ratings(shared_data):
    table = sl.io.read_table(shared_data / "ml-latest-small" / "ratings.csv.xz")
    train, test = rec.random_split(
        (table.ids("userId"), table.ids("movieId"), table.numbers("rating"))
    )
    assert rec.MatrixFactorization().fit(train).rmse(test) < 0.865
