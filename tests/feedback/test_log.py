import io
import pickle

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from shortlist.feedback import DBN, PBM, UBM, CascadeModel, ClickLog, DocumentModel


@pytest.fixture(scope="module")
def pages():
    """Pages of unequal length, some of them empty."""
    random = np.random.default_rng(0)
    items = random.random((600, 8)).argsort(axis=1)[:, :4] * 2**40
    items[np.arange(4) >= random.integers(5, size=(600, 1))] = -1
    clicks = (random.random(items.shape) < [0.5, 0.4, 0.3, 0.2]) & (items >= 0)
    return random.integers(5, size=600), items, clicks


@pytest.mark.parametrize("kind", [DocumentModel, PBM, UBM, CascadeModel, DBN])
def test_a_shuffled_table_of_strings_gives_the_same_model(pages, kind):
    queries, items, clicks = pages
    page, rank = np.nonzero(items >= 0)
    columns = {"query": queries[page].astype(str), "item": items[page, rank].astype(str)}
    columns |= {"click": clicks[page, rank], "position": rank + 1, "page": page * 7}
    frame = pd.DataFrame(columns).sample(frac=1, random_state=0)
    expected = kind().fit(*pages).predict(*pages, conditional=True)
    assert not expected[items < 0].any()
    expected = expected[page, rank][frame.index]
    np.testing.assert_allclose(kind().fit(frame).predict(frame, conditional=True), expected)
    for table in (pa.Table.from_pandas(frame), frame.to_dict("list")):
        np.testing.assert_allclose(kind().fit(table).predict(table, conditional=True), expected)

    renamed = frame.rename(columns={"query": "user"}).assign(position=frame.position - 1)
    log = ClickLog.from_frame(renamed, query="user", first_position=0)
    np.testing.assert_allclose(kind().fit(log).predict(log, conditional=True), expected)


def test_the_position_model_needs_no_pages(pages):
    queries, items, clicks = pages
    page, rank = np.nonzero(items >= 0)
    model = PBM().fit(queries[page], items[page, rank], clicks[page, rank], positions=rank + 1)
    np.testing.assert_allclose(model.examination_, PBM().fit(*pages).examination_)


def test_queries_may_be_given_for_each_impression(pages):
    queries, items, clicks = pages
    expected = UBM().fit(*pages).perplexity(*pages)
    for spread in (queries[:, None], np.tile(queries, (4, 1)).T):
        assert UBM().fit(spread, np.asfortranarray(items), clicks).perplexity(*pages) == expected


def test_a_log_survives_being_sent_to_another_process():
    log = ClickLog([1, 1, 2, 2], [[1, 2], [2, 1]] * 2, [[1, 0], [0, 1], [1, 0], [1, 0]])
    model, copied = PBM().fit(log), pickle.loads(pickle.dumps(log))
    assert model.perplexity(copied) == model.perplexity(log)
    np.testing.assert_array_equal(model.propensities(copied), model.propensities(log))


def test_many_pairs_are_told_apart():
    queries, items = np.random.default_rng(0).integers(300, size=(2, 50_000))
    model = DocumentModel().fit(queries, items[:, None], (queries > items)[:, None])
    pairs = np.unique(np.column_stack([queries, items]), axis=0)
    np.testing.assert_array_equal(np.column_stack([model.queries_, model.items_]), pairs)
    np.testing.assert_array_equal(model.attractiveness_ > 0.5, model.queries_ > model.items_)


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        (([0, 0], [[1], [2]], [[0], [2]]), {}, "clicks must be 0 or 1, but row 1"),
        (([0, 0], [[1], [2]], [[0], [np.nan]]), {}, "clicks must be 0 or 1, but row 1"),
        (([0, 0], [[1], [-1]], [[0], [1]]), {}, "0 in empty slots, but row 1"),
        (([0], [[1, 2]], [[0]]), {}, "clicks must have shape"),
        (([0, 0], [[1, 2]], [[0, 0]]), {}, "queries has shape"),
        (([0, 0], [[1, 2], [3]]), {}, "differ in length"),
        (([0], [[-1]], [[0]]), {}, "every slot"),
        (([], [], []), {}, "number of impressions"),
        (([0], [1], [0]), {}, "give positions="),
        (([0], [[1]], [[0]]), {"positions": [1]}, "go with columns"),
        (([0], [1], [0]), {"positions": [0]}, "first_position=1"),
        (([0], [1], [0]), {"positions": [1.5]}, "whole numbers"),
        (([0], [1], [0]), {"positions": [1_700_000_000]}, "whole numbers"),
        ((None, [1, 2, 3]), {"positions": [1, 2, 1], "pages": [4, 4, 4]}, "rows 0 and 2"),
    ],
)
def test_bad_logs_are_named(arguments, options, message):
    with pytest.raises(ValueError, match=message):
        ClickLog(*arguments, **options)


