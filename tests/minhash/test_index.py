import io
import pickle
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import shortlist as sl
from oracles import minhash as oracle
from shortlist import _files

GOLDEN = Path(__file__).parent / "golden" / "MinHashIndex.npz"
TEXTS = ["one two three four five six", "é語 " * 9, "one two three four five six seven", "", "x y"]


def as_lists(clusters):
    return [cluster.tolist() for cluster in clusters]


@given(
    seed=st.integers(0, 2**32),
    bands=st.sampled_from([1, 3, 7, 21]),
    threshold=st.sampled_from([0.3, 0.7, 0.9, 1]),
    steps=st.lists(st.tuples(st.integers(0, 30), st.floats(0, 1)), min_size=1, max_size=4),
    first_search=st.integers(0, 4),
)
def test_any_history_matches_the_oracle(simd_level, seed, bands, threshold, steps, first_search):
    random = np.random.default_rng(seed)
    index, rows = sl.MinHashIndex(threshold, bands=bands, size=21), {}

    def signatures(count):
        return (random.random((count, 21)) < random.uniform(0, 0.4, (count, 1))).astype(np.uint32)

    for step, (added, removed) in enumerate(steps):
        if step == first_search:
            index.search([])
        ids = random.permutation(sorted({*range(150)} - {*rows}))[:added]
        new = signatures(added)
        index.add(new, ids, signed=True)
        rows.update(zip(ids.tolist(), new, strict=True))
        gone = [key for key in rows if random.random() < removed / 1.3]
        index.remove(gone + gone[:1])
        rows = {key: row for key, row in rows.items() if key not in gone}

    ids, kept = list(rows), np.reshape(list(rows.values()), (-1, 21))
    assert (index.ids().tolist(), len(index)) == (ids, len(ids))
    np.testing.assert_array_equal(index.get(ids), kept)
    queries = signatures(5)
    for k in (None, 2):
        found = index.search(queries, k, signed=True)
        for at, similarities in enumerate(oracle.matches(queries, kept, bands, threshold)):
            best = sorted((-s, key) for s, key in zip(similarities, ids, strict=True) if s >= 0)[:k]
            own = slice(*found.offsets[at : at + 2])
            assert found.ids[own].tolist() == [key for _, key in best]
            np.testing.assert_allclose(found.similarities[own], [-s for s, _ in best], rtol=1e-6)
    linked = oracle.matches(kept, kept, bands, threshold) >= 0
    assert as_lists(index.clusters()) == oracle.clusters(ids, linked)


def candidate_rate(index, union, similarity, pairs):
    starts, own = np.arange(pairs)[:, None] * union, round(union * (1 - similarity) / 2)
    index.add(starts + np.arange(union - own))
    found = index.search(starts + np.arange(own, union), threshold=0)
    assert (found.ids == np.flatnonzero(np.diff(found.offsets))).all()
    return len(found.ids) / pairs


@pytest.mark.parametrize("union", [20, 1000])
@pytest.mark.parametrize("similarity", [0.3, 0.5, 0.6, 0.7, 0.8, 0.9])
def test_candidates_follow_the_banding_curve(union, similarity):
    index, pairs = sl.MinHashIndex(bands=16), 2000
    expected = 1 - (1 - similarity**8) ** 16
    assert index.candidate_probability(similarity) == pytest.approx(expected)
    error = np.sqrt(expected * (1 - expected) / pairs)
    assert abs(candidate_rate(index, union, similarity, pairs) - expected) < 4 * error + 1 / pairs


@pytest.mark.parametrize("threshold", [0.1, 0.5, 0.8, 0.9, 1])
def test_the_default_bands_make_candidates_of_pairs_at_the_threshold(threshold):
    assert candidate_rate(sl.MinHashIndex(threshold), 200, threshold, 2000) > 0.94


