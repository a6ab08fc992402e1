import io
import pickle
from pathlib import Path

import numpy as np
import pytest

import shortlist as sl
from oracles.recommend import candidate_features, drifting, tastes
from shortlist import recommend as rec
from shortlist.recommend import _stages
from shortlist.recommend._page import lay_out

TRAIN, TEST = rec.leave_last_out(drifting(), count=2)
GOLDEN_SEARCH = Path(__file__).parent / "golden" / "SearchPipeline.npz"


def als():
    return rec.ALS(factors=16, epochs=4)


def reloaded(pipeline, **functions):
    file = io.BytesIO()
    pipeline.save(file)
    return rec.load(io.BytesIO(file.getvalue()), **functions)


@pytest.fixture(scope="module")
def pipeline():
    return rec.Pipeline(als(), candidates=30, threads=1).fit(TRAIN)


def test_the_second_stage_learns_what_the_first_cannot(pipeline):
    report = pipeline.report(TEST, k=5)
    assert report.gain.low > 0.05
    assert report.retrieved["ndcg@5"] == pipeline.retriever_.evaluate(TEST, 5)["ndcg@5"]
    assert report.reranked["ndcg@5"] == pipeline.evaluate(TEST, 5)["ndcg@5"]
    assert report.reranked["recall@5"] <= report.retrieved["recall@30"]
    assert list(report.milliseconds) == ["retrieve", "features", "rank"]
    assert f"{report.retrieved['recall@30']:.4f}" in str(report)


def test_the_order_of_a_new_users_history_counts(pipeline):
    walk = list(range(50, 70, 2))
    onwards, backwards = pipeline.recommend([-1, -2], k=3, history=[walk, walk[::-1]]).ids
    assert onwards.mean() > backwards.mean() + 8


def test_blocks_and_files_change_nothing(pipeline, monkeypatch):
    users = np.arange(-5, 60)
    allow = [range(user % 3, 150, 2) for user in users]
    expected = pipeline.recommend(users, allow=allow)
    monkeypatch.setattr(_stages, "_CANDIDATES_PER_BLOCK", 200)
    found = reloaded(pipeline).recommend(users, allow=allow)
    np.testing.assert_array_equal(found.ids, expected.ids)
    np.testing.assert_array_equal(found.scores, expected.scores)


def test_a_pickle_with_an_earlier_releases_tables_still_serves(pipeline):
    expected, earlier = pipeline.recommend([0, -1]), pickle.loads(pickle.dumps(pipeline))
    padded = np.pad(earlier._features._directions, [(0, 1), (0, 0)])
    vars(earlier._features)["_directions"] = padded
    found = pickle.loads(pickle.dumps(earlier)).recommend([0, -1])
    np.testing.assert_array_equal(found.scores, expected.scores)


