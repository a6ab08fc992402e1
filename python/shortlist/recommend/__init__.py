"""From a log of interactions to served recommendations.

Ids are the caller's own at the boundary and dense rows everywhere inside (`_catalog`, `_request`).
`Recommender` owns the interface: filters, users without a history, evaluation and files. A
`VectorRecommender` only has to say what its vectors are, and is served by a search of one of the
library's indexes, which applies the filters; nothing here scores a catalogue by itself. A
`FactorModel` only has to say what one epoch does. The pipelines put a ranker behind either a
recommender or a bare index.
"""

from shortlist.recommend._als import ALS
from shortlist.recommend._bpr import BPR
from shortlist.recommend._evaluate import evaluate
from shortlist.recommend._log import Interactions
from shortlist.recommend._model import NotFittedError, Recommender, load
from shortlist.recommend._nuclear import NuclearNorm
from shortlist.recommend._page import Row
from shortlist.recommend._pipeline import Pipeline
from shortlist.recommend._popularity import Blend, Popularity
from shortlist.recommend._ratings import MatrixFactorization
from shortlist.recommend._reading import read_interactions
from shortlist.recommend._search_pipeline import SearchPipeline
from shortlist.recommend._serving import Recommendations
from shortlist.recommend._splits import leave_last_out, random_split, time_split
from shortlist.recommend._stages import Candidates, Report
from shortlist.recommend._training import FactorModel
from shortlist.recommend._vectors import VectorRecommender

__all__ = [
    "ALS",
    "BPR",
    "Blend",
    "Candidates",
    "FactorModel",
    "Interactions",
    "MatrixFactorization",
    "NotFittedError",
    "NuclearNorm",
    "Pipeline",
    "Popularity",
    "Recommendations",
    "Recommender",
    "Report",
    "Row",
    "SearchPipeline",
    "VectorRecommender",
    "evaluate",
    "leave_last_out",
    "load",
    "random_split",
    "read_interactions",
    "time_split",
]
