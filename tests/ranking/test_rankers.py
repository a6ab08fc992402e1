"""The contract of both rankers, then what is particular to each."""

import io
import pickle
from functools import partial
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
import pyarrow
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import shortlist as sl
from shortlist import _files
from shortlist.ranking import LambdaMART, LinearRanker, load, regression_targets
from shortlist.ranking._named import OBJECTIVES

trees = partial(LambdaMART, n_estimators=20, num_leaves=7, learning_rate=0.3, threads=1)
linear = partial(LinearRanker, max_iter=60)


@pytest.fixture(params=[trees, linear], ids=["trees", "linear"])
def make(request):
    return request.param


def frame(x, qid=None):
    table = pd.DataFrame(x, columns=["a b", "price: €", "c[0]", "d", "e"])
    return table if qid is None else table.assign(qid=[f"q{query}" for query in qid])


@pytest.mark.parametrize("objective", OBJECTIVES)
def test_every_objective_learns(make, objective, train, held_out):
    assert make(objective=objective).fit(*train).score(*held_out) > 0.88  # at random, 0.45


@pytest.mark.parametrize("metric", ["err@10", "ap", "mrr", "auc", "precision@3"])
def test_trains_for_and_scores_by_its_metric(make, metric, train, held_out):
    ranker = make(metric=metric).fit(*train)
    x, y, qid = held_out
    best, ours = (
        sl.metrics.evaluate(y, s, qid, None, metric)[metric] for s in (y, ranker.predict(x))
    )
    assert ranker.score(x, y, qid) == ours > 0.88 * best
    assert not np.array_equal(ranker.predict(x), make().fit(*train).predict(x))


def test_data_as_it_comes(make, train):
    x, y, qid = train
    expected = make().fit(x, y, qid=qid).predict(x)
    mixed = np.argsort(np.arange(len(y)) % 15, kind="stable")  # keeps each query's own order
    for ranker, rows in [
        (make().fit(x.tolist(), y.tolist(), group=np.bincount(qid)), x),
        (make().fit(sparse.coo_array(x), y, qid), sparse.csc_matrix(x)),
        (make().fit(frame(x, qid), pd.Series(y)), frame(x)),
        (make().fit(x[mixed], y[mixed], qid[mixed].astype(str)), x),
    ]:
        assert ranker.n_features_in_ == 5
        assert_allclose(ranker.predict(rows), expected, atol=0.02)
    assert ranker.predict(x[:0]).shape == (0,)


@pytest.mark.parametrize("option", ["sample_weight", "query_weight", "propensity"])
def test_weights_decide_between_conflicting_labels(make, option, train):
    x, y, qid = train
    both = np.tile(x, (2, 1)), np.append(y, 3 - y), np.append(qid, qid + 60)
    for first, second, agrees in ((1, 1e-3, True), (1e-3, 1, False)):
        weights = np.repeat([first, second], 60 if option == "query_weight" else len(y))
        ranker = make().fit(*both, **{option: 1 / weights if option == "propensity" else weights})
        assert (sl.metrics.spearman(y, ranker.predict(x), qid) > 0) == agrees


def test_mrr_is_trained_with_the_lambdas_of_ap_unless_its_own_are_asked_for(make, train):
    ap, mrr, own = (
        make(metric=metric, objective_options=options).fit(*train).predict(train[0])
        for metric, options in [("ap", None), ("mrr", None), ("mrr", {"metric": "mrr"})]
    )
    assert np.array_equal(mrr, ap)
    assert not np.allclose(own, ap)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("features", [3, 16, 37])
def test_a_linear_ranker_scores_any_width(features, dtype):
    x = np.random.default_rng(0).normal(size=(40, features)).astype(dtype)
    x[:, 1] = 0.1
    ranker = LinearRanker(max_iter=3).fit(x, x[:, 0] > 0, group=[40])
    assert ranker.coef_[1] == 0
    assert_allclose(ranker.predict(x), x @ ranker.coef_ + ranker.intercept_, atol=1e-12)
    x[7, 1] = np.inf
    with pytest.raises(ValueError, match="row 7"):
        ranker.predict(x)


