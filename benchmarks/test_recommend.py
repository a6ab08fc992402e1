"""Training, serving and splitting on generated logs, beside implicit, Surprise and pandas.

implicit takes only row numbers, so where ids are anything else it is given pandas' mapping.
"""

import io
from copy import deepcopy
from functools import cache

import lightgbm
import numpy as np
import pandas as pd
import pytest
import surprise
from file_cases import durably
from implicit import evaluation
from implicit.cpu.als import AlternatingLeastSquares
from implicit.cpu.bpr import BayesianPersonalizedRanking
from recommend_cases import make_log
from scipy import sparse
from scipy.sparse.linalg import svds
from sklearn.linear_model import LogisticRegression
from threadpoolctl import threadpool_limits

import shortlist as sl
from shortlist import recommend as rec

EPOCHS = 3


@cache
def table_of(rows, strings=False):
    log, random = make_log(rows), np.random.default_rng(0)
    users, items = (pd.factorize(ids, sort=True)[0] for ids in (log.users, log.items))
    table = pd.DataFrame({"user": users, "item": items, "rating": log.values})
    table["time"] = random.integers(10**9, size=rows)
    return table.astype({"user": str, "item": str}) if strings else table


def matrix_of(table):
    users, items = (pd.factorize(table[name], sort=True)[0] for name in ("user", "item"))
    return sparse.csr_matrix((table["rating"], (users.astype("i4"), items.astype("i4"))))


def fit_implicit(table, kind=AlternatingLeastSquares, factors=64):
    with threadpool_limits(1, "blas"):  # as implicit asks
        peer, matrix = kind(factors, iterations=EPOCHS), matrix_of(table)
        peer.fit(matrix, show_progress=False)
    return peer, matrix


@pytest.fixture
def table(size):
    return table_of(size(2000, 50_000))


@pytest.mark.parametrize(
    ("model", "strings"),
    [
        pytest.param(rec.BPR(epochs=EPOCHS), False, id="BPR"),
        pytest.param(rec.BPR(epochs=EPOCHS, negatives="popularity"), True, id="BPR-strings"),
        pytest.param(rec.BPR(epochs=EPOCHS, negatives="uniform", factors=3), False, id="BPR-3"),
        pytest.param(rec.ALS(epochs=EPOCHS, factors=50), False, id="ALS-50"),
        pytest.param(rec.ALS(epochs=EPOCHS, factors=3), True, id="ALS-3-strings"),
    ],
)
def test_fit(versus, size, model, strings):
    table = table_of(size(2000, 50_000), strings)
    kind = BayesianPersonalizedRanking if isinstance(model, rec.BPR) else AlternatingLeastSquares
    versus(lambda: model.fit(table), implicit=lambda: fit_implicit(table, kind, model.factors))


def test_fit_popularity(versus, table):
    def with_pandas():  # who has seen what is needed too, to leave it out
        return np.bincount(matrix_of(table).indices)

    versus(lambda: rec.Popularity().fit(table), pandas=with_pandas)


def test_fit_triples(versus, table):
    users, better = table["user"].to_numpy(), table["item"].to_numpy()
    worse = (better + 1 + users % 7) % (better.max() + 1)

    def one_batch_step():
        left, right = (np.ones((ids.max() + 1, 64), np.float32) for ids in (users, better))
        gap = right[better] - right[worse]
        return gap / (1 + np.exp(np.einsum("ij,ij->i", left[users], gap)))[:, None]

    versus(lambda: rec.BPR(epochs=1).fit_triples(users, better, worse), numpy=one_batch_step)


def test_fit_ratings(versus, size):
    table = table_of(size(2000, 20_000))

    def with_surprise():  # its ids are mapped, as ours are, when the training set is built
        loaded = surprise.Dataset.load_from_df(table.iloc[:, :3], surprise.Reader())
        return surprise.SVD(30, n_epochs=EPOCHS).fit(loaded.build_full_trainset())

    versus(lambda: rec.MatrixFactorization(epochs=EPOCHS).fit(table), surprise=with_surprise)


def test_fit_nuclear_norm(versus, size):
    table = table_of(size(2000, 20_000))
    versus(  # a proximal step is a truncated SVD
        lambda: rec.NuclearNorm(epochs=EPOCHS).fit(table),
        scipy=lambda: [svds(matrix_of(table), 30) for _ in range(EPOCHS)],
    )


