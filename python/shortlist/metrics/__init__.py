"""Ranking metrics over ragged queries.

Three kinds of input lead to one native evaluator: labels with scores (`evaluate`, and a function
for each metric), ranked ids with relevant sets (`evaluate_ids`), and TREC qrels with a run
(`evaluate_trec`). It ranks each query once and reads every metric from that ranking. What libraries
disagree on (gain, ties, queries with nothing relevant) is decided in `_conventions` alone.
"""

from shortlist.metrics._compare import Comparison, compare
from shortlist.metrics._evaluation import Evaluation, Evaluator, evaluate
from shortlist.metrics._functions import (
    auc,
    average_precision,
    dcg,
    err,
    hit_rate,
    kendall,
    mrr,
    mrr_all,
    ndcg,
    precision,
    r_precision,
    recall,
    spearman,
    zero_one,
)
from shortlist.metrics._id_lists import evaluate_ids
from shortlist.metrics._pairs import RocCurve, pairwise_disagreement, roc_curve
from shortlist.metrics._trec import evaluate_trec

__all__ = [
    "Comparison",
    "Evaluation",
    "Evaluator",
    "RocCurve",
    "auc",
    "average_precision",
    "compare",
    "dcg",
    "err",
    "evaluate",
    "evaluate_ids",
    "evaluate_trec",
    "hit_rate",
    "kendall",
    "mrr",
    "mrr_all",
    "ndcg",
    "pairwise_disagreement",
    "precision",
    "r_precision",
    "recall",
    "roc_curve",
    "spearman",
    "zero_one",
]
