"""Learning to rank: objectives, and rankers that minimise them.

An `Objective` holds what depends on the labels alone, and turns scores into gradients, hessians and
losses. It needs only NumPy. Everything else is a consumer of that one interface: the rankers, and
the callbacks for LightGBM and XGBoost. The rankers need scikit-learn, so they load on first use.
"""

import importlib
from typing import TYPE_CHECKING, Any

from shortlist.ranking._callbacks import (
    lightgbm_metric,
    lightgbm_objective,
    xgboost_metric,
    xgboost_objective,
)
from shortlist.ranking._listwise import ListMLE, SmoothedMetric
from shortlist.ranking._named import make_objective
from shortlist.ranking._objective import Loss, Objective
from shortlist.ranking._pairwise import LambdaRank, PairPreferences, lambdarank
from shortlist.ranking._regression import Regression, regression_targets

if TYPE_CHECKING:
    from shortlist.ranking._lambdamart import LambdaMART
    from shortlist.ranking._linear import LinearRanker
    from shortlist.ranking._loading import load
    from shortlist.ranking._ranker import Ranker

__all__ = [
    "LambdaMART",
    "LambdaRank",
    "LinearRanker",
    "ListMLE",
    "Loss",
    "Objective",
    "PairPreferences",
    "Ranker",
    "Regression",
    "SmoothedMetric",
    "lambdarank",
    "lightgbm_metric",
    "lightgbm_objective",
    "load",
    "make_objective",
    "regression_targets",
    "xgboost_metric",
    "xgboost_objective",
]


def __getattr__(name: str) -> Any:
    if name in ("LambdaMART", "LinearRanker", "Ranker", "load"):
        return getattr(importlib.import_module(f"{__name__}._loading"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
