import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from oracles import recommend as oracle
from shortlist import _native
from shortlist.recommend._factors import padded, pair_products, zeros
from shortlist.recommend._request import Lists

shapes = st.tuples(st.integers(1, 9), st.integers(1, 90), st.integers(1, 130), st.integers(0, 99))


def pattern(matrix):
    return Lists.of_matrix(matrix).pattern(matrix.shape[1])


def problem(rows, columns, width, seed):
    random = np.random.default_rng(seed)
    dense = random.uniform(0.5, 2, (rows, columns)) * (random.random((rows, columns)) < 0.6)
    left, right = (padded(random.normal(size=(n, width)) / width**0.5) for n in (rows, columns))
    return dense, sparse.csr_array(dense, dtype=np.float32), left, right


@given(shapes)
def test_products(simd_level, shape):
    dense, matrix, left, right = problem(*shape)
    sampled = _native.sampled_product(pattern(matrix), left, right, None)
    np.testing.assert_allclose(sampled, (left @ right.T)[dense != 0], atol=1e-5)
    total = padded(left)
    _native.add_sparse_product(total, pattern(matrix), matrix.data, right, None)
    np.testing.assert_allclose(total, left + dense @ right, atol=1e-4)
    gram = zeros(right.shape[1], right.shape[1])
    _native.factor_gram(gram, right, None)
    np.testing.assert_allclose(gram, right.T @ right, atol=1e-4)


@given(shapes, st.booleans())
def test_least_squares_reach_the_direct_solution(simd_level, shape, implicit):
    dense, matrix, solved, fixed = problem(*shape)
    width = fixed.shape[1]
    penalty, per_entry = np.full(width, 0.5, np.float32), np.full(width, 0.1, np.float32)
    weights, gram = (matrix.data, fixed.T @ fixed) if implicit else (None, None)
    _native.solve_factors(
        solved,
        fixed,
        pattern(matrix),
        weights,
        matrix.data,
        gram,
        penalty,
        per_entry,
        per_entry,
        200,
        None,
    )
    penalties = penalty + per_entry * (dense != 0).sum(axis=1, keepdims=True)
    expected = oracle.ridge_rows(fixed, 1 + dense if implicit else dense != 0, dense, penalties)
    np.testing.assert_allclose(solved, expected, atol=2e-4)


@given(st.integers(1, 130), st.integers(1, 40))
def test_bpr_steps(simd_level, width, count):
    _, _, users, items = problem(count, 2 * count, width, 0)
    # No two triples share a row, so their order does not matter.
    triples = np.arange(count, dtype=np.int32)[:, None] + np.array([0, 0, count], np.int32)
    expected = oracle.bpr_steps(users, items, triples, 0.3, 0.1)
    _native.bpr_triples_epoch(users, items, triples, 0.3, 0.1, 0, 0)
    np.testing.assert_allclose(users, expected[0], atol=1e-5)
    np.testing.assert_allclose(items, expected[1], atol=1e-5)


def pushes(liked, *, by_popularity=False, candidates=1, scores=0, epochs=1):
    """Return how often each item served as each user's negative, and the number of steps.

    Users are unit vectors and steps are tiny, so item i's coordinate u counts its pulls and pushes.
    """
    count, rate = len(liked), 2.0**-30
    users, items = zeros(count, count + 1), zeros(liked.shape[1], count + 1)
    users[:, :count], users[:, count], items[:, count] = np.eye(count), 2.0**-6, scores
    users_of_item = pattern(sparse.csr_array(liked.T))
    steps = sum(
        _native.bpr_epoch(
            users, items, users_of_item, by_popularity, candidates, rate, 0, 7, epoch, None
        )
        for epoch in range(epochs)
    )
    return np.round(epochs * liked - items[:, :count].T / (rate / 2)), steps


@pytest.mark.parametrize(
    "sampling", [{}, {"by_popularity": True}, {"candidates": 5}, {"candidates": 32}]
)
@pytest.mark.parametrize("items", [40, 3000])
def test_each_pair_gets_one_step_and_no_positive_is_a_negative(simd_level, sampling, items):
    liked = np.random.default_rng(0).random((15, items)) < 0.5
    pushed, steps = pushes(liked, **sampling)
    assert steps == liked.sum()
    assert not pushed[liked].any()
    assert (pushed.sum(axis=1) == liked.sum(axis=1)).all()


