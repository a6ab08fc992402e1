"""Each stage of a lookup against its NumPy oracle, at every SIMD level."""

import os

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import shortlist as sl
from oracles import search as oracle

METRICS = st.sampled_from(oracle.METRICS)
SEEDS = st.integers(0, 2**32)
# Learning takes a hundred times as long on an emulated CPU, where only the first choices are tried.
FEW = settings(max_examples=1 if "EXPECTED_SIMD" in os.environ else 4)
PATTERNS = {
    "normal": lambda random, shape: random.standard_normal(shape),
    "extreme codes": lambda random, shape: random.choice([-0.5, 0.5], shape),
    "few values": lambda random, shape: random.integers(-1, 2, shape),
    "bytes": lambda random, shape: random.integers(0, 256, shape),
    "far and tight": lambda random, shape: (
        1e4 * random.choice([-1, 1], (shape[0], 1)) + random.random(shape)
    ),
    "all scales": lambda random, shape: (
        random.standard_normal(shape) * 10.0 ** random.integers(-12, 12, (shape[0], 1))
    ),
}


@given(
    METRICS,
    st.sampled_from(list(PATTERNS)),
    st.integers(1, 140),
    st.sampled_from([1, 3, 15, 17, 63, 65, 129, 511, 540, 800]),
    st.sampled_from([1, 5, 6, 17, 65]),
    st.integers(1, 70),
    SEEDS,
)
def test_exact_search_matches_the_oracle(simd_level, build, metric, pattern, dim, n, m, k, seed):
    drawn = PATTERNS[pattern](np.random.default_rng(seed), (n + m, dim)).astype(np.float32)
    rows, queries = drawn[:n], drawn[n:]
    found = build(sl.ExactIndex, rows, metric).search(queries, k)
    oracle.assert_nearest(found, queries, rows, metric)


def test_every_dimension_round_the_vector_widths(simd_level, build, metric):
    random = np.random.default_rng(0)
    for dim in [*range(1, 36), 47, 48, 49, 63, 64, 65, 127, 128, 129]:
        rows, queries = np.split(random.standard_normal((547, dim), np.float32), [540])
        found = build(sl.ExactIndex, rows, metric).search(queries, 3)
        oracle.assert_nearest(found, queries, rows, metric)


