import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from shortlist import recommend as rec
from shortlist.recommend._log import by_user_and_time

logs = st.lists(st.tuples(st.integers(0, 4), st.integers(0, 5), st.integers(0, 20)), max_size=40)


def numbered(rows):
    """The values number the rows, so that each can be traced."""
    users, items, times = np.array(rows, int).reshape(-1, 3).T
    return rec.Interactions(users, items, np.arange(len(rows)), times)


def assert_partition(log, train, test):
    assert sorted([*train.values, *test.values]) == log.values.tolist()


@given(logs)
def test_a_random_split_keeps_each_pair_on_one_side(rows):
    train, test = rec.random_split(log := numbered(rows), test=0.3)
    assert_partition(log, train, test)
    kept, held = (set(zip(part.users, part.items, strict=True)) for part in (train, test))
    assert not kept & held
    assert len(held) == round(0.3 * len(kept | held))


@given(logs, st.integers(1, 3))
def test_leave_last_out(rows, count):
    train, test = rec.leave_last_out(log := numbered(rows), count=count)
    assert_partition(log, train, test)
    for user in set(log.users):
        own = sorted((time, at) for at, (who, _, time) in enumerate(rows) if who == user)
        assert sorted(test.values[test.users == user]) == sorted(at for _, at in own[1:][-count:])


@given(logs)
def test_nothing_in_training_is_later_than_the_test(rows):
    train, test = rec.time_split(log := numbered(rows))
    assert_partition(log, train, test)
    assert train.times.max(initial=-1) < test.times.min(initial=99)
    train, test = rec.time_split(log, test=0.5, per_user=True)
    assert_partition(log, train, test)
    for user in set(test.users):
        before, after = train.times[train.users == user], test.times[test.users == user]
        assert before.max() <= after.min()
        assert abs(len(before) - len(after)) <= 1


@pytest.mark.parametrize(
    "convert", [lambda d: d, lambda d: d.tz_localize("UTC"), lambda d: d.astype(str)]
)
def test_dates(convert):
    dates = convert(pd.date_range("2024-01-01", periods=10)[::-1])
    frame = pd.DataFrame({"user": ["ann"] * 10, "item": range(10), "date": dates})
    assert rec.time_split(frame)[1].items.tolist() == [0, 1]
    assert rec.time_split(frame, at="2024-01-08")[1].items.tolist() == [0, 1, 2]


def test_a_split_by_time_needs_times():
    with pytest.raises(ValueError, match="needs times"):
        rec.time_split(([1], [2]))
    with pytest.raises(ValueError, match=r"times has a NaN .* row 1"):
        rec.time_split(([1, 1], [2, 3], None, pd.to_datetime(["2024-01-01", None])))


def test_evaluate_ranks_all_items_and_counts_unknown_ones_as_misses():
    model = rec.Popularity().fit(list("pqrpqp"), ["a", "a", "a", "b", "b", "c"])
    # r gets b, c; the stranger s gets a, b; p has seen everything; q has only a dislike.
    test = ["r", "r", "r", "s", "p", "q"], ["c", "c", "new", "a", "a", "c"], [5, 5, 1, 1, 1, 0]
    result = rec.evaluate(model, test, k=2)
    assert result.queries.tolist() == ["p", "r", "s"]
    assert result.per_query["recall@2"].tolist() == [0, 0.5, 1]
    assert result["ndcg@2"] == pytest.approx((1 + 1 / (1 + np.log2(3))) / 3)
    assert dict(model.evaluate(test, metrics="hit_rate@1", exclude_seen=False)) == {
        "hit_rate@1": 2 / 3
    }


@pytest.mark.parametrize("dtype", [np.int64, np.uint8, np.float64])
def test_rows_are_ordered_by_user_and_time_with_ties_in_place(dtype):
    users, times = np.random.default_rng(0).integers(20, size=(2, 3000), dtype=np.int32)
    order, starts = by_user_and_time(users, times.astype(dtype))
    np.testing.assert_array_equal(order, np.lexsort((times, users)))
    np.testing.assert_array_equal(np.diff(starts), np.bincount(users))


@pytest.mark.parametrize("date", ["01-02-20", "01/02/2020"])
def test_an_ambiguous_date_is_refused(date):
    with pytest.raises(ValueError, match="written like 2024-05-31"):
        rec.Interactions([1], [2], times=[date])


def test_a_date_outside_the_log_is_refused():
    milliseconds = [1_577_923_200_000, 1_677_923_200_000]
    with pytest.raises(ValueError, match="one side would be empty"):
        rec.time_split(([1, 1], [2, 3], None, milliseconds), at="2021-01-01")


@pytest.mark.parametrize("split", [rec.random_split, rec.leave_last_out, rec.time_split])
def test_packed_strings_are_split_and_fitted_like_any(split):
    numbers = np.random.default_rng(0).integers(90, size=(8000, 3))
    frame = pd.DataFrame(numbers, columns=["user", "item", "time"])
    packed, plain = (
        frame.astype({"user": str, "item": str}).astype({"user": kind, "item": kind})
        for kind in ("string[pyarrow]", object)
    )
    log = rec.Interactions(packed)
    packed.loc[0, "user"] = "changed since"
    for ours, expected in zip(split(log), split(plain), strict=True):
        found, wanted = (rec.Popularity().fit(part).recommend("7").ids for part in (ours, expected))
        assert found.tolist() == wanted.tolist()
        assert type(ours.users) is type(ours.items) is np.ndarray
        assert (ours.users == expected.users).all()
        assert (ours.items == expected.items).all()
