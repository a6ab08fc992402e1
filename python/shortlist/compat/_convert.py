"""Read the rows, ids and settings out of another library's live index, which stays as it is."""

import math
import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shortlist._runtime import progress_bar
from shortlist.compat import annoy, faiss, hnswlib
from shortlist.compat._common import unsupported
from shortlist.compat.faiss._id_map import ID_MAPS
from shortlist.compat.faiss._rows import RowIndex


def _library(index: Any, name: str) -> Any:
    """Return the real library that made `index`."""
    for kind in type(index).__mro__:
        if kind.__module__.partition(".")[0] == name:
            return sys.modules[name]
    raise TypeError(f"from_{name} takes a live index of the real {name}, not {type(index)}")


def from_faiss(index: Any, *, native: bool = False) -> Any:
    """Copy a faiss index, with its ids and its `nprobe` or `efSearch`.

    Parameters
    ----------
    index : faiss.Index
        Flat, IVF or HNSW, perhaps under ``IndexIDMap`` or ``IndexRefine``. A compressed index gives
        its decoded rows, so it is better rebuilt from the original vectors.
    native : bool
        Return an index with shortlist's own interface. The ids must be distinct and not negative.

    Returns
    -------
    shortlist.compat.faiss.Index, or a shortlist index
    """
    real = _library(index, "faiss")
    if not isinstance(index, real.Index):
        raise unsupported(f"converting {type(index).__name__}")
    # A downcast does not own the index, which `index` must keep alive meanwhile.
    part, id_map = real.downcast_index(index), None
    if isinstance(part, real.IndexIDMap):
        id_map = ID_MAPS["IndexIDMap2" if isinstance(part, real.IndexIDMap2) else "IndexIDMap"]
        mapped, part = real.vector_to_array(part.id_map), real.downcast_index(part.index)
    searched = stored = part
    if isinstance(part, real.IndexRefine):
        searched, stored = map(real.downcast_index, (part.base_index, part.refine_index))
    rows, ids = _faiss_rows(real, stored)
    ours = _faiss_counterpart(real, searched)
    if native:
        ours._store.index.add(rows, ids if id_map is None else mapped[ids])
        return ours._store.index
    ours._store.add(rows, ids)
    return ours if id_map is None else id_map._over(ours, mapped)


