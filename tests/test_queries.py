import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from shortlist._queries import Queries


@pytest.mark.parametrize("kind", [int, str, object])
@given(runs=st.lists(st.tuples(st.integers(0, 6), st.integers(1, 5)), max_size=12))
def test_rows_are_grouped_stably_in_order_of_first_appearance(kind, runs):
    qid = np.array([query * 10**9 for query, size in runs for _ in range(size)], np.int64)
    qid = qid if kind is int else qid.astype(str).astype(kind)
    rows = {}
    for row, query in enumerate(qid.tolist()):
        rows.setdefault(query, []).append(row)
    queries = Queries.of(qid.shape, qid)
    assert queries.ids.tolist() == list(rows)
    assert queries.sizes.tolist() == list(map(len, rows.values()))
    grouped = queries.grouped(np.arange(len(qid)))
    assert grouped.tolist() == [row for each in rows.values() for row in each]
    assert queries.ungrouped(grouped).tolist() == list(range(len(qid)))
