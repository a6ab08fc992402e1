"""Reproduce the figures of docs/nn.md and docs/nn-parts.md.

DATA is a folder that holds beauty/ and gowalla/. Every model has its default settings, and no test
interaction is passed to `fit`.
"""

import argparse
import json
import lzma
import time
from pathlib import Path

import numpy as np
import torch
from nn_cases import DIM, ranking_steps, tree_step, zipf_counts
from recommend_cases import beauty, gowalla, read_lists
from side_by_side import best_times

import shortlist as sl
from shortlist import nn


def report(name, model, train, test, k, validation=None, **options):
    wall, cpu = time.perf_counter(), time.process_time()
    model.fit(train, validation=validation)
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    found = model.evaluate(test, k, history=validation, **options)
    print(
        f"{name}: Recall@{k} {found[f'recall@{k}']:.4f}, NDCG@{k} {found[f'ndcg@{k}']:.4f}; "
        f"{model.epochs_:.0f} epochs, {cpu:.0f} s of CPU, {wall:.0f} s on the clock",
        flush=True,
    )
    return model


def sequence(data, threads):
    report("item head", nn.SequenceRecommender(threads=threads), *beauty(data), 10)


def strict(data, threads):
    """As in the papers: the item before the test one only stops training, and is then an input."""
    known, test = beauty(data)
    train, validation = sl.recommend.leave_last_out(known)
    for head in ("items", "tokens"):
        model = nn.SequenceRecommender(head=head, threads=threads)
        report(f"{head} head, strict", model, train, test, 10, validation, exact=False)


def tokens(data, threads, tokenizers=("kmeans", "random")):
    for tokenizer in tokenizers:
        model = nn.SequenceRecommender(head="tokens", tokenizer=tokenizer, threads=threads)
        report(f"{tokenizer} tokens", model, *beauty(data), 10, exact=False)
        ids = model.recommend(model.user_ids_).ids
        print(f"  {model.tokens_}; {(~np.isin(ids, model.item_ids_)).sum()} of {ids.size} invalid")


def rqvae(data, threads):
    tokens(data, threads, ["rqvae"])


def towers(data, threads):
    report(
        "two towers", nn.TwoTowerRecommender(loss="infonce", threads=threads), *gowalla(data), 20
    )


def cold(data, threads):
    """A twentieth of the items lose all their interactions, which become the test."""
    log = read_lists(Path(data, "beauty", "Beauty.txt.xz"))
    with lzma.open(Path(data, "beauty", "Beauty_item2attributes.json.xz")) as file:
        features = nn.Features.from_tags({int(item): own for item, own in json.load(file).items()})
    items = np.unique(log.items)
    withheld = np.random.default_rng(0).choice(items, len(items) // 20, replace=False)
    is_test = np.isin(log.items, withheld)
    model = nn.TwoTowerRecommender(item_features=features, threads=threads)
    report(f"{len(withheld)} new items", model, log[~is_test], log[is_test], 10, allow=withheld)
    print(f"  at random: Recall@10 {10 / len(withheld):.4f}")


def lambdarank(*_):
    steps = ranking_steps(256, 200)
    (ours,), (theirs,) = (step() for step in steps)
    times = best_times(steps)
    print(
        f"LambdaRank: {times[0] * 1e3:.2f} ms, plain PyTorch {times[1] * 1e3:.0f} ms, "
        f"{times[1] / times[0]:.0f}x; the gradients differ by at most "
        f"{(ours - theirs).abs().max() / theirs.abs().max():.0e} of the largest"
    )


def hierarchical(*_):
    for name, make in {"equal counts": np.ones, "Zipf counts": zipf_counts}.items():
        (_, small), (softmax, large) = (tree_step(make(items)) for items in (10**4, 10**6))
        times = best_times([small, large], calls=10)
        with torch.no_grad():
            error = (softmax.log_probs(torch.randn(2, DIM)).double().exp().sum(1) - 1).abs().max()
        print(
            f"{name}: a step takes {times[0] * 1e3:.2f} ms at 10,000 items and "
            f"{times[1] * 1e3:.2f} ms at a million, {times[1] / times[0]:.2f}x; "
            f"a million probabilities sum to 1 within {error:.0e}"
        )


if __name__ == "__main__":
    figures = [sequence, strict, tokens, rqvae, towers, cold, lambdarank, hierarchical]
    figures = {figure.__name__: figure for figure in figures}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("figure", choices=figures)
    parser.add_argument("data", nargs="?", metavar="DATA")
    parser.add_argument("--threads", type=int, default=2)
    arguments = parser.parse_args()
    if arguments.data is None and arguments.figure not in ("lambdarank", "hierarchical"):
        parser.error("this figure needs DATA")
    torch.set_num_threads(arguments.threads)
    figures[arguments.figure](arguments.data, arguments.threads)
