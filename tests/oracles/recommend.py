"""Plain NumPy versions of the factor kernels, and logs with a pattern planted in them."""

import numpy as np


def bpr_steps(users, items, triples, rate, regularization):
    users, items = users.astype(float), items.astype(float)
    for user, better, worse in triples:
        u, i, j = users[user].copy(), items[better].copy(), items[worse].copy()
        pull = 1 / (1 + np.exp(u @ (i - j)))
        pull = min(pull, 4 / (rate * (2 * u @ u + (i - j) @ (i - j))))
        users[user] += rate * (pull * (i - j) - regularization * u)
        items[better] += rate * (pull * u - regularization * i)
        items[worse] += rate * (-pull * u - regularization * j)
    return users, items


def ridge_rows(fixed, weights, targets, penalties):
    """Solve each row's normal equations, given dense weights and targets, and its penalties."""
    fixed = fixed.astype(float)
    return np.array(
        [
            np.linalg.solve(fixed.T * weight @ fixed + np.diag(penalty), target @ fixed)
            for weight, target, penalty in zip(weights, targets, penalties, strict=True)
        ]
    )


def soft_impute(ratings, known, threshold, steps=3000):
    """Proximal gradient descent with a dense SVD."""
    estimate = np.zeros(ratings.shape)
    for _ in range(steps):
        left, values, right = np.linalg.svd(np.where(known, ratings, estimate), full_matrices=False)
        estimate = left * np.maximum(values - threshold, 0) @ right
    return estimate


def tastes(users=120, items=80, groups=4, each=12, seed=0):
    """Return (users, items, ratings, times): users pick only items of their own residue class."""
    random = np.random.default_rng(seed)
    user = np.repeat(np.arange(users), each)
    picks = np.argsort(random.random((users, items // groups)), axis=1)[:, :each]
    item = picks.ravel() * groups + user % groups
    return user, item, random.integers(1, 6, len(user)).astype(float), random.permutation(len(user))


def low_rank(users=60, items=40, rank=2, share=0.5, noise=0.0, seed=0):
    """Return a noisy matrix of low rank, and a mask of its known entries."""
    random = np.random.default_rng(seed)
    matrix = random.normal(size=(users, rank)) @ random.normal(size=(rank, items))
    return matrix + noise * random.normal(size=matrix.shape), random.random(matrix.shape) < share


def drifting(users=300, items=150, each=20, seed=0):
    """Return (users, items, None, times) where each user walks along a ring of items.

    A factor model learns the arc that a user has covered, but not which end of it is the new one.
    """
    random = np.random.default_rng(seed)
    walks = random.integers(items, size=(users, 1)) + random.integers(1, 4, (users, each)).cumsum(1)
    times = random.integers(1000, size=(users, 1)) + np.arange(each)
    return np.repeat(np.arange(users), each), walks.ravel() % items, None, times.ravel()


def candidate_features(log, vectors, user, added, items, scores):
    """Describe one user's candidates, given a log of dense ids with no pair twice."""
    users, seen, values, times = log
    count, moments = len(users), (times[:, None] >= times).sum(1) - 1
    own = np.flatnonzero(users == user)
    history = [*seen[own[np.argsort(times[own], kind="stable")]], *added]
    now = moments[own].max() if len(own) and not added else count - 1
    popularity = np.log1p(np.bincount(seen))
    directions = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    lines = []
    for rank, (item, score) in enumerate(zip(items, scores, strict=True)):
        events = moments[seen == item]
        lately = [
            np.log1p(((end - round(share * count) < events) & (events <= end)).sum())
            for end in (now, count - 1)
            for share in (0.01, 0.05, 0.25)
        ]
        lines.append(
            [
                np.log1p(rank),
                (score - scores.mean()) / (scores.std() or 1),
                score if history else 0,
                np.log1p(len(set(history))),
                popularity[item],
                popularity[item] - (popularity[list(set(history))].mean() if history else 0),
                (values[seen == item] - values.mean()).sum() / (len(events) + 5),
                *(
                    (directions[history[-last:]] @ directions[item]).mean() if history else 0
                    for last in (1, 3, 10, 30)
                ),
                1 - now / count,
                (now - events.min()) / count,
                *lately,
                *(lately - popularity[item]),
            ]
        )
    return np.array(lines)
