import datetime
import io
import pickle
import threading
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import shortlist as sl
from oracles.interrupts import assert_all_or_nothing
from shortlist import _files

FRUIT = {
    "colour": ["red", "green", "green", "é"],
    "price": [4, 2, 1, 3],
    "ripe": [True, False, True, True],
    "picked": [datetime.date(2024, month, 1) for month in (1, 2, 3, 4)],
}
KEYS = ["fig", "kiwi", "lime", "plum"]


def fruit(metadata=FRUIT):
    collection = sl.Collection(sl.ExactIndex(1, "l2"))
    collection.add([[0], [1], [2], [3]], KEYS, metadata)
    return collection


def reopened(collection):
    content = io.BytesIO()
    collection.save(content)
    return sl.load(io.BytesIO(content.getvalue()))


def contents(collection):
    keys = sorted(collection.keys())
    vectors, metadata = collection.get(keys)
    return keys, vectors.tolist(), {name: values.tolist() for name, values in metadata.items()}


@pytest.mark.parametrize(
    ("where", "expected"),
    [
        ({}, KEYS),
        ({"colour": "green"}, ["kiwi", "lime"]),
        ({"colour": {"red", "é", "blue"}}, ["fig", "plum"]),
        ({"colour": "green", "ripe": True}, ["lime"]),
        ({"price": slice(2, 4)}, ["kiwi", "plum"]),
        ({"price": np.array([1, 4])}, ["fig", "lime"]),
        ({"price": slice(None, 1.5)}, ["lime"]),
        ({"picked": slice("2024-03-01", None)}, ["lime", "plum"]),
        ({"picked": datetime.date(2024, 2, 1)}, ["kiwi"]),
        ({"colour": []}, []),
        ({"colour": pa.array(["red", "é"]), "price": np.array(4)}, ["fig"]),
    ],
)
def test_a_filter_gives_its_rows_and_no_padding(where, expected):
    collection = fruit()
    assert collection.keys(where).tolist() == expected
    assert collection.search([0], k=9, where=where).keys.tolist() == expected
    found = collection.search([[0], [9]], k=9, where=where)
    assert found.keys.tolist() == [expected, expected[::-1]]
    assert found.distances.shape == found.metadata["price"].shape == found.keys.shape


def test_metadata_in_any_form():
    frame = pd.DataFrame(FRUIT)
    for form in (frame, frame.to_dict("records"), frame.astype({"picked": "datetime64[s]"})):
        assert contents(fruit(form)) == contents(fruit())


def test_a_column_widens_and_one_value_serves_all():
    collection = fruit()
    collection.update(["fig", "kiwi"], {"price": 0.5})
    assert collection.get(KEYS)[1]["price"].tolist() == [0.5, 0.5, 1, 3]


@pytest.mark.parametrize("gap", [np.nan, pd.NaT])
def test_a_gap_is_kept_and_found(gap):
    value = 1.5 if gap is np.nan else pd.Timestamp("2024-01-01", tz="Asia/Tokyo")
    collection = fruit({"x": pd.Series([value, gap, value, gap])})
    assert collection.keys({"x": gap}).tolist() == ["kiwi", "plum"]
    assert collection.keys({"x": value}).tolist() == ["fig", "lime"]


def test_a_long_integer_is_never_rounded():
    long = 2**60 + 1
    for call in (
        lambda: fruit({"x": [long, np.nan, 1, 1]}),
        lambda: fruit({"x": pd.Series([long, None, 1, 1], dtype="Int64")}),
        lambda: fruit({"x": long}).update("fig", {"x": np.nan}),
        lambda: fruit({"x": 1e300}).update("fig", {"x": long}),
    ):
        with pytest.raises(ValueError, match=f"would round {long}"):
            call()


@given(
    st.lists(
        st.tuples(
            st.sampled_from(["upsert", "update", "remove", "reopen"]),
            st.sets(st.sampled_from("abcdef")),
            st.integers(0, 2),
        )
    )
)
def test_any_changes_agree_with_a_dictionary(steps):
    collection, model = sl.Collection(sl.Index(1, "l2")), {}
    for at, (step, keys, tag) in enumerate(steps):
        keys = sorted(keys if step == "upsert" else keys & model.keys())
        if step == "upsert":
            places = [10 * at + offset for offset in range(len(keys))]
            collection.upsert(np.reshape(places, (-1, 1)), keys, {"tag": str(tag)})
            model |= {key: (place, tag) for key, place in zip(keys, places, strict=True)}
        elif step == "update":
            collection.update(keys, {"tag": str(tag)})
            model |= {key: (model[key][0], tag) for key in keys}
        elif step == "remove":
            collection.remove(keys)
            model = {key: row for key, row in model.items() if key not in keys}
        else:
            collection = reopened(collection)
        expected = [key for key in sorted(model, key=model.get) if model[key][1] == 1]
        assert collection.search([0], where={"tag": "1"}).keys.tolist() == expected
        assert len(collection) == len(collection.index) == len(model)
        assert collection.index.ids().max(initial=0) < 6  # slots are used again


