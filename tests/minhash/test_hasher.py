import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import shortlist as sl
from oracles import minhash as oracle

ELEMENTS = st.text(max_size=40) | st.binary(max_size=50) | st.integers(-(2**63), 2**64 - 1)
ASCII = "ab c \t\n\x1c\0"


@pytest.mark.parametrize("size", [1, 7, 16, 65, 128, 200])
def test_signatures_of_every_length_match_the_oracle(simd_level, size):
    counts = [*range(19), size - 1, size, size + 1, 2 * size, 3 * size, 255, 256, 257, 1100]
    sets = [range(count, 2 * count) for count in counts]
    expected = [oracle.signature(elements, size, 5) for elements in sets]
    np.testing.assert_array_equal(sl.MinHasher(size, seed=5).sign(sets), expected)


@given(st.lists(ELEMENTS, max_size=20), st.integers(0, 2**64 - 1), st.integers(1, 30))
def test_any_elements_match_the_oracle_however_often_they_repeat(simd_level, elements, seed, times):
    signature = sl.MinHasher(40, seed=seed).sign([elements[::-1] * times])[0]
    np.testing.assert_array_equal(signature, oracle.signature(elements, 40, seed))


@given(st.sets(ELEMENTS), st.sets(ELEMENTS), st.booleans())
def test_a_set_that_has_lost_elements_is_read_as_its_list_is(elements, lost, with_numpy):
    elements = elements | lost | ({np.int8(5)} if with_numpy else set())
    for element in lost:
        elements.discard(element)
    signatures = sl.MinHasher().sign([elements, frozenset(elements), list(elements)])
    assert (signatures == signatures[2]).all()


def test_strings_of_every_length_hash_as_their_utf8_does():
    texts = [start + "abcdefg" * 5 for start in ("", "é")]
    tokens = [text[:length] for text in texts for length in range(35)]
    expected = [oracle.signature([token], 4) for token in tokens]
    np.testing.assert_array_equal(sl.MinHasher(4).sign([[token] for token in tokens]), expected)


def test_the_largest_signature_matches_the_oracle():
    signature = sl.MinHasher(16_384).sign([range(300)])[0]
    np.testing.assert_array_equal(signature, oracle.signature(range(300), 16_384))


@pytest.mark.parametrize("unit", ["chars", "words"])
@given(
    st.text(ASCII, max_size=60) | st.text("ab ", max_size=60) | st.text(ASCII + "é語😀\xa0\u3000"),
    st.sampled_from([1, 2, 5, 17]),
)
def test_a_text_stands_for_its_shingles(unit, text, length):
    hasher = sl.MinHasher(unit=unit, shingle=length)
    expected = hasher.sign([oracle.shingles(text, unit, length)])[0]
    np.testing.assert_array_equal(hasher.sign(text), expected)


def test_every_form_of_a_set_has_the_same_signature():
    sign, numbers = sl.MinHasher().sign, np.array([3, 5, 9])
    row = sparse.coo_matrix(([1, 2, 1, 0], ([0] * 4, [3, 5, 9, 4])))
    forms = [(3, 5, 9), {3, 5, 9}, iter([9, 5, 3]), dict.fromkeys([3, 5, 9]), list(numbers)]
    forms += [numbers[::-1], numbers.astype(">u2"), numbers.astype(object)]
    found = [
        *sign(forms),
        *sign(numbers[None]),
        *sign(row),
        *sign(iter([numbers])),
        sign({3, 5, 9}),
    ]
    np.testing.assert_array_equal(found, [oracle.signature([3, 5, 9])] * 12)
    words = sign([["a", "é"], [b"a", "é".encode()], np.array(["a", "é"])])
    assert (words == words[0]).all()
    assert sign([]).shape == (0, 128)


def test_the_signature_of_a_union_is_the_minimum():
    a, b, both, empty = sl.MinHasher().sign([range(40), range(30, 900), range(900), []])
    np.testing.assert_array_equal(np.minimum(a, b), both)
    assert sl.jaccard([a, empty], empty).tolist() == [0, 1]


@pytest.mark.threads
def test_threads_and_batches_change_nothing():
    items = [np.arange(at, at + 3000) if at % 2 else f"text {at} " * 300 for at in range(200)]
    hasher = sl.MinHasher()
    expected = [hasher.sign([item])[0] for item in items]
    np.testing.assert_array_equal(hasher.sign(items, threads=3), expected)


