"""Click models, rankings and bandits, straight from their definitions."""

import itertools
import math

import numpy as np


def browsing_likelihood(attractiveness, examination, clicks):
    """`examination[rank, rank of the last click + 1]`; equal columns give the position model."""
    likelihood, after = 1.0, 0
    for rank, click in enumerate(clicks):
        chance = attractiveness[rank] * examination[rank, after]
        likelihood *= chance if click else 1 - chance
        after = rank + 1 if click else after
    return likelihood


def chain_likelihood(attractiveness, satisfaction, continuation, clicks):
    """Sum over the last rank that the user examines."""
    likelihood, arrived = 0.0, 1.0
    for rank, click in enumerate(clicks):
        arrived *= attractiveness[rank] if click else 1 - attractiveness[rank]
        goes_on = continuation * (1 - click * satisfaction[rank]) * (rank + 1 < len(clicks))
        if not any(clicks[rank + 1 :]):
            likelihood += arrived * (1 - goes_on)
        arrived *= goes_on
    return likelihood


def all_rankings(n, k):
    return np.array(list(itertools.permutations(range(n), k)))


def plackett_luce_log_prob(scores, ranking):
    left, total = list(range(len(scores))), 0.0
    for item in ranking:
        total += scores[item] - np.logaddexp.reduce(np.asarray(scores, float)[left])
        left.remove(item)
    return total


def mallows_probabilities(center, dispersion, k):
    """In the order of `all_rankings(len(center), k)`."""
    n, place = len(center), np.argsort(center)
    weights = [
        math.exp(-dispersion * sum(a > b for a, b in itertools.combinations(place[ranking], 2)))
        for ranking in all_rankings(n, n)
    ]
    return np.reshape(weights, (-1, math.factorial(n - k))).sum(axis=1) / sum(weights)


def counting_bounds(n, pages, clicks, bias, cascade, exploration):
    total, exposure, views = np.zeros((3, n))
    for page, outcome in zip(pages, clicks, strict=True):
        for item, click, examined in zip(page, outcome, bias, strict=True):
            total[item] += click
            exposure[item] += examined
            views[item] += 1
            if cascade and click:
                break
    radius = np.sqrt(exploration * views * math.log(len(pages) + 1))
    return np.divide(total + radius, exposure, out=np.full(n, np.inf), where=views > 0)


def linear_bounds(seen, clicks, candidates, exploration, ridge):
    inverse = np.linalg.inv(seen.T @ seen + ridge * np.eye(seen.shape[1]))
    widths = np.sqrt(np.einsum("ij,jk,ik->i", candidates, inverse, candidates))
    return candidates @ inverse @ seen.T @ clicks + exploration * widths
