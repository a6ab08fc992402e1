"""The mapping of a caller's ids to rows, which every model starts with, beside pandas."""

import numpy as np
import pandas as pd
import pytest

from shortlist._ids import IdMap


def texts(numbers):
    return [f"user-{number:x}" for number in numbers.tolist()]


FORMS = {
    "dense": lambda numbers: numbers,
    "sparse": lambda numbers: numbers * 1_000_003,
    "strided": lambda numbers: np.repeat(numbers * 1_000_003, 2)[::2],
    "objects": lambda numbers: np.array(texts(numbers), object),
    "unicode": lambda numbers: np.array(texts(numbers)),
    "series": lambda numbers: pd.Series(texts(numbers)),
}


@pytest.fixture(params=FORMS)
def ids(request, size):
    count = size(100, 100_000)
    numbers = (count / 5 * np.random.default_rng(0).random(count) ** 2).astype(np.int64)
    return FORMS[request.param](numbers)


def test_factorize(versus, ids):
    versus(lambda: IdMap.factorize(ids, "ids"), pandas=lambda: pd.factorize(ids, sort=True))


def test_rows(versus, ids):
    ours = IdMap.factorize(ids, "ids")[0]
    theirs = pd.Index(ours.ids)
    versus(lambda: ours.rows(ids, "ids"), pandas=lambda: theirs.get_indexer(ids))