@pytest.mark.parametrize("kind", [int, "w{}".format], ids=["integers", "strings"])
@pytest.mark.parametrize(
    ("union", "shared"), [(2, 1), (10, 8), (100, 50), (400, 40), (5000, 2500)], ids=str
)
def test_the_estimate_is_unbiased_and_its_variance_follows_theory(kind, union, shared):
    """Classic MinHash has variance J (1 - J) / size. Sampling without replacement has less."""
    size, trials, similarity = 64, 2000, shared / union
    elements, cut = [kind(at) for at in range(union)], (union - shared) // 2
    pair = [elements[: cut + shared], elements[cut:]]
    estimates = np.array(
        [sl.jaccard(*sl.MinHasher(size, seed=seed).sign(pair)) for seed in range(trials)]
    )
    classic = similarity * (1 - similarity) / size
    assert abs(estimates.mean() - similarity) < 3.5 * np.sqrt(classic / trials)
    assert estimates.var() / classic == pytest.approx(variance_share(union, size), rel=0.11)


def variance_share(union, size):
    """Return the variance over classic MinHash's, from the chance that one element wins two places.

    Independent places would give 1 / union. Here two that are filled in the same round never have
    the same element, and any other two have it with that chance.
    """
    one_missed, both_missed = (1 - 1 / size) ** union, (1 - 2 / size) ** union
    same_round = (1 - 2 * one_missed + both_missed) * sum(both_missed**turn for turn in range(3))
    return 1 - (size - 1) * same_round / (union - 1)


@pytest.mark.parametrize(
    ("items", "error", "message"),
    [
        ([[1], [2.5]], TypeError, "item 1 must hold integers, strings or bytes, not float"),
        ([np.ones(3, bool)], TypeError, "item 0 must hold integers, strings or bytes, not numpy.b"),
        ([[True]], TypeError, "not bool"),
        ([[("a", "b")]], TypeError, "not tuple"),
        ([1, 2], TypeError, "item 0 must be a str or a collection, not int"),
        (["a", None], TypeError, "item 1 must be a str or a collection, not NoneType"),
        ([b"text"], TypeError, "not bytes"),
        ({"id": "text"}, TypeError, "must not be a dict"),
        ([[2**64]], ValueError, "over 64 bits"),
        ([[-(2**63) - 1]], ValueError, "over 64 bits"),
        (["\ud800"], UnicodeError, "surrogates"),
    ],
)
def test_what_is_no_set_is_refused(items, error, message):
    with pytest.raises(error, match=message):
        sl.MinHasher().sign(items)


def test_a_set_that_changes_while_it_is_read_is_an_error():
    class Number:
        def __index__(self):
            elements.clear()
            return 1

    elements = [Number(), *range(100)]
    with pytest.raises(RuntimeError, match="changed size"):
        sl.MinHasher().sign([elements])


def test_settings_are_checked_and_pickled():
    for options in ({"size": 0}, {"size": 16_385}, {"unit": "lines"}, {"shingle": 0}, {"seed": -1}):
        with pytest.raises(ValueError, match=next(iter(options))):
            sl.MinHasher(**options)
    hasher = sl.MinHasher(9, unit="words", shingle=2, seed=4)
    assert (pickle.loads(pickle.dumps(hasher)).sign("a b c") == hasher.sign("a b c")).all()
    with pytest.raises(ValueError, match="size 9 and 1"):
        sl.jaccard(hasher.sign("a"), [1])
    with pytest.raises(TypeError, match="must be signatures"):
        sl.jaccard([-1], [1])


@pytest.mark.parametrize("size", [1, 7, 130])
def test_jaccard_of_any_layout(simd_level, size):
    a = np.random.default_rng(0).integers(2, size=(6, 5, size), dtype=np.uint32)
    pairs = [(a, a[::-1]), (a[:, :1], a[0]), (a[0, 0], a[0, 1]), (a[..., ::-1], a), (a[:0], a[0])]
    for left, right in pairs:
        np.testing.assert_array_equal(sl.jaccard(left, right), np.mean(left == right, axis=-1))
