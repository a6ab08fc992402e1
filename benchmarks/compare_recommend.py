"""Reproduce the figures of docs/recommend.md and docs/pipeline.md, beside implicit and Surprise.

DATA is a folder that holds gowalla/, beauty/ and ml-latest-small/. Everything runs on two threads.
"""

import argparse
import multiprocessing
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np
from footprint import peak_of
from index_cases import timed
from recommend_cases import beauty, gowalla, make_log, movielens
from scipy import sparse
from threadpoolctl import threadpool_limits

import shortlist as sl
from shortlist import recommend as rec

THREADS = 2
# Chosen on Gowalla's validation data, ours and the peer's alike.
TUNED = {"BPR, tuned": rec.BPR(factors=128, candidates=64, regularization=0.05, epochs=60)}
IMPLICIT_BPR = {"factors": 64, "learning_rate": 0.02, "regularization": 0.0005, "iterations": 240}


def as_matrix(log):
    ones = np.ones(len(log), np.float32)
    return sparse.csr_matrix((ones, (log.users.astype(np.int32), log.items.astype(np.int32))))


def recall_of(model, test):
    return model.evaluate(test, metrics="recall@20")["recall@20"]


def recall_of_implicit(model, train, test):
    index = sl.ExactIndex(model.item_factors.shape[1], metric="ip")
    index.add(model.item_factors)
    found = index.search(model.user_factors, 20, exclude=train)
    return sl.metrics.evaluate_ids(found, as_matrix(test), "recall@20")["recall@20"]


def quality(data):
    sets = {
        "Gowalla": gowalla(data),
        "Beauty": beauty(data),
        "MovieLens": rec.time_split(movielens(data), per_user=True),
    }
    models = {
        "Popularity": rec.Popularity(),
        "BPR": rec.BPR(),
        "BPR, uniform negatives": rec.BPR(negatives="uniform"),
        "BPR, negatives by popularity": rec.BPR(negatives="popularity"),
        "ALS": rec.ALS(),
        "Blend": rec.Blend(),
    }
    print("| Recall@20 / NDCG@20 |", " | ".join(sets), "|")
    for name, model in (models | TUNED).items():
        parts = [sets["Gowalla"]] if name in TUNED else sets.values()
        results = [model.fit(train).evaluate(test, 20) for train, test in parts]
        cells = [f"{result['recall@20']:.4f} / {result['ndcg@20']:.4f}" for result in results]
        print(f"| {name} |", " | ".join(cells), "|", flush=True)


def bpr(data):
    from implicit.cpu.bpr import BayesianPersonalizedRanking

    train, test = gowalla(data)
    matrix = as_matrix(train)
    peer = BayesianPersonalizedRanking(**IMPLICIT_BPR, num_threads=THREADS, random_state=0)
    epochs, curve = [], []

    def record(epoch, seconds, correct, skipped):
        epochs.append((seconds, matrix.nnz - skipped))
        if len(epochs) % 8 == 0:
            curve.append((recall_of_implicit(peer, matrix, test), sum(s for s, _ in epochs)))

    peer.fit(matrix, show_progress=False, callback=record)
    # Its curve is flat and noisy, so it is charged only for coming within 2% of its best.
    target = max(recall for recall, _ in curve)
    peer_seconds = min(seconds for recall, seconds in curve if recall >= 0.98 * target)
    print(f"implicit: at best {target:.4f}, and within 2% of that after {peer_seconds:.1f} s")
    for negatives in ("adaptive", "uniform"):
        for count in range(2, 100, 2):
            model = rec.BPR(negatives=negatives, epochs=count, threads=THREADS)
            seconds = timed(partial(model.fit, matrix))[0]
            if (recall := recall_of(model, test)) >= target:
                break
        print(
            f"{negatives}: {recall:.4f} after {count} epochs, {seconds:.2f} s, "
            f"{peer_seconds / seconds:.0f}x"
        )
    peer_rate = sum(steps for _, steps in epochs) / sum(seconds for seconds, _ in epochs)
    print(f"triples a second at {peer.factors} factors: implicit {peer_rate / 1e6:.1f} million")
    for negatives in ("popularity", "uniform", "adaptive"):
        model = rec.BPR(negatives=negatives, factors=peer.factors, epochs=20, threads=THREADS)
        rate = model.epochs * matrix.nnz / timed(partial(model.fit, matrix))[0]
        print(f"{negatives}: {rate / 1e6:.1f} million, {rate / peer_rate:.1f}x")