def test_learns_from_pairs(make, train, held_out):
    x, y, qid = train
    pairs = np.argwhere((y[:, None] > y) & (qid[:, None] == qid))
    assert make(objective="ranknet").fit(x, pairs=pairs).score(*held_out) > 0.88
    with pytest.raises(ValueError, match="objective='ranknet'"):
        make().fit(x, pairs=pairs)


@pytest.mark.threads
@pytest.mark.parametrize("objective", ["lambdarank", "gumbel"])
def test_a_seed_fixes_the_model_at_any_thread_count(make, objective):
    random = np.random.default_rng(0)
    x, y = random.standard_normal((40_000, 4)), random.integers(4, size=40_000)
    few = {"n_estimators": 3, "subsample": 0.5} if make is trees else {"max_iter": 3}
    one, two = (
        make(objective=objective, threads=threads, **few).fit(x, y, group=[40] * 1000).predict(x)
        for threads in (1, 2)
    )
    assert_array_equal(one, two)


def test_pipeline_in_a_grid_search_with_grouped_folds(make, train):
    x, y, qid = train
    pipeline = make_pipeline(StandardScaler(), make())
    grid = {f"{pipeline.steps[-1][0]}__objective": ["lambdarank", "listmle"]}
    with sklearn.config_context(enable_metadata_routing=True):
        search = GridSearchCV(pipeline, grid, cv=GroupKFold(2), error_score="raise")
        search.fit(x, y, groups=qid, qid=qid)
    fit, test = next(GroupKFold(2).split(x, y, qid))
    pipeline.fit(x[fit], y[fit], **{f"{pipeline.steps[-1][0]}__qid": qid[fit]})
    by_hand = sl.metrics.ndcg(y[test], pipeline.predict(x[test]), qid[test], k=10)
    assert search.cv_results_["split0_test_score"][0] == pytest.approx(by_hand)


def test_a_qid_column_needs_no_routing(make, train):
    x, y, qid = train
    assert cross_val_score(make(), frame(x, qid), y, groups=qid, cv=GroupKFold(2)).min() > 0.8


def test_saving(make, train, tmp_path):
    x, y, qid = train
    ranker = make(metric="err", objective_options={"truncation": np.int64(5)}).fit(frame(x, qid), y)
    stream, path = io.BytesIO(), tmp_path / "модель"
    ranker.save(stream)
    ranker.save(path)
    stream.seek(0)
    for copy in (load(stream), type(ranker).load(path), pickle.loads(pickle.dumps(ranker))):
        assert copy.get_params() == ranker.get_params()
        assert_array_equal(copy.predict(frame(x)), ranker.predict(frame(x)))
        with pytest.raises(ValueError, match="same order"):
            copy.predict(frame(x).iloc[:, ::-1])
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(sl.FileFormatError):
        load(path)


@pytest.mark.parametrize("kind", ["LambdaMART", "LinearRanker"])
def test_files_of_the_first_release_still_open(kind):
    folder = Path(__file__).parent / "golden"
    with np.load(folder / "expected.npz") as expected:
        assert_allclose(load(folder / f"{kind}.npz").predict(expected["x"]), expected[kind])


def test_mistakes_are_named_and_leave_the_model_whole(make, train):
    x, y, qid = train
    with pytest.raises(NotFittedError):
        make().predict(x)
    ranker = make().fit(x, y, qid)
    before = ranker.predict(x)
    for arguments, message in [
        ((x[:, :2], y), "pass qid= or group="),
        ((x[:, :2], y[1:], qid), "y must have shape"),
        ((x[:, :2], y - 1, qid), "at least 0"),
        ((x[:0], y[:0], qid[:0]), "no rows"),
    ]:
        with pytest.raises(ValueError, match=message):
            ranker.fit(*arguments)
    assert_array_equal(ranker.predict(x), before)
    with pytest.raises(ValueError, match="enable_metadata_routing"):
        ranker.score(x, y)
    with pytest.raises(ValueError, match="expecting 5 features"):
        ranker.predict(x[:, :4])
    with pytest.raises(TypeError, match="no option 'trunc'"):
        make(objective_options={"trunc": 3}).fit(x, y, qid)


