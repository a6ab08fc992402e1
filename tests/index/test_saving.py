"""Saving, loading and mapping. tests/test_files.py covers the container, and failed writes."""

import copy
import io
import os
import pickle
import weakref

import numpy as np
import pytest

import shortlist as sl
from shortlist import _files

FUZZ_ROUNDS = int(os.environ.get("FUZZ_ROUNDS", 150))


def test_every_way_to_save_gives_the_same_index(kind, metric, build, topics, tmp_path, assert_same):
    index, queries = build(kind, topics(4000), metric, np.arange(4000)[::-1]), topics(100)
    index.add(topics(300))
    index.remove(range(0, 4300, 20))
    index.tune(topics(50))
    path, stream = tmp_path / "índice 索引", io.BytesIO()
    index.save(path)
    index.save(stream)
    stream.seek(0)
    for loaded in (
        sl.load(path),
        sl.load(str(path), mmap=True),
        sl.load(stream),
        pickle.loads(pickle.dumps(index)),
        copy.deepcopy(index),
    ):
        assert (type(loaded), loaded._settings()) == (kind, index._settings())
        assert loaded.stats().sample_queries == index.stats().sample_queries
        assert_same(loaded.search(queries, recall=0.8), index.search(queries, recall=0.8))
        assert loaded.add(queries[0]) == 4300


def test_an_empty_index_keeps_its_settings(kind):
    loaded = pickle.loads(pickle.dumps(kind(5, metric="ip")))
    assert (len(loaded), loaded.dim, loaded.metric) == (0, 5, "ip")


def test_planes_are_stored_and_not_drawn_again(topics, assert_same):
    index = sl.LSHIndex(24, seed=1)
    settings, arrays = index._state()
    loaded = sl.LSHIndex._from_state({**settings, "seed": 2}, arrays)
    for each in (index, loaded):
        each.add(topics(3000))
    assert_same(loaded.search(topics(50), probes=2), index.search(topics(50), probes=2))


def test_a_removed_row_is_not_in_the_file(kind, build, topics):
    rows = topics(3000)
    index = build(kind, rows)
    index.remove(17)
    content = pickle.dumps(index)
    assert rows[16].tobytes() in content
    assert rows[17].tobytes() not in content


def test_a_mapped_index_changes_without_its_file(kind, build, topics, tmp_path, assert_same):
    path, rows = tmp_path / "index", topics(4000)
    build(kind, rows[:3500]).save(path)
    content = path.read_bytes()
    changed, untouched = sl.load(path, mmap=True), sl.load(path, mmap=True)
    before = untouched.search(rows)
    changed.remove(0)
    changed.upsert(rows[3400:], range(3400, 4000))
    assert np.mean(changed.search(rows[1:], 1).ids[:, 0] == np.arange(1, 4000)) > 0.999
    assert path.read_bytes() == content
    changed.save(path)
    assert_same(untouched.search(rows), before)
    assert len(sl.load(path)) == 3999


@pytest.mark.parametrize("mmap", [False, True])
def test_a_damaged_file_is_refused(kind, build, topics, tmp_path, mmap):
    path = tmp_path / "index"
    build(kind, topics(2100, 4)).save(path)
    content = path.read_bytes()
    for at in np.linspace(0, len(content) - 1, 40).astype(int):
        for damaged in (content[:at], content[:at] + bytes([content[at] ^ 4]) + content[at + 1 :]):
            path.write_bytes(damaged)
            with pytest.raises(sl.FileFormatError):
                sl.load(path, mmap=mmap)


def test_loading_runs_no_code(tmp_path):
    class Trap:
        def __reduce__(self):
            return open, (tmp_path / "sprung", "w")

    (tmp_path / "pickle").write_bytes(pickle.dumps(Trap()))
    np.savez(tmp_path / "archive.npz", ids=np.array([Trap()]))
    for name in ("pickle", "archive.npz"):
        with pytest.raises(sl.FileFormatError):
            sl.load(tmp_path / name)
    assert not (tmp_path / "sprung").exists()


def mutate(settings, arrays, random):
    name = random.choice([name for name, array in arrays.items() if array.size])
    array = arrays[name].copy()
    match random.integers(8):
        case 0:
            return {**settings, "dim": int(random.choice([0, 1, 3, 5, 16, 2**40]))}, arrays
        case 1:
            return settings, {key: value for key, value in arrays.items() if key != name}
        case 2:
            array = array[: random.integers(len(array))]
        case 3:
            array = array.astype(random.choice(["u1", "u4", "i8", "f4", "f8"]))
        case 4:
            random.shuffle(array)
        case _:
            words = array.reshape(-1).view(np.uint32)
            values = [0, 1, 2100, 2**31 - 1, 2**31, 2**32 - 1, 0x7F800000, 0xFF800000, 0x7E000000]
            words[random.integers(len(words), size=random.choice([1, 500]))] = random.choice(values)
    return settings, {**arrays, name: array}


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(
    ("kind", "count", "options"),
    [
        (sl.Index, 13_000, {"metric": "ip"}),  # enough for its centres to be grouped
        (sl.Index, 2100, {"small": True}),
        (sl.LSHIndex, 2100, {"tables": 2}),
        (sl.ExactIndex, 600, {}),
    ],
)
def test_fuzzed_content_under_a_right_checksum_never_crashes(build, topics, kind, count, options):
    """Such a file is refused, or else every call on it returns or raises."""
    random, queries = np.random.default_rng(0), topics(8, 4)
    rows = np.vstack([topics(count, 4), np.ones((count // 4, 4))])
    state, refused = build(kind, rows, **options)._state(), 0
    for number in range(FUZZ_ROUNDS):
        stream = io.BytesIO()
        _files.write(stream, kind.__name__, *mutate(*state, random))
        stream.seek(0)
        try:
            index = sl.load(stream)
        except sl.FileFormatError:
            refused += 1
            continue
        try:
            assert np.isin(index.search(queries, 20).ids, [-1, *index.ids()]).all()
            index.search(queries, probes=3, exclude=[1, 2])
            index.search_radius(queries, 0.5)
            index.upsert(queries, index.ids()[:8])
            index.save(io.BytesIO())
            if number % 25 == 0:
                index.add(topics(count // 3, 4))
        except ValueError:
            pass
    assert FUZZ_ROUNDS / 3 < refused < FUZZ_ROUNDS


def test_an_addition_lets_go_of_the_file(kind, build, topics, tmp_path):
    index = build(kind, topics(13_000, 4))
    index.tune(topics(10, 4))
    index.save(tmp_path / "index")
    stored = _files.read(tmp_path / "index", [kind.__name__])
    loaded, arrays = kind._from_state(*stored[1:]), list(map(weakref.ref, stored.arrays.values()))
    del stored
    assert any(array() is not None for array in arrays)
    loaded.add(topics(1, 4))
    assert all(array() is None for array in arrays)


def test_a_stream_that_takes_a_little_at_a_time(build, topics):
    class Trickle(io.BytesIO):
        def write(self, content):
            return super().write(content[:1000])

    build(sl.Index, topics(100)).save(stream := Trickle())
    assert len(sl.load(io.BytesIO(stream.getvalue()))) == 100