def _faiss_counterpart(real: Any, index: Any) -> RowIndex:
    if isinstance(index, real.IndexIVF):
        lists = faiss.IndexIVFFlat(None, index.d, index.nlist, index.metric_type)
        lists.nprobe = index.nprobe
        return lists
    if isinstance(index, real.IndexHNSW):
        graph = faiss.IndexHNSWFlat(index.d, index.hnsw.nb_neighbors(0) // 2, index.metric_type)
        graph.hnsw.efSearch = index.hnsw.efSearch
        return graph
    kinds = {faiss.METRIC_L2: faiss.IndexFlatL2, faiss.METRIC_INNER_PRODUCT: faiss.IndexFlatIP}
    if index.metric_type in kinds:
        return kinds[index.metric_type](index.d)
    return faiss.IndexFlat(index.d, index.metric_type)


def _faiss_rows(real: Any, index: Any) -> tuple[NDArray[np.float32], NDArray[np.int64]]:
    """Return the rows and their ids, in order of id."""
    readable = real.IndexFlatCodes | real.IndexHNSW | real.IndexIVF
    # LSH keeps only bits, Dedup hides rows, and faiss crashes decoding a fast scan that it loaded.
    if isinstance(
        index, real.IndexLSH | real.IndexIVFFlatDedup | real.IndexIVFFastScan
    ) or not isinstance(index, readable):
        raise unsupported(
            f"converting {type(index).__name__}", "add the original vectors to a new index"
        )
    if not isinstance(index, real.IndexIVF):
        return index.reconstruct_n(0, index.ntotal), np.arange(index.ntotal)
    # reconstruct would need a direct map, which changes the index, and cannot hold repeated ids.
    rows, ids = np.empty((index.ntotal, index.d), np.float32), np.empty(index.ntotal, np.int64)
    places: list[tuple[int, int]] = []
    for cell in range(index.nlist):
        if size := index.invlists.list_size(cell):
            pointer = index.invlists.get_ids(cell)
            ids[len(places) : len(places) + size] = real.rev_swig_ptr(pointer, size)
            index.invlists.release_ids(cell, pointer)
            places += [(cell, offset) for offset in range(size)]
    order = np.argsort(ids, kind="stable")
    for row, place in zip(rows, order.tolist(), strict=True):
        index.reconstruct_from_offset(*places[place], real.swig_ptr(row))
    return rows, ids[order]


def from_hnswlib(index: Any, *, native: bool = False) -> Any:
    """Copy an hnswlib index, with its labels, settings and elements marked as deleted.

    Parameters
    ----------
    index : hnswlib.Index
    native : bool
        Return a `shortlist.Index` of the elements that are not deleted.

    Returns
    -------
    shortlist.compat.hnswlib.Index, or shortlist.Index
    """
    if not isinstance(index, _library(index, "hnswlib").Index):
        raise unsupported(f"converting {type(index).__name__}", "it does not give its rows back")
    # Only the pickled state tells which elements are deleted, and gives their rows.
    (state,) = index.__getstate__()
    if not state["index_inited"]:
        raise ValueError("the index is not initiated: call its load_index first")
    layout: Any = {
        "names": ["flags", "row", "label"],
        "formats": [np.uint8, (np.float32, (index.dim,)), np.uint64],
        "offsets": [state["offset_level0"] + 2, state["offset_data"], state["label_offset"]],
        "itemsize": state["size_data_per_element"],
    }
    elements: Any = np.frombuffer(state["data_level0"], np.dtype(layout))
    deleted = elements["flags"] & 1 == 1
    ours = hnswlib.Index(index.space, index.dim)
    replaces = state.get("allow_replace_deleted", False)
    ours.init_index(index.max_elements, index.M, index.ef_construction, 0, replaces)
    ours.set_ef(index.ef)
    ours.add_items(elements["row"][~deleted], elements["label"][~deleted])
    labels, rows = elements["label"][deleted].tolist(), elements["row"][deleted]
    ours._deleted = dict(zip(labels, rows, strict=True))
    ours._added = ours._elements = len(elements)
    return ours._index if native else ours


def from_annoy(index: Any, metric: str, *, native: bool = False) -> Any:
    """Copy a built or loaded annoy index, with its item numbers.

    Parameters
    ----------
    index : annoy.AnnoyIndex
    metric : {"angular", "euclidean", "dot"}
        The one that `index` was made with, which annoy does not tell.
    native : bool
        Return a `shortlist.Index`.

    Returns
    -------
    shortlist.compat.annoy.AnnoyIndex, or shortlist.Index
    """
    _library(index, "annoy")
    ours, count, trees = annoy.AnnoyIndex(index.f, metric), index.get_n_items(), index.get_n_trees()
    if count and not trees:
        raise ValueError("the index hasn't been built: call its build or load first")
    items, zeros = [], []
    with progress_bar("reading items", count, "item") as advance:
        for item in range(count):
            vector = index.get_item_vector(item)
            if any(vector):
                ours.add_item(item, vector)
                items.append(item)
            else:
                zeros.append(item)
            advance(1)
    if zeros:  # A gap reads as zeros too, but no search returns it.
        everything = index.get_nns_by_item(zeros[0], count, min(count * trees, 2**31 - 1))
        for item in sorted(set(zeros).intersection(everything)):
            ours.add_item(item, np.zeros(index.f))
    _check_metric(index, ours, metric, items[:: len(items) // 8 + 1])
    ours.build(trees or -1)
    return ours._index if native else ours


def _check_metric(index: Any, ours: annoy.AnnoyIndex, metric: str, items: list[int]) -> None:
    """Refuse if the two disagree on every pair. Rounding may explain a pair or two."""
    pairs = [(index.get_distance(items[0], i), ours.get_distance(items[0], i)) for i in items[1:]]
    if pairs and not any(math.isclose(*pair, rel_tol=1e-3, abs_tol=1e-3) for pair in pairs):
        raise ValueError(
            f"the index's metric is not {metric!r}: it gives {pairs[0][0]:.6g} "
            f"for items {items[0]} and {items[1]}, where {metric!r} gives {pairs[0][1]:.6g}"
        )
