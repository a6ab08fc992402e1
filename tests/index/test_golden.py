"""Files saved by a release open in every later one, on every CPU. Never save these again."""

from pathlib import Path

import numpy as np
import pytest

import shortlist as sl
from oracles import search as oracle

FOLDER = Path(__file__).parent / "golden"
# Each holds rows(count) under the ids 0, 3, 6, ..., with the first row removed.
GOLDEN = {
    "index": (sl.Index, {"metric": "cosine"}, 2100),
    "small": (sl.Index, {"metric": "l2", "small": True}, 2100),
    "lsh": (sl.LSHIndex, {"metric": "ip", "bits": 9, "tables": 2, "seed": 5}, 2100),
    "exact": (sl.ExactIndex, {"metric": "l2"}, 600),
}


def rows(count):
    """Without a random generator, whose stream may change."""
    return np.sin(np.arange(1, count + 1)[:, None] * np.sqrt([2, 3, 5, 7])).astype(np.float32)


@pytest.mark.parametrize("mmap", [False, True])
@pytest.mark.parametrize("name", GOLDEN)
def test_a_golden_file_opens_whole(simd_level, name, mmap):
    kind, options, count = GOLDEN[name]
    index = sl.load(FOLDER / f"{name}-v1.shortlist", mmap=mmap)
    assert type(index) is kind
    assert {option: getattr(index, option) for option in options} == options
    assert (index.stats().buckets > 0) == (kind is not sl.ExactIndex)
    np.testing.assert_array_equal(index.ids(), np.arange(1, count) * 3)

    saved, queries = np.split(rows(count + 40)[1:], [count - 1])
    np.testing.assert_allclose(
        index.get(index.ids()), saved, atol=0.005 if name == "small" else 1e-6
    )
    found = index.search(queries)
    found = found._replace(ids=found.ids // 3 - 1)
    assert oracle.recall(found, queries, saved, index.metric) > 0.92
    assert index.add([9, 9, 9, -9]) == index.search([9, 9, 9, -9], 1).ids == 3 * count - 2


def test_a_golden_file_with_copies_and_an_emphasis_opens_whole(simd_level):
    """It holds rows(2100) + 1, and then 300 copies of the first, by inner product."""
    index = sl.load(FOLDER / "index-v2.shortlist")
    saved, queries = rows(2100)[np.r_[:2100, [0] * 300]] + 1, rows(2140)[2100:] + 1
    np.testing.assert_allclose(index.get(index.ids()), saved, atol=1e-6)
    oracle.assert_nearest(index.search(queries, 600, probes=99), queries, saved, "ip")
    assert oracle.recall(index.search(queries), queries, saved, "ip") > 0.92