def test_nothing_to_learn_gives_equal_scores(make, train, tmp_path):
    x, y, qid = train
    make().fit(x, 0 * y, qid).save(tmp_path / "ranker")
    assert np.ptp(load(tmp_path / "ranker").predict(x)) == 0


def test_too_few_rows_for_a_tree_is_said(tmp_path):
    with pytest.warns(UserWarning, match="min_child_samples=20"):
        trees().fit(np.eye(4), [0, 1, 0, 1], group=[4]).save(tmp_path / "ranker")
    assert load(tmp_path / "ranker").predict(np.eye(4)).tolist() == [0] * 4


def test_trees_equal_lightgbms_own(train):
    x, y, qid = train
    settings = {"min_split_gain": 1e-6}  # or rounding alone decides whether a pure leaf is split
    theirs = lightgbm.LGBMRanker(n_estimators=3, verbose=-1, n_jobs=1, **settings)
    ours = LambdaMART(n_estimators=3, lightgbm_params=settings, threads=1).fit(x, y, qid)
    assert_allclose(ours.predict(x), theirs.fit(x, y, group=[15] * 60).predict(x), atol=1e-4)


def test_the_order_of_lightgbms_sums_has_no_effect():
    random = np.random.default_rng(0)
    x, y = random.standard_normal((20_000, 4)), random.integers(4, size=20_000)
    weights = 10 ** random.uniform(-9, 0, len(y))
    by_row, by_column = (
        trees(n_estimators=4, threads=threads, lightgbm_params={layout: True})
        .fit(x, y, group=[40] * 500, sample_weight=weights)
        .predict(x)
        for layout, threads in (("force_row_wise", 2), ("force_col_wise", 1))
    )
    assert_array_equal(by_row, by_column)


def test_early_stopping_keeps_the_best_trees(train, held_out):
    ranker = trees(n_estimators=500, early_stopping_rounds=5).fit(*train, eval_set=held_out)
    history = ranker.validation_scores_
    assert ranker.n_estimators_ == history.argmax() + 1 == len(history) - 5
    assert ranker.score(*held_out) == pytest.approx(history.max())


def test_early_stopping_holds_out_whole_queries(train):
    x, _, qid = train
    noise = np.random.default_rng(0).integers(2, size=len(x))
    ranker = trees(
        num_leaves=63, min_child_samples=1, early_stopping_rounds=99, validation_fraction=0.3
    )
    ranker.fit(x[::-1], noise, qid % 20, sample_weight=1 + noise, query_weight=np.arange(1, 21))
    assert len(ranker.validation_scores_) == 20
    assert ranker.validation_scores_.max() < 0.8  # rows that it trained on would reach 1


def test_importances_find_the_planted_features(train):
    shares = trees().fit(*train).feature_importances_
    assert shares.sum() == pytest.approx(1)
    assert shares[:2].sum() > 0.9


@pytest.mark.parametrize("holds_out", [False, True])
def test_categories_and_missing_values_survive_saving(train, tmp_path, holds_out):
    _, y, qid = train
    table = pd.DataFrame(
        {"kind": pd.Categorical(np.array(list("dacb"))[y]), "gap": np.nan, "qid": qid}
    )
    ranker = trees(min_child_samples=2, early_stopping_rounds=5)
    ranker.fit(table, y, eval_set=None if holds_out else (table, y)).save(tmp_path / "ranker")
    recoded = table.assign(kind=table["kind"].cat.reorder_categories(list("cdba")))
    assert load(tmp_path / "ranker").score(recoded, y) == pytest.approx(
        sl.metrics.ndcg(y, y, qid), 0.02
    )


@pytest.mark.parametrize(("fitted", "later"), [("category", int), (int, "category")])
def test_values_are_never_taken_for_category_codes(train, fitted, later):
    _, y, qid = train
    table = pd.DataFrame({"shop": 10 * y + 10, "qid": qid})
    table, other = table.astype({"shop": fitted}), table.astype({"shop": later})
    with pytest.raises(ValueError, match="pandas categories"):
        trees().fit(table, y).predict(other)
    with pytest.raises(ValueError, match="pandas categories"):
        trees().fit(table, y, eval_set=(other, y))