def test_a_missing_column_is_named():
    frame = pd.DataFrame({"qid": [0], "item": [1], "click": [0], "position": [1]})
    with pytest.raises(ValueError, match=r"no column 'query'.*qid"):
        PBM().fit(frame)
    with pytest.raises(ValueError, match="no column 'session'"):
        PBM().fit(frame, query="qid", page="session")


def test_ids_that_share_their_low_bits_are_told_apart():
    queries, items, clicks = [7, 7, 9], np.array([[3, 0], [0, 5], [5, 3]]), [[1, 0], [0, 0], [0, 1]]
    small, large = (PBM().fit(queries, items + shift, clicks) for shift in (0, 2**32))
    np.testing.assert_array_equal(small.items_ + 2**32, large.items_)
    expected = large.relevance(7, np.array([3, 5, 1]) + 2**32)
    for unknown in (1, -2, 3 + 2**32):
        np.testing.assert_array_equal(small.relevance(7, [3, 5, unknown]), expected)
    assert large.relevance(7, [3]) == small.relevance(8, [3]) == expected[2]


@pytest.mark.parametrize(
    "spell",
    [
        lambda ids: np.where(ids < 0, ids, ids * 832_040),
        lambda ids: ids.astype(np.int16),
        lambda ids: np.where(ids < 0, ids, ids * 2 - 3000),
        lambda ids: np.where(ids < 0, ids, ids * 2 - 3000).astype(object),
        lambda ids: np.where(ids < 0, "", ids.astype(str)),
    ],
    ids=["spread", "narrow", "negative", "objects", "strings"],
)
@pytest.mark.parametrize("n_queries", [1, 7, 900])
def test_each_pair_gets_its_own_clicks(spell, n_queries):
    random = np.random.default_rng(0)
    queries, ids = random.integers(n_queries, size=600), random.integers(-200, 2000, (600, 4))
    items, clicks = spell(ids.clip(-1)), (random.random(ids.shape) < 0.3) & (ids >= 0)
    page, rank = np.nonzero(ids >= 0)
    table = pd.DataFrame({"query": queries[page], "item": items[page, rank].tolist()})
    rates = table.assign(rate=clicks[page, rank]).groupby(["query", "item"]).rate
    model = DocumentModel(smoothing=1e-9).fit(queries, items, clicks)
    model.save(file := io.BytesIO())
    for each in (model, DocumentModel.load(io.BytesIO(file.getvalue()))):
        assert list(zip(each.queries_, each.items_, strict=True)) == list(rates.mean().index)
        chances = each.predict(queries, items)[page, rank]
        np.testing.assert_allclose(chances, rates.transform("mean"), atol=1e-6)


def test_unsigned_ids_are_not_taken_for_negative_ones():
    huge = np.array([[2**64 - 5, 3]], np.uint64)
    model = DocumentModel().fit(None, [[-5, 3, 4]] * 9, [[1, 1, 0]] * 9)
    unknown, known = model.relevance(None, [7, 3])
    np.testing.assert_array_equal(model.predict(None, huge), [[unknown, known]])
    model = DocumentModel().fit(None, huge, [[1, 0]])
    assert model.relevance(None, -5) == model.relevance(None, 7) < model.relevance(None, 2**64 - 5)