ONE = {name: values[0] for name, values in FRUIT.items()}


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda c: c.add([[5], [6]], ["new", "fig"], ONE), "'fig' exists"),
        (lambda c: c.upsert([[5], [6]], ["new", "new"], ONE), "'new' more than once"),
        (lambda c: c.upsert([[5], [np.nan]], ["fig", "new"], ONE), "NaN"),
        (lambda c: c.upsert([[5], [6]], ["fig"], ONE), "2 vectors but 1 keys"),
        (lambda c: c.add([5], 7, ONE), "'keys' holds strings, not 7"),
        (lambda c: c.add([5], "new"), "has the columns"),
        (lambda c: c.add([5], "new", ONE | {"price": None}), "'price' must be all .* NoneType"),
        (lambda c: c.update("fig", {"colour": "x", "price": "4"}), "holds numbers, not '4'"),
        (lambda c: c.update("fig", {"prize": 4}), "has the columns"),
        (lambda c: c.update("fig", {"price": [1, 2]}), "shape"),
        (lambda c: c.update("fig", pd.DataFrame([[1, 2]], None, ["price"] * 2)), "two columns"),
        (lambda c: c.update("fig", {"price": np.ma.array([9], mask=True)}), "masked"),
        (lambda c: c.remove(["fig", "fig"]), "'fig' more than once"),
        (lambda c: c.get(7), "unknown key 7"),
        (lambda c: c.remove(["fig", "pear"]), "unknown key 'pear'"),
        (lambda c: c.search([0], where={"color": "red"}), "the columns are"),
        (lambda c: c.search([0], where={"price": "2"}), "holds numbers"),
        (lambda c: c.search([0], where={"price": {"$gt": 2}}), "slice"),
        (lambda c: sl.Collection(c.index), "must be empty"),
    ],
)
def test_a_mistake_is_named_and_changes_nothing(call, message):
    collection = fruit()
    with pytest.raises((ValueError, TypeError, KeyError), match=message):
        call(collection)
    assert contents(collection) == contents(fruit())


@pytest.mark.parametrize(
    "change",
    [
        lambda c: c.upsert([[5], [6]], ["new", "fig"], ONE | {"price": 0.5}),
        lambda c: c.upsert([5], "kiwi", ONE),
        lambda c: c.update("kiwi", ONE),
        lambda c: c.remove(["fig", "lime"]),
    ],
)
def test_ctrl_c_at_any_point_changes_all_or_nothing(change):
    def state(collection):
        found = collection.search([0], where={"ripe": True}).keys.tolist()
        return contents(collection), found, [key in collection for key in [*KEYS, "new"]]

    def make():
        state(collection := fruit())  # so that it holds a filter, which the change outdates
        return collection

    assert_all_or_nothing(make, change, state)


def test_integer_keys_and_pickling():
    collection = sl.Collection(sl.Index(1, "l2"))
    collection.add([[0], [1]], [-5, 2**62])
    assert pickle.loads(pickle.dumps(collection)).search([1]).keys.tolist() == [2**62, -5]


def test_a_first_add_that_fails_fixes_nothing():
    collection = sl.Collection(sl.Index(1, "l2"))
    with pytest.raises(ValueError, match="NaN"):
        collection.add([[0], [np.nan]], ["a", "b"], {"colour": "red"})
    collection.add([0], 7, {"price": 1})
    assert contents(reopened(collection)) == ([7], [[0]], {"price": [1]})
    assert [key in collection for key in (7, np.uint8(7), "a", None, [7], 2**64)] == [True] * 2 + [
        False
    ] * 4


@pytest.mark.parametrize("name", ["Collection", "Collection-nested"])
def test_the_golden_file_opens_mapped_and_can_change(name):
    collection = sl.load(Path(__file__).parent / f"golden/{name}.npz", mmap=True)
    collection.add([1], "kiwi", {name: values[1] for name, values in FRUIT.items()})
    assert contents(collection) == contents(fruit())


@pytest.mark.parametrize(
    "change",
    [
        {"free": np.int64([2**40])},
        {"free": np.int64([0])},
        {"column.0": np.int32([0] * 4)},
        {"column.1": np.int32([9] * 4)},
    ],
)
def test_a_file_that_does_not_add_up_is_refused(tmp_path, change):
    fruit().save(tmp_path / "file")
    kind, settings, arrays = _files.read(tmp_path / "file", None)
    _files.write(tmp_path / "file", kind, settings, arrays | change)
    with pytest.raises(sl.FileFormatError):
        sl.load(tmp_path / "file")


def test_a_change_during_a_search_cannot_mix_up_rows():
    class Interrupted(sl.ExactIndex):
        def search(self, *arguments, **options):
            found = super().search(*arguments, **options)
            if "near" in collection:
                other = threading.Thread(target=replace)
                other.start()
                other.join()
            return found

    def replace():
        collection.remove("near")
        collection.add([9], "far")

    collection = sl.Collection(Interrupted(1, "l2"))
    collection.add([[0], [1]], ["near", "middle"])
    assert collection.search([0], k=1).keys.tolist() == ["middle"]