def als(data):
    from implicit.cpu.als import AlternatingLeastSquares

    train, test = gowalla(data)
    matrix = as_matrix(train)
    for factors in (32, 64, 128, 256):
        shared = {"factors": factors, "regularization": 100}
        # implicit's confidence is alpha * value, and ours 1 + alpha * value.
        ours = rec.ALS(**shared, alpha=59, epochs=15, threads=THREADS)
        with threadpool_limits(1, "blas"):  # as implicit asks
            peer = AlternatingLeastSquares(
                **shared, alpha=60, iterations=15, num_threads=THREADS, random_state=0
            )
            peer_seconds = timed(partial(peer.fit, matrix, show_progress=False))[0]
        seconds = timed(partial(ours.fit, matrix))[0]
        print(
            f"{factors} factors: {seconds:.2f} s, Recall@20 {recall_of(ours, test):.4f}; implicit "
            f"{peer_seconds:.2f} s, {recall_of_implicit(peer, matrix, test):.4f}; "
            f"{peer_seconds / seconds:.1f}x"
        )


def with_peak(function, *arguments, **options):
    """Return a call's seconds, its result, and the most megabytes that it added. Needs Linux."""
    outcome, peak = peak_of(lambda: timed(partial(function, *arguments, **options)))
    return *outcome, peak / 1e6


def serve(data):
    from implicit.cpu.als import AlternatingLeastSquares

    matrix = as_matrix(gowalla(data)[0])
    model = rec.ALS(epochs=5, threads=THREADS).fit(matrix)
    with threadpool_limits(1, "blas"):
        peer = AlternatingLeastSquares(factors=model.factors, num_threads=THREADS)
    peer.user_factors, peer.item_factors = model.user_vectors_.copy(), model.item_vectors_.copy()
    users = model.user_ids_
    seconds, found, memory = with_peak(model.recommend, users, 20)  # with the building of the index
    print(f"all users: {seconds:.2f} s, {memory:.0f} MB")
    for blas in (1, THREADS):
        with threadpool_limits(blas, "blas"):
            peer_seconds, (ids, _), memory = with_peak(peer.recommend, users, matrix, N=20)
        print(
            f"implicit, {blas} BLAS threads: {peer_seconds:.2f} s, {memory:.0f} MB, "
            f"{peer_seconds / seconds:.1f}x; {(ids == found.ids).mean():.2%} of the results equal"
        )
    rows = [matrix[user] for user in range(500)]
    seconds = timed(lambda: [model.recommend(user, 20) for user in range(500)])[0]
    peer_seconds = timed(lambda: [peer.recommend(user, rows[user], N=20) for user in range(500)])[0]
    print(
        f"one user: {seconds * 2e3:.0f} us; implicit {peer_seconds * 2e3:.0f} us; "
        f"{peer_seconds / seconds:.1f}x"
    )