@pytest.mark.parametrize("convert", [partial(pd.cut, bins=4), pd.to_datetime])
def test_categories_may_be_intervals_or_dates(train, convert):
    _, y, qid = train
    table = pd.DataFrame({"band": pd.Categorical(convert(y)), "qid": qid})
    before = table.copy()
    assert trees(min_child_samples=2).fit(table, y).score(table, y) > 0.9
    pd.testing.assert_frame_equal(table, before)


def test_trees_whose_categories_were_lost_still_take_the_same_table(train):
    _, y, qid = train
    table = pd.DataFrame({"shop": pd.Categorical(y), "qid": qid})
    ranker = trees().fit(table, y)
    expected, ranker.booster_.pandas_categorical = ranker.predict(table), None
    assert_array_equal(ranker.predict(table), expected)


def test_an_arrow_tables_qid_is_no_feature(make, train):
    x, y, qid = train
    table = pyarrow.table({**dict(zip("abcde", x.T, strict=True)), "qid": qid})
    assert_allclose(make().fit(table, y).predict(table), make().fit(*train).predict(x), atol=1e-4)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"lightgbm_params": {"max_bins_": 9}}, "does not know"),
        ({"lightgbm_params": {"eta": 0.5}}, "own parameters"),
        ({"lightgbm_params": {"boosting": "dart"}}, "own parameters"),
        ({"num_leaves": 1}, "num_leaves"),
    ],
)
def test_no_tree_parameter_is_ignored(train, settings, message):
    with pytest.raises(ValueError, match=message):
        trees(**settings).fit(*train)


def test_a_change_to_the_booster_reaches_the_scores(train):
    ranker = trees().fit(*train)
    before = ranker.predict(train[0])
    ranker.booster_.set_leaf_output(0, 0, 100)
    assert ranker.predict(train[0]).max() > before.max() + 50
    kept = ranker.booster_
    ranker.predict(train[0])
    kept.set_leaf_output(0, 0, 200)
    assert ranker.predict(train[0]).max() > before.max() + 150


def test_trees_that_nobody_holds_are_scored_natively(train, monkeypatch):
    ranker = trees(early_stopping_rounds=5).fit(*train)
    expected = ranker.booster_.predict(train[0])
    monkeypatch.delattr(lightgbm.Booster, "predict")
    for each in (ranker, pickle.loads(pickle.dumps(ranker))):
        assert_array_equal(each.predict(train[0]), expected)


@pytest.mark.parametrize("added", [b"9", b"1 "])
@pytest.mark.parametrize("field", [b"split_feature=", b"left_child=", b"num_leaves="])
def test_indices_in_a_saved_tree_are_checked(train, tmp_path, field, added):
    trees().fit(*train).save(tmp_path / "ranker")
    kind, settings, arrays = _files.read(tmp_path / "ranker", ["LambdaMART"])
    text = arrays["trees"].tobytes().replace(field, field + added, 1)
    _files.write(tmp_path / "ranker", kind, settings, arrays | {"trees": np.frombuffer(text, "u1")})
    with pytest.raises(sl.FileFormatError):
        load(tmp_path / "ranker")


def test_linear_ranknet_is_logistic_regression_on_differences(train):
    x, y, qid = train
    better, worse = np.nonzero((y[:, None] > y) & (qid[:, None] == qid))
    gaps = (x[better] - x[worse]) / x.std(axis=0)
    reference = LogisticRegression(C=1e9, fit_intercept=False, tol=1e-9, max_iter=500)
    reference.fit(np.vstack([gaps, -gaps]), np.repeat([1, 0], len(gaps)))
    ours = LinearRanker(objective="ranknet", alpha=0).fit(x, y, qid)
    assert_allclose(ours.coef_ * x.std(axis=0), reference.coef_[0], atol=0.02)


def test_linear_squared_loss_is_least_squares(train):
    x, y, qid = train
    weights = np.linspace(0, 2, len(y))
    reference = LinearRegression().fit(x, regression_targets(y, qid), sample_weight=weights)
    ours = LinearRanker(objective="squared", alpha=0).fit(x, y, qid, sample_weight=weights)
    assert_allclose(ours.predict(x), reference.predict(x), atol=1e-3)
