import os
import pickle
import shutil
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import dask.array as da
import numpy as np
import pytest
from distributed import Client, LocalCluster

import shortlist as sl
from shortlist.sharding import ShardedIndex

GOLDEN = Path(__file__).parent / "golden"
# Few distinct values, so that ties abound.
ROWS = np.random.default_rng(0).integers(-2, 3, (900, 6)).astype(np.float32)
QUERIES = ROWS[::60] + 1


@pytest.fixture(scope="module")
def client():
    with (
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            processes=True,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0", "dashboard": False},
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


def exact(rows, metric="l2"):
    index = sl.ExactIndex(rows.shape[1], metric)
    index.add(rows)
    return index


def build(client, folder, source=None, metric="l2", **options):
    source = da.from_array(ROWS, (250, 4)) if source is None else source
    return ShardedIndex.build(client, source, folder, metric, **{"kind": "ExactIndex"} | options)


@pytest.mark.parametrize("metric", ["l2", "cosine", "ip"])
def test_exact_shards_equal_one_exact_index(client, tmp_path, metric):
    sharded, whole = build(client, tmp_path, metric=metric), exact(ROWS, metric)
    assert (len(sharded), len(sharded.paths), sharded.dim, sharded.metric) == (900, 4, 6, metric)
    each = [np.arange(at, 900, 7) for at in range(len(QUERIES))]
    for queries, k, filters in [
        (QUERIES, 10, {}),
        (QUERIES, 1000, {}),
        (QUERIES[0].tolist(), 3, {"allow": sl.IdSet([5, 899])}),
        (QUERIES, 20, {"allow": each, "exclude": range(100)}),
        (QUERIES[:0], 3, {}),
    ]:
        found = sharded.search(queries, k, **filters)
        for ours, expected in zip(found, whole.search(queries, k, **filters), strict=True):
            np.testing.assert_array_equal(ours, expected, strict=True)
    np.testing.assert_array_equal(sharded.get([[899, 0], [250, 249]]), ROWS[[[899, 0], [250, 249]]])


def test_files_become_ordinary_indexes_without_being_read_here(client, tmp_path, monkeypatch):
    paths = [tmp_path / f"{name}.npz" for name in "abc"]
    for path, rows in zip(paths, np.split(ROWS, [700, 700]), strict=True):
        np.savez(path, rows=rows, other=ROWS[:1])
    monkeypatch.setattr(sl.io.vectors, "_array_blocks", None)
    options = {"shard_rows": 300, "read_options": {"key": "rows"}}
    sharded = build(client, tmp_path / "index", paths[:2], **options)
    assert sharded.add(paths[2], **options) == range(700, 900)
    shards = [sl.load(path) for path in ShardedIndex(client, tmp_path / "index").paths]
    assert list(map(len, shards)) == [300, 300, 100, 200]
    np.testing.assert_array_equal(np.concatenate([s.ids() for s in shards]), np.arange(900))
    np.testing.assert_array_equal(sharded.search(QUERIES), exact(ROWS).search(QUERIES))


def test_approximate_shards_of_rows_made_on_the_workers_reach_the_recall(client, tmp_path):
    here = os.getpid()

    def on_a_worker(block):
        assert os.getpid() != here
        return block

    rows = da.random.default_rng(0).normal(size=(24_000, 12), chunks=(5000, 12))
    source = rows.map_blocks(on_a_worker, meta=np.empty((0, 0)))
    sharded = build(client, tmp_path, source, kind="Index", shard_rows=12_000)
    assert [sl.load(path).stats().buckets > 0 for path in sharded.paths] == [True, True]
    queries = np.random.default_rng(1).normal(size=(300, 12))
    workload = sl.bench.Workload(rows.compute(scheduler="sync"), queries, "l2")
    assert workload.recall(sharded.search(queries, recall=0.95).ids) >= 0.94
    assert workload.recall(sharded.search(queries, probes=1).ids) < 0.94


def test_mistakes_are_named_and_change_nothing(client, tmp_path):
    sharded, stale = build(client, tmp_path), ShardedIndex(client, tmp_path)
    bad = ROWS.copy()
    bad[507] = np.nan
    for call, error, message in [
        (lambda: build(client, tmp_path), FileExistsError, "already holds an index"),
        (lambda: build(client, tmp_path / "new", kind="flat"), ValueError, "kind must be"),
        (lambda: build(client, tmp_path / "new", smal=True), TypeError, "smal"),
        (lambda: ShardedIndex(client, tmp_path / "new"), FileNotFoundError, "manifest"),
        (lambda: ShardedIndex(tmp_path, client), TypeError, "client must be"),
        (lambda: sharded.add(ROWS), TypeError, "must be a Dask array"),
        (lambda: sharded.add(tmp_path / "none.npy"), FileNotFoundError, "none.npy"),
        (lambda: sharded.add(da.ones((3, 5))), ValueError, "5 values"),
        (lambda: sharded.add(da.from_array(bad, 500)), ValueError, "from id 1400: .*row 7"),
        (lambda: sharded.search(ROWS[0, :5]), ValueError, "5 values"),
        (lambda: sharded.search(bad), ValueError, "507"),
        (lambda: sharded.get([0, 900]), KeyError, "900"),
    ]:
        with pytest.raises(error, match=message):
            call()
    assert sharded.add(da.ones((3, 6))) == range(900, 903)
    with pytest.raises(RuntimeError, match="has changed"):
        stale.add(da.ones((3, 6)))
    assert len(ShardedIndex(client, tmp_path)) == 903


def test_a_shard_moves_between_workers_as_its_path(client, tmp_path):
    sharded = build(client, tmp_path)
    assert len(pickle.dumps(sharded._shards[0].result())) < 1000
    client.replicate(sharded._shards)
    for _ in range(3):
        np.testing.assert_array_equal(sharded.search(QUERIES), exact(ROWS).search(QUERIES))


def test_an_empty_index_pads(client, tmp_path):
    assert build(client, tmp_path, da.ones((0, 6))).search(ROWS[0], 2).ids.tolist() == [-1, -1]


def test_the_golden_folder_opens_and_a_wrong_or_missing_shard_is_an_error(client, tmp_path):
    folder = shutil.copytree(GOLDEN, tmp_path / "moved")
    sharded = ShardedIndex(client, folder)
    np.testing.assert_array_equal(sharded.search(QUERIES), exact(ROWS[:30]).search(QUERIES))
    sharded.paths[0].replace(sharded.paths[1])
    with pytest.raises((FileNotFoundError, sl.FileFormatError), match="shard-"):
        ShardedIndex(client, folder)
    shutil.copy(GOLDEN / sharded.paths[0].name, folder)
    with pytest.raises(sl.FileFormatError, match="20 rows, and its manifest says 10"):
        ShardedIndex(client, folder)


def test_a_worker_killed_during_a_search_costs_no_rows(client, tmp_path):
    sharded, started = build(client, tmp_path / "index"), tmp_path / "started"

    def stall_searches():
        def search(*arguments, **options):
            started.touch()
            time.sleep(100)

        sl.ExactIndex.search = search
        return os.getpid()

    victim = next(iter(client.who_has(sharded._shards).values()))[0]
    process = client.run(stall_searches, workers=[victim])[victim]
    with ThreadPoolExecutor() as pool:
        found = pool.submit(sharded.search, QUERIES, 900)
        while not started.exists():
            assert not found.done()
            time.sleep(0.01)
        os.kill(process, signal.SIGKILL)
        np.testing.assert_array_equal(found.result(60), exact(ROWS).search(QUERIES, 900))
