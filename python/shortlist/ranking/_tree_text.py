"""Checks a saved LightGBM model, whose indices LightGBM would follow blindly."""

import re

import numpy as np
from numpy.typing import NDArray

_CATEGORICAL = 1  # a bit of a split's decision type


def checked_trees(text: str, features: int) -> str:
    """Return the model's text, fit to be loaded, or raise ValueError."""
    # These are offsets into the text. Without them LightGBM reads the trees one after another.
    text = re.sub(r"^tree_sizes=.*\n", "", text, flags=re.MULTILINE)
    head, *trees = (
        dict(line.partition("=")[::2] for line in part.splitlines())
        for part in text.partition("\nend of trees")[0].split("\nTree=")
    )
    if int(head["max_feature_idx"]) != features - 1 or head["num_tree_per_iteration"] != "1":
        raise ValueError("the trees are not those of this ranker")
    if not all(_is_sound(tree, features) for tree in trees):
        raise ValueError("a tree points outside itself or the features")
    return text


def _is_sound(tree: dict[str, str], features: int) -> bool:
    def numbers(name: str, count: int = -1) -> NDArray[np.float64]:
        return np.array(tree.get(name, "").split(), np.float64).reshape(count)

    def within(values: NDArray[np.float64], bound: int) -> bool:
        return bool(((values >= 0) & (values < bound)).all())

    leaves, sets = int(tree["num_leaves"]), int(tree["num_cat"])
    splits = leaves - 1
    # A child is a later split, or the complement of a leaf's number.
    children = np.stack([numbers("left_child", splits), numbers("right_child", splits)])
    descends = (children <= -1) | (children >= np.arange(1, leaves))
    by_category = numbers("decision_type", splits).astype(int) & _CATEGORICAL != 0
    return (
        bool(descends.all())
        and within(children + leaves, leaves + splits)
        and within(numbers("split_feature", splits), features)
        and within(numbers("leaf_features"), features)
        and within(numbers("threshold", splits)[by_category], sets)
        and within(numbers("cat_boundaries"), len(numbers("cat_threshold")) + 1)
    )
