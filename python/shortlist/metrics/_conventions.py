"""The metrics' names, and the choices on which libraries differ."""

import math
import sys
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, Literal, NamedTuple, TypedDict

import numpy as np
from numpy.typing import NDArray

from shortlist import _native
from shortlist._arrays import as_count, extremes, require_all, require_choice, require_finite

METRICS = tuple(_native.metric_names())
WHOLE_ORDER = ("auc", "spearman", "kendall", "zero_one")
_WITHOUT_CUTOFF = (*WHOLE_ORDER, "r_precision")
_ALIASES = {
    "average_precision": "ap",
    "map": "ap",
    "map_cut": "ap",
    "ndcg_cut": "ndcg",
    "p": "precision",
    "recip_rank": "mrr",
    "rprec": "r_precision",
    "success": "hit_rate",
}


class Measure(NamedTuple):
    """A metric and its cut-off."""

    metric: str
    k: int | None

    @classmethod
    def parse(cls, name: str, k: int | None = None, among: tuple[str, ...] = METRICS) -> "Measure":
        """Read a name such as "ndcg", "NDCG@10", or trec_eval's "ndcg_cut_10" and "P.5"."""
        if not isinstance(name, str):
            raise TypeError(f"a metric is a name such as 'ndcg@10', not {name!r}")
        return _parse(name, None if k is None else as_count(k, "k", most=2**62), among)

    def native(self) -> _native.Measure:
        return _native_measure(*self)


# Calls on one short query would spend most of their time in these.
_native_measure = lru_cache(_native.Measure)
_native_conventions = lru_cache(_native.Conventions)


@lru_cache
def _parse(name: str, k: int | None, among: tuple[str, ...]) -> Measure:
    metric = name.strip().lower()
    stem = metric.rstrip("0123456789")
    if stem != metric and stem.endswith(("@", "_", ".")):
        if k is not None:
            raise ValueError(f"the cut-off is given twice: in {name!r}, and as k={k}")
        metric, k = stem[:-1], as_count(int(metric[len(stem) :]), "k", most=2**62)
    metric = _ALIASES.get(metric, metric)
    require_choice(metric, "the metric", among)
    if k is not None and metric in _WITHOUT_CUTOFF:
        raise ValueError(f"{metric} has no cut-off, but was given k={k}")
    return Measure(metric, k)


class Options(TypedDict, total=False):
    """The keyword options of every evaluation; `evaluate` describes them."""

    preset: str | None
    gain: str | None
    ties: str | None
    empty: float | Literal["skip"] | None
    threshold: float | None
    top_grade: float | None


@dataclass(frozen=True)
class Conventions:
    gain: str = "exponential"
    ties: str = "average"
    empty: float | Literal["skip"] = 0
    threshold: float = sys.float_info.min  # any label above 0
    top_grade: float = 4
    capped_ap: bool = False
    negative_is_zero: bool = False

    def __post_init__(self) -> None:
        require_choice(self.gain, "gain", _native.gain_names())
        require_choice(self.ties, "ties", _native.tie_names())
        require_choice(self.empty, "empty", (0, 1, "skip"))
        if not 0 < self.threshold < math.inf:
            raise ValueError(f"threshold must be above 0, not {self.threshold}")
        if not 0 < self.top_grade <= 20:
            raise ValueError(f"top_grade must be above 0 and at most 20, not {self.top_grade}")

    @classmethod
    def choose(cls, preset: str | None = None, **options: Any) -> "Conventions":
        """Return a preset's conventions, changed by those of `options` that are not None."""
        if preset is None and not options:
            return _PRESETS[None]
        require_choice(preset, "preset", _PRESETS)
        if unknown := options.keys() - Options.__annotations__.keys():
            known = ", ".join(Options.__annotations__)
            raise TypeError(f"unknown option {min(unknown)!r}; the options are {known}")
        given = {name: value for name, value in options.items() if value is not None}
        return replace(_PRESETS[preset], **given) if given else _PRESETS[preset]

    @classmethod
    def of_labels(
        cls, gain: str | None, threshold: float | None, top_grade: float | None = None
    ) -> "Conventions":
        """Like `choose`, for the options that the objectives take."""
        if gain is None and threshold is None and top_grade is None:
            return _PRESETS[None]
        return cls.choose(gain=gain, threshold=threshold, top_grade=top_grade)

    def native(self) -> _native.Conventions:
        return _native_conventions(
            self.gain, self.ties, self.threshold, self.top_grade, self.capped_ap
        )

    def checked_labels(
        self, labels: NDArray[Any], measures: Iterable[Measure], *, float32: bool = False
    ) -> NDArray[Any]:
        """Return `labels` if they suit `measures`. `float32` is the precision of their gains."""
        low, high = extremes(labels)
        if low >= 0 and high <= self.top_grade:  # the usual grades suit every metric
            return labels
        require_finite(labels, "labels")
        metrics = {measure.metric for measure in measures}
        if low < 0 and metrics & {"dcg", "ndcg", "err"}:
            if not self.negative_is_zero:
                require_all(labels >= 0, labels, "labels", "at least 0 to have a gain")
            labels = np.maximum(labels, 0)
        if "err" in metrics and high > self.top_grade:
            rule = f"at most ERR's top_grade={self.top_grade}"
            require_all(labels <= self.top_grade, labels, "labels", rule)
        if metrics & {"dcg", "ndcg"}:
            exponent = 100 if float32 else 960  # leaves room for sums of gains
            if self.gain == "linear" and high > 2.0**exponent:
                raise ValueError(f"labels must be at most 2^{exponent}, not {high}")
            if self.gain == "exponential" and high > exponent:
                raise ValueError(
                    f"the gain 2^label - 1 overflows for label {high:g} (the limit is {exponent}): "
                    "use gain='linear'"
                )
        return labels


_BOOSTERS = Conventions(ties="first", empty=1, capped_ap=True)
_PRESETS = {
    None: Conventions(),
    "trec_eval": Conventions(gain="linear", ties="first", threshold=1, negative_is_zero=True),
    "lightgbm": replace(_BOOSTERS, threshold=math.nextafter(0.5, 1)),
    "xgboost": _BOOSTERS,
    "sklearn": Conventions(gain="linear", ties="threshold"),
}
