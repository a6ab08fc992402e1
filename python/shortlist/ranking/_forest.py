"""LightGBM's trees in the form of the native scorer, which gives the same scores much sooner."""

from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from shortlist import _native
from shortlist._arrays import as_floats
from shortlist.ranking._tree_text import CATEGORICAL, TreeText

_MOST_LEAVES = 64  # the scorer's time grows with a tree's size, and LightGBM's with its depth
# The other bits of a split's decision type.
_MISSING_GOES_LEFT, _ZERO_IS_MISSING, _NAN_IS_MISSING = 2, 4, 8

_forests: WeakKeyDictionary[Any, _native.Forest | None] = WeakKeyDictionary()


def quick_scores(
    booster: Any, features: Any, threads: int | None, is_lent: bool = False
) -> NDArray[np.float64] | None:
    """Return the booster's raw scores, or None for trees or features that are left to LightGBM.

    A booster that `is_lent` is not copied: whoever holds it may change its trees at any time.
    """
    if type(features) is not np.ndarray:
        return None
    if not is_lent and booster not in _forests:
        _forests[booster] = _parse(booster.model_to_string())
    if (forest := _forests.get(booster)) is None:
        return None
    score = forest.score_float32 if features.dtype == np.float32 else forest.score_float64
    return score(as_floats(features, "X", ndim=2, dtype=features.dtype.type), threads)


def forget(booster: Any) -> None:
    """Read the trees anew at the next `quick_scores`."""
    _forests.pop(booster, None)


def _parse(text: str) -> _native.Forest | None:
    numbers = TreeText(text).numbers
    sizes, kinds = numbers("num_leaves") - 1, numbers("decision_type")
    is_special = (kinds & (CATEGORICAL | _ZERO_IS_MISSING)).any() or numbers("is_linear").any()
    if is_special or sizes.max(initial=0) >= _MOST_LEAVES:
        return None
    thresholds = numbers("threshold", dtype=np.float64)
    # A split that met no NaN in training reads one as 0.
    nan_goes_left = np.where(kinds & _NAN_IS_MISSING, kinds & _MISSING_GOES_LEFT, thresholds >= 0)
    columns, own = np.unique(
        2 * numbers("split_feature") + (nan_goes_left > 0), return_inverse=True
    )
    children = np.column_stack([numbers("left_child"), numbers("right_child")])
    children = np.where(children < 0, sizes.repeat(sizes)[:, None] + ~children, children)
    leaves = numbers("leaf_value", dtype=np.float64)
    return _native.Forest(columns, sizes, own, thresholds, children, leaves)
