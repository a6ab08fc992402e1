import numpy as np
import pytest

import shortlist as sl
from shortlist import bench
from shortlist.bench import Point, Setting, Workload

LINE = np.array([[0.0], [1], [2], [2], [5]])


@pytest.mark.parametrize(
    ("ids", "hits"),
    [([0, 1, 2], 3), ([3, 0, 1], 3), ([0, 1, 4], 2), ([0, 0, 0], 1), ([0, -1, 99], 1)],
)
def test_a_tie_is_a_hit_and_repeats_and_padding_are_not(ids, hits):
    assert Workload(LINE, [[0]], "l2", k=3).recall([ids]) == pytest.approx(hits / 3)


@pytest.mark.parametrize("metric", ["l2", "cosine", "ip"])
def test_recall_is_the_overlap_with_the_true_neighbours(metric):
    random = np.random.default_rng(0)
    base, queries = np.split(random.normal(size=(320, 6)) * random.lognormal(size=(320, 1)), [300])
    costs = {
        "l2": np.linalg.norm(base - queries[:, None], axis=2),
        "cosine": -queries @ base.T / np.linalg.norm(base, axis=1),
        "ip": -queries @ base.T,
    }
    order = np.argsort(costs[metric])
    for truth in (None, order):
        workload = Workload(base, queries, metric, k=10, truth=truth)
        assert workload.recall(order[:, 3:13].astype(np.uint64)) == pytest.approx(0.7)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"k": 6}, "k must be between 1 and 5"),
        ({"k": 2, "truth": [[0]]}, r"truth must be \(1, 2\) integers"),
        ({"k": 2, "truth": [[0, 7]]}, "2 distinct rows"),
        ({"k": 1, "truth": [[0]], "metric": "l1"}, "metric must be"),
        ({"queries": [[0, 1]]}, "the rows have 1 values, the queries 2"),
        ({"queries": np.empty((0, 1))}, "at least one"),
    ],
)
def test_a_workload_is_checked(options, message):
    with pytest.raises(ValueError, match=message):
        Workload(**{"base": LINE, "queries": [[0]]} | options)


def test_a_sweep_times_both_modes_and_stops_at_its_recall(monkeypatch):
    clock = [0.0]
    monkeypatch.setattr(bench.time, "perf_counter", lambda: clock[0])

    def settings():
        for answer in ([4, 3], [0, 4], [0, 1], [0, 1]):

            def search(queries, answer=answer):
                clock[0] += 1 + len(queries)
                return np.tile(answer, (len(queries), 1))

            yield Setting(str(answer), search)

    workload = Workload(LINE, [[0], [0], [0]], "l2", k=2)
    assert [point[1:] for point in workload.sweep(settings())] == [
        (recall, 1 / 2, 3 / 4) for recall in (0, 0.5, 1)
    ]
    assert len(list(workload.sweep(settings(), slowest=1))) == 1


def test_speed_is_read_off_the_frontier():
    points = [
        Point("", 0.8, 400, 1),
        Point("", 0.85, 90, 2),
        Point("", 1, 100, 3),
        Point("", 1, 9, 4),
    ]
    assert bench.frontier(points) == [points[0], points[2]]
    speeds = [bench.speed_at(points, recall) for recall in (0.5, 0.9, 1)]
    assert speeds == pytest.approx([400, 200, 100])
    assert bench.speed_at(points, 0.9, "batch") == pytest.approx(4)
    assert bench.speed_at(points[:2], 0.9) is None


def test_our_own_settings_are_swept_and_plotted(tmp_path):
    base, queries = np.split(np.random.default_rng(0).normal(size=(220, 8)), [200])
    index = sl.Index(8)
    index.add(base)
    points = list(Workload(base, queries).sweep(bench.recall_settings(index, recalls=[1])))
    assert [point[:2] for point in points] == [("recall=1", 1)]
    bench.plot({r"$\ours$": points, "none": []}, tmp_path / "plot.svg", title="a$^$")
    assert r"$\ours$" in (tmp_path / "plot.svg").read_text()
