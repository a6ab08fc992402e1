import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import neighbors
from sklearn.manifold import TSNE, trustworthiness
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from shortlist.compat import KNeighborsTransformer, NearestNeighbors, UnsupportedError


@parametrize_with_checks([NearestNeighbors(), KNeighborsTransformer()])
def test_estimator_checks(estimator, check):
    check(estimator)


def assert_same_graph(ours, theirs):
    assert type(ours) is type(theirs)
    assert ours.shape == theirs.shape
    assert_array_equal(ours.indptr, theirs.indptr)
    assert_array_equal(ours.indices, theirs.indices)
    assert_allclose(ours.data, theirs.data, atol=1e-5)


@pytest.mark.parametrize(
    ("metric", "radius"), [("minkowski", 2), ("sqeuclidean", 4), ("cosine", 0.2)]
)
@pytest.mark.parametrize("given", [True, False])
def test_results_are_scikit_learns(rows, metric, radius, given):
    base, queries = rows[20:].astype(float), rows[:20].astype(float) if given else None
    ours, theirs = (
        kind(metric=metric, radius=radius).fit(base)
        for kind in (NearestNeighbors, neighbors.NearestNeighbors)
    )
    for mode in ("distance", "connectivity"):
        assert_same_graph(*(e.kneighbors_graph(queries, mode=mode) for e in (ours, theirs)))
    assert_same_graph(
        *(e.radius_neighbors_graph(queries, None, "distance", True) for e in (ours, theirs))
    )
    found, expected = (e.radius_neighbors(queries, sort_results=True)[1] for e in (ours, theirs))
    assert [ids.tolist() for ids in found] == [ids.tolist() for ids in expected]


@pytest.mark.parametrize("mode", ["distance", "connectivity"])
def test_the_transformer_is_scikit_learns(rows, mode):
    kinds = (KNeighborsTransformer, neighbors.KNeighborsTransformer)
    assert_same_graph(*(kind(mode=mode).fit_transform(rows.astype(float)) for kind in kinds))


def test_self_comes_first_among_duplicates(rows):
    twins = np.repeat(rows[:4], [1, 3, 9, 20], axis=0)
    transformer = KNeighborsTransformer(n_neighbors=4).fit(twins)
    graph = transformer.transform(twins.copy())
    ids, distances = graph.indices.reshape(-1, 5), graph.data.reshape(-1, 5)
    assert_array_equal(ids[:, 0], range(len(twins)))
    assert all(len(set(row)) == 5 for row in ids)
    assert (np.diff(distances) >= 0).all()
    assert_allclose(distances, np.linalg.norm(twins[ids] - twins[:, None], axis=2), rtol=1e-5)
    assert_array_equal(transformer.kneighbors(return_distance=False), ids[:, 1:])


def test_values_far_from_zero_keep_their_differences():
    times = 1.7e12 + np.array([[0.0], [1], [3], [7]])
    distances, ids = NearestNeighbors(n_neighbors=1).fit(times).kneighbors()
    assert (distances.ravel().tolist(), ids.ravel().tolist()) == ([1, 1, 2, 4], [1, 0, 1, 2])


def test_recall(crowd, recall_of):
    low, default, exact = (
        recall_of(NearestNeighbors(**options).fit(crowd[0]).kneighbors(crowd[1], 10)[1])
        for options in ({"recall": 0.7}, {}, {"recall": 0.7, "algorithm": "brute"})
    )
    assert low < 0.97 < default <= exact == 1


def test_tsne_takes_the_graph(rows):
    points = rows[:120] + 8 * np.eye(8)[np.arange(120) % 4]
    points[1] = points[0]
    tsne = TSNE(metric="precomputed", init="random", perplexity=5, max_iter=300, random_state=0)
    embedding = make_pipeline(KNeighborsTransformer(n_neighbors=16), tsne).fit_transform(points)
    assert trustworthiness(points, embedding) > 0.9


@pytest.mark.parametrize("options", [{"p": 1}, {"metric": "manhattan"}, {"metric": max}])
def test_other_metrics_are_refused(rows, options):
    with pytest.raises(UnsupportedError):
        NearestNeighbors(**options).fit(rows)
