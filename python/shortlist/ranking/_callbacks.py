"""Objectives and metrics for a user's own ``lightgbm.train`` or ``xgboost.train``."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from shortlist._queries import Queries
from shortlist.metrics._conventions import Conventions, Options
from shortlist.metrics._evaluation import Evaluator, parse_metrics
from shortlist.ranking._named import check_options, make_objective, options_of
from shortlist.ranking._objective import Floats

if TYPE_CHECKING:
    from typing_extensions import Unpack

Result = TypeVar("Result")
Callback = Callable[[NDArray[Any], Any], Result]


class _Labelling(NamedTuple):
    labels: NDArray[Any]
    group: NDArray[Any]
    sample_weight: NDArray[Any] | None = None
    query_weight: NDArray[Any] | None = None


def _of_dataset(dataset: Any) -> _Labelling:
    if (group := dataset.get_group()) is None:
        raise ValueError("the Dataset has no queries: build it with group=")
    return _Labelling(dataset.get_label(), group, dataset.get_weight())


def _of_dmatrix(matrix: Any) -> _Labelling:
    if len(bounds := matrix.get_uint_info("group_ptr")) == 0:
        raise ValueError("the DMatrix has no queries: build it with qid= or group=")
    weight = matrix.get_weight()
    return _Labelling(matrix.get_label(), np.diff(bounds), None, weight if len(weight) else None)


def _prepared_once(
    read: Callable[[Any], _Labelling],
    prepare: Callable[[_Labelling], Callable[[NDArray[Any]], Result]],
) -> Callback[Result]:
    """Return a callback that prepares each data set anew only if its labelling has changed."""
    known: WeakKeyDictionary[Any, tuple[Any, Callable[[NDArray[Any]], Result]]]
    known = WeakKeyDictionary()

    def callback(scores: NDArray[Any], data: Any) -> Result:
        labelling: Any = read(data)
        if data not in known or not all(map(np.array_equal, labelling, known[data][0])):
            kept: Any = [None if part is None else np.array(part) for part in labelling]
            known[data] = kept, prepare(_Labelling(*kept))
        return known[data][1](scores)

    return callback


def _objective(
    read: Callable[[Any], _Labelling], objective: str, preset: str, options: dict[str, Any]
) -> Callback[tuple[Floats, Floats]]:
    check_options(objective, options)
    if "preset" in options_of(objective):
        options = {"preset": preset, **options}

    def prepare(data: _Labelling) -> Callable[[NDArray[Any]], tuple[Floats, Floats]]:
        weights = {"sample_weight": data.sample_weight, "query_weight": data.query_weight}
        given = {name: weight for name, weight in weights.items() if weight is not None}
        return make_objective(objective, data.labels, group=data.group, **given, **options)

    return _prepared_once(read, prepare)


def _metrics(
    read: Callable[[Any], _Labelling],
    metrics: str | Iterable[str],
    threads: int | None,
    options: Options,
) -> Callback[list[tuple[str, float]]]:
    names = list(parse_metrics(metrics))
    Conventions.choose(**options)

    def prepare(data: _Labelling) -> Callable[[NDArray[Any]], list[tuple[str, float]]]:
        evaluator = Evaluator(data.labels, None, data.group, names, threads=threads, **options)
        weight = data.query_weight
        if data.sample_weight is not None:  # LightGBM weights a query by the mean of its rows
            weight = Queries.of(data.labels.shape, group=data.group).means(data.sample_weight)
        return lambda scores: list(evaluator(scores).means(weight).items())

    return _prepared_once(read, prepare)


def lightgbm_objective(
    objective: str = "lambdarank", **options: Any
) -> Callback[tuple[Floats, Floats]]:
    """Return a value for ``params["objective"]`` in ``lightgbm.train`` or ``lightgbm.cv``.

    Labels, groups and row weights come from the ``Dataset``, and are prepared once.

    Parameters
    ----------
    objective, **options
        See `make_objective`; for example ``metric="err@10"``.
    """
    return _objective(_of_dataset, objective, "lightgbm", options)


def xgboost_objective(
    objective: str = "lambdarank", **options: Any
) -> Callback[tuple[Floats, Floats]]:
    """Return a value for ``obj=`` in ``xgboost.train``, with XGBoost's preset by default.

    Labels, groups and query weights come from the ``DMatrix``, and are prepared once.

    Parameters
    ----------
    objective, **options
        See `make_objective`; for example ``metric="err@10"``.
    """
    return _objective(_of_dmatrix, objective, "xgboost", options)


def lightgbm_metric(
    metrics: str | Iterable[str] = "ndcg@10",
    *,
    threads: int | None = None,
    **options: Unpack[Options],
) -> Callback[list[tuple[str, float, bool]]]:
    """Return a value for ``feval=`` in ``lightgbm.train``, with LightGBM's preset by default.

    Parameters
    ----------
    metrics, threads, **options
        See `shortlist.metrics.evaluate`.
    """
    measure = _metrics(_of_dataset, metrics, threads, {"preset": "lightgbm", **options})
    return lambda scores, data: [(*result, True) for result in measure(scores, data)]


def xgboost_metric(
    metrics: str | Iterable[str] = "ndcg@10",
    *,
    threads: int | None = None,
    **options: Unpack[Options],
) -> Callback[list[tuple[str, float]]]:
    """Return a value for ``custom_metric=`` in ``xgboost.train``, with its preset by default.

    A callback cannot tell XGBoost that higher is better: pass ``maximize=True`` to stop early.

    Parameters
    ----------
    metrics, threads, **options
        See `shortlist.metrics.evaluate`.
    """
    return _metrics(_of_dmatrix, metrics, threads, {"preset": "xgboost", **options})