def test_a_user_who_likes_everything_is_passed_over():
    liked = np.array([[True] * 6, [True] + [False] * 5])
    assert pushes(liked)[1] == pushes(liked, candidates=8)[1] == 1


def test_negatives_follow_their_distribution():
    liked = np.zeros((15, 2000), bool)
    liked[0, :100] = liked[1:4, 1000:] = liked[4, 100:] = (
        True  # 100-999 have one user, the rest four
    )
    uniform = pushes(liked, epochs=50)[0][0]
    popular = pushes(liked, by_popularity=True, epochs=50)[0][0]
    assert uniform[1000:].sum() / uniform.sum() == pytest.approx(1000 / 1900, abs=0.02)
    assert popular[1000:].sum() / popular.sum() == pytest.approx(4000 / 4900, abs=0.02)


@pytest.mark.parametrize("candidates", [3, 16, 37])
def test_an_adaptive_negative_is_the_best_of_its_candidates(simd_level, candidates):
    liked = np.random.default_rng(0).random((15, 2000)) < 0.02
    quantiles = np.arange(2000) / 2000
    pushed = pushes(liked, candidates=candidates, scores=quantiles / 100, epochs=20)[0].sum(axis=0)
    assert 1 - pushed @ quantiles / pushed.sum() == pytest.approx(1 / (candidates + 1), rel=0.12)


@pytest.mark.threads
def test_threads_change_no_bit():
    random = np.random.default_rng(0)
    matrix = sparse.csr_array(random.random((4200, 600)) < 0.03, dtype=np.float32)
    penalty = np.ones(32, np.float32)

    def train(threads):
        random = np.random.default_rng(1)
        items, users = (padded(random.normal(size=(n, 32)) / 9) for n in matrix.shape)
        gram = zeros(32, 32)
        _native.bpr_epoch(users, items, pattern(matrix), False, 4, 0.1, 0.01, 0, 0, threads)
        _native.factor_gram(gram, items, threads)
        _native.solve_factors(
            items,
            users,
            pattern(matrix),
            None,
            matrix.data,
            gram,
            penalty,
            penalty,
            penalty,
            2,
            threads,
        )
        return np.vstack([users, items])

    alone = train(1)
    for threads in (2, 5):
        np.testing.assert_array_equal(train(threads), alone)


@pytest.mark.parametrize(
    ("starts", "columns"),
    [([0, 2], [0, 3]), ([0, 2], [0, -1]), ([0, 3, 2], [0, 1]), ([0, 1], [0, 1])],
)
def test_a_malformed_matrix_is_refused(starts, columns):
    with pytest.raises(ValueError, match="malformed"):
        _native.Pattern(np.array(starts), np.array(columns, np.int32), 3)


@given(st.integers(1, 70))
def test_pair_products_read_strided_rows_and_strangers(simd_level, width):
    random = np.random.default_rng(width)
    left, right = random.standard_normal((2, 9, width + 3), np.float32)[:, :, :width]
    rows, columns = random.integers(-1, 8, (2, 30))
    expected = np.einsum("ij,ij->i", left[rows], right[columns], dtype=float)
    found = pair_products(left[:8], rows, right[:8], columns, (left[8], right[8]))
    np.testing.assert_allclose(found, expected, atol=1e-4)
    with pytest.raises(ValueError, match="out of range"):
        pair_products(left, [9], right, [0])


@given(st.integers(1, 70))
def test_rows_of_any_scale_are_normalized(simd_level, width):
    scales = np.float32([[1], [1e-30], [1e30], [0]])
    rows = np.random.default_rng(width).standard_normal((4, width), np.float32) * scales
    expected = rows / np.maximum(np.linalg.norm(rows.astype(float), axis=1, keepdims=True), 1e-300)
    _native.normalize_rows(rows)
    np.testing.assert_allclose(rows, expected, atol=1e-6)
