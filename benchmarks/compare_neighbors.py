"""Time KNeighborsTransformer.fit_transform beside scikit-learn's, with every CPU for both."""

import numpy as np
from index_cases import timed
from sklearn import neighbors

from shortlist import compat

K = 15


def clusters(rows, dim):
    random = np.random.default_rng(0)
    centres = 2 * random.standard_normal((100, dim))
    return centres[random.integers(100, size=rows)] + random.standard_normal((rows, dim))


def timed_graph(module, points):
    transformer = module.KNeighborsTransformer(n_neighbors=K, n_jobs=-1)
    return timed(lambda: transformer.fit_transform(points))


if __name__ == "__main__":
    print(
        "| rows x values | shortlist, s | scikit-learn, s | ratio | recall |\n" + "|---" * 5 + "|"
    )
    (
        timed_graph(compat, clusters(3000, 8)),
        timed_graph(neighbors, clusters(3000, 20)),
    )  # imports and threads
    for shape in [(2000, 50), (10_000, 50), (100_000, 50), (30_000, 384), (100_000, 3)]:
        points = clusters(*shape).astype(np.float32)
        (ours, found), (theirs, truth) = timed_graph(compat, points), timed_graph(neighbors, points)
        found.data[:] = truth.data[:] = 1
        recall = found.multiply(truth).nnz / truth.nnz
        figures = f"{ours:.3f} | {theirs:.3f} | {theirs / ours:.1f}x | {recall:.3f}"
        print(f"| {shape[0]:,} x {shape[1]} | {figures} |", flush=True)
