"""Reads the trees of LightGBM's model text, and checks the indices that it would follow blindly."""

from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

CATEGORICAL = 1  # a bit of a split's decision type


class TreeText:
    """The fields of the model as a whole, which are in `head`, and those of its trees."""

    def __init__(self, text: str) -> None:
        self.head, *self._trees = (
            dict(line.partition("=")[::2] for line in part.splitlines())
            for part in text.partition("\nend of trees")[0].split("\nTree=")
        )

    def sizes(self, name: str) -> NDArray[np.int64]:
        """Return how many numbers each tree has in a field."""
        return np.array([len(tree.get(name, "").split()) for tree in self._trees], np.int64)

    def numbers(self, name: str, each: Any = None, dtype: type = np.int64) -> NDArray[Any]:
        """Return a field of all the trees, end to end. Tree i must have ``each[i]`` numbers."""
        words = [tree.get(name, "").split() for tree in self._trees]
        if each is not None and np.not_equal(list(map(len, words)), each).any():
            raise ValueError(f"a tree's {name} has the wrong length")
        return np.array(list(chain.from_iterable(words)), dtype)


def checked_trees(text: str, features: int) -> str:
    """Return the model's text, fit to be loaded, or raise ValueError."""
    head, *rest = text.partition("\nTree=")
    # These are offsets into the text. Without them LightGBM reads the trees one after another.
    lines = (line for line in head.splitlines() if not line.startswith("tree_sizes"))
    text = "".join(["\n".join(lines), *rest])
    trees = TreeText(text)
    last_feature, per_round = trees.head["max_feature_idx"], trees.head["num_tree_per_iteration"]
    if int(last_feature) != features - 1 or per_round != "1":
        raise ValueError("the trees are not those of this ranker")
    if not _are_sound(trees, features):
        raise ValueError("a tree points outside itself or the features")
    return text


def _are_sound(trees: TreeText, features: int) -> bool:
    def within(values: NDArray[Any], bound: Any) -> bool:
        return bool(((values >= 0) & (values < bound)).all())

    splits, sets = trees.numbers("num_leaves", 1) - 1, trees.numbers("num_cat", 1)
    children = np.array([trees.numbers(side, splits) for side in ("left_child", "right_child")])
    own_splits = splits.repeat(splits)
    place = np.arange(len(own_splits)) - (splits.cumsum() - splits).repeat(splits)
    # A child is a later split, or the complement of a leaf's number.
    is_split, is_leaf = (place < children) & (children < own_splits), children < 0
    if not (is_split | (is_leaf & (~children <= own_splits))).all():
        return False
    used = trees.numbers("split_feature", splits), trees.numbers("leaf_features")
    by_category = trees.numbers("decision_type", splits) & CATEGORICAL != 0
    if not within(np.concatenate(used), features):
        return False
    if not by_category.any():
        return True
    thresholds = trees.numbers("threshold", splits, np.float64)
    words = trees.sizes("cat_threshold").repeat(trees.sizes("cat_boundaries"))
    return within(thresholds[by_category], sets.repeat(splits)[by_category]) and within(
        trees.numbers("cat_boundaries"), words + 1
    )
