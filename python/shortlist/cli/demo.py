"""Search a generated catalogue, and re-rank the results.

Nothing is downloaded. Items have a vector, a rating, a price and an age. Shoppers grade them by a
hidden, noisy rule, which a linear model learns from some shoppers' shortlists and is judged on
the others'.
"""

import argparse
import time
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

import shortlist as sl
from shortlist._arrays import as_count

Array = NDArray[Any]
Result = TypeVar("Result")

DIM, TASTES, TOPICS = 128, 24, 200
QUERIES, TIMED_QUERIES, SHORTLIST, K, RECALL = 1000, 200, 100, 10, 0.95


class Catalogue(NamedTuple):
    vectors: Array
    rating: Array
    price: Array
    age: Array


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--items", type=int, default=200_000, help="default: %(default)s")
    parser.add_argument("--seed", type=int, default=0, help="default: %(default)s")


def run(arguments: argparse.Namespace) -> None:
    items = as_count(arguments.items, "--items", least=SHORTLIST)
    rng = np.random.default_rng(as_count(arguments.seed, "--seed", least=0))
    vectors, queries = np.split(make_vectors(rng, items + QUERIES), [items])
    catalogue = Catalogue(
        vectors, rng.uniform(1, 5, items), rng.lognormal(3, 0.7, items), rng.exponential(2, items)
    )
    print(f"{items:,} items of {DIM} dimensions; kernels use {sl.simd_level()}\n")

    index = sl.Index(DIM, metric="cosine")
    _, seconds = timed(lambda: index.add(vectors))
    print(f"Built the index in {seconds:.1f} s\n")
    show_search(index, vectors, queries[:TIMED_QUERIES])
    show_ranking(rng, catalogue, *index.search(queries, k=SHORTLIST, recall=RECALL))


def make_vectors(rng: np.random.Generator, count: int) -> Array:
    """Unit vectors like embeddings: overlapping topics, most of whose variety is in a subspace."""
    topics = rng.standard_normal((TOPICS, TASTES), np.float32)
    tastes = topics[rng.integers(TOPICS, size=count)]
    tastes += rng.standard_normal(tastes.shape, np.float32) * 0.6
    vectors = tastes @ rng.standard_normal((TASTES, DIM), np.float32)
    vectors += rng.standard_normal(vectors.shape, np.float32)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    return vectors


def timed(work: Callable[[], Result]) -> tuple[Result, float]:
    start = time.perf_counter()
    return work(), time.perf_counter() - start


def show_search(index: "sl.Index", vectors: Array, queries: Array) -> None:
    index.search(queries[-1], k=K, recall=RECALL)  # any one-off work belongs to the build
    found, ours = timed(lambda: [index.search(q, k=K, recall=RECALL).ids for q in queries])
    exact, theirs = timed(lambda: [np.argpartition(vectors @ q, -K)[-K:] for q in queries])
    recall = np.mean([np.isin(a, b).mean() for a, b in zip(exact, found, strict=True)])
    print(f"{'Search, one query a call':<32}{f'recall@{K}':>10}{'queries/s':>12}")
    print(f"{'  NumPy, exact':<32}{1:>10.3f}{len(queries) / theirs:>12,.0f}")
    row = f"{f'  shortlist, recall={RECALL}':<32}{recall:>10.3f}{len(queries) / ours:>12,.0f}"
    print(f"{row}   {theirs / ours:,.1f}x\n")


def show_ranking(
    rng: np.random.Generator, catalogue: Catalogue, ids: Array, distances: Array
) -> None:
    labels = grade(rng, catalogue, ids, distances)
    features = np.stack(
        [distances, catalogue.rating[ids], catalogue.price[ids], catalogue.age[ids]], axis=-1
    )
    half = len(ids) // 2
    weights = train(features[:half], labels[:half])
    print(f"{f'Ranking {half} held-out shortlists':<32}{f'NDCG@{K}':>10}")
    for name, scores in (("by distance", -distances), ("re-ranked", features @ weights)):
        ndcg = sl.metrics.ndcg(labels[half:], scores[half:], k=K)
        print(f"{f'  {name}':<32}{ndcg:>10.3f}")


def grade(rng: np.random.Generator, catalogue: Catalogue, ids: Array, distances: Array) -> Array:
    """The shoppers' grades, 0 to 4. The rule is not linear, and thrift is hidden from the model."""
    thrift = rng.uniform(0, 1.2, (len(ids), 1))
    closeness = distances.mean(axis=1, keepdims=True) - distances
    appeal = (
        closeness / closeness.std()
        + np.tanh(catalogue.rating[ids] - 3)
        - thrift * (np.log(catalogue.price[ids]) - 3)
        + np.exp(-catalogue.age[ids])
        + rng.normal(0, 0.7, ids.shape)
    )
    return np.digitize(appeal, [1, 2, 3, 4])


def train(features: Array, labels: Array) -> Array:
    """Fit a linear model to (queries, rows, features) by damped Newton steps on the lambdas."""
    centred = (features - features.mean(axis=1, keepdims=True)).reshape(labels.size, -1)
    weights = np.zeros(features.shape[-1])
    for _ in range(30):
        scores = features @ weights
        grad, hess = sl.lambdarank(labels, scores, k=K, preset="textbook")
        curvature = centred.T @ (hess.reshape(-1, 1) * centred)
        weights -= 0.5 * np.linalg.solve(curvature, centred.T @ grad.ravel())
    return weights
