"""Learning to rank: objectives, and rankers that minimise them.

An `Objective` holds what depends on the labels alone, and turns scores into gradients, hessians and
losses. It needs only NumPy. Everything else is a consumer of that one interface: the rankers, and
the callbacks for LightGBM and XGBoost. The rankers need scikit-learn, so they load on first use.
"""

from shortlist.ranking._listwise import ListMLE, SmoothedMetric
from shortlist.ranking._named import make_objective
from shortlist.ranking._objective import Loss, Objective
from shortlist.ranking._pairwise import LambdaRank, PairPreferences, lambdarank
from shortlist.ranking._regression import Regression, regression_targets

__all__ = [
    "LambdaRank",
    "ListMLE",
    "Loss",
    "Objective",
    "PairPreferences",
    "Regression",
    "SmoothedMetric",
    "lambdarank",
    "make_objective",
    "regression_targets",
]
