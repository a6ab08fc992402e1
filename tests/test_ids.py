import io
import pickle
from itertools import chain

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from shortlist import _files, _native
from shortlist._ids import IdMap, IdSlots

KINDS = [
    st.integers(-5, 20),
    st.integers(-(2**63), 2**63 - 1),
    st.integers(2**64 - 9, 2**64 - 1),
    st.integers(0, 2**64 - 1),
    st.text(max_size=3),
    st.text("\0a\xfe\xff\u0100\U0001f600", max_size=11).map("same start".__add__),
]


@given(st.one_of([st.tuples(st.lists(kind, min_size=1), st.lists(kind)) for kind in KINDS]))
def test_agrees_with_a_dictionary_before_and_after_saving(lists):
    values, others = lists
    expected = {value: row for row, value in enumerate(sorted(set(values)))}
    mapping, rows = IdMap.factorize(values, "ids")
    assert rows.tolist() == [expected[value] for value in values]
    file = io.BytesIO()
    _files.write(file, "test", {}, {"ids": mapping.to_array()})
    loaded = IdMap.from_array(_files.read(io.BytesIO(file.getvalue()), ["test"]).arrays["ids"])
    for each in (mapping, loaded):
        assert each.take(rows).tolist() == values
        assert each.rows(others, "ids").tolist() == [expected.get(value, -1) for value in others]


@pytest.mark.parametrize(
    "values",
    [
        np.array([7, 3, 7], np.uint8),
        np.array([7.0, 3.0, 7.0]),
        pd.Series([7, 3, 7], dtype="Int64"),
        pd.Series(["7", "3", "7"], dtype="category"),
        np.array(["7", "3", "7"]),
    ],
)
def test_takes_any_column(values):
    mapping, rows = IdMap.factorize(values, "ids")
    assert rows.tolist() == mapping.rows(values, "ids").tolist() == [1, 0, 1]


def test_keeps_shapes_and_pads():
    mapping, rows = IdMap.factorize([["b", "a"], ["c", "b"]], "ids")
    assert rows.tolist() == [[1, 0], [2, 1]]
    assert mapping.rows("c", "ids").shape == ()
    assert mapping.take(np.array([2, -1])).tolist() == ["c", ""]
    assert IdMap.factorize([5], "ids")[0].take(np.array([0, -1])).tolist() == [5, -1]


def test_signed_and_unsigned_ids_are_not_confused():
    assert IdMap.factorize([-1, 3], "ids")[0].rows([2**64 - 1, 3], "ids").tolist() == [-1, 1]
    assert IdMap.factorize([2**64 - 1, 3], "ids")[0].rows([-1, 3], "ids").tolist() == [-1, 0]
    assert IdMap.factorize(np.array([2**63], ">u8"), "ids")[0].ids.tolist() == [2**63]


@pytest.mark.parametrize(
    "values", [[1, "a"], ["a", None], [1, np.nan], [1, 2.5], ["a", np.nan], [1.0, 2**53 + 1]]
)
def test_a_bad_id_is_named_by_row(values):
    with pytest.raises(ValueError, match=r"users .* row 1"):
        IdMap.factorize(values, "users")


def test_the_wrong_kind_of_id_is_an_error_not_a_miss():
    mapping, _ = IdMap.factorize([1, 2], "users")
    with pytest.raises(TypeError, match="must be integers"):
        mapping.rows(["1"], "users")
    with pytest.raises(TypeError, match="not bool"):
        mapping.rows([True, False], "users")
    with pytest.raises(TypeError, match="masked"):
        mapping.rows(np.ma.array([1, 2], mask=[0, 1]), "users")
    with pytest.raises(KeyError, match="unknown id 9"):
        mapping.known_rows([1, 9], "users")


def as_series(ids):
    return pd.Series(ids.astype(str), dtype="string[pyarrow]")


@pytest.mark.parametrize("form", [np.asarray, as_series, lambda ids: as_series(ids).values])
def test_a_long_column_of_scattered_ids(form):
    values = form(np.random.default_rng(0).integers(3000, size=10_000) << 40)
    ids, expected = np.unique(np.asarray(values), return_inverse=True)
    mapping, rows = IdMap.factorize(values, "ids")
    np.testing.assert_array_equal(mapping.ids, ids)
    np.testing.assert_array_equal(rows, expected)
    copy = pickle.loads(pickle.dumps(mapping))
    np.testing.assert_array_equal(copy.rows(values[::-3], "ids"), expected[::-3])


def test_a_gap_in_a_long_column_is_named():
    with pytest.raises(ValueError, match="row 2000"):
        IdMap.factorize(pd.Series(["a"] * 2000 + [None], dtype="string[pyarrow]"), "ids")


@given(st.lists(st.lists(st.integers(-2, 6), max_size=8), max_size=5))
def test_a_table_that_grows_keeps_the_last_row_of_each_id(batches):
    table, wanted = _native.IdTable(strings=False), np.arange(-3, 8)
    for batch in batches:
        table.extend(np.array(batch, np.int64))
    expected = {value: row for row, value in enumerate(chain(*batches))}
    assert table.find(wanted).tolist() == [expected.get(value, -1) for value in wanted]


def test_a_subclass_of_str_is_its_text():
    class Loud(str):
        def __str__(self):
            return "!"

    mapping, rows = IdMap.factorize([Loud("b"), np.str_("a"), "b"], "ids")
    assert (rows.tolist(), mapping.ids.tolist()) == ([1, 0, 1], ["a", "b"])
    assert set(map(type, mapping.ids)) == {str}


@pytest.mark.parametrize("form", [lambda ids: ids, lambda ids: ids.astype(str).astype(object)])
def test_slots_agree_with_a_dictionary_through_churn(form):
    random, keys, expected, most = np.random.default_rng(0), IdSlots(), {}, 0
    everyone = form(np.arange(40_000))
    for size in random.integers(30_000, size=12) // random.choice([1, 1, 1000], 12):
        come, go = (form(random.integers(len(everyone), size=size)) for _ in range(2))
        slots, new = keys.add(come, "keys")
        assert come[new].tolist() == [key for key in dict.fromkeys(come) if key not in expected]
        assert [expected.setdefault(*pair) for pair in zip(come, slots, strict=True)] == list(slots)
        assert keys.ids[slots].tolist() == come.tolist()
        assert len(set(expected.values())) == len(expected) == len(keys)
        assert slots.max(initial=-1) < (most := max(most, len(keys)))
        keys.remove(go)
        for key in go:
            expected.pop(key, None)
        assert keys.slots(everyone).tolist() == [expected.get(key, -1) for key in everyone]
    keys.remove(everyone)
    assert keys.slots(everyone).max() == -1
