"""Times each public call beside its fastest peer, or plain NumPy, and lists the worst first.

A case asks for `versus`, and for `size` if it runs on a small input, a usual one and ten times
that::

    def test_topk(versus, size):
        scores = make_scores(size(100, 100_000))
        versus(lambda: sl.topk(scores, 10), numpy=lambda: numpy_topk(scores, 10))
"""

import sys
import time
from dataclasses import dataclass

import pytest
from footprint import peak_of
from side_by_side import best_times
from threadpoolctl import threadpool_limits

SECONDS_A_SIDE = 0.02
RESULTS = pytest.StashKey[list]()


@dataclass
class Result:
    name: str
    seconds: float
    peak: float
    rival: str
    rival_seconds: float
    rival_peak: float

    @property
    def ratio(self):
        return self.rival_seconds / self.seconds


def timed(work):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def first_call(work):
    """Return the seconds and the peak bytes of a call, which also warms `work` up."""
    return peak_of(lambda: timed(work)) if sys.platform == "linux" else (timed(work), float("nan"))


def measure(work, once):
    """Return the best seconds a call and the peak bytes. A long call is made only once."""
    seconds, peak = first_call(work)
    if not once and seconds < 10 * SECONDS_A_SIDE:
        seconds = timed(work)
        if seconds < SECONDS_A_SIDE:
            seconds = best_times([work], 4, max(1, int(SECONDS_A_SIDE / 4 / seconds)))[0]
    return seconds, peak


@pytest.fixture(params=["small", "usual", "tenfold"])
def size(request):
    """`size(small, usual)` is whichever of those, or ten times the usual, this run is for."""
    if request.param == "small":
        return lambda small, usual: small
    return lambda small, usual: usual * (10 if request.param == "tenfold" else 1)


@pytest.fixture(scope="module")
def one_thread():
    """Holds the rivals' BLAS and OpenMP to one thread."""
    with threadpool_limits(1):
        yield


@pytest.fixture
def versus(request, benchmark):
    """`versus(ours, name=theirs, ...)` times them all, and keeps the fastest rival.

    With `once=True` each is called once, for work that changes what it works on. A case that
    calls it more than once names each `part`.
    """

    results = []

    def run(ours, *, part="", once=False, **rivals):
        figures = []
        if results:
            figures.extend(measure(ours, once))
        else:  # pytest-benchmark takes one figure a case
            benchmark.pedantic(lambda: figures.extend(measure(ours, once)))
            if benchmark.stats:
                benchmark.stats.stats.data[:] = figures[:1]
        measured = {name: measure(work, once) for name, work in rivals.items()}
        rival = min(measured, key=measured.get)
        name = f"{request.node.name.removeprefix('test_')} {part}".strip()
        results.append(Result(name, *figures, rival, *measured[rival]))
        benchmark.extra_info[part or "result"] = vars(results[-1])
        request.config.stash.setdefault(RESULTS, []).append(results[-1])

    return run


def pytest_terminal_summary(terminalreporter, config):
    results = sorted(config.stash.get(RESULTS, []), key=lambda result: result.ratio)
    if not results:
        return
    seconds = {result.name: result.seconds for result in results}
    terminalreporter.section("against the fastest rival, worst first")
    line = "{:>8} {:>12} {:>12} {:>8} {:>8} {:>7}  {}"
    titles = "ratio", "our us", "their us", "our MB", "their MB", "growth", "case (rival)"
    terminalreporter.line(line.format(*titles))
    for result in results:
        usual = seconds.get(result.name.replace("tenfold", "usual"))
        terminalreporter.line(
            line.format(
                f"{result.ratio:.2f}x",
                *(f"{time * 1e6:,.1f}" for time in (result.seconds, result.rival_seconds)),
                *(f"{peak / 1e6:,.1f}" for peak in (result.peak, result.rival_peak)),
                f"{result.seconds / usual:.1f}x" if usual and "tenfold" in result.name else "",
                f"{result.name} ({result.rival})",
            )
        )
