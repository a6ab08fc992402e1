"""Train on simulated, position-biased clicks, and print each method's NDCG@10 on true labels.

The logging ranker is a ridge regression on the labels of three queries. Each page sorts its scores
plus Gumbel noise. Rank r is examined with a chance of 1 / r, and an examined row is clicked with a
chance that rises with its gain from 0.1 to 1. No method is told any of this. As a control,
one is given the clicks of users who examine every rank.
"""

import argparse
import time
from collections import defaultdict
from functools import partial
from pathlib import Path

import lightgbm
import numpy as np
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import shortlist as sl
from shortlist import feedback

TREES = {"n_estimators": 60, "num_leaves": 15, "learning_rate": 0.1, "colsample_bytree": 0.5}
TEMPERATURE = 0.3  # of the logging policy, in standard deviations of its scores


def read(path, features):
    X, y, qid = sl.io.read_svmlight(path, n_features=features)
    return X.toarray().astype(np.float32), y, qid


def splits(folder, name):
    """Yield (training, test) sets."""
    if name == "mq2008":
        parts = [read(folder / name / f"S{number}.txt.xz", 46) for number in range(1, 6)]
        for fold in range(5):
            training = [parts[(fold + step) % 5] for step in range(3)]
            yield tuple(map(np.concatenate, zip(*training, strict=True))), parts[(fold + 4) % 5]
    else:
        paths = (folder / name / f"msn1.fold1.{part}.5k.txt.xz" for part in ("train", "test"))
        one, other = (read(path, 136) for path in paths)
        yield from [(one, other), (other, one)]


def simulate(X, y, qid, *, pages, k, seed):
    """Return the logging ranker, pages of row numbers, their log-probabilities and the clicks."""
    random = np.random.default_rng(seed)
    known = np.isin(qid, random.choice(np.unique(qid[y > 0]), 3, replace=False))
    logger = make_pipeline(StandardScaler(), Ridge(100)).fit(X[known], y[known])
    scores = logger.predict(X)
    queries = [np.flatnonzero(qid == query) for query in np.unique(qid)]
    each = pages // len(queries)
    shown, log_probs = np.full((len(queries), each, k), -1), np.empty((len(queries), each))
    for number, rows in enumerate(queries):
        policy = feedback.PlackettLuce(scores[rows] / (scores[rows].std() * TEMPERATURE))
        drawn = policy.sample(each, k=min(k, len(rows)), seed=random)
        shown[number, :, : drawn.shape[1]], log_probs[number] = rows[drawn], policy.log_prob(drawn)
    shown = shown.reshape(-1, k)
    return logger, shown, log_probs.ravel(), click(y, shown, 1 / np.arange(1, k + 1), random)


def click(y, shown, examination, seed):
    attractiveness = 0.1 + 0.9 * (2**y - 1) / (2 ** y.max() - 1)
    return feedback.PBM.from_parameters(attractiveness, examination).simulate(
        None, shown, seed=seed
    )


def unshown(qid, shown, seed, count=3):
    """Draw a few of each page's candidates, with -1 for any that it showed."""
    _, firsts, query, sizes = np.unique(qid, True, True, True)
    query = query[shown[:, :1]]
    rows = firsts[query] + np.random.default_rng(seed).integers(
        sizes[query], size=(len(shown), count)
    )
    return np.where((rows[:, :, None] == shown[:, None]).any(axis=2), -1, rows)


