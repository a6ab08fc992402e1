"""Each metric of one query, straight from its definition."""

from itertools import chain, permutations, product

import numpy as np

CUT = ("dcg", "ndcg", "err", "precision", "recall", "hit_rate", "ap", "mrr", "mrr_all")


def of_ranking(metric, labels, k=None, gain="exponential", judged=None):
    """`labels` are in ranked order. `judged` are all the query's labels, if some went unranked."""
    labels = np.asarray(labels, float)
    judged = labels if judged is None else np.asarray(judged, float)
    top = labels[:k]
    ranks = np.arange(1, len(top) + 1)
    hits, relevant = top > 0, (judged > 0).sum()
    if metric == "zero_one":
        return float((np.diff(labels) <= 0).all())
    if relevant == 0:
        return 0.0
    if metric == "dcg":
        return ((2**top - 1 if gain == "exponential" else top) / np.log2(1 + ranks)).sum()
    if metric == "ndcg":
        ideal = of_ranking("dcg", np.sort(judged)[::-1], k, gain)
        return of_ranking("dcg", labels, k, gain) / ideal
    if metric == "err":
        stops = (2**top - 1) / 2**4
        return (stops * np.cumprod(np.append(1, 1 - stops))[:-1] / ranks).sum()
    if metric == "auc":
        above = np.cumsum(hits)[~hits]
        return above.mean() / relevant if above.size else 0.0
    return {
        "precision": hits.sum() / (k or max(len(top), 1)),
        "recall": hits.sum() / relevant,
        "r_precision": hits[:relevant].sum() / relevant,
        "hit_rate": float(hits.any()),
        "ap": (np.cumsum(hits) / ranks)[hits].sum() / relevant,
        "mrr": (hits / ranks).max(initial=0),
        "mrr_all": (hits / ranks).sum() / relevant,
    }[metric]


def stable_order(scores):
    return np.argsort(-np.asarray(scores, float), kind="stable")


def averaged_over_ties(metric, labels, scores, k=None):
    """The mean over every order that the scores allow."""
    labels, scores = np.asarray(labels), np.asarray(scores)
    ties = [labels[scores == level] for level in np.unique(scores)[::-1]]
    orders = product(*map(permutations, ties))
    return np.mean([of_ranking(metric, list(chain(*order)), k) for order in orders])
