"""Pairwise and listwise losses of one query, in float64 and with no shortcut."""

from itertools import combinations, permutations

import numpy as np

from oracles.metrics import of_ranking, stable_order


def swap_changes(metric, ranked_labels, k=None):
    """Really swap each pair of ranks, and recompute the metric."""
    changes = np.zeros((len(ranked_labels),) * 2)
    before = 0 if metric in ("ranknet", "hinge") else of_ranking(metric, ranked_labels, k)
    for i, j in combinations(range(len(ranked_labels)), 2):
        if ranked_labels[i] != ranked_labels[j]:
            swapped = ranked_labels.copy()
            swapped[[i, j]] = swapped[[j, i]]
            after = 1 if metric in ("ranknet", "hinge") else of_ranking(metric, swapped, k)
            changes[i, j] = abs(after - before)
    return changes


def pair_sums(labels, scores, weights, *, hinge=False, sigma=1.0, normalize=False):
    """Return (loss, grad, hess), where weights[i, j] is that of ranks i < j."""
    order = stable_order(scores)
    labels, scores = np.asarray(labels, float)[order], np.asarray(scores, float)[order]
    uppers = slice(len(weights))
    sign = np.sign(labels[uppers, None] - labels)
    lead = sign * (scores[uppers, None] - scores)
    weights = weights * abs(sign)
    if normalize and scores[0] != scores[-1]:
        weights = weights / (0.01 + abs(lead))
    if hinge:
        loss = np.maximum(0, 1 - sigma * lead)
        slope = curvature = 1.0 * (loss > 0)
    else:
        loss = np.logaddexp(0, -sigma * lead)
        slope = np.exp(-np.logaddexp(0, sigma * lead))
        curvature = slope * np.exp(-loss)
    total = 2 * sigma * (weights * slope).sum()
    if normalize and total > 0:
        weights = weights * np.log2(1 + total) / total
    push, bend = sigma * sign * weights * slope, sigma**2 * weights * curvature
    grad, hess = push.sum(0), bend.sum(0)
    grad[uppers] -= push.sum(1)
    hess[uppers] += bend.sum(1)
    return (weights * loss).sum(), grad[np.argsort(order)], hess[np.argsort(order)]


def textbook(labels, scores, metric, k=None, truncation=None, **options):
    changes = swap_changes(metric, np.asarray(labels, float)[stable_order(scores)], k)
    return pair_sums(labels, scores, changes[:truncation], hinge=metric == "hinge", **options)


def lightgbm(labels, scores, truncation=30, **options):
    gains = 2.0 ** np.asarray(labels, float)[stable_order(scores)] - 1
    discounts = 1 / np.log2(2 + np.arange(len(gains)))
    ideal = of_ranking("dcg", np.sort(labels)[::-1], truncation)
    changes = abs(gains[:truncation, None] - gains) * (discounts[:truncation, None] - discounts)
    return pair_sums(labels, scores, np.triu(changes) / (ideal or 1), normalize=True, **options)


def listmle(labels, scores, k=None):
    labels, scores = np.asarray(labels), np.asarray(scores, float)
    loss, grad, hess = 0.0, np.zeros(len(scores)), np.zeros(len(scores))
    for row, label in enumerate(labels):
        if k is None or (labels > label).sum() < k:
            rivals = (labels < label) | (np.arange(len(labels)) == row)
            normalizer = np.logaddexp.reduce(scores[rivals])
            chances = np.exp(scores[rivals] - normalizer)
            loss += normalizer - scores[row]
            grad[rivals] += chances
            grad[row] -= 1
            hess[rivals] += chances * (1 - chances)
    return loss, grad, hess


def gumbel_probability(ranked_scores):
    return np.exp(ranked_scores - np.logaddexp.accumulate(ranked_scores[::-1])[::-1]).prod()


def gaussian_probability(ranked_scores):
    """The chance that noisy scores keep this order, by integrating from the last row up."""
    grid, step = np.linspace(-12, 12, 4001, retstep=True)
    below = np.ones_like(grid)
    for score in ranked_scores[::-1]:
        density = below * np.exp(-((grid - score) ** 2) / 2) / np.sqrt(2 * np.pi)
        below = (np.cumsum(density) - density / 2) * step
    return below[-1]


def expected_metric(metric, labels, scores, k, probability):
    """Enumerate every ranking."""
    orders = map(list, permutations(range(len(labels))))
    return sum(
        probability(scores[order]) * of_ranking(metric, labels[order], k) for order in orders
    )