def methods(X, y, qid, logger, shown, log_probs, clicks, seed):
    """Return functions that each train a ranker."""
    model = feedback.PBM().fit(None, shown, clicks)
    propensities = model.propensities(None, shown)
    seen = np.unique(shown[shown >= 0])
    by_row = TREES | {"random_state": seed, "min_child_samples": 20}
    logged = shown, clicks, propensities
    others = unshown(qid, shown, seed)
    padded = [
        np.hstack(pair) for pair in zip(logged, (others, 0 * others, 1 + 0 * others), strict=True)
    ]

    def from_impressions(method, shown, clicks, propensities):
        # A page without a click has no pairs, so it changes no gradient.
        page, rank = np.nonzero((shown >= 0) & clicks.any(axis=1, keepdims=True))
        rows, sizes = (
            (X[shown[page, rank]], clicks[page, rank]),
            np.unique(page, return_counts=True)[1],
        )
        # A leaf should hold as many distinct rows when each is repeated for its impressions.
        settings = by_row | {"min_child_samples": 20 * len(page) // len(seen)}
        if method == "lightgbm":
            settings |= {"objective": "lambdarank", "n_jobs": 1, "verbose": -1}
            position = np.minimum(rank, logged[0].shape[1])
            return lightgbm.train(settings, lightgbm.Dataset(*rows, group=sizes, position=position))
        chances = propensities[page, rank] if method == "propensity" else None
        ranker = sl.ranking.LambdaMART(threads=1, **settings)
        return ranker.fit(*rows, group=sizes, propensity=chances)

    def from_labels(model, candidates=None, linear=False, **options):
        _, rows, labels, weights = model.debiased_labels(
            None, shown, clicks, candidates=candidates, **options
        )
        make = sl.ranking.LinearRanker if linear else partial(sl.ranking.LambdaMART, **by_row)
        regression = {"metric": "dcg", "objective_options": {"gain": "linear"}}
        ranker = make(objective="squared", threads=1, **regression)
        return ranker.fit(X[rows], labels, qid=qid[rows], sample_weight=weights)

    def dpo():
        pairs = feedback.preference_pairs(shown, clicks, propensities=propensities, seed=0)
        return feedback.DPOPolicy().fit(X, *pairs, qid=qid)

    every, biased = (None, np.arange(len(X))), feedback.DocumentModel().fit(None, shown, clicks)
    return {
        "logging ranker": lambda: logger,
        "true labels": lambda: sl.ranking.LambdaMART(threads=1, **by_row).fit(X, y, qid=qid),
        "raw clicks": lambda: from_impressions("raw", *logged),
        "clicks with no position bias": lambda: from_impressions(
            "raw", shown, click(y, shown, np.ones(shown.shape[1]), seed), None
        ),
        "debiased_labels, every candidate": lambda: from_labels(model, every),
        "the same without propensities": lambda: from_labels(biased, every),
        "debiased_labels, shown rows": lambda: from_labels(model),
        "propensity=": lambda: from_impressions("propensity", *logged),
        "propensity=, with unshown rows": lambda: from_impressions("propensity", *padded),
        "LightGBM position=": lambda: from_impressions("lightgbm", *logged),
        "LightGBM position=, with unshown rows": lambda: from_impressions("lightgbm", *padded),
        "linear, raw click rates": lambda: from_labels(biased, linear=True, caution=0),
        "DPOPolicy": dpo,
        "IPSPolicy": lambda: feedback.IPSPolicy().fit(X, shown, clicks, np.exp(log_probs), qid=qid),
    }


def compare(folder, name, seeds, skipped, **protocol):
    values, seconds = defaultdict(list), defaultdict(list)
    for fold, (training, (X, y, qid)) in enumerate(splits(folder, name)):
        for seed in range(seeds):
            log = simulate(*training, seed=[fold, seed], **protocol)
            for method, train in methods(*training, *log, seed).items():
                if method in skipped:
                    continue
                start = time.process_time()
                ranker = train()
                seconds[method].append(time.process_time() - start)
                values[method].append(sl.metrics.ndcg(y, ranker.predict(X), qid, k=10))
    raw = np.array(values["raw clicks"])
    gap = np.mean(values["true labels"] - raw)
    print(f"\n| {name}, {len(raw)} runs | NDCG@10 | gap closed | CPU seconds |\n|---|---|---|---|")
    for method, value in values.items():
        shares = (value - raw) / gap
        closed = f"{shares.mean():.0%} ± {shares.std(ddof=1) / len(raw) ** 0.5:.0%}"
        print(f"| {method} | {np.mean(value):.4f} | {closed} | {np.mean(seconds[method]):.2f} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds mq2008 and mslr-5k")
    parser.add_argument("--sets", nargs="+", default=["mq2008", "mslr-5k"])
    parser.add_argument("--pages", type=int, default=20_000)
    parser.add_argument("--k", type=int, default=10, help="the length of a page")
    parser.add_argument("--seeds", type=int, default=4)
    parser.add_argument("--skip", nargs="+", default=[], help="methods to leave out")
    arguments = parser.parse_args()
    for name in arguments.sets:
        compare(
            arguments.data,
            name,
            arguments.seeds,
            arguments.skip,
            pages=arguments.pages,
            k=arguments.k,
        )
