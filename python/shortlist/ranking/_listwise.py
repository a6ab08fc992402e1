"""Losses on whole lists: the Plackett-Luce likelihood, and a metric smoothed by noise."""

from itertools import count
from typing import Any

from numpy.typing import ArrayLike, NDArray

from shortlist import _native
from shortlist._arrays import as_column, as_count, require_choice, require_finite
from shortlist._queries import Qid, Queries
from shortlist.metrics._conventions import Conventions, Measure
from shortlist.ranking._objective import Objective, Solution, as_positive


class ListMLE(Objective):
    """Minus the Plackett-Luce log-likelihood of the rows in order of label.

    Each row is picked by a softmax over itself and the rows with a lower label. With distinct
    labels that is ListMLE; with equal ones, the order of the input has no effect.

    Parameters
    ----------
    labels, qid, group, threads, sample_weight, query_weight
        See `lambdarank`.
    k : int, optional
        Count only the picks of the best `k` rows, and of those that tie with the last of them.
    """

    def __init__(
        self,
        labels: ArrayLike,
        qid: Qid = None,
        group: ArrayLike | None = None,
        *,
        k: int | None = None,
        sample_weight: ArrayLike | None = None,
        query_weight: ArrayLike | None = None,
        threads: int | None = None,
    ) -> None:
        labels = as_column(labels, "labels")
        require_finite(labels, "labels")
        queries = Queries.of(labels.shape, qid, group)
        super().__init__(queries, sample_weight, query_weight, threads, has_exact_loss=True)
        self._labels = queries.grouped(labels).copy()
        self._k = None if k is None else as_count(k, "k", most=2**62)

    def _solve(self, scores: NDArray[Any], with_loss: bool) -> Solution:
        return _native.listmle(self._labels, self.queries.offsets, scores, self._k, self._threads)


class SmoothedMetric(Objective):
    """Minus the expected value of a metric when noise is added to the scores.

    The value and its gradient are unbiased estimates from samples. Each call draws new noise, in a
    sequence that `seed` fixes. The loss is not convex, so ``hess`` is a positive stand-in.

    Parameters
    ----------
    labels, qid, group, threads, sample_weight, query_weight
        See `lambdarank`.
    metric, k, gain, threshold, top_grade
        Any metric of `shortlist.metrics.evaluate`, and its options.
    noise : {"gumbel", "gaussian"}
        Gumbel noise makes the ranking Plackett-Luce, and gives the steadier gradient.
    bandwidth : float
        The scale of the noise.
    samples : int
        Rankings drawn for each query in each call.
    seed : int
    """

    def __init__(
        self,
        labels: ArrayLike,
        qid: Qid = None,
        group: ArrayLike | None = None,
        metric: str = "ndcg",
        *,
        k: int | None = None,
        noise: str = "gumbel",
        bandwidth: float = 1.0,
        samples: int = 32,
        seed: int = 0,
        gain: str | None = None,
        threshold: float | None = None,
        top_grade: float | None = None,
        sample_weight: ArrayLike | None = None,
        query_weight: ArrayLike | None = None,
        threads: int | None = None,
    ) -> None:
        require_choice(noise, "noise", ("gumbel", "gaussian"))
        self._measure = Measure.parse(metric, k)
        self._conventions = Conventions.of_labels(gain, threshold, top_grade)
        labels = as_column(labels, "labels")
        labels = self._conventions.checked_labels(labels, [self._measure], float32=True)
        queries = Queries.of(labels.shape, qid, group)
        super().__init__(queries, sample_weight, query_weight, threads, has_exact_loss=False)
        self._labels = queries.grouped(labels).copy()
        self._gaussian, self._bandwidth = noise == "gaussian", as_positive(bandwidth, "bandwidth")
        self._samples = as_count(samples, "samples", least=2, most=2**32)
        self._seeds = count(as_count(seed, "seed", least=0, most=2**32 - 1) << 32)

    def _solve(self, scores: NDArray[Any], with_loss: bool) -> Solution:
        return _native.smoothed_metric(
            self._labels,
            self.queries.offsets,
            scores,
            self._measure.native(),
            self._conventions.native(),
            self._gaussian,
            self._bandwidth,
            self._samples,
            next(self._seeds),
            self._threads,
        )