def test_every_row_count_round_the_vector_widths(simd_level, build):
    rows = np.random.default_rng(0).standard_normal((140, 5), np.float32)
    for count in range(1, len(rows)):
        found = build(sl.ExactIndex, rows[:count]).search(rows[-1], 1 + count // 3)
        oracle.assert_nearest(found, rows[-1], rows[:count], "l2")


@pytest.mark.parametrize(("dim", "count"), [(256, 600), (65_536, 12)])
def test_no_integer_product_saturates(simd_level, build, dim, count):
    """Every code is +/-127, and the nearest rows give the largest sums that there can be."""
    random = np.random.default_rng(0)
    flipped = random.random((count // 2, dim)) < np.linspace(0, 0.5, count // 2)[:, None]
    half = np.where(flipped, -0.5, 0.5).astype(np.float32)
    rows = np.concatenate([half, -half])[::-1]
    queries = np.concatenate([half[:3], -half[:3]])
    oracle.assert_nearest(build(sl.ExactIndex, rows, "ip").search(queries, 3), queries, rows, "ip")


@given(METRICS, st.sampled_from(list(PATTERNS)), st.integers(1, 140), SEEDS)
def test_codes_state_their_own_error(simd_level, build, metric, pattern, dim, seed):
    rows = PATTERNS[pattern](np.random.default_rng(seed), (9, dim)).astype(np.float32)
    arrays = build(sl.ExactIndex, rows, metric)._state()[1]
    decoded, info = oracle.decode(arrays["codes"], dim)
    scale, square, error, inverse_norm = info.T
    centred = (rows * inverse_norm[:, None].astype(np.float32) - arrays["origin"]).astype(float)
    assert (np.abs(decoded - centred).max(1) <= 0.5001 * scale).all()
    assert (np.abs(np.linalg.norm(decoded - centred, axis=1) - error) <= 1e-3 * scale).all()
    np.testing.assert_allclose(square, (decoded**2).sum(1) + (inverse_norm == 0), 1e-5, 1e-37)


@FEW
@given(METRICS, st.sampled_from([33, 7, 64, 200]), st.sampled_from([sl.Index, sl.LSHIndex]), SEEDS)
def test_a_bucket_scan_matches_the_oracle(simd_level, build, topics, metric, dim, kind, seed):
    rows = topics(2400, dim, seed)
    index = build(kind, rows[:2100], metric)
    index.add(rows[2100:])  # these go in chained blocks
    arrays = index._state()[1]
    members = oracle.buckets(arrays)
    assert (np.bincount(np.concatenate(members)) == index.stats().tables).all()
    for bucket in range(0, len(members), 9):
        query = topics(1, dim, bucket)
        found = dict(index._engine.estimates(query, bucket))
        slots, expected, tolerance = oracle.sketch_estimates(arrays, metric, query[0], bucket)
        assert sorted(found) == sorted(slots)
        # A margin within rounding of zero may take either sign.
        close = np.abs([found[slot] for slot in slots] - expected) <= tolerance
        assert np.count_nonzero(~close) <= 1


@FEW
@given(
    st.sampled_from([5, 16, 70]), st.sampled_from([2, 1, 5]), st.sampled_from([9, 1, 3, 64]), SEEDS
)
def test_a_multi_table_lookup_matches_the_oracle(
    simd_level, build, topics, dim, tables, bits, seed
):
    rows, queries = topics(2500, dim, seed), topics(20, dim, seed)
    index = build(sl.LSHIndex, rows, tables=tables, bits=bits, seed=seed)
    arrays = index._state()[1]
    members = oracle.buckets(arrays)
    for slot, row in enumerate(oracle.decode(arrays["codes"], dim)[0][:30]):
        assert all(slot in members[bucket] for bucket in oracle.own_buckets(arrays, row))

    true = oracle.distances(queries, rows, "l2")
    radius = np.median(true.min(1)) * 1.1
    for query, distances, found in zip(queries, true, index.near(queries, radius).ids, strict=True):
        own = oracle.own_buckets(arrays, oracle.quantize(query - arrays["origin"]))
        nearest = [members[bucket][distances[members[bucket]].argmin()] for bucket in own]
        assert found in ([slot for slot in nearest if distances[slot] <= radius] or [-1])


@pytest.mark.parametrize("low", [0, -128])
@pytest.mark.parametrize("dim", [15, 16, 17, 33, 63, 64, 65, 128, 200, 65_536])
def test_distances_between_byte_rows_are_exact(simd_level, build, dim, low):
    rows = np.random.default_rng(dim).integers(0, 256, (12, dim))
    rows[0], rows[1] = 0, 255  # as far apart as rows can be
    found = build(sl.ExactIndex, rows + low).search(rows[:3] + low, len(rows))
    squares = np.square(rows[found.ids] - rows[:3, None]).sum(axis=-1)
    np.testing.assert_array_equal(found.distances, np.sqrt(squares.astype(np.float32)))


@given(
    st.sampled_from(["l2", "cosine"]),
    st.sampled_from(list(PATTERNS)),
    st.integers(1, 6),
    st.lists(st.sampled_from([1, 31, 127, 128, 129, 300]), min_size=1, max_size=8),
    st.integers(1, 70),
    SEEDS,
)
def test_trees_match_the_oracle(simd_level, build, metric, pattern, dim, additions, k, seed):
    drawn = PATTERNS[pattern](np.random.default_rng(seed), (1010 + sum(additions), dim))
    queries, rows = np.split(drawn.astype(np.float32), [10])
    index = sl.Index(dim, metric)
    for part in np.split(rows, len(rows) - np.cumsum(additions)[::-1]):
        index.add(part)
    oracle.assert_nearest(index.search(queries, k), queries, rows, metric)
