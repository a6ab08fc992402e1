import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

import shortlist as sl
from oracles.topk import topk as oracle

pytestmark = pytest.mark.emulated

TYPES = ["f2", "f4", "f8", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "?"]


def check(scores, k, **options):
    for largest in (True, False):
        found = sl.topk(scores, k, largest, **options)
        assert found.dtype == np.int64
        assert np.array_equal(found, oracle(scores, k, largest)), (k, largest)


def any_bits(rng, shape, dtype):
    """Values from the type's whole range: for floats, with subnormals and every kind of NaN."""
    if dtype == "?":
        return rng.random(shape) < 0.5
    return np.frombuffer(rng.bytes(np.prod(shape) * int(dtype[1])), dtype).reshape(shape)


def awkward_rows(rng, n, dtype):
    values, steps = any_bits(rng, (n,), dtype), np.arange(n)
    rising = np.sort(values)
    if values.dtype.kind == "f":
        edges = np.array([np.nan, -np.inf, np.inf, 0.0, -0.0], dtype)
    else:
        edges = np.array([np.iinfo(dtype).min, np.iinfo(dtype).max, 0, 1, 2], dtype)
    return np.array(
        [
            values,
            rising,
            rising[::-1],
            np.concatenate([rising[::2], rising[1::2][::-1]]),
            rising[steps % 16 * n // 16],
            rng.choice(values[:3], n),
            rng.choice(edges, n),
            rng.choice(edges[:2], n),
            *(np.where(rng.random(n) < 0.01, values, edge) for edge in edges[:3]),
            np.full(n, edges[0]),
        ]
    )


@given(data=st.data(), dtype=st.sampled_from(TYPES))
def test_equals_a_stable_sort(simd_level, data, dtype):
    shape = data.draw(st.tuples(st.integers(0, 3), st.integers(0, 300)))
    check(data.draw(arrays.arrays(dtype, shape)), data.draw(st.integers(0, shape[1])))


@pytest.mark.parametrize("dtype", ["f4", "f8", "u1", "i2", "u4", "i8"])
def test_every_size_around_the_vector_widths(simd_level, dtype):
    rng = np.random.default_rng(0)
    for n in [*range(1, 70), *range(126, 131), *range(254, 259)]:
        scores = awkward_rows(rng, n, dtype)
        for k in {1, min(n, 5), n // 4, n - 1, n}:
            check(scores, k)


@pytest.mark.parametrize("dtype", TYPES[1:-1])
def test_long_rows(simd_level, dtype):
    scores = awkward_rows(np.random.default_rng(1), 6007, dtype)
    for largest in (True, False):
        order = oracle(scores, None, largest)
        for k in (1, 2, 10, 17, 100, 129, 1000, 1990, 3000, 6007):
            assert np.array_equal(sl.topk(scores, k, largest), order[:, :k]), (k, largest)


@pytest.mark.parametrize("dtype", ["f4", "f8", "i1", "i2"])
def test_a_winner_is_found_at_any_place_and_alignment(simd_level, dtype):
    places = [*range(70), *range(1431, 1701, 3)]
    scores = np.random.default_rng(0).integers(100, size=(len(places), 1701)).astype(dtype)
    scores[range(len(places)), places] = 127
    for k in (1, 3):
        check(scores, k)


def test_ties_keep_their_order_and_nan_ranks_last():
    assert sl.topk(np.ones(1000), 4).tolist() == [0, 1, 2, 3]
    scores = [np.nan, -np.inf, 0.0, -0.0, np.inf, -np.nan]
    assert sl.topk(scores, 6).tolist() == [4, 2, 3, 1, 0, 5]
    assert sl.topk(scores, 6, largest=False).tolist() == [1, 2, 3, 4, 0, 5]


def test_neighbouring_64_bit_values_are_told_apart():
    assert sl.topk(np.array([2**63, 2**63 + 1, 5], np.uint64), 2).tolist() == [1, 0]
    assert sl.topk([1.0, 1.0 + 2**-52], 1).tolist() == [1]


@pytest.mark.threads
@pytest.mark.parametrize("shape", [(400, 5000), (4_000_003,)])
def test_any_thread_count_gives_the_same_result(shape):
    scores = np.random.default_rng(2).integers(0, 50_000, shape)
    alone = sl.topk(scores, 200, threads=1)
    assert (np.take_along_axis(scores, alone[..., :1], -1) == scores.max(-1, keepdims=True)).all()
    for threads in (2, 3):
        assert np.array_equal(sl.topk(scores, 200, threads=threads), alone)


def test_any_layout_gives_the_result_of_a_plain_copy():
    scores = np.random.default_rng(3).standard_normal((4, 6, 90))
    unaligned = np.frombuffer(b"\0" + scores.tobytes(), offset=1)
    for view in (np.asfortranarray(scores), scores[..., ::-2], scores.astype(">f4"), unaligned):
        check(view, 7)
    assert np.array_equal(sl.topk(scores.tolist(), np.int8(7)), oracle(scores, 7))


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        (([1, 2], 3), ValueError, "between 0 and 2, not 3"),
        (([1, 2], -1), ValueError, "between 0 and 2, not -1"),
        (([1, 2], 1.0), TypeError, "k must be an integer"),
        ((1.0, 1), ValueError, "not a single number"),
        ((np.array(["a"]), 1), TypeError, "real numbers"),
        ((np.array([1j]), 1), TypeError, "real numbers"),
        ((np.ma.array([1, 9], mask=[0, 1]), 1), TypeError, "masked values"),
        (([1, 2], 1, True, 0), ValueError, "threads must be at least 1"),
    ],
)
def test_bad_arguments_are_named(arguments, error, message):
    with pytest.raises(error, match=message):
        sl.topk(*arguments)
