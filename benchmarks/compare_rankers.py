"""Compare the rankers' quality on MQ2008 and MSLR-5k, and print Markdown tables.

The data folder holds mq2008/S1.txt.xz to S5.txt.xz, and mslr-5k/msn1.fold1.{train,test}.5k.txt.xz.
Every figure is on test queries, with the default conventions, averaged over folds and seeds.
"""

import argparse
from pathlib import Path

import lightgbm
import numpy as np
import xgboost

import shortlist as sl
from shortlist.ranking._named import OBJECTIVES

METRICS = ["ndcg@10", "err@10", "ap", "mrr"]
# Rows and columns are sampled, or the seeds would all give one model.
TREES = {"n_estimators": 100, "learning_rate": 0.05, "subsample": 0.8, "colsample_bytree": 0.8}


def read(path, features):
    x, y, qid = sl.io.read_svmlight(path, n_features=features)
    return x.toarray(), y, qid


def load_splits(folder):
    """Return each data set's (train, test) splits. MQ2008's are LETOR's, less their validation."""
    parts = [read(folder / "mq2008" / f"S{part}.txt.xz", 46) for part in range(1, 6)]
    folds = []
    for fold in range(5):
        *train, _, test = parts[fold:] + parts[:fold]
        folds.append((tuple(map(np.concatenate, zip(*train, strict=True))), test))
    names = (f"msn1.fold1.{part}.5k.txt.xz" for part in ("train", "test"))
    return {"MQ2008": folds, "MSLR-5k": [[read(folder / "mslr-5k" / name, 136) for name in names]]}


def held_out(fit, splits, seeds):
    """Return each metric's value on every test query, averaged over the seeds."""
    columns = []
    for train, (x, y, qid) in splits:
        runs = [
            sl.metrics.evaluate(y, fit(*train, s).predict(x), qid, None, METRICS) for s in seeds
        ]
        columns.append(np.mean([list(run.per_query.values()) for run in runs], axis=0))
    return dict(zip(METRICS, np.concatenate(columns, axis=1), strict=True))


def lambdamart(metric=None):
    def fit(x, y, qid, seed):
        ranker = sl.ranking.LambdaMART(metric=metric, random_state=seed, threads=1, **TREES)
        return ranker.fit(x, y, qid)

    return fit


def sizes(qid):
    return np.diff(np.flatnonzero(np.diff(qid, prepend=-1, append=-1)))


def lgbm_ranker(x, y, qid, seed):
    ranker = lightgbm.LGBMRanker(random_state=seed, subsample_freq=1, n_jobs=1, verbose=-1, **TREES)
    return ranker.fit(x, y, group=sizes(qid)).booster_


def versus(baseline, candidate):
    result = sl.metrics.compare(baseline, candidate)
    interval = f"{result.difference:+.4f} ({result.low:+.4f}, {result.high:+.4f})"
    return f"{result.baseline:.4f} | {result.candidate:.4f} | {interval}"


def leaf_gaps(x, y, qid, start):
    """Grow one tree at learning rate 1, from each library's own objective and from ours."""

    def by_lightgbm(objective):
        settings = {"objective": objective, "learning_rate": 1, "verbose": -1}
        rows = lightgbm.Dataset(x, y, group=sizes(qid), init_score=start)
        return lightgbm.train(settings, rows, 1).predict(x)

    matrix = xgboost.DMatrix(x, y, group=sizes(qid), base_margin=start)
    own = xgboost.train({"objective": "rank:ndcg", "eta": 1}, matrix, 1)
    ours = xgboost.train({"eta": 1}, matrix, 1, obj=sl.ranking.xgboost_objective())
    return (
        abs(by_lightgbm("lambdarank") - by_lightgbm(sl.ranking.lightgbm_objective())).max(),
        abs(own.predict(matrix) - ours.predict(matrix)).max(),
    )


def compare_leaves(data):
    print("| largest gap in a leaf | scores | LightGBM | XGBoost |\n" + "|---" * 4 + "|")
    for name, [((x, y, qid), _), *_] in data.items():
        trained = sl.ranking.LambdaMART(n_estimators=10).fit(x, y, qid).predict(x)
        for kind, start in (("all 0", 0 * trained), ("after 10 trees", trained)):
            gaps = leaf_gaps(x, y, qid, start.astype(np.float32))
            print(f"| {name} | {kind} | {gaps[0]:.0e} | {gaps[1]:.0e} |")


def compare_trees(data, seeds):
    print("| data | metric | baseline | trained for | baseline's | ours | difference (95%) |")
    print("|---" * 7 + "|")
    for name, splits in data.items():
        ndcg, theirs = (held_out(fit, splits, seeds) for fit in (lambdamart(), lgbm_ranker))
        cells = versus(theirs["ndcg@10"], ndcg["ndcg@10"])
        print(f"| {name} | ndcg@10 | LGBMRanker | ndcg | {cells} |")
        for metric in METRICS[1:]:
            own = held_out(lambdamart(metric), splits, seeds)[metric]
            print(f"| {name} | {metric} | ours for ndcg | {metric} | {versus(ndcg[metric], own)} |")


def compare_linear(data):
    print("| `LinearRanker`, NDCG@10 |", " | ".join(OBJECTIVES), "|")
    print("|---" * (len(OBJECTIVES) + 1) + "|")
    for name, splits in data.items():
        cells = []
        for objective in OBJECTIVES:
            ranker = sl.ranking.LinearRanker(objective=objective, threads=1)
            values = held_out(lambda x, y, qid, _, r=ranker: r.fit(x, y, qid), splits, [0])
            cells.append(f"{values['ndcg@10'].mean():.4f}")
        print(f"| {name} |", " | ".join(cells), "|")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--only", choices=("leaves", "trees", "linear"))
    arguments = parser.parse_args()
    splits = load_splits(arguments.data)
    if arguments.only in (None, "leaves"):
        compare_leaves(splits)
    if arguments.only in (None, "trees"):
        compare_trees(splits, range(arguments.seeds))
    if arguments.only in (None, "linear"):
        compare_linear(splits)