def test_many_copies_are_clustered_without_listing_their_pairs():
    index = sl.MinHashIndex(size=8, bands=2)
    index.add(np.tile([[0] * 8, [0] * 4 + [1] * 4], (150_000, 1)), signed=True)
    evens, odds = index.clusters()
    assert (evens == np.arange(0, 300_000, 2)).all()
    assert (odds == evens + 1).all()
    assert len(index.clusters(threshold=0.5)) == 1


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda index: index.add(["a", "b"], [9, 1]), ValueError, "id 1 is already"),
        (lambda index: index.add(["a", "b"], [9, 9]), ValueError, "9 more than once"),
        (lambda index: index.add(["a", "b"], [9, -1]), ValueError, "not be negative: -1"),
        (lambda index: index.add(["a", "b"], [9]), ValueError, "2 items but 1 ids"),
        (lambda index: index.add(["a", None]), TypeError, "item 1"),
        (lambda index: index.add([[1, 2]], signed=True), ValueError, "128 values"),
        (lambda index: index.remove([1, 9]), KeyError, "id 9"),
        (lambda index: index.get(9), KeyError, "id 9"),
        (lambda index: index.search("a", threshold=80), ValueError, "at most 1"),
        (lambda index: sl.MinHashIndex(0), ValueError, "above 0"),
        (lambda index: sl.MinHashIndex(0.01), ValueError, "a size of at least 299"),
        (lambda index: sl.MinHashIndex(bands=129), ValueError, "bands"),
    ],
)
def test_a_mistake_is_named_and_changes_nothing(call, error, message):
    index = sl.MinHashIndex()
    index.add(TEXTS)
    with pytest.raises(error, match=message):
        call(index)
    assert index.add("next").tolist() == [5]
    assert [key in index for key in (1, 9, -1, "a")] == [True, False, False, False]


def golden_index():
    index = sl.MinHashIndex(0.6, size=32, unit="words", shingle=2, seed=7)
    index.add([*TEXTS, range(500)], [4, 2**40, 0, 1, 2**41, 9])
    index.remove(2**41)
    return index


def test_a_saved_index_opens_with_its_settings_and_never_reuses_an_id(tmp_path):
    index, stream = golden_index(), io.BytesIO()
    index.save(tmp_path / "é.npz")
    index.save(stream)
    files = [tmp_path / "é.npz", io.BytesIO(stream.getvalue()), GOLDEN]
    for copy in [*map(sl.MinHashIndex.load, files), pickle.loads(pickle.dumps(index))]:
        assert copy.settings == index.settings
        np.testing.assert_array_equal(copy.get(index.ids()), index.get(index.ids()))
        assert as_lists(copy.clusters()) == [[0, 4]]
        assert copy.add("new").tolist() == [2**41 + 1]


@pytest.mark.parametrize(
    "change",
    [{"ids": np.zeros(5, int)}, {"signatures": np.zeros((5, 3), np.uint32)}, {"bands": 99}],
)
def test_a_file_with_invalid_content_is_refused(tmp_path, change):
    kind, settings, arrays = _files.read(GOLDEN, ["MinHashIndex"])
    (settings if "bands" in change else arrays).update(change)
    _files.write(tmp_path / "bad", kind, settings, arrays)
    with pytest.raises(sl.FileFormatError, match="invalid content"):
        sl.MinHashIndex.load(tmp_path / "bad")


@pytest.mark.threads
def test_threads_may_add_remove_search_and_save_at_once():
    index = sl.MinHashIndex()
    index.add(["the one that stays"] * 2)

    def work(worker):
        for step in range(30):
            sets = np.arange(600).reshape(60, 10) + 1000 * (100 * worker + step)
            ids = index.add(sets)
            assert (index.search(sets, threads=2).ids == ids).all()
            assert as_lists(pickle.loads(pickle.dumps(index)).clusters()) == [[0, 1]]
            index.remove(ids)

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(work, range(3)))
    assert index.ids().tolist() == [0, 1]
    assert index.memory_bytes < 10_000
