"""Whether one run beats another by more than chance."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from shortlist._arrays import as_count, as_floats, require_choice
from shortlist._ids import IdMap
from shortlist.metrics._evaluation import Evaluation

_SIGNS_PER_BLOCK = 1 << 20
_BITS_OF_BYTES = np.unpackbits(np.arange(256, dtype=np.uint8)[None], axis=0).astype(np.float64)


class Comparison(NamedTuple):
    """The mean of ``candidate - baseline`` over the queries, its interval and two-sided test.

    Attributes
    ----------
    difference, low, high : float
        The mean and its confidence interval.
    p_value : float
    baseline, candidate : float
        Each run's mean.
    wins, ties, losses : int
        The queries on which the candidate is higher, equal and lower.
    """

    difference: float
    low: float
    high: float
    p_value: float
    baseline: float
    candidate: float
    wins: int
    ties: int
    losses: int

    def __repr__(self) -> str:
        return (
            f"Comparison({self.baseline:.4f} to {self.candidate:.4f}: {self.difference:+.4f} "
            f"({self.low:+.4f}, {self.high:+.4f}), p={self.p_value:.2g}; "
            f"{self.wins:,} wins, {self.ties:,} ties, {self.losses:,} losses)"
        )


def compare(
    baseline: Evaluation | ArrayLike,
    candidate: Evaluation | ArrayLike,
    metric: str | None = None,
    *,
    confidence: float = 0.95,
    test: str = "t",
    resamples: int = 10_000,
    seed: int = 0,
) -> Comparison:
    """Compare two runs query by query.

    Parameters
    ----------
    baseline, candidate : Evaluation or array_like
        Two evaluations, which are paired by query id, or two arrays of per-query values. A query
        that either skipped (NaN) is left out.
    metric : str, optional
        Which of the evaluations' metrics to compare, if they hold several.
    confidence : float
        The coverage of the interval, which is Student's.
    test : {"t", "randomization"}
        The paired t-test, or Fisher's test that flips the differences' signs at random.
    resamples, seed : int
        How many flips the randomization test draws, and from what seed.

    Returns
    -------
    Comparison

    Examples
    --------
    >>> result = compare([0.2, 0.5, 0.4, 0.7], [0.4, 0.6, 0.7, 0.9])
    >>> round(result.difference, 3), round(result.low, 3), round(result.p_value, 3)
    (0.2, 0.07, 0.016)
    """
    from scipy.special import stdtr, stdtrit

    require_choice(test, "test", ("t", "randomization"))
    if not 0 < confidence < 1:
        raise ValueError(f"confidence must be between 0 and 1, not {confidence}")
    before, after = _paired(baseline, candidate, metric)
    gaps = after - before
    count = len(gaps)
    if count < 2:
        raise ValueError(f"a comparison needs at least 2 queries, not {count}")
    mean, error = float(gaps.mean()), float(gaps.std(ddof=1) / np.sqrt(count))
    if test == "randomization":
        p_value = _randomization(gaps, as_count(resamples, "resamples"), seed)
    else:
        p_value = float(2 * stdtr(count - 1, -abs(mean) / error) if error else mean == 0)
    margin = error * float(stdtrit(count - 1, (1 + confidence) / 2))
    wins, losses = int((gaps > 0).sum()), int((gaps < 0).sum())
    means = float(before.mean()), float(after.mean())
    return Comparison(
        mean, mean - margin, mean + margin, p_value, *means, wins, count - wins - losses, losses
    )


def _paired(
    baseline: Evaluation | ArrayLike, candidate: Evaluation | ArrayLike, metric: str | None
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    if isinstance(baseline, Evaluation) and isinstance(candidate, Evaluation):
        shared = [name for name in baseline if name in candidate]
        name = shared[0] if metric is None and len(shared) == 1 else str(metric)
        require_choice(name, "metric", shared)
        known, rows = IdMap.factorize(baseline.queries, "the baseline's queries")
        others = known.rows(candidate.queries, "the candidate's queries")
        if len(others) != len(rows) or (others < 0).any():
            raise ValueError(
                f"the runs must cover the same queries, but of {len(rows)} and {len(others)} "
                f"they share {(others >= 0).sum()}"
            )
        before = baseline.per_query[name][np.argsort(rows)]
        after = candidate.per_query[name][np.argsort(others)]
    elif isinstance(baseline, Evaluation) or isinstance(candidate, Evaluation) or metric:
        raise TypeError("compare two Evaluations on a metric, or two arrays of per-query values")
    else:
        before = as_floats(baseline, "baseline", ndim=1, dtype=np.float64)
        after = as_floats(candidate, "candidate", ndim=1, dtype=np.float64)
        if len(before) != len(after):
            raise ValueError(f"baseline has {len(before)} queries, but candidate has {len(after)}")
    counted = ~(np.isnan(before) | np.isnan(after))
    for name, values in (("baseline", before), ("candidate", after)):
        if np.count_nonzero(np.isinf(values)):
            raise ValueError(f"{name} has an infinite value, so it has no mean")
    return before[counted], after[counted]


def _randomization(gaps: NDArray[np.float64], resamples: int, seed: int) -> float:
    random = np.random.default_rng(seed)
    total = gaps.sum()
    observed = abs(total) - 1e-12 * np.abs(gaps).sum()  # an equal sum may round either way
    # One random byte flips eight gaps, whose 256 possible sums are tabulated.
    padded = np.concatenate([gaps, np.zeros(-len(gaps) % 8)])
    sums = padded.reshape(-1, 8) @ _BITS_OF_BYTES
    starts, block = np.arange(0, sums.size, 256), max(16, _SIGNS_PER_BLOCK // len(gaps))
    as_extreme = 0
    for done in range(0, resamples, block):
        shape = min(block, resamples - done), -(-len(gaps) // 8)
        octets = np.frombuffer(random.bytes(shape[0] * shape[1]), np.uint8).reshape(shape)
        flipped = sums.take(octets + starts) @ np.ones(shape[1])
        as_extreme += int(np.count_nonzero(np.abs(total - 2 * flipped) >= observed))
    return (as_extreme + 1) / (resamples + 1)
