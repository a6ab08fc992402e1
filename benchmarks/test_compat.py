"""One query through each adapter, beside the same query on the index under it."""

from functools import partial

import numpy as np
import pytest
from drop_in_cases import CASES, K

from shortlist import compat


@pytest.fixture(scope="module")
def rows():
    random = np.random.default_rng(0)
    centres = random.standard_normal((200, 64), np.float32)
    return centres[random.integers(200, size=20_200)] + random.random((20_200, 64), np.float32)


@pytest.fixture(scope="module", params=CASES)
def adapter(request, rows, tmp_path_factory):
    case, path = CASES[request.param], str(tmp_path_factory.mktemp("index") / "index")
    make = partial(case, getattr(compat, case.library), 64, "l2")
    make().build(rows[200:], path)
    adapter = make()
    adapter.load(path)
    adapter.turn(case.settings[0])
    return adapter


@pytest.mark.parametrize("through", ["adapter", "index"])
def test_200_single_queries(benchmark, adapter, rows, through):
    benchmark.group = f"compat: {type(adapter).__name__}"
    search, probes = adapter.index._index.search, adapter.effort()[1]
    if through == "adapter":
        benchmark(adapter.search, rows[:200])
    else:
        benchmark(lambda: [search(query, K, probes=probes)[0] for query in rows[:200]])


@pytest.mark.parametrize("description", ["Flat", "HNSW32", "IDMap,Flat"])
def test_adding_3000_rows_one_at_a_time(benchmark, rows, description):
    def add():
        index = compat.faiss.index_factory(64, description)
        for number, row in enumerate(rows[:3000, None]):
            index.add_with_ids(row, [number]) if "IDMap" in description else index.add(row)

    benchmark.pedantic(add, rounds=3)


def test_neighbour_graph(benchmark, rows):
    benchmark.pedantic(
        compat.KNeighborsTransformer(n_neighbors=15).fit_transform, (rows,), rounds=3
    )
