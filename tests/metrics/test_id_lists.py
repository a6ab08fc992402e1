from collections import namedtuple

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from oracles import metrics as oracle
from shortlist.metrics import evaluate_ids

ids = st.integers(0, 12)
RANKED = [[7, 3, 5], [2, 9], [4, 1, 0]]
RELEVANT = [[3, 8], [2], []]
EXPECTED = {"recall@3": [0.5, 1, 0], "mrr": [0.5, 1, 0], "precision": [1 / 3, 0.5, 0]}


@given(
    queries=st.lists(st.tuples(st.lists(ids), st.dictionaries(ids, st.integers(0, 4))), max_size=4),
    k=st.integers(1, 8),
)
def test_matches_the_definitions_with_unretrieved_and_repeated_ids(queries, k):
    ranked, relevant = [found for found, _ in queries], [known for _, known in queries]
    result = evaluate_ids(ranked, relevant, [f"{name}@{k}" for name in oracle.CUT])
    for query, (found, known) in enumerate(queries):
        labels = [known.get(item, 0) * (item not in found[:at]) for at, item in enumerate(found)]
        for name in oracle.CUT:
            expected = oracle.of_ranking(name, labels, k, judged=list(known.values()))
            assert result.per_query[f"{name}@{k}"][query] == pytest.approx(expected), name


def padded(lists, padding=-1):
    return np.array([row + [padding] * (3 - len(row)) for row in lists])


def spelled(lists):
    return [[f"item {item}" for item in row] for row in lists]


@pytest.mark.parametrize(
    ("ranked", "relevant"),
    [
        (RANKED, list(map(set, RELEVANT))),
        (RANKED, [row * 2 for row in RELEVANT]),
        (padded(RANKED), padded(RELEVANT)),
        (padded(RANKED).astype(np.uint64), list(map(np.array, RELEVANT))),
        (namedtuple("Result", "ids distances")(padded(RANKED), None), RELEVANT),
        (RANKED, sparse.coo_array(([1, 0.5, 0.5, 1, 0], ([0, 0, 0, 1, 2], [3, 8, 8, 2, 4])))),
        (padded(spelled(RANKED), ""), spelled(RELEVANT)),
        (dict(zip("ba", RANKED[1::-1], strict=True)), dict(zip("abc", RELEVANT, strict=True))),
    ],
    ids=["sets", "repeats", "padded", "unsigned", "result", "sparse", "strings", "keyed"],
)
def test_every_form_gives_the_same_values(ranked, relevant):
    result = evaluate_ids(ranked, relevant, EXPECTED)
    assert {name: values.tolist() for name, values in result.per_query.items()} == EXPECTED


def test_a_flat_array_is_one_relevant_id_for_each_query():
    assert evaluate_ids(RANKED, np.array([5, 2, 6]), "hit_rate@3")["hit_rate@3"] == 2 / 3


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((RANKED, RELEVANT[:2]), "3 queries, but relevant has 2"),
        ((RANKED, spelled(RELEVANT)), "must be strings"),
        ((list(map(set, RELEVANT)), RANKED), "no order"),
        (([7, 3], [3, 8]), "wrap one query"),
        (({1: [7]}, {"1": [7]}), "share no query"),
        ((RANKED, RELEVANT, "auc"), "needs a score"),
    ],
)
def test_bad_input_names_its_cause(arguments, message):
    with pytest.raises((ValueError, TypeError), match=message):
        evaluate_ids(*arguments)
