"""The training steps of the neural benchmarks: ours, and what one would write in plain PyTorch."""

import sys
from pathlib import Path

import numpy as np
import torch

import shortlist as sl

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))
from oracles import nn as plain

DIM = 64


def backward(loss, *inputs):
    """Return a function that gives the gradients of `loss()`."""
    return lambda: torch.autograd.grad(loss(), inputs)


def ranking_steps(lists, length, objective="lambdarank"):
    """Forward and backward, ours and plain."""
    torch.manual_seed(0)
    labels, scores = torch.randint(5, (lists, length)), torch.randn(lists, length).requires_grad_()
    if objective == "listmle":
        labels = torch.rand(lists, length)
    loss = sl.nn.RankingLoss(objective)

    def plain_loss():
        if objective == "listmle":
            return plain.listmle(labels, scores).mean()
        return plain.lambdarank(labels, scores, objective.replace("lambdarank", "ndcg")).mean()

    return backward(lambda: loss(labels, scores), scores), backward(plain_loss, scores)


def zipf_counts(items):
    return 1e9 / np.arange(1, items + 1)


def tree_step(counts, batch=1024):
    """Return a hierarchical softmax, and a whole step of SGD on new targets drawn by `counts`."""
    softmax = sl.nn.HierarchicalSoftmax(sl.nn.huffman_tree(counts), DIM)
    torch.nn.init.normal_(softmax.nodes.weight, std=0.1)
    return softmax, sgd_step(softmax, softmax, counts, batch)


def sgd_step(module, loss, counts, batch):
    random, optimizer = np.random.default_rng(0), torch.optim.SGD(module.parameters(), 0.01)
    targets = torch.tensor(random.choice(len(counts), (64, batch), p=counts / counts.sum()))
    queries = torch.randn(batch, DIM, requires_grad=True)

    def step():
        optimizer.zero_grad()
        loss(queries, targets[random.integers(len(targets))]).backward()
        optimizer.step()

    return step
