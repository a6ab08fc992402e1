"""Train on simulated, position-biased clicks, and print each method's NDCG@10 on true labels.

The logging ranker is a ridge regression on the labels of three queries. Each page sorts its scores
plus Gumbel noise. Rank r is examined with a chance of 1 / r, and an examined row is clicked with a
chance that rises with its gain from 0.1 to 1. No method is told any of this.
"""

import argparse
import lzma
import time
from collections import defaultdict
from pathlib import Path

import lightgbm
import numpy as np
from sklearn.datasets import load_svmlight_file
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import shortlist as sl
from shortlist import feedback

TREES = {"n_estimators": 60, "num_leaves": 15, "learning_rate": 0.1, "colsample_bytree": 0.5}
TEMPERATURE = 0.3  # of the logging policy, in standard deviations of its scores


def read(path, features):
    with lzma.open(path) as file:
        X, y, qid = load_svmlight_file(file, n_features=features, query_id=True)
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
    attractiveness = 0.1 + 0.9 * (2**y - 1) / (2 ** y.max() - 1)
    users = feedback.PBM.from_parameters(attractiveness, 1 / np.arange(1, k + 1))
    return logger, shown, log_probs.ravel(), users.simulate(None, shown, seed=random)


def methods(X, y, qid, logger, shown, log_probs, clicks, seed):
    """Return functions that each train a ranker."""
    model = feedback.PBM().fit(None, shown, clicks)
    propensities = model.propensities(None, shown)
    # A page without a click has no pairs, so it changes no gradient.
    page, rank = np.nonzero((shown >= 0) & clicks.any(axis=1, keepdims=True))
    impressions = X[shown[page, rank]], clicks[page, rank]
    sizes = np.unique(page, return_counts=True)[1]

    seen = np.unique(shown[shown >= 0])
    by_row = TREES | {"random_state": seed, "min_child_samples": 20}
    # A leaf should hold as many distinct rows when each is repeated for its impressions.
    by_impression = by_row | {"min_child_samples": 20 * len(page) // len(seen)}

    def from_impressions(**options):
        ranker = sl.ranking.LambdaMART(threads=1, **by_impression)
        return ranker.fit(*impressions, group=sizes, **options)

    def from_truth(rows):
        return sl.ranking.LambdaMART(threads=1, **by_row).fit(X[rows], y[rows], qid=qid[rows])

    def from_labels(model):
        _, rows, labels, weights = model.debiased_labels(None, shown, clicks)
        regression = {
            "objective": "squared",
            "metric": "dcg",
            "objective_options": {"gain": "linear"},
        }
        ranker = sl.ranking.LambdaMART(threads=1, **regression, **by_row)
        return ranker.fit(X[rows], labels, qid=qid[rows], sample_weight=weights)

    def lightgbm_own():
        settings = by_impression | {"objective": "lambdarank", "n_jobs": 1, "verbose": -1}
        return lightgbm.train(settings, lightgbm.Dataset(*impressions, group=sizes, position=rank))

    def dpo():
        pairs = feedback.preference_pairs(shown, clicks, propensities=propensities, seed=0)
        return feedback.DPOPolicy().fit(X, *pairs, qid=qid)

    return {
        "logging ranker": lambda: logger,
        "true labels": lambda: from_truth(slice(None)),
        "true labels of the shown rows": lambda: from_truth(seen),
        "raw clicks": from_impressions,
        "raw click rates": lambda: from_labels(feedback.DocumentModel().fit(None, shown, clicks)),
        "propensity=": lambda: from_impressions(propensity=propensities[page, rank]),
        "debiased_labels": lambda: from_labels(model),
        "LightGBM, position=": lightgbm_own,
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