@pytest.mark.parametrize(("user", "added"), [(3, []), (3, [7, 2]), (-1, []), (-1, [5] * 40)])
def test_the_features_are_those_that_saved_rankers_expect(simd_level, user, added):
    users, items, values, times = tastes(users=30, each=35, groups=2)
    log, described = (users, items, values, times // 4), []

    def ranker(found):
        described.append(found)
        return found.scores

    pipeline = rec.Pipeline(als(), ranker, candidates=60).fit(rec.Interactions(*log))
    pipeline.recommend([0, user], history=[[], added])
    [found], vectors = described, pipeline.retriever_.item_vectors_
    own = found.qid == 1
    expected = candidate_features(log, vectors, user, added, found.ids[own], found.scores[own])
    np.testing.assert_allclose(found.features[own], expected, atol=1e-5)
    assert found.ranks[own].tolist() == list(range(own.sum()))


class Spy:
    def fit(self, X, y, qid):
        self.pairs, self.labels = X[:, -2:].astype(int), y

    def predict(self, X):
        return -X[:, 0]


def test_labels_are_interactions_that_the_retriever_did_not_see(monkeypatch):
    fits, fit = [], rec.ALS._fit
    monkeypatch.setattr(rec.ALS, "_fit", lambda self, log, v: (fits.append(log), fit(self, log, v)))
    with_ids = lambda found: np.column_stack([found.queries, found.ids])  # noqa: E731
    pipeline = rec.Pipeline(als(), Spy(), features=with_ids).fit(TRAIN)
    whole, first = (set(zip(log.users, log.items, strict=True)) for log in fits)
    assert len(fits[0]) == len(TRAIN)
    pairs = list(map(tuple, pipeline.ranker_.pairs))
    assert not first & set(pairs)
    assert pipeline.ranker_.labels.tolist() == [pair in whole for pair in pairs]
    with pytest.raises(TypeError, match="Spy cannot be saved"):
        reloaded(pipeline)


def test_a_function_ranks_and_must_be_given_back_to_load():
    def highest_id(found):
        return np.where(found.ranks == 0, np.nan, found.features[:, -1])

    pipeline = rec.Pipeline(als(), highest_id, candidates=8, features=lambda found: found.ids).fit(
        TRAIN
    )
    retrieved = pipeline.retriever_.recommend(0, k=8).ids.tolist()
    expected = [*sorted(retrieved[1:], reverse=True), retrieved[0]]
    assert pipeline.recommend(0, k=8).ids.tolist() == expected
    with pytest.raises(TypeError, match="pass features=, ranker="):
        reloaded(pipeline)
    copy = reloaded(pipeline, ranker=highest_id, features=pipeline.features)
    assert copy.recommend(0, k=8).ids.tolist() == expected
    with pytest.raises(ValueError, match="ranker returned 1 rows for 8 candidates"):
        rec.Pipeline(als(), lambda found: [1], candidates=8).fit(TRAIN).recommend(0, k=2)


def test_a_linear_ranker():
    pipeline = rec.Pipeline(als(), sl.ranking.LinearRanker(), candidates=30).fit(TRAIN)
    assert reloaded(pipeline).report(TEST, k=5).gain.low > 0


def test_too_little_data_leaves_the_retrievers_order():
    with pytest.warns(UserWarning, match="too few to train a ranker"):
        pipeline = rec.Pipeline(als()).fit(*tastes(users=20)[:2])
    assert (
        reloaded(pipeline).recommend(3).ids.tolist()
        == pipeline.retriever_.recommend(3).ids.tolist()
    )


def test_a_page_has_rows_in_order_and_no_item_twice(pipeline):
    categories = {item: [f"mod {item % 3}", f"tens {item // 10}"] for item in range(150)}
    page = pipeline.page(7, categories, rows=4, k=5)
    shown = np.concatenate([row.ids for row in page])
    assert len({row.category for row in page}) == 4
    assert len(set(shown)) == len(shown) > 12
    assert not set(shown) & set(TRAIN.items[TRAIN.users == 7])
    for row in page:
        assert all(row.category in categories[item] for item in row.ids)
        assert (np.diff(row.scores) <= 0).all()


def test_a_row_is_judged_by_the_items_still_free():
    ranked = rec.Recommendations(np.array(list("abcdef")), -np.arange(6.0), 6)
    categories = {"a": ["x", "y"], "b": ["x"], "c": "z", "d": "z", "e": "y", "f": float("nan")}
    page = lay_out(ranked, categories, rows=5, k=2)
    assert [(row.category, "".join(row.ids)) for row in page] == [
        ("x", "ab"),
        ("z", "cd"),
        ("y", "e"),
    ]


def is_even(found):
    return found.ids % 2 == 0


def search_task(kind=sl.ExactIndex, rows=600):
    """Of each query's ten nearest rows, those with even ids are relevant."""
    random = np.random.default_rng(0)
    vectors, queries = random.normal(size=(rows, 8)), random.normal(size=(120, 8))
    index = kind(8, metric="cosine")
    index.add(vectors, ids=np.arange(rows) + 1000)
    nearest = np.argsort(-queries @ (vectors.T / np.linalg.norm(vectors, axis=1)))[:, :10] + 1000
    return index, queries, [ids[ids % 2 == 0] for ids in nearest]


@pytest.mark.parametrize("kind", ["ExactIndex", "Index", "LSHIndex"])
def test_search_with_any_index(kind):
    index, queries, relevant = search_task(getattr(sl, kind))
    ranker = sl.ranking.LambdaMART(n_estimators=10, threads=1)
    pipeline = rec.SearchPipeline(index, ranker, candidates=20, features=is_even)
    with pytest.raises(rec.NotFittedError):
        pipeline.search(queries)
    copy = reloaded(pipeline.fit(queries[:80], relevant[:80]), features=is_even)
    report = copy.report(queries[80:], relevant[80:], k=5)
    assert report.retrieved["ndcg@5"] < 0.7 < 0.9 < report.reranked["ndcg@5"]
    found = copy.search(queries[:2], k=3, allow=[[1001, 1002], []])
    assert (found.counts.tolist(), sorted(found.ids[0])) == ([2, 0], [-1, 1001, 1002])


def test_search_by_text():
    index, queries, _ = search_task()
    pipeline = rec.SearchPipeline(
        index,
        lambda found: found.ranks * [1 if text.endswith("!") else -1 for text in found.queries],
        candidates=4,
        encode=lambda texts: queries[[int(text.rstrip("!")) for text in texts]],
    )
    nearest = index.search(queries[3], k=4).ids.tolist()
    assert pipeline.search("3", k=4).ids.tolist() == nearest
    assert pipeline.search(["3!", "3"], k=2).ids.tolist() == [nearest[:1:-1], nearest[:2]]
    assert pipeline.search([], k=2).ids.shape == (0, 2)


def test_a_search_pipeline_of_the_first_release_still_opens():
    _, queries, relevant = search_task(rows=60)
    assert (
        rec.load(GOLDEN_SEARCH, features=is_even).report(queries, relevant).reranked["ndcg@10"]
        > 0.95
    )


if __name__ == "__main__" and not GOLDEN_SEARCH.exists():
    index, queries, relevant = search_task(rows=60)
    ranker = sl.ranking.LambdaMART(n_estimators=3, num_leaves=4)
    rec.SearchPipeline(index, ranker, features=is_even).fit(queries, relevant).save(GOLDEN_SEARCH)
