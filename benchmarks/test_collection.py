"""Keys and metadata around an index."""

import pickle
from pathlib import Path

import faiss
import numpy as np
import pytest
from file_cases import durably, vectors

import shortlist as sl


@pytest.mark.parametrize(
    "task", ["add", "search", "filter", "new filter", "get", "upsert", "remove", "save", "load"]
)
def test_collection(versus, size, tmp_path, task):
    """The rival is what one writes by hand: faiss, a dictionary of keys and arrays beside them."""
    rows = vectors(50 * size(100, 10_000), 50)
    keys = np.array([f"key {at}" for at in range(len(rows))], object)
    colours = np.array(["red", "green", "blue"], object)[np.arange(len(rows)) % 3]

    def our_add():
        collection = sl.Collection(sl.ExactIndex(50, "l2"))
        collection.add(rows, keys, {"colour": colours})
        return collection

    def their_add():
        index = faiss.IndexIDMap(faiss.IndexFlatL2(50))
        index.add_with_ids(rows, np.arange(len(rows)))
        return index, dict(zip(keys.tolist(), range(len(keys)), strict=True))

    ours, (index, ids) = our_add(), their_add()
    red = faiss.SearchParameters(sel=faiss.IDSelectorBatch(np.flatnonzero(colours == "red")))

    def their_search(parameters=None):
        found = index.search(rows[:1], 10, params=parameters)[1]
        return keys[found], colours[found]

    def their_upsert():
        index.remove_ids(changed := np.array([ids["key 7"]]))
        index.add_with_ids(rows[7:8], changed)

    def our_new_filter():
        ours.update("key 7", {"colour": "green"})
        return ours.search(rows[0], where={"colour": "red"})

    def their_new_filter():
        bits = np.packbits(colours == "red", bitorder="little")
        return their_search(faiss.SearchParameters(sel=faiss.IDSelectorBitmap(bits)))

    def their_get():
        slots = [ids[key] for key in keys[:50]]
        return index.index.reconstruct_batch(slots), colours[slots]

    def their_save(path):
        Path(path).write_bytes(pickle.dumps((index, ids, keys, colours)))

    ours.save(tmp_path / "mine")
    their_save(tmp_path / "other")
    mine, other = {
        "add": (our_add, their_add),
        "search": (lambda: ours.search(rows[0]), their_search),
        "filter": (
            lambda: ours.search(rows[0], where={"colour": "red"}),
            lambda: their_search(red),
        ),
        "new filter": (our_new_filter, their_new_filter),
        "get": (lambda: ours.get(keys[:50]), their_get),
        "remove": (
            lambda: ours.remove(keys[::2]),
            lambda: index.remove_ids(np.array([ids.pop(key) for key in keys[::2]])),
        ),
        "save": (
            lambda: ours.save(tmp_path / "mine"),
            lambda: durably(their_save, tmp_path / "other"),
        ),
        "upsert": (lambda: ours.upsert(rows[7], "key 7", {"colour": "green"}), their_upsert),
        "load": (
            lambda: sl.load(tmp_path / "mine"),
            lambda: pickle.loads((tmp_path / "other").read_bytes()),
        ),
    }[task]
    versus(mine, once=task == "remove", faiss=other)
