"""Train a ranker on LETOR files, and test it against the best single feature.

pip install ".[ranking]"
python examples/letor_ranker.py S1.txt S2.txt S3.txt --valid S4.txt --test S5.txt
"""

import argparse

import numpy as np

import shortlist as sl

parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
parser.add_argument("train", nargs="+")
parser.add_argument("--valid", required=True)
parser.add_argument("--test", required=True)
arguments = parser.parse_args()

train = sl.io.read_svmlight(arguments.train)
width = train.X.shape[1]
valid = sl.io.read_svmlight(arguments.valid, n_features=width)
test = sl.io.read_svmlight(arguments.test, n_features=width)

ranker = sl.ranking.LambdaMART(metric="ndcg@10", early_stopping_rounds=20)
ranker.fit(*train, eval_set=valid)
best = np.argmax([sl.metrics.ndcg(valid.y, x, valid.qid, k=10) for x in valid.X.toarray().T])

baseline = sl.metrics.evaluate(test.y, test.X.toarray()[:, best], test.qid)
ours = sl.metrics.evaluate(test.y, ranker.predict(test.X), test.qid)
gain = sl.metrics.compare(baseline, ours, "ndcg@10")
print(f"Feature {best + 1}: {baseline}\nLambdaMART: {ours}")
print(f"NDCG@10 changes by {gain.difference:+.4f} (95%: {gain.low:+.4f} to {gain.high:+.4f})")