def ratings(data):
    import pandas as pd
    import surprise

    log = movielens(data)
    fold = np.random.default_rng(2).permutation(len(log)) % 5
    models = {
        "MatrixFactorization": rec.MatrixFactorization(threads=THREADS),
        "MatrixFactorization, one thread": rec.MatrixFactorization(threads=1),
        "MatrixFactorization, weighted": rec.MatrixFactorization(weighted=True, threads=THREADS),
        "Surprise's SVD": surprise.SVD(random_state=0),
        "NuclearNorm": rec.NuclearNorm(threads=THREADS),
    }
    for name, model in models.items():
        results = []
        for train, test in ((log[fold != n], log[fold == n]) for n in range(5)):
            if isinstance(model, rec.Recommender):
                fitting = timed(partial(model.fit, train))[0]
                results.append((fitting, *timed(partial(model.rmse, test))))
                continue
            frame = pd.DataFrame({"user": train.users, "item": train.items, "rating": train.values})
            loaded = surprise.Dataset.load_from_df(frame, surprise.Reader(rating_scale=(0.5, 5)))
            trainset = loaded.build_full_trainset()  # not charged for loading
            fitting = timed(partial(model.fit, trainset))[0]
            rows = list(
                zip(test.users.tolist(), test.items.tolist(), test.values.tolist(), strict=True)
            )
            testing, predictions = timed(partial(model.test, rows))
            results.append((fitting, testing, surprise.accuracy.rmse(predictions, verbose=False)))
        fitting, testing, rmse = np.mean(results, axis=0)
        print(f"| {name} | {rmse:.4f} | {fitting * 1e3:.0f} ms | {testing * 1e3:.1f} ms |")


def pipeline(data):
    for per_user in (True, False):
        train, test = rec.time_split(movielens(data), per_user=per_user)
        for retriever in (rec.BPR(), rec.ALS()):
            seconds, model = timed(partial(rec.Pipeline(retriever, threads=THREADS).fit, train))
            print(f"\n{type(retriever).__name__}, {per_user=}, fitted in {seconds:.1f} s")
            print(model.report(test))


def measure_training(model, rows):
    """Return the seconds that one more epoch takes, those of a whole fit, and its megabytes."""
    log = make_log(rows)
    ends, epochs = [], type(model)._epochs

    def clocked(self):
        for _ in epochs(self):
            ends.append(time.perf_counter())
            yield

    type(model)._epochs = clocked
    seconds, _, memory = with_peak(model.fit, log)
    return np.median(np.diff(ends)), seconds, memory


def scaling(_):
    models = {
        "BPR": rec.BPR(epochs=4),
        "BPR, uniform negatives": rec.BPR(negatives="uniform", epochs=4),
        "ALS": rec.ALS(epochs=4),
        "MatrixFactorization": rec.MatrixFactorization(epochs=4),
    }
    # A new process for each run, so that none reuses the memory of the last.
    with ProcessPoolExecutor(
        1, multiprocessing.get_context("spawn"), max_tasks_per_child=1
    ) as pool:
        for name, model in models.items():
            model.threads = THREADS
            small, large = (
                pool.submit(measure_training, model, rows).result() for rows in (10**6, 10**7)
            )
            cells = [
                f"{a:.3g} -> {b:.3g} {unit} ({b / a:.1f}x)"
                for a, b, unit in zip(small, large, ("s an epoch", "s in all", "MB"), strict=True)
            ]
            print(f"| {name} |", " | ".join(cells), "|", flush=True)


def large(_):
    model = rec.BPR(epochs=10, threads=THREADS).fit(make_log(4_000_000))
    users = model.user_ids_[1::80]
    print(
        f"{len(model.item_ids_):,} items; "
        f"index built in {timed(partial(model.recommend, users[0]))[0]:.1f} s"
    )
    model.recommend(users[0], exact=True)
    (exact_seconds, exact), (seconds, found) = (
        timed(partial(model.recommend, users, exact=flag)) for flag in (True, False)
    )
    recall = sl.metrics.evaluate_ids(found, exact.ids, "recall@10")["recall@10"]
    print(
        f"a user of a batch: {seconds / len(users) * 1e6:.1f} us at recall {recall:.3f}; "
        f"exact {exact_seconds / len(users) * 1e6:.0f} us"
    )


if __name__ == "__main__":
    parts = {
        part.__name__: part
        for part in (quality, bpr, als, serve, ratings, pipeline, scaling, large)
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", metavar="DATA")
    parser.add_argument("part", choices=parts)
    arguments = parser.parse_args()
    parts[arguments.part](arguments.data)
