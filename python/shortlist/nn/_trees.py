"""Binary trees over the items, for the hierarchical softmax. They need no PyTorch."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from shortlist import _native
from shortlist._arrays import as_numbers, as_weights, require_ndim
from shortlist.nn._tokens import kmeans_tokens

Tree = NDArray[np.int64]


def as_counts(counts: Any) -> NDArray[np.float64]:
    array = as_numbers(counts.cpu() if hasattr(counts, "cpu") else counts, "counts")
    require_ndim(array, "counts", 1)
    weights = as_weights(array, "counts", array.shape, "item")
    if not weights.any():
        raise ValueError("counts must have a count above 0")
    return weights


def huffman_tree(counts: ArrayLike) -> Tree:
    """Return the tree with the shortest paths on average, for items that occur so often.

    A count of 0 is taken as half of the smallest other one.

    Returns
    -------
    ndarray of shape (items - 1, 2)
        As in SciPy's linkage matrix: line j has the two children of node ``items + j``, nodes
        below ``items`` are the items, and the last line is the root's.

    Examples
    --------
    >>> huffman_tree([5, 1, 2]).tolist()
    [[1, 2], [3, 0]]
    """
    weights = as_counts(counts)
    weights[weights == 0] = weights[weights > 0].min() / 2
    order = weights.argsort(kind="stable")
    return _native.huffman_merges(weights[order], order)


def clustering_tree(vectors: ArrayLike, *, seed: int = 0, threads: int | None = None) -> Tree:
    """Return a balanced tree that halves the items again and again by k-means on their vectors.

    It has the form that `huffman_tree` describes.
    """
    codes = kmeans_tokens(vectors, vocabulary=2, seed=seed, threads=threads).codes
    paths = codes @ (1 << np.arange(codes.shape[1])[::-1])
    nodes = np.argsort(paths)
    paths, made = paths[nodes], len(nodes)
    lines = [np.empty((0, 2), np.int64)]
    while len(nodes) > 1:
        paths >>= 1
        left = np.flatnonzero(paths[1:] == paths[:-1])
        lines.append(np.column_stack([nodes[left], nodes[left + 1]]))
        nodes[left] = np.arange(made, made := made + len(left))
        nodes, paths = np.delete(nodes, left + 1), np.delete(paths, left + 1)
    return np.concatenate(lines)


def as_tree(tree: Any) -> Tree:
    children = as_numbers(tree, "tree")
    if children.ndim != 2 or children.shape[1] != 2 or children.dtype.kind not in "iu":
        raise ValueError(
            "tree must be integers of shape (items - 1, 2), as huffman_tree gives, "
            f"not {children.dtype} of shape {children.shape}"
        )
    children = children.astype(np.int64)
    own = len(children) + 1 + np.arange(len(children))
    is_ordered = ((children >= 0) & (children < own[:, None])).all()
    if not (is_ordered and (np.bincount(children.ravel()) == 1).all()):
        raise ValueError("in tree, each node but the root must be a child once, of a later node")
    return children
