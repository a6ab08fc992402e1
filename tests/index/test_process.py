"""Threads, forks, signals and a lack of memory."""

import io
import os
import pickle
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import shortlist as sl
from shortlist.index._learning import Learner


@pytest.mark.threads
def test_any_mix_of_calls_from_many_threads(kind, build, topics):
    """Row i is always rows[i], and the first 2,500 are never removed."""
    rows, done = topics(7000, 8), threading.Event()
    index, stable = build(kind, rows[:2500]), sl.IdSet(range(2500))
    index = pickle.loads(pickle.dumps(index))

    def write(first):
        for ids in np.arange(first, first + 2000).reshape(-1, 100):
            index.add(rows[ids], ids, threads=2)
            index.remove(ids[:30])
            index.upsert(rows[ids[30:40]], ids[30:40])

    def search():
        found = index.search(rows[:70], 5, threads=2)
        true = np.linalg.norm(rows[found.ids] - rows[:70, None], axis=2)
        np.testing.assert_allclose(found.distances, true, 1e-5)
        assert (index.search(rows[:9], 5, allow=stable).ids < 2500).all()

    def save():
        loaded = pickle.loads(pickle.dumps(index))
        np.testing.assert_array_equal(loaded.get(loaded.ids()), rows[loaded.ids()])
        assert index.stats().rows >= 2500

    def repeat(call):
        while call() or not done.wait(0.002):
            pass

    with ThreadPoolExecutor(5) as pool:
        readers = [pool.submit(repeat, call) for call in (search, search, save)]
        try:
            list(pool.map(write, [2500, 4500]))
        finally:
            done.set()
        for reader in readers:
            reader.result()
    assert len(index) == 2500 + 2 * 1400


@pytest.mark.threads
def test_searches_go_on_while_an_index_learns(build, topics, monkeypatch):
    index, sizes = build(sl.Index, topics(3000)), []

    def search_from_another_thread(self, done):
        with ThreadPoolExecutor(1) as pool:
            sizes.append(pool.submit(lambda: len(index.search_radius(topics(1), 1e9).ids)).result())

    monkeypatch.setattr(Learner, "advance", search_from_another_thread)
    index.add(topics(2000))
    assert (set(sizes), len(index)) == ({3000}, 5000)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_child_forked_in_the_middle_of_a_change(build, topics, monkeypatch):
    index, rows = build(sl.Index, topics(3000)), topics(2000)
    index.search(rows, threads=2)
    learning, forked = threading.Event(), threading.Event()
    monkeypatch.setattr(Learner, "advance", lambda *_: learning.set() or forked.wait())
    writer = threading.Thread(target=index.add, args=[rows])
    writer.start()
    learning.wait()
    if (child := os.fork()) == 0:
        try:
            signal.alarm(60)
            ids = index.add(rows[:100])
            os._exit(int((index.search(rows, 1, threads=2).ids[:100, 0] != ids).any()))
        finally:
            os._exit(2)
    forked.set()
    writer.join()
    assert os.waitpid(child, 0)[1] == 0


@pytest.fixture
def after_a_moment():
    """Run a signal handler once this process has computed for 20 ms."""
    before = signal.getsignal(signal.SIGVTALRM)

    def arrange(handler):
        signal.signal(signal.SIGVTALRM, handler)
        signal.setitimer(signal.ITIMER_VIRTUAL, 0.02)

    yield arrange
    signal.setitimer(signal.ITIMER_VIRTUAL, 0)
    signal.signal(signal.SIGVTALRM, before)


def test_ctrl_c_stops_a_search(kind, build, after_a_moment):
    """Among identical rows it would take hours, and end on its last query's error."""
    index = build(kind, np.full((5000, 2), 0.5))
    queries = np.ones((3_000_000, 2), np.float32)
    queries[-1] = np.nan
    after_a_moment(signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        index.search(queries, 1, threads=2)
    assert index.search([1, 1], 1).ids == 0


@pytest.mark.parametrize("kind", [sl.Index, sl.LSHIndex])
def test_ctrl_c_undoes_an_add(kind, build, topics, after_a_moment):
    index, rows = build(kind, topics(3000)), topics(200_000)
    before = pickle.dumps(index)
    after_a_moment(signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        index.add(rows)
    assert pickle.dumps(index) == before


def test_a_signal_handler_may_read_but_not_change(build, topics, after_a_moment):
    index, rows, sizes = build(sl.Index, topics(3000)), topics(200_000), []

    def handle(*_):
        index.save(io.BytesIO())
        sizes.append(len(index))
        index.remove(0)

    after_a_moment(handle)
    with pytest.raises(RuntimeError, match="inside another call"):
        index.add(rows)
    assert sizes == [len(index)] == [3000]


@pytest.mark.unsanitized
@pytest.mark.skipif(not os.path.exists("/proc/self/statm"), reason="needs Linux")
def test_running_out_of_memory_leaves_the_index_whole(kind, run_python):
    result = run_python(
        """
        import pickle, resource, sys
        import numpy as np
        import shortlist as sl

        rows = np.random.default_rng(0).standard_normal((100_000, 32), np.float32)
        index = getattr(sl, sys.argv[1])(32)
        index.add(rows[:3000])
        before, failures = pickle.dumps(index), 0
        for spare in range(0, 400 << 20, 6 << 20):
            used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
            resource.setrlimit(resource.RLIMIT_AS, (used + spare, -1))
            try:
                index.add(rows, threads=1)
                break
            except MemoryError:
                resource.setrlimit(resource.RLIMIT_AS, (-1, -1))
                failures += 1
                assert pickle.dumps(index) == before
        assert failures > 2 and len(index) == 103_000
        """,
        kind.__name__,
        OPENBLAS_NUM_THREADS="1",
    )
    assert result.returncode == 0, result.stderr


def test_learning_shows_a_bar_only_on_a_terminal(build, topics, monkeypatch):
    class Terminal(io.StringIO):
        def isatty(self):
            return True

    clock = iter(range(10**6))  # a second passes at each look
    monkeypatch.setattr("tqdm.std.time", lambda: next(clock))
    for stream, shown in [(Terminal(), True), (io.StringIO(), False)]:
        monkeypatch.setattr("sys.stderr", stream)
        build(sl.Index, topics(3000))
        assert ("learning buckets" in stream.getvalue()) == shown


def test_a_daemon_thread_may_be_searching_at_exit(run_python):
    result = run_python(
        """
        import threading, time
        import numpy as np
        import shortlist as sl

        class Slow:
            def __del__(self, sleep=time.sleep):
                sleep(0.2)

        def serve(search, rows):
            while True:
                search(rows)

        rows, index, slow = np.random.default_rng(0).random((500, 8), "f"), sl.ExactIndex(8), Slow()
        index.add(rows)
        time.slow = slow  # exit lasts until the thread has asked for the GIL
        threading.Thread(target=serve, args=(index.search, rows), daemon=True).start()
        time.sleep(0.05)
        """
    )
    assert (result.returncode, result.stderr) == (0, "")