@pytest.mark.parametrize("kind", ["Blend", "Pipeline"])
def test_fit_two_stages(versus, size, kind):
    table = table_of(size(3000, 8000))

    def by_hand():
        late = table["time"] > table["time"].quantile(0.8)
        fit_implicit(table)
        peer, matrix = fit_implicit(table[~late])
        ids, scores = peer.recommend(np.arange(matrix.shape[0]), matrix, N=100)
        labels = matrix_of(table)[np.arange(len(ids))[:, None], ids].toarray().ravel() > 0
        features = np.column_stack([scores.ravel().clip(-9), matrix.getnnz(axis=0)[ids.ravel()]])
        if kind == "Blend":
            return LogisticRegression().fit(features, labels)
        trees = lightgbm.LGBMRanker(n_estimators=150, num_leaves=8, verbose=-1)
        return trees.fit(features, labels, group=[100] * len(ids))

    model = getattr(rec, kind)(rec.ALS(epochs=EPOCHS))
    versus(lambda: model.fit(table), by_hand=by_hand)


class Served:
    """One model's factors, in both libraries."""

    def __init__(self, rows, factors=64):
        self.table = table_of(rows)
        self.model = rec.ALS(factors=factors, epochs=2, steps=2).fit(self.table)
        self.matrix = matrix_of(self.table)
        with threadpool_limits(1, "blas"):
            self.peer = AlternatingLeastSquares(factors, regularization=1)
        self.peer.user_factors = self.model.user_vectors_.copy()
        self.peer.item_factors = self.model.item_vectors_.copy()
        self.users, self.items = (np.arange(0, n, n // 200 + 1) for n in self.matrix.shape)
        self.row, self.rows = self.matrix[30], self.matrix[self.users]
        self.pairs = self.table["user"].to_numpy(), self.table["item"].to_numpy()
        self.test = self.table[self.table["user"] < 500].assign(item=lambda t: t["item"] // 2)
        self.test_matrix = sparse.csr_matrix(
            (self.test["rating"], (self.test["user"], self.test["item"])), self.matrix.shape
        )
        self.test_matrix.indices = self.test_matrix.indices.astype(np.int32)
        self.test_matrix.indptr = self.test_matrix.indptr.astype(np.int32)
        self.shelves = {item: item % 20 for item in range(self.matrix.shape[1])}


served = cache(Served)


def page_with_pandas(s):
    ids = s.peer.recommend(30, s.row, N=min(200, s.matrix.shape[1]))[0]
    return pd.Series(ids).groupby([s.shelves[item] for item in ids.tolist()]).head(10)


def round_trip(model, load):
    model.save(file := io.BytesIO())
    return load(io.BytesIO(file.getvalue()))


CALLS = {
    "one user": (lambda s: s.model.recommend(30), lambda s: s.peer.recommend(30, s.row)),
    "two users": (
        lambda s: s.model.recommend(s.users[:2]),
        lambda s: s.peer.recommend(s.users[:2], s.matrix[s.users[:2]]),
    ),
    "batch": (lambda s: s.model.recommend(s.users), lambda s: s.peer.recommend(s.users, s.rows)),
    "allow": (
        lambda s: s.model.recommend(30, allow=s.items),
        lambda s: s.peer.recommend(30, s.row, items=s.items),
    ),
    "exclude": (
        lambda s: s.model.recommend(30, exclude=s.items[:20]),
        lambda s: s.peer.recommend(30, s.row, filter_items=s.items[:20]),
    ),
    "history": (
        lambda s: s.model.recommend(-1, history=s.row.indices),
        lambda s: s.peer.recommend(0, s.row, recalculate_user=True),
    ),
    "fold_in": (
        lambda s: s.model.fold_in(s.rows),
        lambda s: s.peer.recalculate_user(s.users, s.rows),
    ),
    "similar to one": (lambda s: s.model.similar_items(7), lambda s: s.peer.similar_items(7, 11)),
    "similar_items": (
        lambda s: s.model.similar_items(s.items),
        lambda s: s.peer.similar_items(s.items, 11),
    ),
    "predict": (
        lambda s: s.model.predict(*s.pairs),
        lambda s: np.einsum(
            "ij,ij->i", s.peer.user_factors[s.pairs[0]], s.peer.item_factors[s.pairs[1]]
        ),
    ),
    "evaluate": (
        lambda s: s.model.evaluate(s.test),
        lambda s: evaluation.ranking_metrics_at_k(
            s.peer, s.matrix, s.test_matrix, show_progress=False, num_threads=0
        ),
    ),
    "page": (lambda s: s.model.page(30, s.shelves), page_with_pandas),
    "save and load": (  # implicit's file lacks who has seen what, which serving needs
        lambda s: round_trip(s.model, rec.load),
        lambda s: (
            round_trip(s.peer, AlternatingLeastSquares.load),
            sparse.save_npz(file := io.BytesIO(), s.matrix, compressed=False),
            sparse.load_npz(io.BytesIO(file.getvalue())),
        ),
    ),
}


@pytest.mark.parametrize("call", CALLS)
def test_serve(versus, size, call):
    case, (ours, theirs) = served(size(2000, 50_000)), CALLS[call]
    versus(lambda: ours(case), implicit=lambda: theirs(case))


@pytest.mark.parametrize("factors", [3, 1536])
@pytest.mark.parametrize("call", ["one user", "batch"])
def test_serve_other_widths(versus, call, factors):
    case, (ours, theirs) = served(20_000, factors), CALLS[call]
    versus(lambda: ours(case), implicit=lambda: theirs(case))


@pytest.mark.filterwarnings("ignore:OpenBLAS")
@pytest.mark.parametrize("task", ["save", "load"])
def test_model_file(versus, size, tmp_path, task):
    count = size(100, 10_000)
    ours = rec.ALS(factors=50, epochs=1).fit(np.arange(count), np.arange(count) // 2)
    theirs = AlternatingLeastSquares(factors=50)
    theirs.user_factors, theirs.item_factors = ours.user_vectors_, ours.item_vectors_
    mine, other = tmp_path / "mine", tmp_path / "other.npz"
    works = {
        "save": (lambda: ours.save(mine), lambda: durably(theirs.save, other)),
        "load": (lambda: sl.load(mine), lambda: AlternatingLeastSquares.load(str(other))),
    }
    for save in works["save"]:
        save()
    versus(works[task][0], implicit=works[task][1])


@pytest.mark.parametrize("call", ["predict one", "rmse"])
def test_ratings(versus, call):
    table = table_of(20_000).iloc[:, :3]
    model, rows = rec.MatrixFactorization(epochs=1).fit(table), table.to_numpy(object).tolist()
    trainset = surprise.Dataset.load_from_df(table, surprise.Reader()).build_full_trainset()
    peer = surprise.SVD(30, n_epochs=1).fit(trainset)
    if call == "rmse":
        versus(lambda: model.rmse(table), surprise=lambda: peer.test(rows))
    else:
        versus(lambda: model.predict(30, 7), surprise=lambda: peer.predict(30, 7))


@cache
def pipeline():
    return rec.Pipeline(rec.ALS(epochs=2)).fit(served(20_000).table)


@pytest.mark.parametrize("users", [1, 200])
def test_pipeline(versus, users):
    """The rival retrieves and runs the same trees, and gets its features for nothing."""
    case, model = served(20_000), pipeline()
    some, rows, trees = case.users[:users], case.rows[:users], deepcopy(model.ranker_.booster_)
    features = np.random.default_rng(0).random((100 * len(some), trees.num_feature()))
    versus(
        lambda: model.recommend(some),
        by_hand=lambda: (case.peer.recommend(some, rows, N=100), trees.predict(features)),
    )


def test_search_pipeline(versus, size):
    random, index = np.random.default_rng(0), sl.ExactIndex(50, "ip")
    rows, boost = random.random((20_000, 50), np.float32), random.random(20_000)
    queries, ours = rows[: size(1, 50)], rec.SearchPipeline(index, lambda found: boost[found.ids])
    index.add(rows)

    def with_numpy():
        ids = np.argpartition(queries @ rows.T, -100)[:, -100:]
        return np.take_along_axis(ids, np.argsort(-boost[ids])[:, :10], 1)

    versus(lambda: ours.search(queries), numpy=with_numpy)


def from_the_end(table):
    return table.sort_values("time", kind="stable").groupby("user").cumcount(ascending=False)


def random_pairs(table):
    pairs = table.groupby(["user", "item"], sort=False).ngroup()
    return np.random.default_rng(0).random(pairs.max() + 1)[pairs] < 0.2


SPLITS = {
    "random": (rec.random_split, random_pairs),
    "last": (rec.leave_last_out, lambda table: from_the_end(table).sort_index() == 0),
    "time": (rec.time_split, lambda table: table["time"] > table["time"].quantile(0.8)),
    "time of each": (
        lambda table: rec.time_split(table, per_user=True),
        lambda table: table.groupby("user")["time"].rank(pct=True) > 0.8,
    ),
}


@pytest.mark.parametrize("strings", [False, True], ids=["integers", "strings"])
@pytest.mark.parametrize("split", SPLITS)
def test_split(versus, size, split, strings):
    table, (ours, held_out) = table_of(size(2000, 50_000), strings), SPLITS[split]
    versus(lambda: ours(table), pandas=lambda: (table[mask := held_out(table)], table[~mask]))
