"""Click logs and click models, beside NumPy and pandas."""

import io

import numpy as np
import pandas as pd
import pytest
from feedback_cases import RANKS, make_log, numpy_fit, numpy_pairs
from scipy import sparse

from shortlist import feedback

IMPRESSIONS = 30_000


def make_pages(size, strings=False):
    impressions = size(300, IMPRESSIONS)
    queries, items, clicks = make_log(impressions, impressions // 300)
    ids = (part.astype(str).astype(object) if strings else part * 7919 for part in (queries, items))
    return *ids, clicks


@pytest.mark.parametrize("form", ["integers", "strings", "shuffled table"])
def test_click_log(versus, size, form):
    queries, items, clicks = make_pages(size, form == "strings")
    if form != "shuffled table":
        ours = lambda: feedback.ClickLog(queries, items, clicks)  # noqa: E731
        return versus(ours, pandas=lambda: numpy_pairs(queries, items))
    page, rank = np.indices(items.shape).reshape(2, -1)
    table = pd.DataFrame({"page": page, "position": rank + 1, "query": queries[page]})
    table = table.assign(item=items.ravel(), click=clicks.ravel()).sample(frac=1, random_state=0)
    versus(
        lambda: feedback.ClickLog.from_frame(table),
        pandas=lambda: table.sort_values(["page", "position"]).groupby(["query", "item"]).ngroup(),
    )


@pytest.mark.parametrize("name", ["DocumentModel", "CascadeModel", "PBM", "UBM", "DBN"])
def test_fit(versus, size, name):
    log, model = make_pages(size), getattr(feedback, name)(iterations=10, tolerance=0)
    versus(lambda: model.fit(*log), numpy=lambda: numpy_fit(name, *log, passes=10))


READINGS = ["predict", "simulate", "log_likelihood", "perplexity", "propensities", "relevance"]


@pytest.mark.parametrize("call", [*READINGS, "debiased_labels", "best_ranking", "save and load"])
def test_fitted_model(versus, size, call):
    log = queries, items, clicks = make_pages(size)
    model, random = feedback.PBM().fit(*log), np.random.default_rng(0)
    known = pd.Index(model.queries_ << 32 | model.items_)
    table, bias = model.attractiveness_, model.examination_

    def relevance():
        return table[known.get_indexer((queries[:, None] << 32 | items).ravel())].reshape(-1, RANKS)

    def likelihoods():
        chances = relevance() * bias
        return np.log(np.where(clicks, chances, 1 - chances))

    def labels():
        pairs = numpy_pairs(queries, items).ravel()
        return np.bincount(pairs, clicks.ravel()) / np.bincount(pairs, np.tile(bias, len(items)))

    def best():
        first, end = known.searchsorted([queries[0] << 32, queries[0] + 1 << 32])
        return known.values[first + np.argsort(-table[first:end])[:RANKS]] & 2**32 - 1

    def reopened(save, load):
        save(file := io.BytesIO())
        return load(io.BytesIO(file.getvalue()))

    rival = {
        "predict": lambda: relevance() * bias,
        "simulate": lambda: random.random(items.shape) < relevance() * bias,
        "log_likelihood": lambda: likelihoods().mean(),
        "perplexity": lambda: np.exp(-likelihoods().mean(axis=0)).mean(),
        "propensities": lambda: np.where(items >= 0, bias, 1),
        "relevance": relevance,
        "debiased_labels": labels,
        "best_ranking": best,
        "save and load": lambda: reopened(
            lambda file: np.savez(file, known, table, bias), lambda file: dict(np.load(file))
        ),
    }[call]
    ours = {
        "simulate": lambda: model.simulate(queries, items),
        "relevance": lambda: model.relevance(queries, items),
        "best_ranking": lambda: model.best_ranking(queries[0]),
        "save and load": lambda: reopened(model.save, feedback.PBM.load),
    }.get(call, lambda: getattr(model, call)(*log))
    versus(ours, numpy=rival)


@pytest.mark.parametrize("form", ["dense", "sparse"])
def test_max_coverage(versus, size, form):
    attracted = np.random.default_rng(0).random((size(50, 2000), 200)) < 0.03
    given = sparse.csr_array(attracted) if form == "sparse" else attracted

    def greedy():
        matrix, waiting = given.astype(np.float32), np.ones(len(attracted), np.float32)
        for _ in range(10):
            waiting[attracted[:, (waiting @ matrix).argmax()]] = 0

    versus(lambda: feedback.max_coverage(given, 10), numpy=greedy)
